package pattern_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// A pipeListener accepts the far ends of the net.Pipes that its dial makes.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPipeListener() *pipeListener {
	return &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *pipeListener) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

func bindListener(t *testing.T, s pattern.Socket, l net.Listener) string {
	t.Helper()
	addr, err := s.BindListener(l)
	require.NoError(t, err)
	return addr
}

// serveHandler mounts s in an HTTP server on l, and returns the endpoint. The
// server does TLS if config is not nil.
func serveHandler(t *testing.T, s pattern.Socket, l net.Listener, config *tls.Config) string {
	t.Helper()
	handler, err := s.WebSocketHandler()
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(handler)
	require.NoError(t, server.Listener.Close())
	server.Listener, server.TLS = l, config
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)
	t.Cleanup(server.Close)
	if config == nil {
		server.Start()
	} else {
		server.StartTLS()
	}
	return strings.Replace(server.URL, "http", "ws", 1)
}

func listenTCP(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return l
}

func demandingClients(config *tls.Config) *tls.Config {
	config = config.Clone()
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config
}

// verdict connects a PUSH to addr, and returns why it was refused, or nil.
func verdict(t *testing.T, cfg socket.Config, addr string) error {
	t.Helper()
	cfg, seen := watch(cfg)
	push := open(t, pattern.NewPush, cfg)
	require.NoError(t, push.Connect(addr))
	return (<-seen).Err
}

func TestSocketsConverseOverConnectionsWithNoBuffer(t *testing.T) {
	certificate := testenv.NewCertificate(t).TLS
	retrying := certificate.Clone() // makes the client send its hello again
	retrying.CurvePreferences = []tls.CurveID{tls.CurveP384}
	for mechanism, sides := range map[string][2]socket.Config{
		"NULL":  {},
		"CURVE": {curveServer, curveClient},
		"PLAIN": {
			{Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"ann": "x"})},
			{Security: security.PlainClient{User: "ann", Password: "x"}},
		},
	} {
		for name, c := range map[string]struct {
			tls *tls.Config
			web bool
		}{
			"bare": {}, "tls": {tls: certificate}, "mutual tls": {tls: demandingClients(certificate)}, "tls with a retry": {tls: retrying},
			"ws": {web: true}, "wss": {tls: certificate, web: true},
		} {
			t.Run(mechanism+"/"+name, func(t *testing.T) {
				l, server, client := newPipeListener(), sides[0], sides[1]
				server.TLS, client.TLS, client.Dial = c.tls, certificate, l.dial
				server.HeartbeatInterval, server.HeartbeatTimeout = time.Millisecond, time.Minute
				client, seen := watch(client)
				rep, req := open(t, pattern.NewRep, server), open(t, pattern.NewReq, client)
				serve(t, rep, echo)
				if c.web {
					require.NoError(t, req.Connect(serveHandler(t, rep, l, c.tls)))
				} else {
					require.NoError(t, req.Connect(bindListener(t, rep, l)))
				}
				require.NoError(t, (<-seen).Err)
				large := strings.Repeat("x", 300_000)
				ask(t, req, "small", "small")
				ask(t, req, large, large)
			})
		}
	}
}

func TestARefusalOverAConnectionWithNoBufferNamesItsCause(t *testing.T) {
	refusing := socket.Config{Authorize: security.AllowKeys()}
	for name, c := range map[string]struct {
		server, client socket.Config
		want           error
	}{
		"mechanisms differ": {server: curveServer, want: socket.ErrIncompatible},
		"both are clients":  {server: curveClient, client: curveClient, want: socket.ErrIncompatible},
		"not authorized":    {server: refusing, want: socket.ErrRejected},
	} {
		testenv.Bubble(t, func(t *testing.T) {
			l := newPipeListener()
			c.client.Dial = l.dial
			assert.ErrorIs(t, verdict(t, c.client, bindListener(t, open(t, pattern.NewPull, c.server), l)), c.want, name)
		})
	}
}

func TestShutdownOverAConnectionWithNoBufferLosesNothing(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		l := newPipeListener()
		pull, push := open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, socket.Config{Dial: l.dial})
		join(t, bindListener(t, pull, l), pull, push)
		sendNumbered(t, push, 0, 100, 10_000)
		require.NoError(t, push.Shutdown(patient(t)))
		expectNumbered(t, pull, 0, 100)
	})
}

func TestBindListenerServesConfigTLS(t *testing.T) {
	certificate := testenv.NewCertificate(t).TLS
	pull, l := open(t, pattern.NewPull, socket.Config{TLS: demandingClients(certificate)}), listenTCP(t)
	addr := bindListener(t, pull, l)
	assert.Error(t, verdict(t, defaults, "tcp://"+l.Addr().String()), "plaintext")
	assert.Error(t, verdict(t, socket.Config{TLS: &tls.Config{RootCAs: certificate.RootCAs}}, addr), "no certificate")
	assert.NoError(t, verdict(t, socket.Config{TLS: certificate}, addr))
	assert.NoError(t, pull.Unbind("tcp://"+l.Addr().String()))
}

// A wrappingListener hides the type of its connections, as netutil.LimitListener does.
type wrappingListener struct{ net.Listener }

func (l wrappingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &struct{ net.Conn }{conn}, err
}

func TestBindListenerAddsNoSecondLayerOfTLS(t *testing.T) {
	config := demandingClients(testenv.NewCertificate(t).TLS)
	for _, l := range []net.Listener{tls.NewListener(listenTCP(t), config), wrappingListener{tls.NewListener(listenTCP(t), config)}} {
		pull := open(t, pattern.NewPull, socket.Config{TLS: config})
		assert.Equal(t, "tcp://"+l.Addr().String(), bindListener(t, pull, l))
		assert.NoError(t, verdict(t, socket.Config{TLS: config}, "tls://"+l.Addr().String()))
	}
}

// A proxiedConn knows its addresses only once its client has sent a first byte, as
// does a connection that starts with a header of the PROXY protocol.
type proxiedConn struct {
	net.Conn
	header *sync.Once
}

func (c proxiedConn) awaitHeader() { c.header.Do(func() { _, _ = c.Read(make([]byte, 1)) }) }

func (c proxiedConn) LocalAddr() net.Addr  { c.awaitHeader(); return c.Conn.LocalAddr() }
func (c proxiedConn) RemoteAddr() net.Addr { c.awaitHeader(); return c.Conn.RemoteAddr() }

func TestASilentClientOfAProxiedListenerKeepsNoOtherOut(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		l, pull := newPipeListener(), open(t, pattern.NewPull, defaults)
		addr := bindListener(t, pull, l)
		silent, accepted := net.Pipe()
		defer silent.Close()
		l.conns <- proxiedConn{accepted, new(sync.Once)}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		push := open(t, pattern.NewPush, socket.Config{Dial: l.dial})
		require.NoError(t, push.Connect(addr))
		assert.NoError(t, push.WaitPeers(ctx, 1))
	})
}

func TestBindListenerRefusesANilListener(t *testing.T) {
	for _, l := range []net.Listener{nil, (*net.TCPListener)(nil)} {
		_, err := open(t, pattern.NewPull, defaults).BindListener(l)
		assert.ErrorContains(t, err, "the listener is nil")
	}
}

func TestBindListenerWithNoCertificateServesNoPlaintext(t *testing.T) {
	cfg, seen := watch(socket.Config{TLS: &tls.Config{RootCAs: x509.NewCertPool()}})
	pull, l := open(t, pattern.NewPull, cfg), listenTCP(t)
	_, err := pull.BindListener(l)
	assert.ErrorContains(t, err, "no certificate")
	assert.ErrorIs(t, l.Close(), net.ErrClosed)

	l = wrappingListener{listenTCP(t)} // only its connections show that it has no TLS
	bindListener(t, pull, l)
	assert.Error(t, verdict(t, defaults, "tcp://"+l.Addr().String()))
	assert.ErrorContains(t, (<-seen).Err, "no certificate")
}

func TestTheUsersOwnTLSIsHeldToConfigClientAuth(t *testing.T) {
	ours, stranger := testenv.NewCertificate(t).TLS, testenv.NewCertificate(t).TLS
	stranger.RootCAs = ours.RootCAs
	lax := ours.Clone()
	lax.ClientAuth, lax.ClientCAs = tls.RequestClientCert, nil
	pull, l := open(t, pattern.NewPull, socket.Config{TLS: demandingClients(ours)}), listenTCP(t)
	bindListener(t, pull, tls.NewListener(l, lax))
	for _, addr := range []string{"tls://" + l.Addr().String(), serveHandler(t, pull, listenTCP(t), lax)} {
		assert.Error(t, verdict(t, socket.Config{TLS: &tls.Config{RootCAs: ours.RootCAs}}, addr), addr)
		assert.Error(t, verdict(t, socket.Config{TLS: stranger}, addr), addr)
		assert.NoError(t, verdict(t, socket.Config{TLS: ours}, addr), addr)
	}
}

func TestWebSocketHandlerRefusesPlaintextOnlyForAServersTLS(t *testing.T) {
	certificate := testenv.NewCertificate(t).TLS
	server := open(t, pattern.NewPull, socket.Config{TLS: certificate})
	assert.ErrorContains(t, verdict(t, defaults, serveHandler(t, server, listenTCP(t), nil)), "403")
	dialler := open(t, pattern.NewPull, socket.Config{TLS: &tls.Config{RootCAs: certificate.RootCAs}})
	assert.NoError(t, verdict(t, defaults, serveHandler(t, dialler, listenTCP(t), nil)))
}

func TestAnEndpointThatConfigTLSDoesNotCoverIsLogged(t *testing.T) {
	var log strings.Builder
	pull := open(t, pattern.NewPull, socket.Config{TLS: testenv.NewCertificate(t).TLS, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	bind(t, pull, "tls://127.0.0.1:*")
	assert.Empty(t, log.String())
	addr := bind(t, pull, anyTCP)
	assert.Contains(t, log.String(), addr)
}
