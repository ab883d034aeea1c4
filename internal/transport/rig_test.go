package transport

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/zmtp"
)

// A rig is a listener and the way to reach it.
type rig struct {
	Listener
	at     Endpoint
	client Options
}

// rigs holds every way to listen.
var rigs = map[string]func(*testing.T) rig{
	"tcp":    func(t *testing.T) rig { return schemeRig(t, "tcp://127.0.0.1:*", Options{}) },
	"ipc":    func(t *testing.T) rig { return schemeRig(t, "ipc://*", Options{}) },
	"inproc": func(t *testing.T) rig { return schemeRig(t, "inproc://*", Options{}) },
	"tls":    func(t *testing.T) rig { return schemeRig(t, "tls://127.0.0.1:*", Options{TLS: serverTLS()}) },
	"ws":     func(t *testing.T) rig { return wsRig(t, Options{}) },
	"wss":    func(t *testing.T) rig { return schemeRig(t, "wss://127.0.0.1:*/zmq", Options{TLS: serverTLS()}) },

	"adopted":     func(t *testing.T) rig { return adoptedRig(t, nil) },
	"adopted tls": func(t *testing.T) rig { return adoptedRig(t, serverTLS()) },
	"handler":     func(t *testing.T) rig { return handlerRig(t, Options{}) },
	"handler tls": func(t *testing.T) rig { return handlerRig(t, Options{TLS: serverTLS()}) },
}

func schemeRig(t *testing.T, endpoint string, o Options) rig {
	t.Helper()
	ep, err := ParseBind(endpoint)
	require.NoError(t, err)
	l, err := Listen(t.Context(), ep, o)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return rig{l, l.Endpoint(), Options{TLS: clientTLS()}}
}

func wsRig(t *testing.T, o Options) rig { return schemeRig(t, "ws://127.0.0.1:*/zmq", o) }

// adoptedRig has the user's own listener and dialer, with TLS if there is a config.
func adoptedRig(t *testing.T, config *tls.Config) rig {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	if config != nil {
		ln = tls.NewListener(ln, config)
	}
	l, err := Adopt(ln, Options{})
	require.NoError(t, err)
	return rig{l, l.Endpoint(), Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil || config == nil {
			return c, err
		}
		client := clientTLS()
		client.ServerName = "127.0.0.1"
		return tls.Client(c, client), nil
	}}}
}

func handlerRig(t *testing.T, o Options) rig {
	t.Helper()
	l, h := NewHandler(o)
	server := httptest.NewUnstartedServer(h)
	at := Endpoint{Scheme: "ws", Address: server.Listener.Addr().String(), Path: "/zmq"}
	if server.TLS = o.TLS; o.TLS != nil {
		at.Scheme = "wss"
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(func() { _ = l.Close(); server.Close() })
	return rig{l, at, Options{TLS: clientTLS()}}
}

func (r rig) dial(t *testing.T) Conn {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // must not harm the connection
	c, err := Dial(ctx, r.at, r.client)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// connect returns a pair that has exchanged greetings.
func (r rig) connect(t *testing.T) (dialled, accepted Conn) {
	t.Helper()
	dialled = r.dial(t)
	wait := start(func() (zmtp.Greeting, error) { return greet(dialled) })
	accepted = accept(t, r)
	_, err := greet(accepted)
	require.NoError(t, err)
	_, err = wait()
	require.NoError(t, err)
	return dialled, accepted
}

// refusal returns each side's error from a handshake that must fail.
func (r rig) refusal(t *testing.T) (dialler, listener error) {
	t.Helper()
	dialled := r.dial(t)
	wait := start(func() (zmtp.Greeting, error) { defer dialled.Close(); return greet(dialled) })
	accepted := accept(t, r)
	_, listener = greet(accepted)
	_ = accepted.Close()
	_, dialler = wait()
	return dialler, listener
}

func greet(c Conn) (g zmtp.Greeting, err error) {
	b := zmtp.Greeting{Mechanism: "NULL"}.Append(nil)
	if _, err = c.Write(b); err != nil {
		return g, err
	}
	if _, err = io.ReadFull(c, b); err != nil {
		return g, err
	}
	g, _, err = zmtp.ParseGreeting(b)
	return g, err
}
