package home

import (
	"cmp"
	"math"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxExpected limits for how many messages a delivery's slices are allocated in advance.
const maxExpected = 256

// A lease is a consumer's hold on one message, for one attempt to deliver it.
type lease struct {
	message  backlog.Message
	consumer *consumer
	tag      uint64
	since    wire.Millis
	deadline wire.Millis
	// started says that the application has been given the message. Only from then on is this
	// attempt counted in attempts.
	started  bool
	attempts schema.Attempts
}

// lease leases m to c, and adds m to the delivery that sendLeased will send.
func (c *consumer) lease(m *backlog.Message, history backlog.History) {
	q := c.queue
	if c.leased.Payloads == nil {
		expected := int(min(uint64(c.credit), q.backlog.Free()/uint64(max(1, q.consumers))+1, maxExpected))
		c.leased.Attempts, c.leased.Payloads = make([]wire.Attempt, 0, expected), make([][]byte, 0, expected)
	}
	c.credit--
	c.lastTag++
	l := &lease{message: *m, consumer: c, tag: c.lastTag, since: q.home.now, attempts: history.Attempts}
	c.leases[l.tag] = l
	q.backlog.HoldFor(&l.message, l)
	q.extend(l, c.timeToStart())

	attempt := wire.Attempt{Tag: l.tag, Count: history.Deliveries + 1, Redelivered: history.Redelivered}
	if q.limitsDeliveries() {
		// A single crash may have been caused by any message. But a message that has seen two
		// crashes, or one crash before its last permitted delivery, is delivered alone. Then no
		// other message can cause a crash that is counted against this one.
		attempt.Suspect = q.afterCrashLeft > 0 || history.Crashes > 0 || history.Unreported
		attempt.Alone = history.Crashes > 1 || history.Crashes > 0 && q.exhausted(attempt.Count)
	}
	envelope := q.backlog.Envelope(m)
	c.prefetched += m.Size
	c.peer.heldBytes += len(envelope)
	c.leased.Attempts = append(c.leased.Attempts, attempt)
	c.leased.Payloads = append(c.leased.Payloads, envelope)
}

// settle applies op to each lease that op names. It returns errStale if any of those leases has
// already ended.
func (c *consumer) settle(op *wire.Op) (err error) {
	q := c.queue
	for _, tag := range op.Tags {
		l := c.leases[tag]
		if l == nil {
			err = errStale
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
			l.count(-1)
			q.setAttempts(l, l.attempts)
			c.restore(l)
		case wire.Reject:
			c.retry(l, cmp.Or(op.Delay, q.retryDelay(l.attempts.Deliveries)), op.Reason)
		case wire.Bury:
			err = cmp.Or(err, c.deadLetterLease(l, cmp.Or(op.Reason, "rejected")))
		default:
		}
	}
	if op.ID != 0 && op.Kind != wire.Extend {
		q.storage.requireSync()
	}
	return err
}

// errStale is allocated once because it is a common answer: when a link merges operations, it
// may put a start after the acknowledgement of the same delivery.
var errStale error = wire.Stale.Errorf("the delivery is over: it was settled already, its deadline passed, or its consumer was detached")

// start notes that the application has been given l's message. It counts the delivery, and
// restarts the deadline so that the application has its full time.
func (c *consumer) start(l *lease) {
	if l.started {
		return
	}
	q := c.queue
	c.prefetched -= l.message.Size
	l.started = true
	q.countDelivery(l)
	l.count(1)
	// Store the count now, in case of a crash. An AMQP client does not need that unless the
	// queue limits deliveries: the client is told only whether a message is redelivered, and
	// after a crash all messages are.
	if !c.amqp || q.limitsDeliveries() {
		q.setAttempts(l, l.attempts)
	}
	q.extend(l, cmp.Or(c.timeout, q.AckTimeout))
	c.wake()
}

// countDelivery updates q's counters when the application is given l's message.
func (q *queue) countDelivery(l *lease) {
	if l.attempts.Deliveries > 0 {
		q.counts.Redelivered++
	}
	q.afterCrashLeft = max(0, q.afterCrashLeft-1)
}

// count, with a change of 1, counts l's attempt both as a delivery and as a crash. The crash
// stays counted unless the attempt ends in some other way. A change of -1 undoes both counts.
func (l *lease) count(change int) {
	l.attempts.Deliveries += change
	l.attempts.Crashes += change
}

// endAttempt records that l's attempt ended without a crash. That resets the message's count of
// crashes, and keeps only its count of deliveries.
func (q *queue) endAttempt(l *lease) {
	q.setAttempts(l, schema.Attempts{Deliveries: l.attempts.Deliveries})
}

func (q *queue) setAttempts(l *lease, attempts schema.Attempts) {
	l.attempts = attempts
	q.backlog.SetAttempts(l.message.Position, attempts)
}

// end removes the lease l. The caller must release, move or remove its message.
func (c *consumer) end(l *lease) {
	if !l.started {
		c.prefetched -= l.message.Size
	}
	delete(c.leases, l.tag)
	c.wake()
}

func (c *consumer) acknowledge(l *lease) {
	if !l.started { // a link may leave out a start if it already has the acknowledgement
		c.queue.countDelivery(l)
	}
	c.end(l)
	c.queue.counts.Acknowledged++
	c.queue.remove(&l.message)
}

// restore ends l, and frees its message without changing the message's place.
func (c *consumer) restore(l *lease) {
	c.end(l)
	q := c.queue
	q.free(&l.message)
	if q.needsTrim() {
		q.returnedOverLimit = q.returnedOverLimit || l.started
		q.markUrgent()
	}
}

// retry ends an attempt that was started and has failed. If there is no delay, the message
// keeps its place.
func (c *consumer) retry(l *lease, delay wire.Millis, cause string) {
	q, deliveries := c.queue, l.attempts.Deliveries
	switch {
	case q.deadLetterIfExhausted(&l.message, deliveries, cause):
		c.end(l)
	case delay <= 0:
		q.endAttempt(l)
		c.restore(l)
	case q.canGrow(retryGrowth) && !q.regrouping(): // regrouping needs the message to stay in its place
		r := l.message.Record
		r.Deliveries = deliveries
		c.end(l)
		q.requeue(&l.message, r, q.home.now+min(delay, wire.MaxDelay))
	default:
		q.endAttempt(l)
		c.park(l, delay)
	}
}

// deadLetterLease dead-letters l's message because its consumer asked for that. If the disk has
// no room for a dead letter, the message is delivered again later.
func (c *consumer) deadLetterLease(l *lease, reason string) error {
	q := c.queue
	if !q.canDeadLetter(reason) {
		q.endAttempt(l)
		c.park(l, deadLetterRetry)
		return wire.DiskFull.Errorf("%s: the disk of node %s is too full for a dead letter", q.destination, q.home.id)
	}
	c.end(l)
	q.deadLetter(&l.message, schema.Rejected, reason)
	return nil
}

// revoke ends l although its consumer has not settled it. The consumer's link is still up, so
// the attempt is not counted as a crash.
func (c *consumer) revoke(l *lease, cause string) {
	if l.started {
		c.retry(l, 0, cause)
	} else {
		c.restore(l)
	}
}

// abandon ends l when its consumer will never report on it. If the attempt had started, it
// stays counted as a crash.
func (c *consumer) abandon(l *lease) {
	switch attempts := l.attempts; {
	case !l.started:
		attempts.Unreported = true
		c.queue.setAttempts(l, attempts)
		c.restore(l)
	case c.queue.deadLetterIfExhausted(&l.message, attempts.Deliveries, "its consumer went away"):
		c.end(l)
	default:
		c.queue.setAttempts(l, attempts)
		c.restore(l)
	}
}

// retryDelay returns the pause after a message's nth failure.
func (q *queue) retryDelay(n int) wire.Millis {
	if q.RetryDelay < 0 {
		return 0
	}
	return wire.Millis(min(float64(q.RetryDelay)*math.Pow(q.RetryBackoff, float64(n-1)), float64(q.MaxRetryDelay)))
}
