package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A survey is one turn's look at a listed queue, for a browse or a drop. It tells the state
// of each message, and which messages the request chooses.
type survey struct {
	listed
	request *request
	// These have the messages that are held, but not by a consumer. Each is bounded, and mostly empty.
	parked map[schema.Position]wire.Millis // held until their retries, on a full disk
	bound  map[schema.Position]*lane       // held by the outbox
	moving map[uint64]bool                 // held by a move; the key is the sequence number, since an aside message has no band
}

// A part is one of the places where a backlog keeps messages.
type part int

const (
	bandsPart part = iota
	asidePart
	delayedPart
	// noPart stands for one that is passed over, so that a cursor's Part keeps its meaning.
	noPart
)

// maxStates bounds the list that each message's state is looked up in.
const maxStates = 64

// prepareChoice checks the ids and the states by which r chooses messages.
func (r *request) prepareChoice() error {
	asked := r.Inspection
	if err := wire.CheckIDs(asked.IDs); err != nil {
		return err
	}
	if len(asked.IDs) > 0 {
		r.ids = make(map[string]bool, len(asked.IDs))
	}
	for _, id := range asked.IDs {
		r.ids[id] = true
	}
	if len(asked.Only) > maxStates {
		return wire.Invalid.Errorf("there are %d states, and the limit is %d", len(asked.Only), maxStates)
	}
	for _, state := range asked.Only {
		if !slices.Contains(wire.States(), state) {
			return wire.Invalid.Errorf("%.40q is no state of a message: choose among %q", state, wire.States())
		}
	}
	return nil
}

func (h *Home) newSurvey(r *request) (*survey, error) {
	l, err := h.findListed(r)
	if err != nil {
		return nil, err
	}
	s := &survey{listed: l, request: r, bound: map[schema.Position]*lane{}}
	if l.queue != nil {
		s.parked = l.queue.parkedUntil()
		if batch := l.queue.batch; batch != nil && batch.held != nil {
			s.moving = make(map[uint64]bool, len(batch.Messages))
			for _, at := range batch.Messages {
				s.moving[at.Position.Seq()] = true
			}
		}
		return s, nil
	}
	for _, lane := range l.outbox.lanes {
		for _, m := range lane.messages {
			s.bound[m.Position] = lane
		}
	}
	return s, nil
}

// chooses reports whether the request is for m.
func (s *survey) chooses(m *backlog.Message) bool {
	r := s.request
	return (s.lane == nil || s.bound[m.Position] == s.lane) &&
		(r.ids == nil || r.ids[s.backlog.Decode(m).ID]) && s.selects(r.selector, m)
}

// status says what keeps m in its queue.
func (s *survey) status(m *backlog.Message) wire.MessageStatus {
	status := wire.MessageStatus{State: wire.StateReady, Arrived: m.Arrived, Due: m.Due, MovingTo: s.movingTo(m)}
	if m.Arrived > s.home.now { // its wait begins when its delay ends
		status.Arrived = 0
	}
	lease, _ := s.backlog.Holder(m.Position).(*lease)
	switch {
	case s.parked[m.Position] != 0:
		status.State, status.Due = wire.StateRetrying, s.parked[m.Position]
	case lease != nil:
		status.State, status.Due, status.MovingTo = wire.StateHeld, lease.deadline, ""
		status.Holder, status.HeldSince, status.Started = new(lease.consumer.identity()), lease.since, lease.started
	case status.MovingTo != "" || s.backlog.IsHeld(m.Position):
		status.State = wire.StateMoving
	case s.backlog.IsBehind(m):
		status.State = wire.StateWaiting
	case m.DeadLetterReason != "":
		status.State = wire.StateDeadLettering
	case m.Due != 0 && m.Deliveries > 0:
		status.State = wire.StateRetrying
	case m.Due != 0:
		status.State = wire.StateDelayed
	case m.Expired(s.home.now):
		status.State = wire.StateExpired
	}
	return status
}

// movingTo returns the node that m is being handed to, by the outbox or a move, or "".
func (s *survey) movingTo(m *backlog.Message) string {
	if lane := s.bound[m.Position]; lane != nil {
		return lane.home
	}
	if s.moving[m.Position.Seq()] {
		return s.queue.batch.Home
	}
	return ""
}

// scan yields a budget's worth of the messages in some parts, from the request's cursor on.
// It puts in the reply where the next request goes on. Yield may drop its message.
func (s *survey) scan(parts []part, budget backlog.Budget, yield func(*backlog.Message)) {
	r := s.request
	index, at := max(0, r.Inspection.Part), backlog.ScheduleCursor{Due: max(0, r.Inspection.Due), Position: schema.Position(r.Cursor)}
	visit := func(m *backlog.Message) (more bool) {
		yield(m)
		return budget.Spend(m.Size)
	}
	visitAndPass := func(m *backlog.Message) (more bool) {
		at.Position = m.Position + 1
		return visit(m)
	}
	for ended := true; ended && index < len(parts) && budget.Left(); {
		switch parts[index] {
		case bandsPart:
			ended = s.backlog.Scan(at.Position, visitAndPass)
		case asidePart:
			ended = s.backlog.ScanAside(uint64(at.Position), visitAndPass)
		case delayedPart: // which looks at the budget itself
			ended = s.backlog.ScanDelayed(&at, &budget, func(m *backlog.Message) bool { visit(m); return true })
		case noPart:
		}
		if ended {
			index, at = index+1, backlog.ScheduleCursor{}
		}
	}
	r.reply.More, r.reply.Cursor = index < len(parts), uint64(at.Position)
	r.reply.Inspection.Part, r.reply.Inspection.Due = index, at.Due
}
