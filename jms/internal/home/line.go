package home

import "github.com/skeinmq/skein/jms/internal/wire"

// A queue's consumers stand in a line, in the order in which they came. A passive one is
// attached only to take single messages, or to settle what it has. It is not in the line, so
// it keeps no other out, and does not keep the queue from being deleted.

// admits reports whether q can have one more consumer, on some terms.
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

func (q *queue) first() *consumer { return q.line.Front().Value.(*consumer) }

// join counts a new consumer at its queue.
func (c *consumer) join() {
	q := c.queue
	q.attached++
	q.backlog.SetAttended(true)
	if !c.terms.Passive {
		c.inLine = q.line.PushBack(c)
		q.consumers++
		q.orphanedUntil = 0
	}
}

// resign takes c out of the line. That may delete its queue: at once, unless c may return.
func (c *consumer) resign(mayReturn bool) {
	q := c.queue
	if c.inLine == nil {
		return
	}
	q.line.Remove(c.inLine)
	c.inLine = nil
	q.consumers--
	q.markUsed()
	switch {
	case q.consumers > 0:
		q.first().wake() // it may have stood by
	case q.AutoDelete && mayReturn:
		q.orphan()
	case q.AutoDelete:
		q.delete()
	default:
		q.markDirty() // for deleteIfUnused
	}
}

// standsBy reports whether c must leave the messages to its queue's single active consumer.
func (c *consumer) standsBy() bool {
	return c.queue.SingleActive && c.inLine != nil && c.inLine != c.queue.line.Front()
}

// wakeConsumers follows a change to q's settings.
func (q *queue) wakeConsumers() {
	for e := q.line.Front(); e != nil; e = e.Next() {
		e.Value.(*consumer).wake()
	}
}

// lineUp puts c behind the waiting consumers of its own priority.
func (v *view) lineUp(c *consumer) {
	if c.place == nil {
		c.place = v.waiting.PushFront(c)
	}
	ahead := v.waiting.Back()
	for ahead != c.place && ahead.Value.(*consumer).terms.Priority < c.terms.Priority {
		ahead = ahead.Prev()
	}
	v.waiting.MoveAfter(c.place, ahead)
}

func (q *queue) markUsed() { q.usedAt = q.home.now }

// orphan has an auto-delete queue of a replica set wait for its consumer to come back.
func (q *queue) orphan() {
	q.orphanedUntil = q.home.now + orphanLife
	q.markDirty()
}

// deleteIfUnused deletes q if it has been unused for as long as it may be, and reports
// whether it did.
func (q *queue) deleteIfUnused() bool {
	var due wire.Millis
	if q.AutoDelete {
		due = q.orphanedUntil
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
