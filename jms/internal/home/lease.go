package home

import (
	"cmp"
	"math"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxExpected bounds the room that a delivery is given ahead for its messages.
const maxExpected = 256

// A lease is a consumer's hold on one message, for one attempt.
type lease struct {
	message  backlog.Message
	consumer *consumer
	tag      uint64
	since    wire.Millis
	deadline wire.Millis
	// started says that the application has the message. Only then does attempts
	// count this one.
	started  bool
	attempts schema.Attempts
}

// lease gives c the message m.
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
		// One crash may be anybody's fault. After a second, or before a last chance,
		// the message must not share the blame for another.
		attempt.Suspect = q.probation > 0 || history.Crashes > 0 || history.Unreported
		attempt.Alone = history.Crashes > 1 || history.Crashes > 0 && q.exhausted(attempt.Count)
	}
	envelope := q.backlog.Envelope(m)
	c.prefetched += m.Size
	c.peer.held += len(envelope)
	c.leased.Attempts = append(c.leased.Attempts, attempt)
	c.leased.Payloads = append(c.leased.Payloads, envelope)
}

// settle acts on each lease that op names, and reports any that has ended.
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
			err = cmp.Or(err, c.bury(l, cmp.Or(op.Reason, "rejected")))
		default:
		}
	}
	if op.ID != 0 && op.Kind != wire.Extend {
		q.storage.requireSync()
	}
	return err
}

// errStale is made once: a link may put a start behind its acknowledgement, so it is
// no rare answer.
var errStale error = wire.Stale.Errorf("the delivery is over: it was settled already, its deadline passed, or its consumer was detached")

// start counts the delivery, and gives the application its full time.
func (c *consumer) start(l *lease) {
	if l.started {
		return
	}
	q := c.queue
	c.prefetched -= l.message.Size
	l.started = true
	q.countDelivery(l)
	l.count(1)
	// The count is stored now in case of a crash. An AMQP client needs only to know that a
	// message is redelivered, which all are after a crash, unless its deliveries are limited.
	if !c.amqp || q.limitsDeliveries() {
		q.setAttempts(l, l.attempts)
	}
	q.extend(l, cmp.Or(c.timeout, q.AckTimeout))
	c.wake()
}

// countDelivery notes that the application has got l's message.
func (q *queue) countDelivery(l *lease) {
	if l.attempts.Deliveries > 0 {
		q.counts.Redelivered++
	}
	q.probation = max(0, q.probation-1)
}

// count counts l's attempt, as a crash until it ends otherwise. With a change of -1 it
// undoes that.
func (l *lease) count(change int) {
	l.attempts.Deliveries += change
	l.attempts.Crashes += change
}

// endAttempt records that l's attempt ended with no crash, which clears its message
// of suspicion. Only the count of deliveries stays.
func (q *queue) endAttempt(l *lease) {
	q.setAttempts(l, schema.Attempts{Deliveries: l.attempts.Deliveries})
}

func (q *queue) setAttempts(l *lease, attempts schema.Attempts) {
	l.attempts = attempts
	q.backlog.SetAttempts(l.message.Position, attempts)
}

// end forgets l. The caller must release, move or remove its message.
func (c *consumer) end(l *lease) {
	if !l.started {
		c.prefetched -= l.message.Size
	}
	delete(c.leases, l.tag)
	c.wake()
}

func (c *consumer) acknowledge(l *lease) {
	if !l.started { // a link may drop a start that its acknowledgement has caught up with
		c.queue.countDelivery(l)
	}
	c.end(l)
	c.queue.counts.Acknowledged++
	c.queue.remove(&l.message)
}

// restore ends l, and frees its message in the place that it has.
func (c *consumer) restore(l *lease) {
	c.end(l)
	q := c.queue
	q.free(&l.message)
	if q.needsTrim() {
		q.gotBack = q.gotBack || l.started
		q.markPressed()
	}
}

// retry ends a started attempt that has failed. With no delay the message keeps
// its place.
func (c *consumer) retry(l *lease, delay wire.Millis, cause string) {
	q, deliveries := c.queue, l.attempts.Deliveries
	switch {
	case q.deadLetterIfExhausted(&l.message, deliveries, cause):
		c.end(l)
	case delay <= 0:
		q.endAttempt(l)
		c.restore(l)
	case q.canGrow(retryGrowth) && !q.regrouping(): // which goes by the place that it has
		r := l.message.Record
		r.Deliveries = deliveries
		c.end(l)
		q.requeue(&l.message, r, q.home.now+min(delay, wire.MaxDelay))
	default:
		q.endAttempt(l)
		c.park(l, delay)
	}
}

// bury dead-letters l's message at its consumer's word. If the disk has no room for
// that, the message comes again.
func (c *consumer) bury(l *lease, reason string) error {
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

// takeBack ends l against the will of a consumer that is still linked.
func (c *consumer) takeBack(l *lease, cause string) {
	if l.started {
		c.retry(l, 0, cause)
	} else {
		c.restore(l)
	}
}

// giveUpOn ends l when no more word of it will be heard. It leaves a started
// attempt counted as a crash.
func (c *consumer) giveUpOn(l *lease) {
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
