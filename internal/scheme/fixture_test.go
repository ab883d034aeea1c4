package scheme

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// What all schemes have in common is tested in package transporttest.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a listener and the way to reach it.
type rig struct {
	net.Listener
	at     transport.Endpoint
	client socket.Config
}

// wildcards has an endpoint to bind for each built-in scheme.
var wildcards = map[string]string{
	"tcp": "tcp://127.0.0.1:*", "ipc": "ipc://*", "inproc": "inproc://*",
	"tls": "tls://127.0.0.1:*", "ws": "ws://127.0.0.1:*/zmq", "wss": "wss://127.0.0.1:*/zmq",
}

// newRig listens in the way that has the name: a built-in scheme, or one of the user's
// own listeners and servers.
func newRig(t *testing.T, name string) rig {
	t.Helper()
	switch name {
	case "adopted tls":
		return adoptedTLSRig(t)
	case "handler":
		return handlerRig(t, nil)
	case "handler tls":
		return handlerRig(t, serverTLS())
	}
	return schemeRig(t, wildcards[name], socket.Config{TLS: serverTLS()})
}

func find(t *testing.T, cfg socket.Config, e transport.Endpoint) transport.Transport {
	t.Helper()
	table, err := NewTable(cfg, zws.Options{})
	require.NoError(t, err)
	found, err := table.Find(e)
	require.NoError(t, err)
	return found
}

func parse(t *testing.T, endpoint string) transport.Endpoint {
	t.Helper()
	e, err := transport.ParseBind(endpoint)
	require.NoError(t, err)
	return e
}

// schemeRig gives the client the transports of cfg too.
func schemeRig(t *testing.T, endpoint string, cfg socket.Config) rig {
	t.Helper()
	e := parse(t, endpoint)
	l, err := find(t, cfg, e).Listen(e)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	e.Address = l.Addr().String()
	return rig{l, e, socket.Config{TLS: clientTLS(), Transports: cfg.Transports}}
}

// adoptedTLSRig has the user's own listener and dialer, which do TLS themselves.
func adoptedTLSRig(t *testing.T) rig {
	t.Helper()
	r := newRig(t, "tcp")
	l, err := duplex.Adopt(tls.NewListener(r.Listener, serverTLS()), nil)
	require.NoError(t, err)
	return rig{l, r.at, socket.Config{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		config := clientTLS()
		config.ServerName = "127.0.0.1"
		return tls.Client(c, config), nil
	}}}
}

func handlerRig(t *testing.T, config *tls.Config) rig {
	t.Helper()
	l, h := zws.NewHandler(zws.Options{}, config, 0)
	server := httptest.NewUnstartedServer(h)
	at := transport.Endpoint{Scheme: "ws", Address: server.Listener.Addr().String() + "/zmq"}
	if config != nil {
		at.Scheme, server.TLS = "wss", config
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(func() { _ = l.Close(); server.Close() })
	return rig{l, at, socket.Config{TLS: clientTLS()}}
}

func (r rig) dial(t *testing.T) duplex.Conn {
	t.Helper()
	c, err := find(t, r.client, r.at).Dial(t.Context(), r.at)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return duplex.Adapt(c)
}

func (r rig) accept(t *testing.T) duplex.Conn {
	t.Helper()
	c, err := r.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return duplex.Adapt(c)
}

// connect returns a pair that has exchanged greetings.
func (r rig) connect(t *testing.T) (dialled, accepted duplex.Conn) {
	t.Helper()
	dialled = r.dial(t)
	wait := start(func() error { return greet(dialled) })
	accepted = r.accept(t)
	require.NoError(t, greet(accepted))
	require.NoError(t, wait())
	return dialled, accepted
}

// refusal returns each side's error from a handshake that must fail.
func (r rig) refusal(t *testing.T) (dialler, listener error) {
	t.Helper()
	dialled := r.dial(t)
	wait := start(func() error { defer dialled.Close(); return greet(dialled) })
	accepted := r.accept(t)
	listener = greet(accepted)
	_ = accepted.Close()
	return wait(), listener
}

func greet(c duplex.Conn) error {
	return duplex.Handshake(c, func() error {
		b := zmtp.Greeting{Mechanism: "NULL"}.Append(nil)
		if _, err := c.Write(b); err != nil {
			return err
		}
		if _, err := io.ReadFull(c, b); err != nil {
			return err
		}
		_, _, err := zmtp.ParseGreeting(b)
		return err
	})
}

// start runs f in the background, and returns a way to wait for its result.
func start(f func() error) (wait func() error) {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return sync.OnceValue(func() error { return <-result })
}
