package jms

import (
	"cmp"
	"context"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Delivery is one attempt to have a message handled. The application owns the
// message, and settles the attempt with Ack, Reject or DeadLetter before its
// queue's AckTimeout. After that, or if the link to its home was lost, they
// return [ErrStale], and the message is delivered again.
//
// Each call returns once the home has acted, and synced if the queue is durable.
type Delivery struct {
	*codec.Message

	consumer *Consumer
	from     *attachment
	tag      uint64
	holder   *Session // that will settle it
	settled  bool
	places   int64 // that it has in Node.suspects
	ack      *call // that its session sent for it
}

// Ack says that the message has been handled, and removes it for good. In a
// ClientAck session it does so for all that the session has received. If a
// transaction has the message it does nothing, since Commit will.
func (d *Delivery) Ack(ctx context.Context) error {
	switch c := d.consumer; c.mode() {
	case ClientAck:
		return d.ackAll(ctx)
	case Transacted:
		return nil
	default:
		return d.settle(ctx, wire.Op{Kind: wire.Ack})
	}
}

// ackAll acknowledges all that d's session holds. It returns nil only if d is
// acknowledged too, now or by an earlier call.
func (d *Delivery) ackAll(ctx context.Context) error {
	s := d.consumer.session
	var calls []*call
	var stale error
	err := s.locked(func() error {
		if d.settled && d.ack == nil {
			return wire.Stale.Errorf("the delivery is over: it was recovered or rejected, or lost its home")
		}
		if calls, stale = settle(wire.Ack, s.takeHeld()); d.ack != nil {
			calls = append(calls, d.ack)
		}
		return nil
	})
	return cmp.Or(err, s.node.wait(ctx, calls...), stale)
}

// Reject has the message delivered again after its queue's retry delay, or
// dead-lettered if it has reached MaxDeliveries. Since the work will be done
// again, a transaction that has the message can then only roll back.
func (d *Delivery) Reject(ctx context.Context) error {
	return d.settle(ctx, wire.Op{Kind: wire.Reject, Reason: "rejected"})
}

// RejectFor is like Reject, with a delay of the caller's. With none, the
// message keeps its place in the queue.
func (d *Delivery) RejectFor(ctx context.Context, delay time.Duration) error {
	op := wire.Op{Kind: wire.Reject, Delay: wire.For(delay), Reason: "rejected"}
	if delay <= 0 {
		op.Kind = wire.Recover
	}
	return d.settle(ctx, op)
}

// Return gives the message back untried: it keeps its place in the queue, and
// this attempt does not count towards MaxDeliveries.
func (d *Delivery) Return(ctx context.Context) error {
	return d.settle(ctx, wire.Op{Kind: wire.Return})
}

// DeadLetter moves the message to its queue's dead-letter queue, with a reason.
// It does so at once, even in a transaction. After an [ErrDiskFull] the message
// comes again a little later.
func (d *Delivery) DeadLetter(ctx context.Context, reason string) error {
	return d.settle(ctx, wire.Op{Kind: wire.Bury, Reason: wire.Printable(reason)})
}

// Extend moves the deadline for settling to by from now. Zero means the
// AckTimeout.
func (d *Delivery) Extend(ctx context.Context, by time.Duration) error {
	if by < 0 {
		return wire.Invalid.Errorf("a deadline cannot be extended by %v", by)
	}
	return d.settle(ctx, wire.Op{Kind: wire.Extend, Delay: wire.For(by)})
}

func (d *Delivery) settle(ctx context.Context, op wire.Op) error {
	c := d.consumer
	op.Consumer, op.Tags = d.from.id, []uint64{d.tag}
	var calls []*call
	err := c.node.locked(func() error {
		if d.settled {
			if mode := c.mode(); op.Kind == wire.Ack && (mode == AutoAck || mode == DupsOK) {
				return nil // as in JMS
			}
			return wire.Stale.Errorf("the delivery was settled already")
		}
		if d.holder != nil && op.Kind == wire.Ack {
			return nil // it is enlisted
		}
		keepsPlace := op.Kind == wire.Recover || op.Kind == wire.Return
		if keepsPlace {
			c.makeWay()
		}
		if d.holder != nil && (keepsPlace || op.Kind == wire.Reject) {
			d.holder.spoiled = true
		}
		if op.Kind != wire.Extend {
			defer d.done()
		}
		switch {
		case d.from.ended:
			return errDetached
		case op.Kind == wire.Ack && c.mode() == DupsOK:
			d.from.conn.link.Send(op)
		default:
			calls = append(calls, d.from.conn.ask(op))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.node.wait(ctx, calls...)
}

var errDetached error = wire.Stale.Errorf("the delivery is over: its consumer was closed, or lost its home")

// done marks d as settled, once its home has been told.
func (d *Delivery) done() {
	d.settled = true
	if d.holder != nil {
		delete(d.holder.held, d)
		d.holder = nil
		c := d.consumer
		if c.held--; c.held == 0 && c.closed {
			c.detach()
		}
	}
}
