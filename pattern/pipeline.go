package pattern

import (
	"context"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Push sends each message to one of its PULL peers, in round robin. If a peer dies, the
// messages not yet written to it go to another peer.
type Push struct {
	base
	sender
}

// NewPush returns a PUSH socket.
func NewPush(cfg socket.Config) *Push {
	b := engine.NewBalancer(engine.Push, cfg)
	return &Push{base{&b.Socket}, sender{b}}
}

// Pull receives from its PUSH peers, in round robin.
type Pull struct {
	base
	receiver
}

// NewPull returns a PULL socket.
func NewPull(cfg socket.Config) *Pull {
	s := engine.New(engine.Pull, cfg)
	return &Pull{base{s}, receiver{s, bare}}
}

// sender gives a type the methods that send each message to one peer.
type sender struct{ out *engine.Balancer }

// Send queues one message, and waits while the send queue of every peer is full. The caller
// may reuse frames as soon as Send returns.
func (s sender) Send(ctx context.Context, frames ...[]byte) error {
	return s.out.Send(ctx, &engine.Message{Frames: frames})
}

// TrySend is like Send, but returns [socket.ErrWouldBlock] in place of waiting.
func (s sender) TrySend(frames ...[]byte) error {
	return s.out.Send(engine.NoWait, &engine.Message{Frames: frames})
}

// SendMessage sends m as an envelope of one frame.
func (s sender) SendMessage(ctx context.Context, m *codec.Message) error {
	return sendEnvelope(ctx, s.out, m)
}
