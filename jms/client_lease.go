package jms

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A lease is the consumer's estimate of how long it may keep a delivery. The home starts its timer
// when it receives a Start or an Extend, and the consumer starts its own before it sends one. So
// the consumer's deadline is never later than the home's.
type lease struct {
	deadline time.Time // zero for none
	// asked is the deadline that the last Extend asked for.
	asked time.Time
	// lost says why the message may go to another consumer, if that is known before the deadline.
	lost error
}

var (
	errOverdue       error = wire.Stale.Errorf("the delivery is over: it was not acknowledged in time")
	errSessionClosed error = wire.Stale.Errorf("the delivery is over: its session was closed")
)

// UntilStale returns a copy of ctx that also ends when the message may go to another consumer. That
// happens at the AckTimeout or the deadline that Extend has set, when the consumer loses the
// message's home, or when a Close gives the message back. [context.Cause] is then an [ErrStale].
// Once the delivery has been settled, only ctx or cancel ends the copy. Call cancel when the work
// is over.
//
// A home that runs an earlier release does not report its queue's AckTimeout. Only the consumer's
// own AckTimeout, or a time given to Extend, then counts.
func (d *Delivery) UntilStale(ctx context.Context) (_ context.Context, cancel context.CancelFunc) {
	return Batch{d}.UntilStale(ctx)
}

// UntilStale is [Delivery.UntilStale] for the first delivery of b that goes stale.
func (b Batch) UntilStale(ctx context.Context) (_ context.Context, cancel context.CancelFunc) {
	ctx, end := context.WithCancelCause(ctx)
	c, err := b.consumer()
	if c == nil {
		if err != nil {
			end(err)
		}
		return ctx, func() { end(nil) }
	}
	w := &leaseWatch{consumer: c, batch: slices.Clone(b), end: end}
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	if c.watches == nil {
		c.watches = map[*Delivery][]*leaseWatch{}
	}
	for _, d := range b {
		c.watches[d] = append(c.watches[d], w)
	}
	w.review()
	return ctx, func() {
		c.client.mu.Lock()
		defer c.client.mu.Unlock()
		w.stop(nil)
	}
}

// A leaseWatch ends a context when any of its deliveries goes stale. It is notified at once of a
// loss or of an earlier deadline. It notices a later deadline when its timer fires.
type leaseWatch struct {
	consumer *Consumer
	batch    Batch // nil once the watch has stopped
	end      context.CancelCauseFunc
	timer    *time.Timer
	due      time.Time // when timer fires, or zero
}

// lose ends the contexts of d, whose message may go to another consumer.
func (d *Delivery) lose(cause error) {
	d.lost = cause
	for _, w := range slices.Clone(d.consumer.watches[d]) {
		w.stop(cause)
	}
}

// loseWatched ends the contexts of the deliveries that came through a, which has ended.
func (a *attachment) loseWatched() {
	for d := range a.consumer.watches {
		if d.from == a && !d.settled {
			d.lose(errDetached)
		}
	}
}

// review stops w if one of its deliveries is stale, and otherwise sets its timer for the next
// deadline.
func (w *leaseWatch) review() {
	var next time.Time
	for _, d := range w.batch {
		switch {
		case d.lost != nil:
			w.stop(d.lost)
			return
		case d.settled:
		case d.from.ended:
			w.stop(errDetached)
			return
		default:
			next = earlier(next, d.deadline)
		}
	}
	w.due = time.Time{}
	w.wakeBy(next)
}

// wakeBy makes w check its deliveries no later than deadline.
func (w *leaseWatch) wakeBy(deadline time.Time) {
	if earlier(w.due, deadline).Equal(w.due) {
		return
	}
	w.due = deadline
	switch left := time.Until(deadline); {
	case left <= 0:
		w.stop(errOverdue)
	case w.timer == nil:
		w.timer = time.AfterFunc(left, w.wake)
	default:
		w.timer.Reset(left)
	}
}

func (w *leaseWatch) wake() {
	cl := w.consumer.client
	cl.mu.Lock()
	defer cl.mu.Unlock()
	w.review()
}

func (w *leaseWatch) stop(cause error) {
	if w.timer != nil {
		w.timer.Stop()
	}
	watches := w.consumer.watches
	for _, d := range w.batch {
		watches[d] = slices.DeleteFunc(watches[d], func(other *leaseWatch) bool { return other == w })
		if len(watches[d]) == 0 {
			delete(watches, d)
		}
	}
	w.batch = nil
	w.end(cause)
}

// deadline returns the end of a lease that lasts for by, counted from now. Zero means the
// AckTimeout.
func (a *attachment) deadline(now time.Time, by wire.Millis) time.Time {
	by = cmp.Or(by, a.timeout, a.consumer.attach.Delay)
	if by <= 0 {
		return time.Time{}
	}
	return now.Add(by.Duration() - time.Millisecond) // a home rounds its clock down
}

// moveDeadlines updates the leases after an Extend has been sent. An earlier deadline applies at
// once. A later deadline applies only when the home has agreed, since the old deadline may pass
// first.
func (a *attachment) moveDeadlines(part Batch, by wire.Millis, extend *call) {
	asked := a.deadline(time.Now(), by)
	for _, d := range part {
		d.deadline, d.asked = earlier(d.deadline, asked), asked
		for _, w := range slices.Clone(a.consumer.watches[d]) {
			w.wakeBy(d.deadline)
		}
	}
	extend.then = func(extend *call) {
		for _, d := range part {
			if extend.err == nil {
				d.deadline = earlier(asked, d.asked) // another Extend may be on its way
			} else if !d.settled && !a.ended {
				d.lose(errOverdue)
			}
		}
	}
}

// earlier returns the earlier of two deadlines. A zero time means no deadline.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
