package jms

import (
	"context"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Delivery is one attempt to have a message handled. The application owns the message. It settles
// the delivery, which means that it ends the attempt, with Ack, Reject or DeadLetter before the
// queue's AckTimeout. After that timeout, or if the link to the message's home was lost, those
// methods return [ErrStale], and the message is delivered again.
//
// Each method returns once the home has acted, and has synced if the queue is durable.
type Delivery struct {
	*codec.Message

	consumer       *Consumer
	from           *attachment
	tag            uint64
	round          uint64   // of its attachment, when it was taken
	index          int      // among the messages that were taken with it
	holder         *Session // the session that will settle the delivery, or nil
	settled        bool
	settlementSent bool  // it was settled by its own method or a Batch's, and its home was told
	ack            *call // the call that acknowledged the delivery, or nil
	lease
	head *codec.Message // for the Tracer, if there is one
}

// Ack says that the message has been handled, and removes it for good. In a ClientAck session it
// acknowledges every message that the session has received. If a transaction has the message, Ack
// does nothing, since Commit will acknowledge it.
func (d *Delivery) Ack(ctx context.Context) error { return Batch{d}.ack(ctx, refuseSettled) }

// Reject has the message delivered again after its queue's retry delay, or
// dead-lettered if it has reached MaxDeliveries. Since the work will be done
// again, a transaction that has the message can then only roll back.
func (d *Delivery) Reject(ctx context.Context) error {
	return d.settle(ctx, wire.Op{Kind: wire.Reject, Reason: "rejected"})
}

// RejectFor is like Reject, with a delay that the caller chooses. With no delay, the message keeps
// its place in the queue.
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

// Extend sets the deadline for settling the delivery to the duration by from now. Zero means the
// AckTimeout.
func (d *Delivery) Extend(ctx context.Context, by time.Duration) error {
	return Batch{d}.extend(ctx, by, refuseSettled)
}

func (d *Delivery) settle(ctx context.Context, op wire.Op) error {
	return Batch{d}.settle(ctx, op, refuseSettled)
}

// done marks d as settled, once its home has been told.
func (d *Delivery) done() {
	d.settled = true
	if d.holder != nil {
		delete(d.holder.held, d)
		d.holder = nil
		c := d.consumer
		c.held--
		if c.held == 0 && c.closed {
			c.detach()
		}
	}
}
