package home

import (
	"cmp"
	"crypto/rand"
	"math"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
)

// upgradeLane converts a lane of format 1, which was a queue that its messages had
// moved to. They go back to their outbox queue. Each call takes a step, in which a
// crash leaves a message in one place or the other, and reports whether that was
// the last.
func (h *Home) upgradeLane(old backlog.Stored) (done bool) {
	q := h.outbox.queueFor(old.For)
	moveBack := func(m *backlog.Message) schema.Position {
		decoded, r := old.Decode(m), m.Record
		if m.Due == 0 {
			r.Expires = expiry(&decoded) // a lane did not keep it
		}
		p := q.backlog.Add(q.bandOf(&decoded), r, old.Envelope(m), m.Due)
		old.Remove(m)
		return p
	}

	// The delayed ones wait for room in the dead-letter queue, and are not bound.
	if delayed := old.ComeDue(math.MaxInt64, h.newBudget()); len(delayed) > 0 {
		for i := range delayed {
			moveBack(&delayed[i])
		}
		return false
	}

	// The others stay bound, under the numbers that they had. A crash could leave a
	// lane with no stream. No home took its messages, since a send without a stream
	// is refused.
	bound := schema.Lane{For: old.For, Home: old.Home, Forgetful: old.Forgetful, Stream: cmp.Or(old.Stream, rand.Text()), First: 1, OutOfPlace: true}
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
