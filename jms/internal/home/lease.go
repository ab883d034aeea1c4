package home

import (
	"cmp"
	"math"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// sweepPause is the least time between two searches for overdue leases.
const sweepPause wire.Millis = 20

// A lease is a consumer's hold on one message, for one attempt.
type lease struct {
	tag      uint64
	position position
	size     int
	expires  wire.Millis
	deadline wire.Millis
	// started says that the application has the message. Only then does
	// deliveries count this attempt.
	started    bool
	deliveries int
}

// settle acts on each lease that op names, and reports any that has ended.
func (c *consumer) settle(op *wire.Op) (err error) {
	q := c.queue
	for _, tag := range op.Tags {
		l := c.leases[tag]
		if l == nil {
			err = stale()
			continue
		}
		if op.Kind == wire.Ack {
			c.acknowledge(l)
			continue
		}
		c.start(l)
		switch op.Kind {
		case wire.Extend:
			q.extend(l, cmp.Or(op.Delay, c.timeout, q.AckTimeout))
		case wire.Recover:
			c.retry(l, 0, op.Reason)
		case wire.Return:
			l.deliveries--
			q.recordAttempt(l)
			c.restore(l)
		case wire.Reject:
			c.retry(l, cmp.Or(op.Delay, q.retryDelay(l.deliveries)), op.Reason)
		case wire.Bury:
			if r, found := c.extract(l); found {
				q.bury(l.position.band(), &r, cmp.Or(op.Reason, "rejected"))
			}
		default:
		}
	}
	if op.ID != 0 && op.Kind != wire.Extend {
		q.shelf.promise()
	}
	return err
}

func stale() error {
	return wire.Stale.Errorf("the delivery is over: it was settled already, its deadline passed, or its consumer was detached")
}

// start counts the delivery, and gives the application its full time.
func (c *consumer) start(l *lease) {
	if l.started {
		return
	}
	q := c.queue
	c.prefetched -= l.size
	l.started = true
	if l.deliveries++; l.deliveries > 1 {
		q.counts.Redelivered++
	}
	q.recordAttempt(l)
	q.extend(l, cmp.Or(c.timeout, q.AckTimeout))
	q.stir()
}

func (q *queue) recordAttempt(l *lease) {
	q.attempts[l.position] = l.deliveries
	q.shelf.batch.Set(q.keyAt(attemptKeys, l.position), appendNumbers(nil, uint64(l.deliveries)))
}

// extend moves l's deadline to a length of time from now, or if that is
// negative, takes the deadline away.
func (q *queue) extend(l *lease, by wire.Millis) {
	if l.deadline = 0; by >= 0 {
		l.deadline = q.home.now + min(by, wire.MaxDelay)
		q.timeout = earliest(q.timeout, l.deadline)
		q.alarm.set(q, l.deadline)
	}
}

// end forgets l, and leaves its message where it is.
func (c *consumer) end(l *lease) {
	if !l.started {
		c.prefetched -= l.size
	}
	delete(c.leases, l.tag)
	delete(c.queue.leased, l.position)
	c.queue.stir()
}

func (c *consumer) acknowledge(l *lease) {
	c.end(l)
	c.queue.counts.Acknowledged++
	c.queue.remove(l.position, l.size, l.expires)
}

// extract ends l, and removes and returns its message.
func (c *consumer) extract(l *lease) (record, bool) {
	c.end(l)
	r, found := c.queue.fetch(l.position)
	if found {
		c.queue.remove(l.position, l.size, l.expires)
	}
	r.deliveries = l.deliveries
	return r, found
}

// retry ends an attempt that failed. With no delay the message keeps its place.
func (c *consumer) retry(l *lease, delay wire.Millis, cause string) {
	q := c.queue
	exhausted := q.exhausted(l.deliveries)
	if delay <= 0 && !exhausted {
		c.restore(l)
		return
	}
	switch r, found := c.extract(l); {
	case !found:
	case exhausted:
		q.bury(l.position.band(), &r, exhaustion(l.deliveries, cause))
	default:
		q.put(l.position.band(), &r, q.home.now+min(delay, wire.MaxDelay))
	}
}

// takeBack ends l against the consumer's will. Doubt says that the application
// may have seen the message although no start has come.
func (c *consumer) takeBack(l *lease, doubt bool, cause string) {
	if l.started {
		c.retry(l, 0, cause)
		return
	}
	if doubt {
		c.queue.recordAttempt(l)
	}
	c.restore(l)
}

func (c *consumer) restore(l *lease) {
	q := c.queue
	c.end(l)
	for _, v := range q.views {
		v.reopen(l.position)
	}
	if l.expires != 0 && l.expires <= q.home.now { // the schedule passed it over
		q.schedule(l.expires, l.position)
	}
}

// retryDelay returns the pause after a message's nth failure.
func (q *queue) retryDelay(n int) wire.Millis {
	if q.RetryDelay < 0 {
		return 0
	}
	return wire.Millis(min(float64(q.RetryDelay)*math.Pow(q.RetryBackoff, float64(n-1)), float64(q.MaxRetryDelay)))
}

// reclaimOverdue takes back the leases whose deadline has passed.
func (q *queue) reclaimOverdue() {
	now := q.home.now
	q.timeout = 0
	for _, v := range q.views {
		for _, c := range v.consumers {
			for _, l := range c.leases {
				if l.deadline != 0 && l.deadline <= now {
					c.takeBack(l, true, "not acknowledged in time")
				} else if l.deadline != 0 {
					q.timeout = earliest(q.timeout, max(l.deadline, now+sweepPause))
				}
			}
		}
	}
}
