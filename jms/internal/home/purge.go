package home

import (
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// purge drops the messages of any queue but a lane.
func (h *Home) purge(r *request) error {
	name, isQueue := strings.CutPrefix(r.Destination, wire.QueuePrefix)
	q := h.queues[name]
	switch {
	case !isQueue:
		return wire.Invalid.Errorf("%s holds no messages: purge a queue, or a subscription's", r.Destination)
	case q == nil:
		return h.notHome(r.Destination)
	case q.Home != "":
		return wire.InUse.Errorf("node %s may have these messages already: release them first", q.Home)
	}
	r.reply.Count = int64(q.purge())
	q.shelf.promise()
	return nil
}

// purge drops all but the leased messages, and returns how many. It deletes the
// ranges between those, so its time does not depend on the backlog.
func (q *queue) purge() uint64 {
	leases := map[position]*lease{}
	for _, v := range q.views {
		for _, c := range v.consumers {
			for _, l := range c.leases {
				leases[l.position] = l
			}
		}
	}
	batch, dropped := &q.shelf.batch, q.messages-uint64(len(leases))
	for p := range q.attempts {
		if leases[p] == nil {
			delete(q.attempts, p)
			batch.Delete(q.keyAt(attemptKeys, p))
		}
	}
	q.discard(q.key(scheduleKeys), numberKey(scheduleKeys, q.id+1))
	q.messages, q.bytes, q.delayed = uint64(len(leases)), 0, 0
	for i := range q.bands {
		q.bands[i].head, q.bands[i].count = q.bands[i].tail, 0
	}

	var from position
	for _, p := range slices.Sorted(maps.Keys(leases)) {
		batch.DeleteRange(q.keyAt(messageKeys, from), q.keyAt(messageKeys, p))
		l, b := leases[p], &q.bands[p.band()]
		from, q.bytes, b.head, b.count = p+1, q.bytes+uint64(l.size), min(b.head, p.seq()), b.count+1
		if l.expires != 0 {
			q.schedule(l.expires, p)
		}
	}
	batch.DeleteRange(q.keyAt(messageKeys, from), numberKey(messageKeys, q.id+1))
	q.shelf.store.Reclaim(q.key(messageKeys), numberKey(messageKeys, q.id+1))

	if q.counts.Dropped += dropped; q.For != "" {
		q.home.outbox.messages -= dropped
	}
	q.change()
	q.stir()
	return dropped
}
