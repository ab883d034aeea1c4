package pattern

import (
	"context"
	"iter"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Rep answers its REQ and DEALER peers. Most programs use Serve. Recv and Send are ZeroMQ's
// lock-step form, which handles one request at a time.
type Rep struct {
	base
	replier *engine.Replier
}

// NewRep returns a REP socket.
func NewRep(cfg socket.Config) *Rep {
	r := engine.NewReplier(cfg)
	return &Rep{base{&r.Socket}, r}
}

// A Handler returns the frames of the reply to a request. The handler owns the request. If it
// returns no frames, the reply is one empty frame. If it returns an error or panics, no reply
// is sent, and the failure is counted and logged.
type Handler = func(ctx context.Context, req socket.Msg) ([][]byte, error)

// Serve answers requests. It runs up to Config.MaxHandlers handlers at once, even for the
// requests of one connection. With a MaxHandlers of 1, replies keep the order of their
// requests.
//
// When ctx ends or the socket closes, Serve cancels the handlers' context, waits for them, and
// returns ctx's error or [net.ErrClosed]. Shutdown first lets Serve answer every request that
// has been read.
func (r *Rep) Serve(ctx context.Context, handler Handler) error { return r.replier.Serve(ctx, handler) }

// Recv waits for a request. Until Send has answered it, another Recv returns
// [socket.ErrOutOfTurn].
func (r *Rep) Recv(ctx context.Context) (socket.Msg, error) {
	var m socket.Msg
	err := r.replier.Recv(ctx, engine.Sink{Msg: &m})
	return m, err
}

// RecvInto is like Recv, but overwrites the message in m and reuses its memory.
func (r *Rep) RecvInto(ctx context.Context, m *socket.Msg) error {
	return r.replier.Recv(ctx, engine.Sink{Msg: m})
}

// TryRecv is like Recv, but returns [socket.ErrWouldBlock] in place of waiting.
func (r *Rep) TryRecv() (socket.Msg, error) { return r.Recv(engine.NoWait) }

// RecvMessage is Recv for an envelope. If the request is not one, the error is
// an [*EnvelopeError], and a reply is still due.
func (r *Rep) RecvMessage(ctx context.Context) (*codec.Message, error) {
	m := new(codec.Message)
	return orNil(m, r.RecvMessageInto(ctx, m))
}

// RecvMessageInto is like RecvMessage, but overwrites m as [codec.UnmarshalInto] does.
func (r *Rep) RecvMessageInto(ctx context.Context, m *codec.Message) error {
	if m == nil {
		return errNilMessage
	}
	var l engine.Loan
	if err := r.replier.Recv(ctx, engine.Sink{Loan: &l}); err != nil {
		return err
	}
	return bare.open(&l, m)
}

// Readable returns a channel, for a select, that is closed once a request waits
// or the socket has closed. Follow it with TryRecv.
func (r *Rep) Readable() <-chan struct{} { return r.replier.Readable() }

// Messages yields what Recv returns, up to and including its first error. The
// loop must answer each request.
func (r *Rep) Messages(ctx context.Context) iter.Seq2[socket.Msg, error] {
	return messages(ctx, r.Recv)
}

// Send answers the last request. It never waits, because Recv takes no request from a peer
// whose send queue is full. If the peer has gone, the reply is dropped and counted.
func (r *Rep) Send(ctx context.Context, frames ...[]byte) error {
	return r.replier.Send(ctx, &engine.Message{Frames: frames})
}

// SendMessage is Send for an envelope.
func (r *Rep) SendMessage(ctx context.Context, m *codec.Message) error {
	return sendEnvelope(ctx, r.replier, m)
}
