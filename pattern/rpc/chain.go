package rpc

import (
	"context"
	"slices"
	"sync"
)

// A chain is interceptors, the outermost first.
type chain []Interceptor

func newChain(interceptors []Interceptor) chain {
	return slices.DeleteFunc(slices.Clone(interceptors), func(i Interceptor) bool { return i == nil })
}

// newServerChain is newChain for a server, where each interceptor sees an error as
// the caller would.
func newServerChain(interceptors []Interceptor) chain {
	c := newChain(interceptors)
	for i, inner := range c {
		c[i] = func(ctx context.Context, call *Call, next func(context.Context) error) error {
			if err := inner(ctx, call, next); err != nil {
				return forCaller(err)
			}
			return nil
		}
	}
	return c
}

// run runs the interceptors around core, which makes or handles the call. It returns nil only
// if the last run of core returned nil. Once run has returned, core is not running and will
// not run again, so core may use memory that is then reused for another call.
func (c chain) run(ctx context.Context, call *Call, core func(context.Context) error) (err error) {
	if len(c) == 0 {
		return core(ctx)
	}
	rest := &continuation{inner: c[1:], call: call, core: core}
	defer func() {
		if outcome := rest.close(); err == nil {
			err = outcome
		}
	}()
	return c[0](ctx, call, rest.next)
}

// A continuation is the rest of a call, as one interceptor sees it.
type continuation struct {
	inner chain
	call  *Call
	core  func(context.Context) error

	mu      sync.Mutex // held while next runs
	ended   bool       // next has returned at least once
	outcome error      // what it returned last
	closed  bool
}

func (c *continuation) next(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return Errorf(Internal, "next was called after its interceptor had returned")
	}
	hooks := c.call.hooks
	c.outcome = c.inner.run(ctx, c.call, c.core)
	c.ended = true
	c.call.hooks = hooks // in a retry, the inner interceptors add their hooks again
	return c.outcome
}

// close waits for next if it is running, and returns its outcome.
func (c *continuation) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if !c.ended {
		return Errorf(Internal, "an interceptor returned nil, and had not called next")
	}
	return c.outcome
}
