package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Listen calls handle for each message, up to Concurrency at once, until Receive
// would fail. It waits for the calls that are running, and returns that error.
//
// If handle returns nil, the message is acknowledged. If it returns an error or
// panics, the message is rejected, and its dead letter would give that cause.
// Neither happens if handle has settled the message itself. An error that comes
// after ctx has ended is not held against the message, which is returned.
//
// Messages whose last deliveries ended in crashes are handled one at a time in the
// node, so that only the one that causes those runs out of deliveries.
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
				d, err := c.next(taking, listening)
				if err != nil {
					if taking.Err() != nil && ctx.Err() == nil {
						return nil // another worker has the cause
					}
					stop()
					return err
				}
				c.process(ctx, d, handle)
			}
		})
	}
	return workers.Wait()
}

// process calls handle, and settles d as its result says.
func (c *Consumer) process(ctx context.Context, d *Delivery, handle func(context.Context, *Delivery) error) {
	defer d.freePlaces()
	c.report(d, c.conclude(ctx, d, c.run(ctx, d, handle)))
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
	stopped, mode := ctx.Err(), c.mode()
	if stopped != nil || mode == Transacted {
		// What was done is worth a moment to settle. A commit is undone if its
		// context ends midway, where an acknowledgement is not.
		var cancel context.CancelFunc
		ctx, cancel = grace.Context(ctx, patience, nil)
		defer cancel()
	}
	c.node.mu.Lock()
	settled := d.settled
	c.node.mu.Unlock()
	if failure != nil && !settled && !errors.Is(failure, stopped) {
		c.node.log.Warn("a handler failed", "destination", c.attach.Destination, "id", d.ID, "cause", failure)
	}
	switch {
	case failure == nil || settled:
	case stopped != nil:
		err = d.Return(ctx)
	default:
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
