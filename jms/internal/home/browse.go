package home

import (
	"bytes"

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
	b, page := newBudget(), r.reply
	page.Cursor = r.Cursor
	page.More = p.congested() || !q.scan(position(r.Cursor), func(p position, m *record) bool {
		if (m.expires == 0 || m.expires > h.now) && q.selects(r.selector, p, m) {
			deliveries, redelivered := q.history(p, m)
			page.Attempts = append(page.Attempts, wire.Attempt{Count: deliveries, Redelivered: redelivered})
			page.Payloads = append(page.Payloads, bytes.Clone(m.envelope))
		}
		page.Cursor = uint64(p) + 1
		return b.spend(len(m.envelope))
	})
	return nil
}
