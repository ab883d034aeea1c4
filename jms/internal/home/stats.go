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
		for _, s := range h.subscriptions {
			queue := s.stats()
			queue.For, queue.Declared = s.destination, s.declared
			stats.Queues = append(stats.Queues, queue)
		}
		for _, q := range h.outbox.queues {
			stats.Queues = q.appendStats(stats.Queues)
		}
	})
	slices.SortFunc(stats.Queues, func(a, b wire.QueueStats) int { return cmp.Compare(a.Name, b.Name) })
	return stats
}

func (b *buffer) stats() wire.QueueStats {
	messages, bytes := b.outlet.occupancy()
	s := wire.QueueStats{
		Name:     b.Name,
		Durable:  b.storage.durable(),
		Messages: int64(messages),
		Bytes:    int64(bytes),
		Delayed:  int64(b.backlog.Delayed()),
		Waiting:  int64(b.backlog.Waiting()),
		Counts:   b.counts,
	}
	if messages > 0 {
		s.Oldest = b.backlog.Oldest()
	}
	return s
}

func (q *queue) stats() wire.QueueStats {
	s := q.buffer.stats()
	held, _ := q.backlog.Held()
	s.Unacknowledged, s.Consumers = int(held)-len(q.parked), q.consumers
	s.Delayed += int64(len(q.parked))
	return s
}

// appendStats appends an entry for the messages that are bound to no home, which also has all
// of q's counters. It then appends an entry for each lane that has messages.
func (q *outboxQueue) appendStats(all []wire.QueueStats) []wire.QueueStats {
	unbound := q.stats()
	unbound.For = q.destination
	all = append(all, unbound)
	for _, l := range q.lanes {
		if len(l.messages) == 0 {
			continue
		}
		s := wire.QueueStats{Name: l.name(), Durable: unbound.Durable, For: q.destination, Home: l.home, Messages: int64(len(l.messages))}
		for _, m := range l.messages {
			s.Bytes += int64(m.Size)
			s.Oldest = wire.Earliest(s.Oldest, m.Arrived)
		}
		all = append(all, s)
	}
	return all
}
