package home

import (
	"cmp"
	"crypto/rand"
	"math"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
)

// upgradeLane converts a lane of format 1, which was a queue that its messages
// had moved to. They go back to their outbox queue, and stay bound to their home
// under the numbers that they had. Each lane takes one turn, so a crash leaves it
// in one form or the other.
func (h *Home) upgradeLane(old backlog.Stored) {
	q := h.outbox.queueFor(old.For)
	q.markDirty()
	copyBack := func(m *backlog.Message) schema.Position {
		decoded, r := old.Decode(m), m.Record
		if m.Due == 0 {
			r.Expires = expiry(decoded) // a lane did not keep it
		}
		return q.backlog.Add(bandOf(decoded), r, old.Envelope(m), m.Due)
	}

	// A crash could leave a lane with messages and no stream. No home took those,
	// since a send without a stream is refused.
	bound := schema.Lane{For: old.For, Home: old.Home, Forgetful: old.Forgetful, Stream: cmp.Or(old.Stream, rand.Text()), First: 1}
	old.Scan(0, func(m *backlog.Message) bool {
		bound.Positions = append(bound.Positions, copyBack(m))
		return true
	})
	if len(bound.Positions) > 0 {
		h.loadLane(bound).save()
	}
	// The delayed ones wait for room in the dead-letter queue.
	for _, m := range old.ComeDue(math.MaxInt64, backlog.Budget{Messages: math.MaxInt, Bytes: math.MaxInt}) {
		copyBack(&m)
	}
	old.Delete()
}
