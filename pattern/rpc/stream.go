package rpc

import (
	"cmp"
	"context"
	"iter"
)

// A ServerStream is a method that takes one value, and returns a stream of items. Its fields
// mean the same as those of a [Method]. An idempotent call is retried only if no item has
// come.
type ServerStream[In, Out any] struct {
	Name       string
	Idempotent bool
	Codec      *Codec

	_ [0]func() // not comparable, so that it can gain any field
}

func (m ServerStream[In, Out]) spec() spec {
	return spec{m.Name, KindServerStream, m.Idempotent, cmp.Or(m.Codec, defaultCodec)}
}

// Handle is like [Method.Handle]. The stream ends when f returns.
//
// The function send waits while the caller is behind. Once send has returned an error it sends
// no more, and f should return that error. It is safe to call send from many goroutines.
func (m ServerStream[In, Out]) Handle(s *Server, f func(ctx context.Context, in In, send func(Out) error) error) {
	s.register(m.spec(), f != nil, func(r *incoming) error {
		in, badRequest := requestBody[In](r)
		return serveStream(r, &in, nil, badRequest, func(ctx context.Context, h *handlerStream[In, Out]) error {
			return f(ctx, in, h.send)
		})
	})
}

// Call returns the items of a call to one of c's servers. Each loop over the result makes one
// call, and leaving the loop cancels that call. If the call fails, the loop's last iteration
// has the error.
func (m ServerStream[In, Out]) Call(ctx context.Context, c *Client, in In, options ...Option) iter.Seq2[Out, error] {
	return callForItems[In, Out](ctx, c, m.spec(), options, &in, nil)
}

// A Source makes the items that a caller sends. It runs once the server's handler has started,
// and passes each item to send, which works as in [ServerStream.Handle]. The stream is
// complete when the Source returns nil. If it returns an error, the call is cancelled, and the
// call's error wraps that error.
//
// The Source's context ends with the call, and the call then waits for the Source to return.
// So a Source that waits for anything but send must also wait on ctx.
type Source[T any] func(ctx context.Context, send func(T) error) error

// Items returns the Source of an iterator that does not block, such as [slices.Values].
func Items[T any](items iter.Seq[T]) Source[T] {
	return func(_ context.Context, send func(T) error) error {
		for item := range items {
			if err := send(item); err != nil {
				return err
			}
		}
		return nil
	}
}

// A ClientStream is a method that takes a stream of items, and returns one value.
// Its fields are those of a [Method].
type ClientStream[In, Out any] struct {
	Name  string
	Codec *Codec

	_ [0]func() // not comparable, so that it can gain any field
}

func (m ClientStream[In, Out]) spec() spec {
	return spec{m.Name, KindClientStream, false, cmp.Or(m.Codec, defaultCodec)}
}

// Handle is like [Method.Handle]. A loop over items ends with no error only if the caller has
// sent all its items. If the loop ends with an error, the call fails whatever f returns.
//
// One goroutine at a time may loop over items, and a later loop goes on where the last one
// stopped. If f returns early, the caller stops sending.
func (m ClientStream[In, Out]) Handle(s *Server, f func(ctx context.Context, items iter.Seq2[In, error]) (Out, error)) {
	s.register(m.spec(), f != nil, func(r *incoming) error {
		var out Out
		return serveStream(r, nil, &out, nil, func(ctx context.Context, h *handlerStream[In, Out]) (err error) {
			out, err = f(ctx, h.items)
			return err
		})
	})
}

// Call sends the items of source to one of c's servers, and waits for the reply. The
// source runs on the caller's goroutine.
func (m ClientStream[In, Out]) Call(ctx context.Context, c *Client, source Source[In], options ...Option) (Out, error) {
	p := newPlan(c, m.spec(), options)
	return interceptForValue(ctx, &p, func(ctx context.Context, call *Call) (out Out, err error) {
		s, err := openStream[In](ctx, &p, call, nil)
		if err != nil {
			return out, err
		}
		defer s.close()
		if err := upload(s, source); err != nil {
			return out, err
		}
		return result[Out](&s.outgoing, &p, call)
	})
}

// A BidiStream is a method that takes a stream of items, and returns another. The two
// flow at the same time. Its fields are those of a [Method].
type BidiStream[In, Out any] struct {
	Name  string
	Codec *Codec

	_ [0]func() // not comparable, so that it can gain any field
}

func (m BidiStream[In, Out]) spec() spec {
	return spec{m.Name, KindBidiStream, false, cmp.Or(m.Codec, defaultCodec)}
}

// Handle is like [Method.Handle], with the items of [ClientStream.Handle] and the send
// of [ServerStream.Handle]. Both streams end when f returns.
func (m BidiStream[In, Out]) Handle(s *Server, f func(ctx context.Context, items iter.Seq2[In, error], send func(Out) error) error) {
	s.register(m.spec(), f != nil, func(r *incoming) error {
		return serveStream(r, nil, nil, nil, func(ctx context.Context, h *handlerStream[In, Out]) error {
			return f(ctx, h.items, h.send)
		})
	})
}

// Call is like [ServerStream.Call], and also sends the items of source. The source runs
// on a goroutine of its own, and has returned by the time that the loop ends.
func (m BidiStream[In, Out]) Call(ctx context.Context, c *Client, source Source[In], options ...Option) iter.Seq2[Out, error] {
	return callForItems[In, Out](ctx, c, m.spec(), options, nil, source)
}
