package rpc

import (
	"context"
	"log/slog"
	"slices"
	"time"
)

// An Interceptor runs around each call of a [Client] or a [Server], with or without streams.
// It calls next to go on with the call, or else returns an error to refuse the call. It may
// give next a context that it has derived from ctx. Next returns once the whole call has
// ended.
//
// An interceptor may replace the error of next, but it cannot supply a result. So if it
// returns nil although next has failed or was not called, the call fails.
//
// Calling next again retries the call. A streaming call cannot be retried on a server once its
// handler has started, nor on a client once an item has come or its [Source] has started. Next
// then returns what it returned before.
//
// Next never outlives the interceptor: if next is still running on another goroutine when the
// interceptor returns, the call waits for it.
type Interceptor func(ctx context.Context, call *Call, next func(context.Context) error) error

// hooks are the functions that interceptors have given to a call. They never change:
// adding one makes new hooks.
type hooks struct{ send, receive []func(any) error }

// OnSend registers f to be called with each value that this side sends in the call: a request,
// a reply or an item. If f returns an error, the value is not sent, and the error ends the
// call. An interceptor calls OnSend before it calls next.
func (c *Call) OnSend(f func(value any) error) {
	h := c.copyHooks()
	h.send = append(h.send, f)
}

// OnReceive is like OnSend, for each value that this side receives. In a bidirectional stream,
// the functions given to OnSend and OnReceive may run at the same time.
func (c *Call) OnReceive(f func(value any) error) {
	h := c.copyHooks()
	h.receive = append(h.receive, f)
}

func (c *Call) copyHooks() *hooks {
	h := new(hooks)
	if c.hooks != nil {
		h.send, h.receive = slices.Clip(c.hooks.send), slices.Clip(c.hooks.receive)
	}
	c.hooks = h
	return h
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
