package interop

import (
	"context"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/plain"
	"github.com/stretchr/testify/require"
)

var goZeroMQTypes = map[string]func(context.Context, ...zmq4.Option) zmq4.Socket{
	"PUSH": zmq4.NewPush, "PULL": zmq4.NewPull, "PAIR": zmq4.NewPair,
	"PUB": zmq4.NewPub, "SUB": zmq4.NewSub, "XPUB": zmq4.NewXPub, "XSUB": zmq4.NewXSub,
	"REQ": zmq4.NewReq, "REP": zmq4.NewRep, "DEALER": zmq4.NewDealer, "ROUTER": zmq4.NewRouter,
}

func startGoZeroMQ(*testing.T) opener {
	return func(t *testing.T, kind string, r role) peer {
		ctx := testContext(t)
		options := []zmq4.Option{zmq4.WithID(zmq4.SocketIdentity(peerID)), zmq4.WithLogger(log.Default())}
		if r != null {
			options = append(options, zmq4.WithSecurity(plain.Security(valid.user, valid.password)))
		}
		s := goZeroMQTypes[kind](ctx, options...)
		// Some of go-zeromq's calls ignore the context, and end only on Close.
		closed := make(chan struct{})
		context.AfterFunc(ctx, func() {
			_ = s.Close() // it fails if the other side closed first
			close(closed)
		})
		t.Cleanup(func() { <-closed })
		return &goZeroMQPeer{t, s}
	}
}

type goZeroMQPeer struct {
	t *testing.T
	s zmq4.Socket
}

func (p *goZeroMQPeer) bind(endpoint string) string {
	require.NoError(p.t, p.s.Listen(endpoint))
	scheme, _, _ := strings.Cut(endpoint, "://")
	return scheme + "://" + p.s.Addr().String()
}

func (p *goZeroMQPeer) connect(endpoint string) { require.NoError(p.t, p.s.Dial(endpoint)) }

func (p *goZeroMQPeer) subscribe(prefix string) {
	require.NoError(p.t, p.s.SetOption(zmq4.OptionSubscribe, prefix))
}

func (p *goZeroMQPeer) send(frames ...[]byte) {
	msg := zmq4.NewMsgFrom(frames...)
	if p.s.Type() == zmq4.Req {
		// Go-zeromq's REQ fails until it has a connection, and does not report when it has one.
		require.Eventually(p.t, func() bool { return p.s.Send(msg) == nil }, timeout, time.Millisecond)
		return
	}
	require.NoError(p.t, p.s.Send(msg))
}

func (p *goZeroMQPeer) recv() [][]byte {
	msg, err := p.s.Recv()
	require.NoError(p.t, err)
	return msg.Frames
}
