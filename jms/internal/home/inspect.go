package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An inspector examines a listed queue during one turn, for a browse or for a purge of selected
// messages. It works out the state of each message, and which messages the request chooses.
type inspector struct {
	listedQueue
	request *request
	// These maps have the messages that are held by something other than a consumer. Each map
	// is bounded, and is usually empty.
	parked map[schema.Position]wire.Millis // held until their retries, on a full disk
	bound  map[schema.Position]*lane       // held by the outbox
	moving map[uint64]bool                 // held by a move, by sequence number: a message that is set aside has no band
}

// A part is one of the places where a backlog keeps messages.
type part int

const (
	bandsPart part = iota
	asidePart
	delayedPart
	// noPart replaces a part that is skipped, so that the other parts keep their indexes, which
	// a cursor's Part refers to.
	noPart
)

// maxStates limits a request's list of states, which is searched for each message.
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

func (h *Home) newInspector(r *request) (*inspector, error) {
	l, err := h.findListed(r)
	if err != nil {
		return nil, err
	}
	in := &inspector{listedQueue: l, request: r, bound: map[schema.Position]*lane{}}
	if l.queue != nil {
		in.parked = l.queue.parkedUntil()
		if batch := l.queue.batch; batch != nil && batch.held != nil {
			in.moving = make(map[uint64]bool, len(batch.Messages))
			for _, at := range batch.Messages {
				in.moving[at.Position.Seq()] = true
			}
		}
		return in, nil
	}
	for _, lane := range l.outbox.lanes {
		for _, m := range lane.messages {
			in.bound[m.Position] = lane
		}
	}
	return in, nil
}

// chooses reports whether the request is for m.
func (in *inspector) chooses(m *backlog.Message) bool {
	r := in.request
	return (in.lane == nil || in.bound[m.Position] == in.lane) &&
		(r.ids == nil || r.ids[in.backlog.Decode(m).ID]) && in.selects(r.selector, m)
}

// status returns m's state, which says why m is still in its queue.
func (in *inspector) status(m *backlog.Message) wire.MessageStatus {
	status := wire.MessageStatus{State: wire.StateReady, Arrived: m.Arrived, Due: m.Due, MovingTo: in.movingTo(m)}
	if m.Arrived > in.home.now { // a delayed message starts to wait only when its delay ends
		status.Arrived = 0
	}
	lease, _ := in.backlog.Holder(m.Position).(*lease)
	switch {
	case in.parked[m.Position] != 0:
		status.State, status.Due = wire.StateRetrying, in.parked[m.Position]
	case lease != nil:
		status.State, status.Due, status.MovingTo = wire.StateHeld, lease.deadline, ""
		status.Holder, status.HeldSince, status.Started = new(lease.consumer.identity()), lease.since, lease.started
	case status.MovingTo != "" || in.backlog.IsHeld(m.Position):
		status.State = wire.StateMoving
	case in.backlog.IsBehind(m):
		status.State = wire.StateWaiting
	case m.DeadLetterReason != "":
		status.State = wire.StateDeadLettering
	case m.Due != 0 && m.Deliveries > 0:
		status.State = wire.StateRetrying
	case m.Due != 0:
		status.State = wire.StateDelayed
	case m.Expired(in.home.now):
		status.State = wire.StateExpired
	}
	return status
}

// movingTo returns the node that m is being handed to, by the outbox or a move, or "".
func (in *inspector) movingTo(m *backlog.Message) string {
	if lane := in.bound[m.Position]; lane != nil {
		return lane.home
	}
	if in.moving[m.Position.Seq()] {
		return in.queue.batch.Home
	}
	return ""
}

// scan yields the messages in the given parts, starting at the request's cursor, until the
// budget runs out. It puts the cursor for the next request in the reply. yield may remove the
// message that it is given.
func (in *inspector) scan(parts []part, budget backlog.Budget, yield func(*backlog.Message)) {
	r := in.request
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
			ended = in.backlog.Scan(at.Position, visitAndPass)
		case asidePart:
			ended = in.backlog.ScanAside(uint64(at.Position), visitAndPass)
		case delayedPart: // ScanDelayed checks the budget itself
			ended = in.backlog.ScanDelayed(&at, &budget, func(m *backlog.Message) bool { visit(m); return true })
		case noPart:
		}
		if ended {
			index, at = index+1, backlog.ScheduleCursor{}
		}
	}
	r.reply.More, r.reply.Cursor = index < len(parts), uint64(at.Position)
	r.reply.Inspection.Part, r.reply.Inspection.Due = index, at.Due
}
