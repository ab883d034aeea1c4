package pattern

import (
	"context"
	"sync"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Req sends requests to its REP and ROUTER peers. Most programs use Request, which any number
// of goroutines may call at once. Send and Recv are ZeroMQ's lock-step form, which has one
// request at a time.
type Req struct {
	base
	calls      *engine.Requester
	idempotent bool
}

// NewReq returns a REQ socket.
func NewReq(cfg socket.Config) *Req {
	r := engine.NewRequester(cfg)
	return &Req{base: base{&r.Socket}, calls: r}
}

// Request sends a request to the peer that has the fewest requests in flight, and waits for
// the reply. It avoids a peer whose last requests have timed out. If a Skein peer refuses the
// request because it is shutting down, the request goes to another peer. If the connection
// ends after the request was written, the error is [socket.ErrPeerLost]. A peer may never
// answer, so give ctx a deadline.
func (r *Req) Request(ctx context.Context, frames ...[]byte) (socket.Msg, error) {
	return r.request(ctx, engine.CallOptions{}, &engine.Message{Frames: frames})
}

var calls = sync.Pool{New: func() any { return new(engine.Call) }}

func (r *Req) request(ctx context.Context, options engine.CallOptions, m *engine.Message) (socket.Msg, error) {
	c := calls.Get().(*engine.Call)
	defer calls.Put(c)
	c.CallOptions, c.Idempotent = options, r.idempotent
	err := r.calls.Request(ctx, c, m)
	reply := c.Reply
	c.Reply = socket.Msg{}
	return reply, err
}

// Idempotent returns a handle to the same socket, for requests that are safe to carry out
// twice. Where Request would return [socket.ErrPeerLost], the handle retries the request, up
// to Config.MaxRetries times. A retry goes at once to another peer, or waits until there is a
// peer.
func (r *Req) Idempotent() *Req { return &Req{base: r.base, calls: r.calls, idempotent: true} }

// Send sends a request, whose reply Recv returns. If the previous request has had no reply,
// that request is abandoned and its connection is replaced, so that a late reply cannot be
// mistaken for the new one.
func (r *Req) Send(ctx context.Context, frames ...[]byte) error {
	return r.calls.Send(ctx, &engine.Message{Frames: frames})
}

// TrySend is like Send, but returns [socket.ErrWouldBlock] in place of waiting.
func (r *Req) TrySend(frames ...[]byte) error {
	return r.calls.Send(engine.NoWait, &engine.Message{Frames: frames})
}

// SendMessage is Send for an envelope.
func (r *Req) SendMessage(ctx context.Context, m *codec.Message) error {
	return sendEnvelope(ctx, r.calls, m)
}

// Recv waits for the reply to the last Send. If ctx ends first, another Recv
// can go on waiting. If the connection ends, the error is [socket.ErrPeerLost].
func (r *Req) Recv(ctx context.Context) (socket.Msg, error) {
	var m socket.Msg
	err := r.calls.Recv(ctx, engine.Sink{Msg: &m})
	return m, err
}

// RecvInto is like Recv, but overwrites the message in m and reuses its memory.
func (r *Req) RecvInto(ctx context.Context, m *socket.Msg) error {
	return r.calls.Recv(ctx, engine.Sink{Msg: m})
}

// TryRecv is like Recv, but returns [socket.ErrWouldBlock] in place of waiting.
func (r *Req) TryRecv() (socket.Msg, error) { return r.Recv(engine.NoWait) }

// RecvMessage is Recv for an envelope. If the reply is not one, the error is an
// [*EnvelopeError].
func (r *Req) RecvMessage(ctx context.Context) (*codec.Message, error) {
	m := new(codec.Message)
	return orNil(m, r.RecvMessageInto(ctx, m))
}

// RecvMessageInto is like RecvMessage, but overwrites m as [codec.UnmarshalInto] does.
func (r *Req) RecvMessageInto(ctx context.Context, m *codec.Message) error {
	if m == nil {
		return errNilMessage
	}
	var l engine.Loan
	if err := r.calls.Recv(ctx, engine.Sink{Loan: &l}); err != nil {
		return err
	}
	return bare.open(&l, m)
}

// Readable returns a channel, for a select, that is closed once Recv has a
// reply or a lost connection to report, or the socket has closed.
func (r *Req) Readable() <-chan struct{} { return r.calls.Readable() }
