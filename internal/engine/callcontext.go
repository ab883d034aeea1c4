package engine

import (
	"context"
	"sync"
	"time"
)

// A CallContext is the context of a call's handler. It ends at the call's deadline,
// when the caller cancels or is lost, and when the handler returns.
//
// Most handlers never wait on their context, and a timer and a channel would cost
// as much as all the rest of a call. So it becomes a standard context only when it
// is waited on, or is seen to have ended.
type CallContext struct {
	// Call is what the layer above knows of the call, and the value of [CallKey].
	Call any

	mu        sync.Mutex // may be taken under the socket's
	deadline  time.Time
	cause     error // why it was cancelled
	standard  context.Context
	cancel    context.CancelCauseFunc
	stopTimer context.CancelFunc
}

// CallKey is the key of a [CallContext]'s Call.
type CallKey struct{}

// Deadline implements [context.Context].
func (c *CallContext) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }

// Done implements [context.Context].
func (c *CallContext) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.standardize().Done()
}

// Err implements [context.Context].
func (c *CallContext) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.standard == nil && c.cause == nil && (c.deadline.IsZero() || time.Until(c.deadline) > 0) {
		return nil
	}
	return c.standardize().Err()
}

// Value implements [context.Context]. Package context finds a cause, and attaches
// a derived context, through a value of the standard one.
func (c *CallContext) Value(key any) any {
	if key == (CallKey{}) {
		return c.Call
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.standard == nil {
		return nil
	}
	return c.standard.Value(key)
}

func (c *CallContext) standardize() context.Context {
	if c.standard != nil {
		return c.standard
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	if c.cause != nil {
		cancel(c.cause)
	}
	c.standard, c.cancel = ctx, cancel
	if !c.deadline.IsZero() {
		c.standard, c.stopTimer = context.WithDeadline(ctx, c.deadline)
	}
	return c.standard
}

// setDeadline must be called before the context is used.
func (c *CallContext) setDeadline(deadline time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
}

// expiresSoon reports whether the deadline is about as near as the caller's own
// can be before it: a timeout is rounded up, and spends time on the network.
func (c *CallContext) expiresSoon() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.deadline.IsZero() && time.Until(c.deadline) < 100*time.Millisecond
}

func (c *CallContext) end(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause != nil {
		return
	}
	c.cause = cause
	if c.standard != nil {
		c.cancel(cause)
	}
	if c.stopTimer != nil {
		c.stopTimer()
	}
}
