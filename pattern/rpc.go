package pattern

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// RequestMessage is Request for envelopes. It sends the time left until ctx's deadline as the
// Timeout header, without changing m. If the reply has an Error header, RequestMessage returns
// both the reply and a [*RemoteError].
func (r *Req) RequestMessage(ctx context.Context, m *codec.Message) (*codec.Message, error) {
	var maxTimeout time.Duration
	if m != nil {
		copied := *m
		maxTimeout, copied.Timeout = m.Timeout, timeoutFor(ctx, m.Timeout)
		m = &copied
	}
	h := heads.Get().(*head)
	defer h.release()
	size, err := h.encode(m)
	if err != nil {
		return nil, err
	}
	reply := new(codec.Message)
	err = r.requestEnvelope(ctx, maxTimeout, &engine.Message{LastSize: size, AppendLast: func(dst []byte) []byte { return h.appendEnvelope(dst, m) }}, reply)
	if _, remote := errors.AsType[*RemoteError](err); err != nil && !remote {
		return nil, err
	}
	return reply, err
}

// timeoutFor returns the Timeout to encode in a request whose message has the timeout own. If
// ctx has a deadline, the engine fills in the time left when the request leaves.
func timeoutFor(ctx context.Context, own time.Duration) time.Duration {
	if _, timed := ctx.Deadline(); timed && own >= 0 {
		return callwire.PendingTimeout
	}
	return own
}

// requestEnvelope sends an envelope, and decodes the answer into reply.
func (r *Req) requestEnvelope(ctx context.Context, maxTimeout time.Duration, m *engine.Message, reply *codec.Message) error {
	msg, err := r.request(ctx, engine.CallOptions{Envelope: true, MaxTimeout: maxTimeout}, m)
	if err != nil {
		return err
	}
	_, envelope, err := bare.split(msg.Frames)
	if err == nil {
		err = codec.UnmarshalInPlace(envelope, reply) // nothing else has msg
	}
	if err != nil {
		return &EnvelopeError{Msg: msg, Err: err}
	}
	if reply.Error == "" {
		return nil
	}
	if deadline, timed := ctx.Deadline(); timed && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded // the handler saw the deadline a moment before ctx did
	}
	return ErrorOf(reply)
}

// objectRoom is enough for the envelope of most requests and replies.
const objectRoom = 256

// Call sends in as an object envelope, as RequestMessage does, and decodes the
// reply's object as an Out.
func Call[Out, In any](ctx context.Context, req *Req, in In) (out Out, err error) {
	envelope, err := codec.AppendObject(make([]byte, 0, objectRoom), &codec.Message{Timeout: timeoutFor(ctx, 0)}, in)
	if err != nil {
		return out, err
	}
	var reply codec.Message
	if err := req.requestEnvelope(ctx, 0, &engine.Message{Frames: [][]byte{envelope}}, &reply); err != nil {
		return out, err
	}
	if out, err = codec.DecodeObject[Out](&reply); err != nil {
		err = fmt.Errorf("bad reply: %w", err)
	}
	return out, err
}

// Handle makes a [Handler] that answers [Call] with f, as HandleMessage does.
func Handle[In, Out any](f func(context.Context, In) (Out, error)) Handler {
	return handle(func(ctx context.Context, m *codec.Message) ([]byte, error) {
		in, err := codec.DecodeObject[In](m)
		if err != nil {
			return nil, badRequest(err)
		}
		out, err := f(ctx, in)
		if err != nil {
			return nil, err
		}
		return codec.AppendObject(make([]byte, 0, objectRoom), &codec.Message{}, out)
	})
}

// HandleMessage makes a [Handler] that answers envelopes with f.
//
// The context of f has the peer, which [Caller] returns. The context ends with the request's
// Timeout, counted from when the socket read the request. If that time has already passed, f
// is not called.
//
// If f returns an error or too large a reply, or the request is not an envelope, the reply's
// Error header says so: see [RemoteError]. If f panics, the caller is told only that there was
// an internal error, and the socket counts and logs the panic.
func HandleMessage(f func(context.Context, *codec.Message) (*codec.Message, error)) Handler {
	return handle(func(ctx context.Context, m *codec.Message) ([]byte, error) {
		reply, err := f(ctx, m)
		if err != nil {
			return nil, err
		}
		return codec.Marshal(cmp.Or(reply, &codec.Message{}))
	})
}

// An answerer returns the envelope that answers a request.
type answerer func(context.Context, *codec.Message) ([]byte, error)

func handle(f answerer) Handler {
	return func(ctx context.Context, req socket.Msg) (reply [][]byte, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = engine.Panicked(cause, errorReply(&RemoteError{Code: CodeInternal, Text: "internal error"}))
			}
		}()
		envelope, err := f.answer(ctx, req)
		if err != nil {
			return errorReply(err), nil
		}
		return [][]byte{envelope}, nil
	}
}

func (f answerer) answer(ctx context.Context, req socket.Msg) ([]byte, error) {
	var arrived time.Time
	if d := engine.HandlerContextOf(ctx); d != nil {
		arrived = d.Arrived
		d.Enveloped.Store(true)
	} else {
		arrived = time.Now()
	}
	_, envelope, err := bare.split(req.Frames)
	if err != nil {
		return nil, badRequest(err)
	}
	// The body is copied, since a Handler may be called from a loop that reuses req.
	m, err := codec.Unmarshal(envelope)
	if err != nil {
		return nil, badRequest(err)
	}
	if m.Timeout > 0 {
		deadline := arrived.Add(m.Timeout)
		if time.Until(deadline) <= 0 {
			return nil, errExpired
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	return f(context.WithValue(ctx, callerKey{}, req.Peer), m)
}

var errExpired = &RemoteError{Code: callwire.CodeDeadlineExceeded, Text: "the request's timeout passed while it waited for a handler"}

type callerKey struct{}

// Caller returns the peer whose request a function given to [Handle] or
// [HandleMessage] is answering, or nil for any other context.
func Caller(ctx context.Context) *socket.Peer {
	peer, _ := ctx.Value(callerKey{}).(*socket.Peer)
	return peer
}
