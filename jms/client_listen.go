package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Listen calls handle for each message, with up to Concurrency calls at once, until Receive would
// fail. It then waits for the calls that are running, and returns Receive's error.
//
// If handle returns nil, the message is acknowledged. If handle returns an error or panics, the
// message is rejected; should the message become a dead letter, it gives that error as its reason.
// Neither happens if handle has settled the message itself. An error that handle returns after ctx
// has ended does not count against the message, which is returned to its queue.
//
// Messages whose last deliveries ended in crashes are handled one at a time in the node, so that
// only the message that causes the crashes runs out of deliveries.
//
// In a ClientAck session, handle must acknowledge the messages itself. In a Transacted session, nil
// commits and an error discards the sends. Closing the session rolls back a commit that waits for a
// home or for room.
func (c *Consumer) Listen(ctx context.Context, handle func(context.Context, *Delivery) error) error {
	return c.listen(ctx, nil, func(ctx context.Context, b Batch) error { return handle(ctx, b[0]) })
}

// A handler must neither change nor keep the slice that it is given.
type handler func(context.Context, Batch) error

// listen calls handle for each message or, if batch is not nil, for each batch.
func (c *Consumer) listen(ctx context.Context, batch *BatchConfig, handle handler) error {
	if mode := c.mode(); c.concurrency > 1 && (mode == ClientAck || mode == Transacted) {
		return wire.Invalid.Errorf("a session that settles its messages together takes them one at a time: use a session for each handler")
	}
	var workers errgroup.Group
	taking, stop := context.WithCancel(ctx)
	defer stop()
	for range c.concurrency {
		workers.Go(func() error {
			var room Batch
			for {
				b, slots, err := c.next(taking, listening, batch, room)
				if err != nil {
					if taking.Err() != nil && ctx.Err() == nil {
						return nil // another worker has the cause
					}
					stop()
					return err
				}
				c.process(ctx, b, slots, handle)
				clear(b)
				room = b[:0]
			}
		})
	}
	return workers.Wait()
}

// process calls handle, and settles b as its result says.
func (c *Consumer) process(ctx context.Context, b Batch, slots slotCount, handle handler) {
	defer c.client.releaseSlots(slots)
	first := b[0]
	ctx, span := c.trace(ctx, "process", time.Time{}, b)
	failure := c.run(ctx, b, handle)
	span.with(failure)
	c.report(first, c.conclude(ctx, b, failure))
}

func (c *Consumer) run(ctx context.Context, b Batch, handle handler) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
			c.client.log.Error("a handler panicked", "destination", c.attach.Destination, "cause", err, "stack", string(debug.Stack()))
		}
	}()
	if !c.cancelsStale {
		return handle(ctx, b)
	}
	ctx, cancel := b.UntilStale(ctx)
	defer cancel()
	err = handle(ctx, b)
	if cause := context.Cause(ctx); errors.Is(err, context.Canceled) && errors.Is(cause, ErrStale) {
		return fmt.Errorf("%w: %w", err, cause) // a dead letter's reason should say why
	}
	return err
}

// conclude settles b after its handler has returned. It changes b.
func (c *Consumer) conclude(ctx context.Context, b Batch, failure error) (err error) {
	stopped, mode := ctx.Err(), c.mode()
	if stopped != nil || mode == Transacted {
		// Work that has been done deserves a moment to be settled after ctx ends. A commit always
		// needs that moment: it is undone if its context ends midway, whereas an acknowledgement is
		// not.
		var cancel context.CancelFunc
		ctx, cancel = grace.Context(ctx, gracePeriod, nil)
		defer cancel()
	}
	c.client.mu.Lock()
	open := slices.DeleteFunc(b, func(d *Delivery) bool { return d.settled })
	c.client.mu.Unlock()
	if failure != nil && len(open) > 0 && !errors.Is(failure, stopped) {
		log := c.client.log
		if len(open) > 1 {
			log = log.With("messages", len(open))
		}
		log.Warn("a handler failed", "destination", c.attach.Destination, "id", open[0].ID, "cause", failure)
	}
	switch {
	case failure == nil:
	case stopped != nil:
		err = open.Return(ctx)
	default:
		err = open.settle(ctx, wire.Op{Kind: wire.Reject, Reason: wire.Printable(failure.Error())}, skipSettled)
	}
	switch {
	case mode == Transacted && failure != nil:
		return cmp.Or(err, c.session.Rollback(ctx))
	case mode == Transacted:
		return c.session.commitUntilClosed(ctx)
	case failure != nil || mode == ClientAck:
		return err
	default:
		return open.Ack(ctx)
	}
}
