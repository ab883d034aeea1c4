package interop

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// These interfaces have the methods of all of Skein's socket types, and of only some.
type (
	anySocket interface {
		Bind(string) (string, error)
		Connect(string) error
		WaitPeers(context.Context, int) error
		Close() error
	}
	sender interface {
		Send(context.Context, ...[]byte) error
	}
	receiver interface {
		Recv(context.Context) (socket.Msg, error)
	}
	publisher interface {
		WaitSubscriber(context.Context, string) error
	}
)

var skeinTypes = map[string]func(socket.Config) anySocket{
	"PUSH": erase(pattern.NewPush), "PULL": erase(pattern.NewPull), "PAIR": erase(pattern.NewPair),
	"PUB": erase(pattern.NewPub), "SUB": erase(pattern.NewSub),
	"XPUB": erase(pattern.NewXPub), "XSUB": erase(pattern.NewXSub),
	"REQ": erase(pattern.NewReq), "REP": erase(pattern.NewRep),
	"DEALER": erase(pattern.NewDealer), "ROUTER": erase(pattern.NewRouter),
}

func erase[S anySocket](newSocket func(socket.Config) S) func(socket.Config) anySocket {
	return func(c socket.Config) anySocket { return newSocket(c) }
}

type skeinPeer struct {
	t   *testing.T
	ctx context.Context
	s   anySocket

	handshakes chan socket.Event // holds the result of the first handshake
}

func openSkein(t *testing.T, kind string, c socket.Config) *skeinPeer {
	handshakes := make(chan socket.Event, 1)
	c.Identity = skeinID
	c.OnEvent = func(e socket.Event) {
		t.Log(e)
		if e.Kind == socket.Connected || e.Kind == socket.Refused {
			select {
			case handshakes <- e:
			default:
			}
		}
	}
	s := skeinTypes[kind](c)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return &skeinPeer{t, testContext(t), s, handshakes}
}

func (p *skeinPeer) bind(endpoint string) string {
	actual, err := p.s.Bind(endpoint)
	require.NoError(p.t, err)
	return actual
}

func (p *skeinPeer) connect(endpoint string) { require.NoError(p.t, p.s.Connect(endpoint)) }

// handshake waits for the first handshake, and returns how it ended.
func (p *skeinPeer) handshake() (e socket.Event) {
	select {
	case e = <-p.handshakes:
	case <-p.ctx.Done():
		p.t.Fatal("no handshake")
	}
	return e
}

func (p *skeinPeer) waitPeer() {
	require.NoError(p.t, p.handshake().Err)
	require.NoError(p.t, p.s.WaitPeers(p.ctx, 1))
}

func (p *skeinPeer) subscribe(prefix string) {
	require.NoError(p.t, p.s.(*pattern.Sub).Subscribe(prefix))
}

func (p *skeinPeer) send(frames ...[]byte) {
	require.NoError(p.t, p.s.(sender).Send(p.ctx, frames...))
}

func (p *skeinPeer) recv() [][]byte {
	msg, err := p.s.(receiver).Recv(p.ctx)
	require.NoError(p.t, err)
	return msg.Frames
}
