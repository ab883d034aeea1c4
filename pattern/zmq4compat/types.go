package zmq4compat

import (
	"context"

	"github.com/go-zeromq/zmq4"

	"github.com/skeinmq/skein/pattern"
)

// NewPair returns a PAIR socket.
func NewPair(ctx context.Context, opts ...Option) zmq4.Socket {
	return newSock(ctx, zmq4.Pair, pattern.NewPair, opts)
}

// NewPush returns a PUSH socket.
func NewPush(ctx context.Context, opts ...Option) zmq4.Socket {
	return newSock(ctx, zmq4.Push, pattern.NewPush, opts)
}

// NewPull returns a PULL socket.
func NewPull(ctx context.Context, opts ...Option) zmq4.Socket {
	return newSock(ctx, zmq4.Pull, pattern.NewPull, opts)
}

// NewReq returns a REQ socket.
func NewReq(ctx context.Context, opts ...Option) zmq4.Socket {
	return newSock(ctx, zmq4.Req, pattern.NewReq, opts)
}

// NewRep returns a REP socket.
func NewRep(ctx context.Context, opts ...Option) zmq4.Socket {
	return newSock(ctx, zmq4.Rep, pattern.NewRep, opts)
}

// NewDealer returns a DEALER socket.
func NewDealer(ctx context.Context, opts ...Option) zmq4.Socket {
	return newSock(ctx, zmq4.Dealer, pattern.NewDealer, opts)
}

// NewRouter returns a ROUTER socket.
func NewRouter(ctx context.Context, opts ...Option) zmq4.Socket {
	return newSock(ctx, zmq4.Router, pattern.NewRouter, opts)
}

// NewPub returns a PUB socket, which is also a [zmq4.Topics]. Its peers see an
// XPUB, which they treat alike.
func NewPub(ctx context.Context, opts ...Option) zmq4.Socket {
	return topical{newSock(ctx, zmq4.Pub, pattern.NewXPub, opts)}
}

// NewXPub returns an XPUB socket, which is also a [zmq4.Topics]. As in go-zeromq,
// Recv gives what XSUB peers send, but no subscriptions.
func NewXPub(ctx context.Context, opts ...Option) zmq4.Socket {
	return topical{newSock(ctx, zmq4.XPub, pattern.NewXPub, opts)}
}

// NewSub returns a SUB socket, which is also a [zmq4.Topics].
func NewSub(ctx context.Context, opts ...Option) zmq4.Socket {
	return topical{newSock(ctx, zmq4.Sub, pattern.NewSub, opts)}
}

// NewXSub returns an XSUB socket, which is also a [zmq4.Topics].
func NewXSub(ctx context.Context, opts ...Option) zmq4.Socket {
	return topical{newSock(ctx, zmq4.XSub, pattern.NewXSub, opts)}
}
