package jms

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"slices"
)

// ErrRolledBack means that a transaction was not committed, so none of its messages was stored.
var ErrRolledBack = errors.New("rolled back")

// An Outcome is how a send ended. A [Tracer] gets one for other operations too, with only Err.
type Outcome struct {
	// ID is the message's id.
	ID string
	// Err is nil if the message is stored, and otherwise means what an error of Send does.
	Err error
	// Repeat says that the destination's DedupWindow had the id already.
	Repeat bool
}

// OnCompletion has callback told the outcome of a send, as JMS's CompletionListener is.
// For Post that is when the outbox has the message. In a transaction it is after the
// commit, or with an [ErrRolledBack] after a rollback.
//
// The callback is called exactly once if the message was queued, also if the node then
// closes. It is not called if SendAsync or a transaction's Send returns an error, nor if
// Send or Post fails where SendAsync would have.
//
// A node calls its callbacks one at a time, in the order of their outcomes, and logs a
// panic. While 4,096 wait their turn, a send with this option waits too. A callback may
// call the node. For a send it must use the context that it is given, which ends when
// the node stops: that send does not wait for the callbacks, which would be for ever.
func OnCompletion(callback func(context.Context, Outcome)) SendOption {
	return SendOption{func(m *draft) { m.callback = callback }}
}

// A completion is who must be told the outcome of one send. Most sends have none.
type completion struct {
	client   *client
	id       string
	callback func(context.Context, Outcome) // or nil
	span     spanEnd
	// uncommitted is its place in Node.uncommitted, while it has one.
	uncommitted *list.Element
}

// awaitRoom holds a sender back while too many outcomes have yet to be told. It is
// called with no lock held.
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

// follow has c told the outcome of r, which is the receipt of its message alone.
func (c *completion) follow(r *Receipt) {
	r.whenDone(func(err error) { c.report(err, err == nil && len(r.repeats) > 0) })
}

// report queues the calls that tell the outcome. Only the first outcome counts.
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

// takeSpan returns the end of the send's span, for a caller that learns the outcome
// itself. It must be called before the message is queued.
func (c *completion) takeSpan() (span spanEnd) {
	if c != nil {
		span, c.span = c.span, nil
	}
	return span
}

// discard tells of sends that have been rolled back.
func discard(sends []outgoing, cause error) {
	for _, out := range sends {
		if out.completion != nil {
			out.completion.report(rolledBack(cause), false)
		}
	}
}

// followCommit has the completions of t's sends told the outcome of its receipt.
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

// discardUncommitted tells of the sends that transactions hold as the node stops.
func (cl *client) discardUncommitted() {
	for cl.uncommitted.Len() > 0 {
		cl.uncommitted.Front().Value.(*completion).report(rolledBack(cl.Err()), false)
	}
}

// rolledBack returns the error for a rollback, which has no cause if it was asked for.
func rolledBack(cause error) error {
	if cause == nil {
		return ErrRolledBack
	}
	return fmt.Errorf("%w: %w", ErrRolledBack, cause)
}
