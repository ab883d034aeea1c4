package home

import (
	"cmp"
	"strings"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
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
	budget, page := h.newBudget(), r.reply
	page.Seq = cmp.Or(r.Seq, q.backlog.Next())
	page.More = !q.backlog.Scan(schema.Position(r.Cursor), func(m *backlog.Message) bool {
		switch {
		case m.Position.Seq() >= page.Seq || !q.selects(r.selector, m):
		case q.returnToOrigin(m):
			page.Count++
		default:
			page.Left++
		}
		page.Cursor = uint64(m.Position) + 1
		return budget.Spend(m.Size)
	})
	q.storage.requireSync()
	return nil
}

// returnToOrigin moves the dead letter m back, if its origin is there and has room.
func (q *queue) returnToOrigin(m *backlog.Message) bool {
	h := q.home
	if q.backlog.IsHeld(m.Position) {
		return false
	}
	origin := h.origin(m)
	if origin == nil || origin == q.buffer || origin.full() || origin.lacksRoomFor(q.backlog, m) || !q.canTransfer(m, origin) {
		return false
	}
	r := h.renewed(m)
	r.Amendment, r.Group = &schema.Amendment{Route: routeBack(m)}, origin.groupOfStored(q.backlog, m)
	q.transfer(m, origin, r, 0)
	q.counts.Acknowledged++
	origin.storage.requireSync()
	return true
}

// origin returns the buffer that a dead letter goes back to, or nil. One that
// never reached a home of its destination is posted again.
func (h *Home) origin(m *backlog.Message) *buffer {
	if destination, posted := strings.CutPrefix(m.Origin, wire.OutboxPrefix); posted {
		return h.outbox.queueFor(destination).buffer
	}
	// A later subscription of the same name may be another's, to another topic.
	if s := h.subscriptions[m.Origin]; s != nil && s.since > m.Arrived {
		return nil
	}
	return h.bufferNamed(m.Origin)
}
