package engine

import (
	"context"
	"sync"
	"time"
)

// A CallContext is the context of a call's handler. It ends at the call's deadline, when the
// caller cancels or is lost, and when the handler returns.
//
// Most handlers never wait on their context, and a timer and a channel would cost as much as
// all the rest of a call. So a CallContext creates a standard context only when something
// waits on it, or finds that it has ended.
type CallContext struct {
	// Call is package rpc's description of the call. Value returns it for a [CallKey].
	Call any

	mu        sync.Mutex // may be taken while the socket's lock is held
	deadline  time.Time
	cause     error // why the context was cancelled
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

// Value implements [context.Context]. It passes other keys on to the standard context, because
// package context uses Value to find a cause and to attach a derived context.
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

// expiresSoon reports whether the deadline is so near that the caller's own deadline may
// already have passed. The caller's deadline is the earlier of the two, since a timeout is
// rounded up, and spends time on the network.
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
