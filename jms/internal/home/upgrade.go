package home

import (
	"cmp"
	"crypto/rand"
	"math"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
)

// upgradeLane converts a lane of format 1, in which a lane was a queue of its own that bound
// messages were moved to. The messages go back to their outbox queue. Each call takes one step,
// and reports whether that step was the last. After a crash, each message is in exactly one of
// the two queues.
func (h *Home) upgradeLane(old backlog.Stored) (done bool) {
	q := h.outbox.queueFor(old.For)
	moveBack := func(m *backlog.Message) schema.Position {
		decoded, r := old.Decode(m), m.Record
		if m.Due == 0 {
			r.Expires = expiry(&decoded) // a lane of format 1 did not store the expiry
		}
		p := q.backlog.Add(q.bandOf(&decoded), r, old.Envelope(m), m.Due)
		old.Remove(m)
		return p
	}

	// The delayed messages are waiting for room in the dead-letter queue, and are not bound.
	if delayed := old.ComeDue(math.MaxInt64, h.newBudget()); len(delayed) > 0 {
		for i := range delayed {
			moveBack(&delayed[i])
		}
		return false
	}

	// The other messages stay bound, under the numbers that they had. In format 1 a crash could
	// leave a lane with no send stream. Such a lane can safely get a new one: no home has its
	// messages, since a send without a send stream is refused.
	bound := schema.Lane{For: old.For, Home: old.Home, Diskless: old.Diskless, Stream: cmp.Or(old.Stream, rand.Text()), First: 1, OutOfPlace: true}
	old.Scan(0, func(m *backlog.Message) bool {
		bound.Positions = append(bound.Positions, moveBack(m))
		return true
	})
	if len(bound.Positions) > 0 {
		h.loadLane(bound).save()
	}
	old.Delete()
	return true
}
