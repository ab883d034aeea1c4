package rpc

import (
	"cmp"
	"context"
	"sync"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
)

// An incoming is a call on a server, from when its request is decoded until its reply
// is encoded. Nothing that a handler can keep refers to it.
type incoming struct {
	server   *Server
	exchange *engine.Exchange
	ctx      context.Context
	handler  *handler
	call     *Call

	request  codec.Message // its body is valid while the exchange's loan is
	borrowed bool
	handled  bool  // the handler has been called
	failure  error // what the socket is to count and log, such as a panic
}

var incomings = sync.Pool{New: func() any { return new(incoming) }}

// answer is the server's engine.Answerer.
func (s *Server) answer(x *engine.Exchange) ([][]byte, error) {
	r := incomings.Get().(*incoming)
	r.server, r.exchange, r.ctx = s, x, x.Context
	r.call, r.borrowed, r.handled, r.failure = nil, true, false, nil
	defer r.release()

	err := r.open()
	if err == nil {
		err = r.handler.serve(r)
	}
	if err != nil {
		r.setError(err)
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
		r.exchange.Request.Return()
	}
}

// open decodes the request's envelope, and finds its handler.
func (r *incoming) open() error {
	x, m := r.exchange, &r.request
	envelope, alone := x.Request.Frame()
	if !alone {
		return Errorf(InvalidArgument, "bad request: it has several frames, and an envelope is one")
	}
	if err := codec.UnmarshalInPlace(envelope, m); err != nil {
		return Errorf(InvalidArgument, "bad request: %w", err)
	}
	// Both are optional, and an error leaves them empty.
	kind, _ := m.Property(kindProperty).AsString()
	format, _ := m.Property(codecProperty).AsString()
	h := r.server.handlers.find(m.Type)
	switch asked := cmp.Or(Kind(kind), KindUnary); {
	case m.Type == "":
		return Errorf(Unimplemented, "the request names no method: put one in its type header")
	case h == nil:
		return Errorf(Unimplemented, "the server has no method %.200q", m.Type)
	case asked != h.kind:
		return Errorf(Unimplemented, "the method is of the kind %q, and was called as %.40q", h.kind, asked)
	case format != "" && format != h.codec.name(), format == "" && h.codec != nil && m.Kind() == codec.KindObject:
		return Errorf(InvalidArgument, "the method's codec is %q, and the request's is %.40q", h.codec.name(), cmp.Or(format, defaultCodec))
	}
	r.handler, r.call = h, &Call{Method: h.name, Kind: h.kind, Peer: x.Request.Peer, Metadata: metadataOf(m)}
	x.Context.Call = r.call
	if m.Timeout > 0 {
		x.SetTimeout(m.Timeout)
	}
	return nil
}

// requestBody decodes the value in the request, and ends the loan.
func requestBody[In any](r *incoming) (In, error) {
	defer r.returnLoan()
	in, err := decode[In](r.handler.codec, &r.request)
	if err != nil {
		return in, Errorf(InvalidArgument, "bad request: %w", err)
	}
	return in, nil
}

// accept is the last step before the handler, inside the interceptors so that they
// see each call that fails it. The request has no value if in is nil.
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
		*err = forCaller(*err)
	}
}

// setReply encodes the reply of a call that has succeeded. It has no body if out is nil.
func setReply[Out any](r *incoming, out *Out) error {
	x := r.exchange
	var head codec.Message
	err := r.call.ReplyMetadata.put(&head)
	if err == nil && out != nil {
		x.Buffer, err = encode(x.Buffer[:0], r.handler.codec, &head, out)
	} else if err == nil {
		x.Buffer, err = codec.Append(x.Buffer[:0], &head)
	}
	if err != nil {
		return r.badReply(err)
	}
	return nil
}

// badReply returns the error for a reply that could not be encoded, and sees that
// the socket logs it.
func (r *incoming) badReply(err error) *Error {
	e := Errorf(Internal, "bad reply: %w", err)
	r.call.ReplyMetadata, r.failure = nil, e
	return e
}

// setError encodes the reply of a call that has failed.
func (r *incoming) setError(failure error) {
	x, e := r.exchange, forCaller(failure)
	e.unhandled = !r.handled
	var head codec.Message
	var err error
	if r.call != nil {
		err = r.call.ReplyMetadata.put(&head)
	}
	if err == nil {
		x.Buffer, err = appendError(x.Buffer[:0], &head, e)
	}
	if err != nil {
		r.setError(r.badReply(err)) // which has no metadata or details to be wrong
	}
}
