package home

import (
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// amongAside marks a cursor that has passed the ready messages. No position has it.
const amongAside = ^uint64(schema.MaxPlace)

// browse answers with one budget's worth of a queue, from r's cursor on: the ready
// messages, and then those that are set aside for their groups. While the link is congested the
// page is empty, and the peer asks again.
func (p *Peer) browse(r *request) error {
	h := p.home
	q, err := h.queue(r.Destination)
	if err != nil {
		return err
	}
	budget, page := backlog.NewBudget(), r.reply
	page.Cursor = r.Cursor
	show := func(m *backlog.Message) (more bool) {
		if m.Due <= h.now && !m.Expired(h.now) && q.selects(r.selector, m) {
			history := q.backlog.History(m)
			page.Attempts = append(page.Attempts, wire.Attempt{Count: history.Deliveries, Redelivered: history.Redelivered})
			page.Payloads = append(page.Payloads, q.backlog.Envelope(m))
		}
		return budget.Spend(m.Size)
	}
	showReady := func(m *backlog.Message) (more bool) {
		page.Cursor = uint64(m.Position) + 1
		return show(m)
	}
	showAside := func(m *backlog.Message) (more bool) {
		page.Cursor = amongAside | (m.Position.Seq() + 1)
		return show(m)
	}
	switch {
	case p.congested():
		page.More = true
	case r.Cursor&amongAside != amongAside:
		page.More = !q.backlog.Scan(schema.Position(r.Cursor), showReady) || !q.backlog.ScanAside(0, showAside)
	default:
		page.More = !q.backlog.ScanAside(r.Cursor&^amongAside, showAside)
	}
	return nil
}
