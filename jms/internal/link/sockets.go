package link

import (
	"context"

	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Links use the engine's sockets and not package pattern's, because only the engine's let a
// reload replace their security settings. This file gives them the Send and Recv of pattern.

// A router is the ROUTER socket that accepts links. The first frame of each message that it
// sends or receives is the peer's identity.
type router struct{ *engine.Router }

func newRouter(cfg socket.Config) router { return router{engine.NewRouter(cfg)} }

func (r router) Send(ctx context.Context, frames ...[]byte) error {
	return r.Router.Send(ctx, &engine.Message{Frames: frames})
}

func (r router) TrySend(frames ...[]byte) error { return r.Send(engine.NoWait, frames...) }

func (r router) Recv(ctx context.Context) (socket.Msg, error) { return recv(ctx, &r.Socket) }

func (r router) TryRecv() (socket.Msg, error) { return r.Recv(engine.NoWait) }

// A dealer is the DEALER socket of one attempt to dial.
type dealer struct{ *engine.Balancer }

func newDealer(cfg socket.Config) dealer { return dealer{engine.NewBalancer(engine.Dealer, cfg)} }

func (d dealer) Send(ctx context.Context, frames ...[]byte) error {
	return d.Balancer.Send(ctx, &engine.Message{Frames: frames})
}

func (d dealer) Recv(ctx context.Context) (socket.Msg, error) { return recv(ctx, &d.Socket) }

func (d dealer) TryRecv() (socket.Msg, error) { return d.Recv(engine.NoWait) }

func recv(ctx context.Context, s *engine.Socket) (socket.Msg, error) {
	var m socket.Msg
	err := s.Recv(ctx, engine.Sink{Msg: &m})
	return m, err
}
