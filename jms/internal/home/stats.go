package home

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// Stats describes the Home, with its queues in order of name.
func (h *Home) Stats() (stats wire.Stats) {
	_ = h.turn(func() { // a stopped Home holds nothing
		stats = wire.Stats{Unrouted: h.unrouted, Dropped: h.dropped, Repeats: h.repeats}
		for _, q := range h.queues {
			stats.Queues = append(stats.Queues, q.stats())
		}
	})
	slices.SortFunc(stats.Queues, func(a, b wire.QueueStats) int { return cmp.Compare(a.Name, b.Name) })
	return stats
}

func (q *queue) stats() wire.QueueStats {
	s := wire.QueueStats{
		Name:           q.Name,
		Durable:        q.shelf.durable(),
		Home:           q.Home,
		Declared:       q.Declared,
		Messages:       int64(q.messages),
		Bytes:          int64(q.bytes),
		Delayed:        int64(q.delayed),
		Unacknowledged: len(q.leased),
		Oldest:         q.oldest(),
		Counts:         q.counts,
	}
	if !q.plain() {
		s.For = q.destination()
	}
	for _, v := range q.views {
		s.Consumers += len(v.consumers)
	}
	return s
}
