package transporttest

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

func TestMain(m *testing.M) {
	testenv.OverlapWaits()
	goleak.VerifyTestMain(m)
}

// TestBuiltInTransports runs the suite on every way in which a socket makes connections
// with no transport of the user's.
func TestBuiltInTransports(t *testing.T) {
	t.Parallel()
	mutual := testenv.NewCertificate(t).TLS
	mutual.ClientAuth, mutual.ServerName = tls.RequireAndVerifyClientCert, "localhost"
	secure := socket.Config{TLS: mutual}

	for _, way := range []struct {
		name, endpoint string
		cfg            socket.Config
		listen         listenFunc // in place of the scheme's own
	}{
		{"tcp", "tcp://127.0.0.1:*", secure, nil},
		{"ipc", "ipc://*", secure, nil},
		{"inproc", "inproc://*", secure, nil},
		{"tls", "tls://127.0.0.1:*", secure, nil},
		{"ws", "ws://127.0.0.1:*/zmq", secure, nil},
		{"wss", "wss://127.0.0.1:*/zmq", secure, nil},
		{"adopted", "tcp://127.0.0.1:*", socket.Config{Dial: new(net.Dialer).DialContext}, adoptListener(nil)},
		{"adopted tls", "tcp://127.0.0.1:*", socket.Config{Dial: dialTLS(mutual)}, adoptListener(mutual)},
		{"handler", "ws://127.0.0.1:*/zmq", secure, serveHandler(nil)},
		{"handler tls", "wss://127.0.0.1:*/zmq", secure, serveHandler(mutual)},
	} {
		t.Run(way.name, func(t *testing.T) {
			bind, err := transport.ParseBind(way.endpoint)
			require.NoError(t, err)
			table, err := scheme.NewTable(way.cfg, zws.Options{})
			require.NoError(t, err)
			tr, err := table.Find(bind)
			require.NoError(t, err)
			if way.listen != nil {
				tr = assembled{way.listen, tr.Dial}
			}

			Run(t, tr, way.endpoint)
			for _, c := range builtInChecks {
				t.Run(c.name, func(t *testing.T) { c.run(&trial{t, tr, bind, stepTimeout}) })
			}
			if !strings.Contains(way.name, "tls") && !strings.HasPrefix(bind.Scheme, "ws") {
				t.Run("a connection outlives a deadline", func(t *testing.T) {
					fromEachEnd(outlivesDeadlines)(&trial{t, tr, bind, stepTimeout})
				})
			}
		})
	}
}

// adoptListener listens as BindListener does, with a listener that has TLS of its own
// if there is a config.
func adoptListener(config *tls.Config) listenFunc {
	return func(e transport.Endpoint) (net.Listener, error) {
		l, err := transport.TCP{}.Listen(e)
		if err != nil {
			return nil, err
		}
		if config != nil {
			l = tls.NewListener(l, config)
		}
		return duplex.Adopt(l, nil)
	}
}

// dialTLS is a Config.Dial that adds TLS, and leaves its handshake for later.
func dialTLS(config *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return tls.Client(c, config), nil
	}
}

// serveHandler listens as WebSocketHandler does, within an HTTP server.
func serveHandler(config *tls.Config) listenFunc {
	return func(e transport.Endpoint) (net.Listener, error) {
		parts, err := e.Parts()
		if err != nil {
			return nil, err
		}
		tcp, err := transport.TCP{}.Listen(transport.Endpoint{Scheme: "tcp", Address: parts.HostPort()})
		if err != nil {
			return nil, err
		}
		l, handler := zws.NewHandler(zws.Options{}, config, 0)
		server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
		if config != nil {
			tcp = tls.NewListener(tcp, config)
		}
		stopped := start(func() error { return server.Serve(tcp) })
		return hooked{Listener: l, addr: name(tcp.Addr().String() + parts.Path), closed: func() { _, _ = server.Close(), stopped() }}, nil
	}
}
