package pattern

import (
	"cmp"
	"context"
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
	deadline, timed := ctx.Deadline()
	if timed && m != nil {
		copied := *m
		if left := max(time.Until(deadline), time.Millisecond); m.Timeout == 0 || left < m.Timeout {
			copied.Timeout = left
		}
		m = &copied
	}
	var msg socket.Msg
	err := withEncoded(m, func(envelope []byte) (err error) {
		msg, err = r.Request(ctx, envelope)
		return err
	})
	if err != nil {
		return nil, err
	}
	reply, err := opener(openBare).from(msg)
	switch {
	case err != nil || reply.Error == "":
		return reply, err
	case timed && time.Until(deadline) <= 0:
		// The handler saw the deadline a moment before ctx did.
		return nil, context.DeadlineExceeded
	default:
		return reply, ErrorOf(reply)
	}
}

// Call sends in as an object envelope, as RequestMessage does, and decodes the
// reply's object as an Out.
func Call[Out, In any](ctx context.Context, req *Req, in In) (out Out, err error) {
	m, err := codec.Object(in)
	if err != nil {
		return out, err
	}
	if m, err = req.RequestMessage(ctx, m); err != nil {
		return out, err
	}
	if out, err = codec.DecodeObject[Out](m); err != nil {
		err = fmt.Errorf("bad reply: %w", err)
	}
	return out, err
}

// Handle makes a [Handler] that answers [Call] with f, as HandleMessage does.
func Handle[In, Out any](f func(context.Context, In) (Out, error)) Handler {
	return HandleMessage(func(ctx context.Context, m *codec.Message) (*codec.Message, error) {
		in, err := codec.DecodeObject[In](m)
		if err != nil {
			return nil, badRequest(err)
		}
		out, err := f(ctx, in)
		if err != nil {
			return nil, err
		}
		return codec.Object(out)
	})
}

// HandleMessage makes a [Handler] that answers envelopes with f. The context of
// f ends with the request's Timeout, and has the peer for [Caller]. If f returns
// an error, or the request is no envelope, the reply's Error header says so: see
// [RemoteError]. If f panics, the caller is told only that, and the socket counts
// and logs it.
func HandleMessage(f func(context.Context, *codec.Message) (*codec.Message, error)) Handler {
	return func(ctx context.Context, req socket.Msg) (reply [][]byte, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = engine.Panicked(cause, errorReply(&RemoteError{Code: CodeInternal, Text: "internal error"}))
			}
		}()
		envelope, err := answer(ctx, req, f)
		if err != nil {
			return errorReply(err), nil
		}
		return [][]byte{envelope}, nil
	}
}

func answer(ctx context.Context, req socket.Msg, f func(context.Context, *codec.Message) (*codec.Message, error)) ([]byte, error) {
	m, err := openBare(req.Frames)
	if err != nil {
		return nil, badRequest(err)
	}
	if m.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, m.Timeout)
		defer cancel()
	}
	reply, err := f(context.WithValue(ctx, callerKey{}, req.Peer), m)
	if err != nil {
		return nil, err
	}
	return codec.Marshal(cmp.Or(reply, &codec.Message{}))
}

type callerKey struct{}

// Caller returns the peer whose request a function given to [Handle] or
// [HandleMessage] is answering, or nil for any other context.
func Caller(ctx context.Context) *socket.Peer {
	peer, _ := ctx.Value(callerKey{}).(*socket.Peer)
	return peer
}
