package home

import (
	"cmp"
	"fmt"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// burialRetry is how long a message waits when its dead-letter queue is full.
const burialRetry wire.Millis = 10_000

// expire takes away the message at p, whose time to live is over.
func (q *queue) expire(p position, r *record) {
	q.counts.Expired++
	q.remove(p, len(r.envelope), r.expires)
	if q.KeepExpired {
		q.bury(p.band(), r, "expired")
	}
}

// exhausted reports whether a message has been delivered as often as it may be.
// A dead-letter queue has nowhere to send its own.
func (q *queue) exhausted(deliveries int) bool {
	return q.MaxDeliveries > 0 && deliveries >= q.MaxDeliveries && q.DeadLetters != q.Name
}

func exhaustion(deliveries int, cause string) string {
	return fmt.Sprintf("delivered %d times: %s", deliveries, cmp.Or(cause, "never acknowledged"))
}

// bury puts a message that has been removed from q in q's dead-letter queue.
// While that is full the message waits in q, out of its consumers' sight.
func (q *queue) bury(band int, r *record, reason string) {
	h := q.home
	grave := h.queues[q.DeadLetters]
	if grave == nil {
		grave = h.createQueue(h.main, definition{Queue: wire.Queue{Name: q.DeadLetters, MaxDeliveries: -1}})
	}
	if grave.full() && grave != q {
		if grave.DropWhenFull {
			grave.counts.Dropped++
		} else {
			q.put(band, &record{arrived: r.arrived, doom: reason, origin: r.origin, envelope: r.envelope}, h.now+burialRetry)
		}
		return
	}
	m := h.decodeEnvelope(r.envelope)
	m.DeadReason, m.Expiration = wire.Printable(reason), time.Time{}
	origin := r.origin
	if grave != q {
		m.DeadOrigin, origin = cmp.Or(q.For, wire.QueuePrefix+q.Name), q.Name
	}
	if q.For != "" { // a lane's too are posted again
		origin = wire.OutboxPrefix + q.For
	}
	envelope, err := codec.Marshal(m)
	if err != nil { // it was at the limits of an envelope, and goes as it is
		envelope = r.envelope
	}
	q.counts.DeadLettered++
	grave.enqueue(bandOf(m), &record{arrived: h.now, origin: origin, envelope: envelope}, 0)
}
