package pattern

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// RequestMessage is Request for envelopes. It sends the time left to ctx's
// deadline as the Timeout header, without changing m. A reply that has an Error
// header comes with a [*RemoteError].
func (r *Req) RequestMessage(ctx context.Context, m *codec.Message) (*codec.Message, error) {
	if m != nil {
		copied := *m
		copied.Timeout = timeLeft(ctx, m.Timeout)
		m = &copied
	}
	h := heads.Get().(*head)
	defer h.release()
	size, err := h.encode(m)
	if err != nil {
		return nil, err
	}
	reply := new(codec.Message)
	err = r.request(ctx, &engine.Message{LastSize: size, AppendLast: func(dst []byte) []byte { return h.appendEnvelope(dst, m) }}, reply)
	if _, remote := errors.AsType[*RemoteError](err); err != nil && !remote {
		return nil, err
	}
	return reply, err
}

// timeLeft returns the time to ctx's deadline, if that is shorter than timeout or
// there is no timeout.
func timeLeft(ctx context.Context, timeout time.Duration) time.Duration {
	deadline, timed := ctx.Deadline()
	if !timed {
		return timeout
	}
	left := max(time.Until(deadline), time.Millisecond)
	return min(left, cmp.Or(timeout, left))
}

// request sends an envelope, and decodes the answer into reply.
func (r *Req) request(ctx context.Context, m *engine.Message, reply *codec.Message) error {
	msg, err := r.calls.Request(ctx, m, r.repeat)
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
	envelope, err := codec.AppendObject(make([]byte, 0, objectRoom), &codec.Message{Timeout: timeLeft(ctx, 0)}, in)
	if err != nil {
		return out, err
	}
	var reply codec.Message
	if err := req.request(ctx, &engine.Message{Frames: [][]byte{envelope}}, &reply); err != nil {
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

// HandleMessage makes a [Handler] that answers envelopes with f. The context of
// f ends with the request's Timeout, and has the peer for [Caller]. If f returns
// an error, or the request is no envelope, the reply's Error header says so: see
// [RemoteError]. If f panics, the caller is told only that, and the socket counts
// and logs it.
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
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, m.Timeout)
		defer cancel()
	}
	return f(context.WithValue(ctx, callerKey{}, req.Peer), m)
}

type callerKey struct{}

// Caller returns the peer whose request a function given to [Handle] or
// [HandleMessage] is answering, or nil for any other context.
func Caller(ctx context.Context) *socket.Peer {
	peer, _ := ctx.Value(callerKey{}).(*socket.Peer)
	return peer
}
