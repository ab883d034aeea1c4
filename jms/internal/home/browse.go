package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// amongAside marks a cursor that has passed the ready messages. No position has it.
const amongAside = ^uint64(schema.MaxPlace)

// prepareBrowse keeps the outbox, and who holds which message, for administrators.
func (p *Peer) prepareBrowse(r *request) error {
	if r.Inspection != nil {
		if err := p.prepareListed(r, wire.MayAdminister, wire.MayConsume); err != nil {
			return err
		}
		return r.prepareChoice()
	}
	if err := p.prepareListed(r, wire.MayConsume); err != nil {
		return err
	}
	if _, name := wire.Split(r.Destination); wire.IsOutbox(name) {
		return p.allowListed(wire.MayAdminister, r.Destination, r.existing.destination)
	}
	return nil
}

// browse answers with one budget's worth of a queue, from r's cursor on. While the link is
// congested the page is empty, and the peer asks again.
func (p *Peer) browse(r *request) error {
	s, err := p.home.newSurvey(r)
	if err != nil {
		return err
	}
	r.reply.Cursor = r.Cursor
	if r.Inspection != nil {
		r.reply.Inspection = &wire.Inspection{Part: r.Inspection.Part, Due: r.Inspection.Due}
	}
	switch {
	case p.congested():
		r.reply.More = true
	case r.Inspection != nil:
		s.showStatuses()
	default:
		s.showUndelayed()
	}
	return nil
}

func (s *survey) show(m *backlog.Message) {
	history, page := s.backlog.History(m), s.request.reply
	page.Attempts = append(page.Attempts, wire.Attempt{Count: history.Deliveries, Redelivered: history.Redelivered})
	page.Payloads = append(page.Payloads, s.backlog.Envelope(m))
}

// showUndelayed shows the ready messages, and then those that are set aside for their groups.
// As in Stats, a message that is bound to a home appears only under its lane.
func (s *survey) showUndelayed() {
	budget, cursor, page, now := backlog.NewBudget(), s.request.Cursor, s.request.reply, s.home.now
	visit := func(m *backlog.Message) (more bool) {
		if m.Due <= now && !m.Expired(now) && s.bound[m.Position] == s.lane && s.chooses(m) {
			s.show(m)
		}
		return budget.Spend(m.Size)
	}
	visitReady := func(m *backlog.Message) (more bool) {
		page.Cursor = uint64(m.Position) + 1
		return visit(m)
	}
	visitAside := func(m *backlog.Message) (more bool) {
		page.Cursor = amongAside | (m.Position.Seq() + 1)
		return visit(m)
	}
	if cursor&amongAside != amongAside {
		page.More = !s.backlog.Scan(schema.Position(cursor), visitReady) || !s.backlog.ScanAside(0, visitAside)
	} else {
		page.More = !s.backlog.ScanAside(cursor&^amongAside, visitAside)
	}
}

// showStatuses shows messages in any state, each with its status.
func (s *survey) showStatuses() {
	r, parts := s.request, []part{bandsPart, asidePart, delayedPart}
	only := r.Inspection.Only
	mayBeInBand := func(state wire.State) bool {
		return state != wire.StateDelayed && (state != wire.StateRetrying || len(s.parked) > 0)
	}
	if len(only) > 0 && !slices.ContainsFunc(only, mayBeInBand) { // which spares a scan of the whole backlog
		parts[0], parts[1] = noPart, noPart
	}
	s.scan(parts, backlog.NewBudget(), func(m *backlog.Message) {
		if status := s.status(m); (len(only) == 0 || slices.Contains(only, status.State)) && s.chooses(m) {
			s.show(m)
			r.reply.Inspection.Statuses = append(r.reply.Inspection.Statuses, status)
		}
	})
}
