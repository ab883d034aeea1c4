package jms

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"slices"
)

// An Outcome is how a send ended. A [Tracer] gets an Outcome for other operations too, with only
// Err set.
type Outcome struct {
	// ID is the message's id.
	ID string
	// Err is nil if the message is stored, and otherwise means what an error of Send does.
	Err error
	// Repeat says that the destination's DedupWindow had the id already.
	Repeat bool
}

// OnCompletion has the node call callback with the outcome of a send, like JMS's
// CompletionListener. For Post, the outcome is known when the outbox has the message. In a
// transaction it is known after the commit; after a rollback it is an [ErrRolledBack].
//
// The callback is called exactly once if the message was queued, even if the node then closes. It
// is not called if SendAsync or a transaction's Send returns an error, nor if Send or Post fails
// where SendAsync would have failed.
//
// A node calls its callbacks one at a time, in the order of their outcomes, and logs a panic. While
// 4,096 callbacks are queued, a send with this option waits. A callback may call the node. To send,
// it must use the context that it is given, which ends when the node stops. A send with that
// context does not wait for the queued callbacks, which would be a deadlock.
func OnCompletion(callback func(context.Context, Outcome)) SendOption {
	return SendOption{func(m *draft) { m.callback = callback }}
}

// A completion holds the callback and the span that await the outcome of one send. Most sends have
// neither, and so have no completion.
type completion struct {
	client   *client
	id       string
	callback func(context.Context, Outcome) // or nil
	span     spanEnd
	// uncommitted is the completion's element in client.uncommitted, while a transaction holds the
	// send.
	uncommitted *list.Element
}

// awaitRoom holds a sender back while too many outcomes have yet to be reported. It is called with
// no lock held.
func (c *completion) awaitRoom(ctx context.Context) error {
	cl := c.client
	return cl.locked(func() error {
		if c.span != nil {
			if err := cl.spanEnds.awaitRoom(ctx); err != nil {
				return err
			}
		}
		if c.callback != nil {
			return cl.callbacks.awaitRoom(ctx)
		}
		return nil
	})
}

// follow arranges for c to report the outcome of r, which is the receipt of c's message alone.
func (c *completion) follow(r *Receipt) {
	r.whenDone(func(err error) { c.report(err, err == nil && len(r.repeats) > 0) })
}

// report queues the calls that report the outcome. Only the first outcome counts.
func (c *completion) report(err error, repeat bool) {
	outcome, callback, span := Outcome{ID: c.id, Err: err, Repeat: repeat}, c.callback, c.span
	c.callback, c.span = nil, nil
	c.forget()
	if span != nil {
		c.client.spanEnds.add(func(context.Context) { span(outcome) })
	}
	if callback != nil {
		c.client.callbacks.add(func(ctx context.Context) { callback(ctx, outcome) })
	}
}

func (c *completion) forget() {
	if c.uncommitted != nil {
		c.client.uncommitted.Remove(c.uncommitted)
		c.uncommitted = nil
	}
}

// takeSpan removes and returns the function that ends the send's span, for a caller that waits for
// the outcome itself. It must be called before the message is queued.
func (c *completion) takeSpan() (span spanEnd) {
	if c != nil {
		span, c.span = c.span, nil
	}
	return span
}

// discard reports that some sends have been rolled back.
func discard(sends []outgoing, cause error) {
	for _, out := range sends {
		if out.completion != nil {
			out.completion.report(rolledBack(cause), false)
		}
	}
}

// followCommit arranges for the completions of t's sends to report the outcome of t's receipt.
func (t *transaction) followCommit() {
	sends, r := t.sends, t.receipt
	if !slices.ContainsFunc(sends, func(out outgoing) bool { return out.completion != nil }) {
		return
	}
	for _, out := range sends {
		if out.completion != nil {
			out.completion.forget()
		}
	}
	r.whenDone(func(err error) {
		if err != nil && !errors.Is(err, ErrOutcomeUnknown) {
			err = rolledBack(err)
		}
		repeats := slices.Sorted(slices.Values(r.repeats))
		for i, out := range sends {
			if _, repeat := slices.BinarySearch(repeats, i); out.completion != nil {
				out.completion.report(err, err == nil && repeat)
			}
		}
	})
}

// discardUncommitted reports a rollback for every send that a transaction holds when the node
// stops.
func (cl *client) discardUncommitted() {
	for cl.uncommitted.Len() > 0 {
		cl.uncommitted.Front().Value.(*completion).report(rolledBack(cl.Err()), false)
	}
}

// rolledBack returns the error for a rollback. cause is nil if the application asked for the
// rollback.
func rolledBack(cause error) error {
	if cause == nil {
		return ErrRolledBack
	}
	return fmt.Errorf("%w: %w", ErrRolledBack, cause)
}
