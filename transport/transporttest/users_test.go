package transporttest

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// The suite must not ask more than sockets need: each of these transports is sound.

func TestATransportWithNoBufferAndNoOptionalMethodPasses(t *testing.T) {
	t.Parallel()
	Run(t, new(pipes), "pipe://fixed")
}

func TestAWrapperThatHidesTheDescriptorPasses(t *testing.T) {
	t.Parallel()
	Run(t, withConns(transport.TCP{}, func(c net.Conn) net.Conn { return struct{ net.Conn }{c} }), "own://127.0.0.1:*")
}

func TestAWrapperThatExposesTheDescriptorPasses(t *testing.T) {
	Run(t, withConns(transport.IPC{}, func(c net.Conn) net.Conn { return struct{ *net.UnixConn }{c.(*net.UnixConn)} }), "own://*")
}

func TestATransportWhoseDialWaitsForAHandshakePasses(t *testing.T) {
	config := testenv.NewCertificate(t).TLS
	listen := withListeners(transport.TCP{}, func(l net.Listener) net.Listener { return tls.NewListener(l, config) }).Listen
	Run(t, assembled{listen, func(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
		return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", e.Address)
	}}, "own://127.0.0.1:*")
}

func TestTheSchemesOverTCPPassOverItsReplacement(t *testing.T) {
	t.Parallel()
	cfg := socket.Config{TLS: testenv.NewCertificate(t).TLS, Transports: map[string]transport.Transport{"tcp": new(pipes)}}
	table, err := scheme.NewTable(cfg, zws.Options{})
	require.NoError(t, err)
	for _, name := range []string{"tls", "ws", "wss"} {
		t.Run(name, func(t *testing.T) {
			tr, err := table.Find(transport.Endpoint{Scheme: name})
			require.NoError(t, err)
			Run(t, tr, name+"://localhost:1")
		})
	}
}

// pipes is a transport over net.Pipe, with one listener at a time. Dial waits for Accept.
type pipes struct {
	mu       sync.Mutex
	listener *pipeListener
}

func (p *pipes) Listen(e transport.Endpoint) (net.Listener, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listener = &pipeListener{addr: name(e.Address), conns: make(chan net.Conn)}
	p.listener.open, p.listener.close = context.WithCancel(context.Background())
	return p.listener, nil
}

func (p *pipes) Dial(ctx context.Context, _ transport.Endpoint) (net.Conn, error) {
	p.mu.Lock()
	l := p.listener
	p.mu.Unlock()
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.open.Done():
		return nil, errors.New("nothing listens")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type pipeListener struct {
	addr  name
	conns chan net.Conn
	open  context.Context
	close context.CancelFunc
}

func (l *pipeListener) Addr() net.Addr { return l.addr }

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.close()
	return nil
}
