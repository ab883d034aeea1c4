package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Receive waits for the next message. It rides out lost links, and fails only if
// ctx ends, the consumer is closed, or every home refuses it for good. If it has
// no home when ctx ends, the error is also an [ErrNotFound], and says why.
func (c *Consumer) Receive(ctx context.Context) (*Delivery, error) {
	d, err := c.next(ctx, false)
	return c.received(ctx, d, err)
}

// TryReceive is like Receive, but waits only to ask the homes, and returns
// [ErrEmpty] if none has a message for the consumer.
func (c *Consumer) TryReceive(ctx context.Context) (*Delivery, error) {
	d, err := c.next(ctx, true)
	return c.received(ctx, d, err)
}

// received acknowledges d if its session does that by itself.
func (c *Consumer) received(ctx context.Context, d *Delivery, err error) (*Delivery, error) {
	if mode := c.mode(); err == nil && (mode == AutoAck || mode == DupsOK) {
		// The home may act on the acknowledgement whatever this call hears of it,
		// so the message must be handed over.
		c.report(d, d.Ack(ctx))
	}
	return d, err
}

func (c *Consumer) mode() AckMode {
	if c.session == nil {
		return IndividualAck
	}
	return c.session.cfg.Mode
}

func (c *Consumer) next(ctx context.Context, poll bool) (*Delivery, error) {
	d, f := &Delivery{consumer: c}, fetched{}
	err := c.node.locked(func() error {
		if err := c.awaitMessage(ctx, poll); err != nil {
			return err
		}
		f = c.take()
		d.from, d.tag = f.from, f.Tag
		if mode := c.mode(); mode == ClientAck || mode == Transacted {
			c.session.hold(d)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if d.Message, err = codec.Unmarshal(f.envelope); err != nil {
		err = fmt.Errorf("node %s delivered a message that cannot be read: %w", f.from.conn.link.Node, err)
		return nil, errors.Join(err, d.DeadLetter(ctx, err.Error()))
	}
	d.DeliveryCount, d.Redelivered = f.Count, f.Redelivered
	return d, nil
}

// awaitMessage returns nil once a message has been fetched.
func (c *Consumer) awaitMessage(ctx context.Context, poll bool) error {
	if err := ctx.Err(); err != nil || len(c.fetched) > 0 && !c.closed {
		return err
	}
	c.waiting++
	defer func() { c.waiting-- }()
	c.topUp()
	unanswered := 1
	if poll {
		homes := c.attached()
		unanswered = len(homes)
		for _, a := range homes {
			a.conn.ask(wire.Op{Kind: wire.Poll, Consumer: a.id}).then = func(*call) {
				unanswered--
				c.changed.raise()
			}
		}
	}
	err := c.node.await(ctx, &c.changed, func() bool {
		c.topUp() // another call may have taken what came for this one
		return len(c.fetched) > 0 || unanswered == 0 || c.failure() != nil
	})
	if c.limit <= 0 && c.waiting == 1 && len(c.fetched) == 0 {
		c.release() // or the credit would fetch a message that nobody has asked for
	}
	if err = cmp.Or(err, c.failure()); err == nil && len(c.fetched) == 0 {
		err = ErrEmpty
	}
	return c.explain(err)
}

// Listen calls handle for each message, up to Concurrency at once, until Receive
// would fail. It waits for the calls that are running, and returns that error.
//
// If handle returns nil, the message is acknowledged. If it returns an error or
// panics, the message is rejected, and its dead letter would give that cause.
// Neither happens if handle has settled the message itself. An error that comes
// after ctx has ended is not held against the message, which is returned.
//
// In a ClientAck session it is for handle to acknowledge. In a Transacted one,
// nil commits and an error discards the sends.
func (c *Consumer) Listen(ctx context.Context, handle func(context.Context, *Delivery) error) error {
	if mode := c.mode(); c.concurrency > 1 && (mode == ClientAck || mode == Transacted) {
		return wire.Invalid.Errorf("a session that settles its messages together takes them one at a time: use a session for each handler")
	}
	var workers errgroup.Group
	taking, stop := context.WithCancel(ctx)
	defer stop()
	for range c.concurrency {
		workers.Go(func() error {
			for {
				d, err := c.next(taking, false)
				if err != nil {
					if taking.Err() != nil && ctx.Err() == nil {
						return nil // another worker has the cause
					}
					stop()
					return err
				}
				c.report(d, c.conclude(ctx, d, c.run(ctx, d, handle)))
			}
		})
	}
	return workers.Wait()
}

func (c *Consumer) run(ctx context.Context, d *Delivery, handle func(context.Context, *Delivery) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
			c.node.log.Error("a handler panicked", "destination", c.attach.Destination, "cause", err, "stack", string(debug.Stack()))
		}
	}()
	return handle(ctx, d)
}

// conclude settles d after its handler has returned.
func (c *Consumer) conclude(ctx context.Context, d *Delivery, failure error) (err error) {
	stopping := ctx.Err() != nil
	if stopping { // what was done is worth a moment to settle
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
	}
	mode := c.mode()
	c.node.mu.Lock()
	settled := d.settled
	c.node.mu.Unlock()
	switch {
	case failure == nil || settled:
	case stopping:
		err = d.Return(ctx)
	default:
		c.node.log.Warn("a handler failed", "destination", c.attach.Destination, "id", d.ID, "cause", failure)
		err = d.settle(ctx, wire.Op{Kind: wire.Reject, Reason: wire.Printable(failure.Error())})
	}
	switch {
	case mode == Transacted && failure != nil:
		return cmp.Or(err, c.session.Rollback(ctx))
	case mode == Transacted:
		return c.session.Commit(ctx)
	case failure != nil || settled || mode == ClientAck:
		return err
	default:
		return d.Ack(ctx)
	}
}

// report logs a failure to settle that has no caller to go to.
func (c *Consumer) report(d *Delivery, err error) {
	if err != nil && c.node.Err() == nil {
		c.node.log.Warn("a message may be delivered again", "destination", c.attach.Destination, "id", d.ID, "home", d.from.conn.link.Node, "cause", err)
	}
}
