package home

import (
	"cmp"
	"strings"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// redrive moves dead letters back to their origins: as many as one budget allows, starting at
// r's cursor. It leaves the messages numbered r.Seq or higher, which arrived after the first
// request. Those may be messages that were redriven and have died again. The first reply sets
// Seq.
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

// returnToOrigin moves the dead letter m back to its origin, if the origin exists and has room.
// It reports whether it did.
func (q *queue) returnToOrigin(m *backlog.Message) bool {
	h := q.home
	if q.backlog.IsHeld(m.Position) {
		return false
	}
	origin := h.origin(m)
	if origin == nil || origin == q.buffer || origin.full() || origin.lacksRoomFor(q.backlog, m) || !q.canTransfer(m, origin) {
		return false
	}
	r := h.freshRecord(m)
	r.Amendment, r.Group = &schema.Amendment{Route: routeBack(m)}, origin.groupOfStored(q.backlog, m)
	q.transfer(m, origin, r, 0)
	q.counts.Acknowledged++
	origin.storage.requireSync()
	return true
}

// origin returns the buffer that a dead letter goes back to, or nil. A message that died in the
// outbox goes back to the outbox.
func (h *Home) origin(m *backlog.Message) *buffer {
	if destination, posted := strings.CutPrefix(m.Origin, wire.OutboxPrefix); posted {
		return h.outbox.queueFor(destination).buffer
	}
	// A newer subscription of the same name may belong to someone else, and be for another
	// topic.
	if s := h.subscriptions[m.Origin]; s != nil && s.since > m.Arrived {
		return nil
	}
	return h.bufferNamed(m.Origin)
}
