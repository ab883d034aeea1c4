package home

import (
	"cmp"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// redrive moves a budget's worth of dead letters back, from r's cursor on. It
// leaves those numbered from r.Seq, which the first reply sets: they may be the
// same messages, dead again.
func (h *Home) redrive(r *request) error {
	q, err := h.queue(r.Destination)
	if err != nil {
		return err
	}
	b, page := newBudget(), r.reply
	page.Seq = cmp.Or(r.Seq, q.next)
	page.More = !q.scan(position(r.Cursor), func(p position, dead *record) bool {
		if p.seq() < page.Seq && q.selects(r.selector, p, dead) {
			if q.revive(p, dead) {
				page.Count++
			} else {
				page.Left++
			}
		}
		page.Cursor = uint64(p) + 1
		return b.spend(len(dead.envelope))
	})
	q.shelf.promise()
	return nil
}

// revive moves the dead letter at p to its origin, if that is there and has room.
func (q *queue) revive(p position, dead *record) bool {
	h := q.home
	m := h.decodeEnvelope(dead.envelope)
	if _, leased := q.leased[p]; leased {
		return false
	}
	origin := h.origin(dead)
	m.DeadReason, m.DeadOrigin = "", ""
	envelope, err := codec.Marshal(m)
	if origin == nil || origin == q || origin.full() || err != nil {
		return false
	}
	q.remove(p, len(dead.envelope), dead.expires)
	q.counts.Acknowledged++
	origin.enqueue(bandOf(m), &record{arrived: h.now, expires: expiry(m), envelope: envelope}, 0)
	origin.shelf.promise()
	return true
}

// origin returns the queue that a dead letter goes back to, or nil. One that
// never reached a home of its destination is posted again.
func (h *Home) origin(dead *record) *queue {
	if destination, ok := strings.CutPrefix(dead.origin, wire.OutboxPrefix); ok {
		return h.outboxFor(destination)
	}
	// A later subscription of the same name may be another's, to another topic.
	if q := h.queues[dead.origin]; q != nil && q.Since <= dead.arrived {
		return q
	}
	return nil
}
