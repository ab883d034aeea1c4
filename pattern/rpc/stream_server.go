package rpc

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
)

// A handlerStream is a handler's side of a call that has streams.
type handlerStream[In, Out any] struct {
	ctx      context.Context
	sender   sender[Out]
	receiver receiver[In]
	// ended is why there are no more items to receive. It is read when the handler
	// returns, which may leave behind a goroutine that is still receiving.
	ended atomic.Pointer[error]
}

// serveStream runs f, inside the interceptors, for a call that has streams. Its
// request has no value if in is nil, and its reply has none if out is.
func serveStream[In, Out any](r *incoming, in *In, out *Out, badRequest error, f func(context.Context, *handlerStream[In, Out]) error) error {
	r.returnLoan()
	r.exchange.Begin(&r.handler.timing) // an interceptor may be slow, before there is a stream
	var outcome error
	return intercept(r, out, func(ctx context.Context) error {
		if !r.handled { // a stream cannot be retried
			outcome = runStream(ctx, r, in, out, badRequest, f)
		}
		return outcome
	})
}

func runStream[In, Out any](ctx context.Context, r *incoming, in *In, out *Out, badRequest error, f func(context.Context, *handlerStream[In, Out]) error) (err error) {
	defer r.finish(&err)
	if err := accept(ctx, r, in, badRequest); err != nil {
		return err
	}
	stream, err := r.exchange.OpenStream(in == nil)
	if err != nil {
		r.handled = false
		return fromEngine(err)
	}
	h := &handlerStream[In, Out]{
		ctx:      ctx,
		sender:   sender[Out]{stream: stream, codec: r.handler.codec, hooks: r.call.hooks, badItem: Internal},
		receiver: receiver[In]{stream: stream, codec: r.handler.codec, hooks: r.call.hooks, badItem: InvalidArgument},
	}
	err = f(ctx, h)

	// A call in which an item was lost fails, even if the handler has ignored that.
	notReceived := h.receiveFailure()
	stream.EndSending()
	notSent := h.sender.close()
	if CodeOf(notSent) == Internal {
		r.failure = notSent
	}
	if err := cmp.Or(err, notReceived, notSent); err != nil {
		return err
	}
	return reply(r, out)
}

func (h *handlerStream[In, Out]) send(item Out) error { return h.sender.send(h.ctx, item) }

func (h *handlerStream[In, Out]) items(yield func(In, error) bool) {
	var item, zero In
	for h.ended.Load() == nil {
		if err := h.receiver.receive(h.ctx, &item); err != nil {
			h.ended.Store(new(err))
		} else if !yield(item, nil) {
			return
		}
	}
	if err := h.receiveFailure(); err != nil {
		yield(zero, err)
	}
}

// receiveFailure returns the error that has cut the caller's items short, if one has.
func (h *handlerStream[In, Out]) receiveFailure() error {
	if ended := h.ended.Load(); ended != nil && !errors.Is(*ended, errEndItem) {
		return *ended
	}
	return nil
}
