package rpc

import (
	"context"
	"errors"
)

// A handlerStream is a handler's side of a call that has streams.
type handlerStream[In, Out any] struct {
	ctx      context.Context
	sender   sender[Out]
	receiver receiver[In]
	ended    error // why there are no more items to receive
}

// serveStream runs f, inside the interceptors, for a call that has streams. Its
// request has no value if in is nil, and its reply has none if out is.
func serveStream[In, Out any](r *incoming, in *In, out *Out, badRequest error, f func(context.Context, *handlerStream[In, Out]) error) error {
	r.returnLoan()
	r.exchange.Begin(&r.handler.habit) // an interceptor may be slow, before there is a stream
	return intercept(r, out, func(ctx context.Context) (err error) {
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
		if err := f(ctx, h); err != nil {
			return err
		}
		// The caller must not take for whole a stream from which an item is missing.
		stream.EndSending()
		if err := h.sender.failure(); err != nil {
			return err
		}
		return reply(r, out)
	})
}

func (h *handlerStream[In, Out]) send(item Out) error { return h.sender.send(h.ctx, item) }

func (h *handlerStream[In, Out]) items(yield func(In, error) bool) {
	var item, zero In
	for h.ended == nil {
		if h.ended = h.receiver.receive(h.ctx, &item); h.ended == nil && !yield(item, nil) {
			return
		}
	}
	if !errors.Is(h.ended, errEndItem) {
		yield(zero, h.ended)
	}
}
