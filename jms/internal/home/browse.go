package home

import (
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// browse answers with one budget's worth of a queue, from r's cursor on. While
// the link is congested the page is empty, and the peer asks again.
func (p *Peer) browse(r *request) error {
	h := p.home
	q, err := h.queue(r.Destination)
	if err != nil {
		return err
	}
	budget, page := backlog.NewBudget(), r.reply
	page.Cursor = r.Cursor
	page.More = p.congested() || !q.backlog.Scan(schema.Position(r.Cursor), func(m *backlog.Message) bool {
		if !m.Expired(h.now) && q.selects(r.selector, m) {
			history := q.backlog.History(m)
			page.Attempts = append(page.Attempts, wire.Attempt{Count: history.Deliveries, Redelivered: history.Redelivered})
			page.Payloads = append(page.Payloads, q.backlog.Envelope(m))
		}
		page.Cursor = uint64(m.Position) + 1
		return budget.Spend(m.Size)
	})
	return nil
}
