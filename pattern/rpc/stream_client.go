package rpc

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/skeinmq/skein/internal/engine"
)

// A callerStream is a caller's side of a call that has streams.
type callerStream struct {
	outgoing
	stream    engine.Stream
	requester *engine.Requester
	codec     *Codec
	hooks     *hooks

	// ctx ends with the caller's context. It also ends when sending fails, with that failure
	// as its cause.
	ctx     context.Context
	abort   context.CancelCauseFunc
	unwatch func() bool
	helper  sync.WaitGroup // the goroutine that works the other direction, if there is one
}

// A sendError is the cause with which a failure to send ends a call.
type sendError struct{ error }

// openStream starts a call, and waits until its stream has begun or the server has
// answered. Unless there is an error, the caller must call close. The request has no
// value if in is nil.
func openStream[In any](ctx context.Context, p *plan, call *Call, in *In) (*callerStream, error) {
	s := &callerStream{requester: p.client.requester, codec: p.codec, hooks: call.hooks}
	if err := request(ctx, &s.outgoing, p, call, in, &s.stream); err != nil {
		return nil, err
	}
	s.buffer, p.streamed = nil, s.stream.Begun()
	s.ctx, s.abort = context.WithCancelCause(ctx)
	// The server is told of a cancellation at once, even while the caller is busy with an
	// item.
	s.unwatch = context.AfterFunc(s.ctx, func() { s.requester.CancelStream(&s.Call, s.ctx.Err()) })
	return s, nil
}

func (s *callerStream) close() {
	s.unwatch()
	s.requester.CloseStream(&s.Call, s.ctx.Err())
	s.abort(nil)
	s.helper.Wait()
}

// failure returns the outcome of a call whose receiver has returned err.
func (s *callerStream) failure(err error) error {
	if failed, ok := errors.AsType[sendError](context.Cause(s.ctx)); ok {
		err = failed.error
	}
	if e, ok := err.(*Error); ok && e.method == "" { //nolint:errorlint // a wrapped one is a hook's, to be left as it is
		own := *e
		own.method = s.method
		return &own
	}
	return err
}

// sendAll runs source, which may be nil, and then sends the end of the stream. If either
// fails, so does the call.
func sendAll[In any](s *callerStream, source Source[In]) {
	if !s.stream.Begun() {
		return
	}
	out := sender[In]{stream: &s.stream, codec: s.codec, hooks: s.hooks, badItem: InvalidArgument}
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	var failure error
	if source != nil {
		if err := source(ctx, func(item In) error { return out.send(ctx, item) }); err != nil {
			failure = forCaller(err)
		}
	}
	stop() // the source may have left behind a goroutine that waits in send
	failure = cmp.Or(failure, out.close(), s.ctx.Err())
	if failure == nil {
		failure = sendEnvelope(s.ctx, &s.stream, endItem)
	}
	// If the call has already ended, its own outcome is the better error.
	if failure != nil && !s.stream.Ended() {
		s.abort(sendError{failure})
	}
}

// upload sends the items of a call whose server sends none, and waits for the reply.
func upload[In any](s *callerStream, source Source[In]) (err error) {
	s.helper.Go(func() {
		err = s.awaitReply()
		s.abort(nil) // to stop the source
	})
	sendAll(s, source)
	s.helper.Wait()
	return err
}

// awaitReply waits for the reply of a call whose server sends no items.
func (s *callerStream) awaitReply() error {
	switch _, err := s.stream.Recv(s.ctx); {
	case errors.Is(err, engine.ErrReplied):
		return nil
	case err == nil:
		return s.failure(Errorf(Internal, "bad reply: the server sent an item, and the method returns one value"))
	default:
		return s.failure(fromEngine(err))
	}
}

// callForItems returns the iterator of a call whose server sends items. The caller
// sends in, or else the items of source if in is nil.
func callForItems[In, Out any](ctx context.Context, c *Client, method spec, options []Option, in *In, source Source[In]) iter.Seq2[Out, error] {
	options = slices.Clone(options)
	return func(yield func(Out, error) bool) {
		p := newPlan(c, method, options)
		wanted := true
		err := p.intercept(ctx, func(ctx context.Context, call *Call) error {
			s, err := openStream(ctx, &p, call, in)
			if err != nil {
				return err
			}
			defer s.close()
			if in == nil {
				s.helper.Go(func() { sendAll(s, source) })
			}
			return receiveAll(s, call, func(item Out) bool {
				wanted = yield(item, nil)
				return wanted
			})
		})
		if err != nil && wanted {
			var zero Out
			yield(zero, err)
		}
	}
}

// receiveAll yields the server's items, and returns the outcome of the call.
func receiveAll[Out any](s *callerStream, call *Call, yield func(Out) bool) error {
	in := receiver[Out]{stream: &s.stream, codec: s.codec, hooks: s.hooks, badItem: Internal}
	var item Out
	err := in.receive(s.ctx, &item)
	for ; err == nil; err = in.receive(s.ctx, &item) {
		if !yield(item) {
			return s.failure(Errorf(Canceled, "the caller left its loop"))
		}
	}
	if errors.Is(err, engine.ErrReplied) {
		return s.openReply(call)
	}
	return s.failure(err)
}
