package home

import "github.com/skeinmq/skein/jms/internal/wire"

// A queue keeps its consumers in the order in which they attached, in queue.consumerOrder. A
// passive consumer is attached only to take single messages, or to settle the messages that it
// holds. It is not in that list, so it excludes no other consumer, and does not keep the queue
// from being deleted.

// admits returns an error unless q can have one more consumer on the given terms.
func (q *queue) admits(terms *wire.Terms) error {
	switch {
	case terms.Exclusive && q.SingleActive:
		return wire.InUse.Errorf("%s has a single active consumer, and so no exclusive one", q.destination)
	case q.consumers == 0:
	case q.Exclusive:
		return wire.InUse.Errorf("%s has a consumer, and is exclusive", q.destination)
	case terms.Passive:
	case q.first().terms.Exclusive:
		return wire.InUse.Errorf("%s has an exclusive consumer", q.destination)
	case terms.Exclusive:
		return wire.InUse.Errorf("%s has a consumer already", q.destination)
	}
	return nil
}

func (q *queue) first() *consumer { return q.consumerOrder.Front().Value.(*consumer) }

// register adds a new consumer to its queue's counts and, unless it is passive, to
// consumerOrder.
func (c *consumer) register() {
	q := c.queue
	q.attached++
	q.backlog.SetHasConsumer(true)
	if !c.terms.Passive {
		c.orderEntry = q.consumerOrder.PushBack(c)
		q.consumers++
		q.consumerAwaitedUntil = 0
	}
}

// deregister removes c from consumerOrder. An auto-delete queue that loses its last consumer is
// deleted: at once, or after reconnectGrace if c may return.
func (c *consumer) deregister(mayReturn bool) {
	q := c.queue
	if c.orderEntry == nil {
		return
	}
	q.consumerOrder.Remove(c.orderEntry)
	c.orderEntry = nil
	q.consumers--
	q.markUsed()
	switch {
	case q.consumers > 0:
		q.first().wake() // it may have been on standby
	case q.AutoDelete && mayReturn:
		q.awaitConsumer()
	case q.AutoDelete:
		q.delete()
	default:
		q.markDirty() // for deleteIfUnused
	}
}

// standsBy reports whether c must leave the messages to its queue's single active consumer.
func (c *consumer) standsBy() bool {
	return c.queue.SingleActive && c.orderEntry != nil && c.orderEntry != c.queue.consumerOrder.Front()
}

// wakeConsumers must be called after q's settings have changed.
func (q *queue) wakeConsumers() {
	for e := q.consumerOrder.Front(); e != nil; e = e.Next() {
		e.Value.(*consumer).wake()
	}
}

// addWaiting puts c in the list of waiting consumers, behind all those of the same or a higher
// priority.
func (d *dispatcher) addWaiting(c *consumer) {
	if c.place == nil {
		c.place = d.waiting.PushFront(c)
	}
	ahead := d.waiting.Back()
	for ahead != c.place && ahead.Value.(*consumer).terms.Priority < c.terms.Priority {
		ahead = ahead.Prev()
	}
	d.waiting.MoveAfter(c.place, ahead)
}

func (q *queue) markUsed() { q.usedAt = q.home.now }

// awaitConsumer gives the consumer of a replica set's auto-delete queue reconnectGrace to
// attach again, before the queue is deleted.
func (q *queue) awaitConsumer() {
	q.consumerAwaitedUntil = q.home.now + reconnectGrace
	q.markDirty()
}

// deleteIfUnused deletes q if q has been without a consumer for as long as its settings allow.
// It reports whether it deleted q.
func (q *queue) deleteIfUnused() bool {
	var due wire.Millis
	if q.AutoDelete {
		due = q.consumerAwaitedUntil
	}
	if q.DeleteUnusedAfter > 0 && q.consumers == 0 {
		due = wire.Earliest(due, q.usedAt+q.DeleteUnusedAfter)
	}
	if due == 0 || due > q.home.now {
		q.alarm.set(due)
		return false
	}
	q.delete()
	return true
}
