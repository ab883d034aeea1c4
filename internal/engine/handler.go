package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/socket"
)

// A Handler makes the reply to a request. The handler owns the request.
type Handler = func(context.Context, socket.Msg) ([][]byte, error)

// Serve answers requests until ctx ends or the socket closes, and returns once
// its handlers have.
func (r *Replier) Serve(ctx context.Context, handler Handler) error {
	serving, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	var timing HandlerTiming
	v := r.startServer(serving, func(x *Exchange) ([][]byte, error) {
		request, d := x.ownRequest(), &HandlerContext{Context: serving, Arrived: x.Arrived()}
		defer func() { x.Enveloped = d.Enveloped.Load() }()
		x.Begin(&timing)
		return replyFor(handler(d, request))
	})
	if err := v.awaitEnd(); err != nil {
		return err
	}
	return ctx.Err()
}

var emptyReply = [][]byte{nil}

// replyFor turns what a Handler returns into what an Answerer does.
func replyFor(reply [][]byte, err error) ([][]byte, error) {
	switch panicked, ok := errors.AsType[*panicError](err); {
	case ok:
		return panicked.reply, err
	case err != nil:
		return nil, err
	case len(reply) == 0:
		return emptyReply, nil
	}
	return reply, nil
}

// ownRequest ends the loan of the request, and returns a copy.
func (x *Exchange) ownRequest() socket.Msg {
	l := &x.Request
	defer l.Return()
	m := socket.Msg{Peer: l.Peer}
	var room [slabFrames][]byte
	switch frames := l.AppendFrames(room[:0]); {
	case fitsSlab(len(l.wire), len(frames)):
		m.Frames = x.slab.clone(frames, len(l.wire))
	case l.Keepable():
		m.Frames = l.AppendFrames(nil)
	default:
		m.Set(frames...)
	}
	return socket.Msg{Frames: m.Frames, Peer: m.Peer}
}

// A HandlerContext is the context that Serve gives a Handler. A Handler for envelopes uses it
// to reach its Exchange, even from inside a Handler of the user's own.
type HandlerContext struct {
	context.Context
	// Arrived is when the request was read from its connection.
	Arrived time.Time
	// Enveloped is copied to the Exchange's field of that name when the Handler returns.
	Enveloped atomic.Bool
}

type handlerContextKey struct{}

// Value implements [context.Context].
func (d *HandlerContext) Value(key any) any {
	if key == (handlerContextKey{}) {
		return d
	}
	return d.Context.Value(key)
}

// HandlerContextOf returns the HandlerContext that ctx derives from, or nil.
func HandlerContextOf(ctx context.Context) *HandlerContext {
	d, _ := ctx.Value(handlerContextKey{}).(*HandlerContext)
	return d
}

// A panicError is the failure of a handler that panicked.
type panicError struct {
	text  string
	reply [][]byte
}

func (e *panicError) Error() string { return e.text }

// Panicked returns the error for a panic that a deferred function has just recovered. If reply
// is not nil and a handler returns the error, Serve sends that reply, and still counts and
// logs the failure.
func Panicked(cause any, reply [][]byte) error {
	return &panicError{fmt.Sprintf("panic: %v\n%s", cause, debug.Stack()), reply}
}
