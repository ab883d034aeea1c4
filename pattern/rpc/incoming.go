package rpc

import (
	"cmp"
	"context"
	"sync"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/internal/typed"
)

// An incoming is a call on a server, from when its request is decoded until its reply is
// encoded. It is then reused for another call, so nothing that a handler or an interceptor can
// keep may refer to it.
type incoming struct {
	server   *Server
	exchange *engine.Exchange
	ctx      context.Context
	handler  *handler
	call     *Call

	request  codec.Message // its body lies in memory that the exchange has lent
	size     int           // of the request's envelope
	borrowed bool          // that memory has yet to be returned
	replied  bool          // the exchange's buffer has a reply with no metadata
	handled  bool          // the handler has been called
	failure  error         // what the socket is to count and log, such as a panic
}

var incomings = sync.Pool{New: func() any { return new(incoming) }}

// answer is the server's engine.Answerer.
func (s *Server) answer(x *engine.Exchange) ([][]byte, error) {
	r := incomings.Get().(*incoming)
	r.server, r.exchange, r.ctx = s, x, x.Context
	r.borrowed, r.handled, r.replied, r.failure = true, false, false, nil
	defer r.release()

	if err := r.serve(); err != nil {
		_ = r.encodeError(forCaller(err)) // if the error is too large, the socket sends a smaller one
	}
	return x.Reply(x.Buffer), r.failure
}

func (r *incoming) release() {
	r.returnLoan()
	r.server, r.exchange, r.ctx, r.call = nil, nil, nil, nil
	incomings.Put(r)
}

// returnLoan lets go of the memory that the request was read into.
func (r *incoming) returnLoan() {
	if r.borrowed {
		r.borrowed = false
		r.request.SetBody(&codec.Message{})
		if r.size > maxKeptEnvelope {
			r.request = codec.Message{}
		}
		r.exchange.Request.Return()
	}
}

// serve runs the call. Unless it returns an error, it has set the reply.
func (r *incoming) serve() error {
	x, m := r.exchange, &r.request
	err := r.open()
	metadata, tooMuch := metadataOf(m)
	if err == nil && tooMuch != nil {
		err = Errorf(InvalidArgument, "bad request: %w", tooMuch)
	}
	r.call = &Call{Method: r.handler.name, Kind: r.handler.kind, Peer: x.Request.Peer, Metadata: metadata}
	x.Context.Call = r.call
	if m.Timeout > 0 {
		x.SetTimeout(m.Timeout)
	}
	if err != nil {
		return r.reject(err)
	}
	return r.handler.serve(r)
}

// open decodes the request's envelope, and sets the handler even if it fails.
func (r *incoming) open() error {
	m := &r.request
	r.handler = &r.server.unknown
	envelope, alone := r.exchange.Request.Frame()
	r.size = len(envelope)
	if !alone {
		*m = codec.Message{}
		return Errorf(InvalidArgument, "bad request: it has several frames, and an envelope is one")
	}
	if err := codec.UnmarshalInPlace(envelope, m); err != nil {
		return Errorf(InvalidArgument, "bad request: %w", err)
	}
	h := r.server.handlers.find(m.Type)
	switch {
	case m.Type == "":
		return Errorf(Unimplemented, "the request names no method: put one in its type header")
	case h == nil:
		return Errorf(Unimplemented, "the server has no method %.200q", m.Type)
	}
	r.handler = h
	switch kind, format := textOf(m, kindProperty), textOf(m, codecProperty); {
	case cmp.Or(Kind(kind), KindUnary) != h.kind:
		return Errorf(Unimplemented, "the method is of the kind %q, and was called as %.40q", h.kind, cmp.Or(Kind(kind), KindUnary))
	case format != "" && format != h.codec.Name, format == "" && h.codec != defaultCodec && m.Kind() == codec.KindObject:
		return Errorf(InvalidArgument, "the method's codec is %q, and the request's is %.40q", h.codec.Name, cmp.Or(format, typed.Default))
	}
	return nil
}

// reject shows the interceptors a call that no handler can take, for the reason err.
func (r *incoming) reject(err error) error {
	r.returnLoan()
	r.exchange.Begin(&r.server.unknown.timing)
	return r.server.interceptors.run(r.ctx, r.call, func(context.Context) error { return err })
}

// requestBody decodes the value in the request, and then lets go of the request.
func requestBody[In any](r *incoming) (in In, err error) {
	defer r.returnLoan()
	defer r.finish(&err) // a codec, or a type that decodes itself, may panic
	if err := typed.Decode(r.handler.codec.Unmarshal, &r.request, &in); err != nil {
		return in, Errorf(InvalidArgument, "bad request: %w", err)
	}
	return in, nil
}

// accept is the last step before the handler. It runs inside the interceptors, so that they
// see each call that accept refuses. The request has no value if in is nil.
func accept[In any](ctx context.Context, r *incoming, in *In, badRequest error) error {
	if badRequest != nil {
		return badRequest
	}
	if err := ctx.Err(); err != nil {
		return Errorf(CodeOf(err), "the call ended before its handler could start: %w", err)
	}
	if in != nil {
		if err := receiving(r.call.hooks, in); err != nil {
			return err
		}
	}
	r.handled = true
	return nil
}

// finish is deferred around a handler. It turns a panic into an error, and gives an
// error the code that the caller will see, so that interceptors see the same.
func (r *incoming) finish(err *error) {
	if cause := recover(); cause != nil {
		r.failure = engine.Panicked(cause, nil)
		*err = &Error{Code: Internal, Message: "internal error", cause: r.failure}
	} else if *err != nil {
		e := forCaller(*err)
		if len(r.server.interceptors) > 0 {
			e = r.encodeError(e) // only to find out whether another error will take its place
		}
		*err = e
	}
}

// intercept runs core inside the interceptors. Core sets the reply, so that the interceptors
// see the error if that fails. If they then add metadata, the reply is set again.
func intercept[Out any](r *incoming, out *Out, core func(context.Context) error) error {
	err := r.server.interceptors.run(r.ctx, r.call, core)
	if err != nil || r.replied && len(r.call.ReplyMetadata) == 0 {
		return err
	}
	return setReply(r, out)
}

// reply shows the handler's result to the hooks, and sets it as the reply.
func reply[Out any](r *incoming, out *Out) error {
	if out != nil {
		if err := sending(r.call.hooks, out); err != nil {
			return err
		}
	}
	return setReply(r, out)
}

// setReply encodes the reply of a call that has succeeded. It has no body if out is nil.
func setReply[Out any](r *incoming, out *Out) error {
	x := r.exchange
	var head codec.Message
	err := r.call.ReplyMetadata.put(&head)
	if err == nil && out != nil {
		x.Buffer, err = typed.Encode(x.Buffer[:0], r.handler.codec.Marshal, &head, out)
	} else if err == nil {
		x.Buffer, err = codec.Append(x.Buffer[:0], &head)
	}
	if err != nil {
		return r.badReply(Internal, err)
	}
	if err := x.CheckReply(x.Reply(x.Buffer)); err != nil {
		return r.badReply(ResourceExhausted, err)
	}
	r.replied = len(r.call.ReplyMetadata) == 0
	return nil
}

// badReply returns the error for a reply that cannot be sent, and makes the socket log it.
func (r *incoming) badReply(code Code, err error) *Error {
	e := Errorf(code, "bad reply: %w", err)
	r.call.ReplyMetadata, r.failure = nil, e
	return e
}

// encodeError sets the reply of a call that has failed with e. It returns e, or the error
// that takes its place if e cannot be sent.
func (r *incoming) encodeError(e *Error) *Error {
	x := r.exchange
	var head codec.Message
	err := r.call.ReplyMetadata.put(&head)
	if err == nil {
		x.Buffer, err = appendError(x.Buffer[:0], &head, e, !r.handled)
	}
	if err != nil {
		return r.encodeError(r.badReply(Internal, err)) // which has no metadata or details to be wrong
	}
	if err := x.CheckReply(x.Reply(x.Buffer)); err != nil {
		return r.badReply(ResourceExhausted, err)
	}
	return e
}
