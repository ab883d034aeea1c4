package rpc

import (
	"context"
	"log/slog"
	"slices"
	"time"
)

// An Interceptor runs around each call of a [Client] or a [Server], with or without
// streams. It calls next to go on with the call, which returns once the whole call
// has ended, or else returns an error to refuse it. It may give next a context that
// it has derived from ctx.
//
// Only on a client, and for a unary call, may it call next again, to repeat the call.
type Interceptor func(ctx context.Context, call *Call, next func(context.Context) error) error

// hooks are the functions that interceptors have given to a call.
type hooks struct{ send, receive []func(any) error }

// OnSend has f see each value that this side sends in the call: a request, a reply
// or an item. If f returns an error, the value is not sent, and the error ends the
// call. It is for an interceptor to use before it calls next.
func (c *Call) OnSend(f func(value any) error) {
	h := c.ensureHooks()
	h.send = append(h.send, f)
}

// OnReceive is like OnSend, for each value that this side receives. In a stream
// that goes both ways, the two may run at the same time.
func (c *Call) OnReceive(f func(value any) error) {
	h := c.ensureHooks()
	h.receive = append(h.receive, f)
}

func (c *Call) ensureHooks() *hooks {
	if c.hooks == nil {
		c.hooks = new(hooks)
	}
	return c.hooks
}

// sending and receiving show a value to the call's hooks. They take a pointer so
// that a call with no hooks makes no copy.
func sending[T any](h *hooks, v *T) error {
	if h == nil || h.send == nil {
		return nil
	}
	return show(h.send, *v)
}

func receiving[T any](h *hooks, v *T) error {
	if h == nil || h.receive == nil {
		return nil
	}
	return show(h.receive, *v)
}

func show(hooks []func(any) error, value any) error {
	for _, f := range hooks {
		if err := f(value); err != nil {
			return err
		}
	}
	return nil
}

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

// run runs the interceptors around last.
func (c chain) run(ctx context.Context, call *Call, last func(context.Context) error) error {
	if len(c) == 0 {
		return last(ctx)
	}
	return c[0](ctx, call, func(ctx context.Context) error { return c[1:].run(ctx, call, last) })
}

// around is run for a function that has a result.
func around[T any](ctx context.Context, c chain, call *Call, last func(context.Context) (T, error)) (T, error) {
	var result, zero T
	err := c.run(ctx, call, func(ctx context.Context) (err error) {
		result, err = last(ctx)
		return err
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// Log returns an interceptor, for either side, that logs each call when it ends. A
// failure of the server or of the network is logged as an error, and any other call
// at the Info level. A nil logger is the default one.
func Log(logger *slog.Logger) Interceptor {
	if logger == nil {
		logger = slog.Default()
	}
	return func(ctx context.Context, call *Call, next func(context.Context) error) error {
		start := time.Now()
		err := next(ctx)
		code, level := CodeOf(err), slog.LevelInfo
		switch code {
		case Unknown, DeadlineExceeded, Unimplemented, Internal, Unavailable, DataLoss:
			level = slog.LevelError
		}
		if !logger.Enabled(ctx, level) {
			return err
		}
		attrs := []slog.Attr{slog.String("method", call.Method), slog.String("code", string(code)), slog.Duration("took", time.Since(start))}
		if call.Peer != nil {
			attrs = append(attrs, slog.String("peer", call.Peer.Address))
		}
		if call.Peer != nil && call.Peer.User != "" {
			attrs = append(attrs, slog.String("user", call.Peer.User))
		}
		if err != nil {
			attrs = append(attrs, slog.Any("cause", err))
		}
		logger.LogAttrs(ctx, level, "call ended", attrs...)
		return err
	}
}
