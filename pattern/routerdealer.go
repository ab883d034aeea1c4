package pattern

import (
	"context"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Dealer sends like a [Push] and receives like a [Pull], with REP, ROUTER and
// DEALER peers. It leaves frames as they are: a message for a REP must start
// with an empty frame, and so does the reply.
type Dealer struct {
	base
	sender
	receiver
}

// NewDealer returns a DEALER socket.
func NewDealer(cfg socket.Config) *Dealer {
	b := engine.NewBalancer(engine.Dealer, cfg)
	return &Dealer{base{&b.Socket}, sender{b}, receiver{&b.Socket, bare}}
}

// Router addresses its REQ, DEALER and ROUTER peers one by one. The first frame
// of each message that it receives or sends is the peer's identity.
type Router struct {
	base
	receiver
	out *engine.Router
}

// NewRouter returns a ROUTER socket.
func NewRouter(cfg socket.Config) *Router {
	r := engine.NewRouter(cfg)
	return &Router{base{&r.Socket}, receiver{&r.Socket, bare}, r}
}

// Send queues the remaining frames for the peer whose identity is the first frame, and waits
// while that peer's send queue is full. If there is no such peer, the error is
// [socket.ErrUnknownPeer]. The caller may reuse frames as soon as Send returns.
func (r *Router) Send(ctx context.Context, frames ...[]byte) error {
	return r.out.Send(ctx, &engine.Message{Frames: frames})
}

// TrySend is like Send, but returns [socket.ErrWouldBlock] in place of waiting.
func (r *Router) TrySend(frames ...[]byte) error {
	return r.out.Send(engine.NoWait, &engine.Message{Frames: frames})
}

// SendMessage sends the frames of route, followed by m as an envelope. The route is a peer's
// identity, or the route that RecvMessage returned.
func (r *Router) SendMessage(ctx context.Context, m *codec.Message, route ...[]byte) error {
	return sendEnvelope(ctx, r.out, m, route...)
}

// RecvMessage waits for the next message, and decodes its last frame as an
// envelope. The frames before it, from the identity on, are the route back to
// the sender. If there is no envelope, the error is an [*EnvelopeError].
func (r *Router) RecvMessage(ctx context.Context) (m *codec.Message, route [][]byte, err error) {
	m = new(codec.Message)
	if route, err = r.RecvMessageInto(ctx, m); err != nil {
		return nil, nil, err
	}
	return m, route, nil
}

// RecvMessageInto is like RecvMessage, but overwrites m as [codec.UnmarshalInto]
// does. The caller owns the route.
func (r *Router) RecvMessageInto(ctx context.Context, m *codec.Message) (route [][]byte, err error) {
	var l engine.Loan
	if err := r.recvLoan(ctx, &l, m); err != nil {
		return nil, err
	}
	return l.Route, nil
}

// RecvMessageBatch is like [Pull.RecvMessageBatch], but returns a route for each
// message that it has put at the start of ms.
func (r *Router) RecvMessageBatch(ctx context.Context, ms []codec.Message) (routes [][][]byte, err error) {
	_, err = r.recvEnvelopes(ctx, ms, func(route [][]byte) { routes = append(routes, route) })
	return routes, err
}
