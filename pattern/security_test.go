package pattern_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

var (
	serverKey, clientKey = security.GenerateKey(), security.GenerateKey()

	curveServer = socket.Config{Security: security.CurveServer{Secret: serverKey}, Authorize: security.AllowKeys(clientKey.Public())}
	curveClient = socket.Config{Security: security.CurveClient{Server: serverKey.Public(), Secret: clientKey}}
	plainServer = socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"ann": "sesame"})}
	plainClient = socket.Config{Security: security.PlainClient{User: "ann", Password: "sesame"}}
)

// testTLS returns a config that presents, and trusts, a certificate for 127.0.0.1.
func testTLS() *tls.Config {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return &tls.Config{Certificates: server.TLS.Certificates, RootCAs: roots}
}

func TestEveryMechanismWorksOverEveryTransport(t *testing.T) {
	for name, c := range map[string]struct {
		server, client socket.Config
		user           string
	}{
		"NULL": {}, "PLAIN": {plainServer, plainClient, "ann"}, "CURVE": {curveServer, curveClient, clientKey.Public().String()},
	} {
		c.server.TLS = testTLS()
		c.client.TLS, c.client.HeartbeatInterval, c.client.HeartbeatTimeout = c.server.TLS, time.Millisecond, time.Minute
		for _, endpoint := range []string{anyTCP, anyInproc, "ipc://*", "tls://127.0.0.1:*", "ws://127.0.0.1:*/a", "wss://127.0.0.1:*"} {
			scheme, _, _ := strings.Cut(endpoint, ":")
			t.Run(name+"/"+scheme, func(t *testing.T) {
				c.server.Overflow = socket.Wait
				xpub, sub := open(t, pattern.NewXPub, c.server), subscribed(t, c.client, "1")
				link(t, endpoint, sub, xpub) // the side has nothing to do with who binds
				assert.Equal(t, c.user, expect(t, xpub, "\x011").Peer.User)
				finished := spawn(t, func() {
					sendNumbered(t, xpub, 0, 1000, 100)
					sendNumbered(t, xpub, 1000, 1001, 5<<20)
					sendNumbered(t, xpub, 1001, 1010, 100_000)
					assert.NoError(t, xpub.Shutdown(patient(t)))
				})
				expectNumbered(t, sub, 0, 1010)
				<-finished
			})
		}
	}
}

func TestWrongCredentialsAreRefusedWithAnEventOnBothSides(t *testing.T) {
	with := func(m security.Mechanism) socket.Config { return socket.Config{Security: m} }
	stranger := security.GenerateKey()
	for name, c := range map[string]struct {
		server, client           socket.Config
		serverCause, clientCause string
	}{
		"password":      {plainServer, with(security.PlainClient{User: "ann", Password: "hunter2"}), "wrong user or password", "does not admit"},
		"client key":    {curveServer, with(security.CurveClient{Server: serverKey.Public(), Secret: stranger}), "not on the list", "does not admit"},
		"server key":    {curveServer, with(security.CurveClient{Server: stranger.Public(), Secret: clientKey}), "not for this server's key", "server key"},
		"no mechanism":  {curveServer, defaults, "NULL", "CURVE"},
		"no authorizer": {with(curveServer.Security), curveClient, "admits nobody", "does not admit"},
		"address":       {socket.Config{Authorize: security.AllowNetworks()}, defaults, "no allowed network", "does not admit"},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				var log bytes.Buffer
				c.server.Logger = slog.New(slog.NewTextHandler(&log, nil))
				serverCfg, serverSeen := watch(c.server)
				clientCfg, clientSeen := watch(c.client)
				pull, push := open(t, pattern.NewPull, serverCfg), open(t, pattern.NewPush, clientCfg)
				require.NoError(t, push.Connect(bind(t, pull, anyInproc)))
				_ = push.TrySend([]byte("must not pass"))

				assert.ErrorContains(t, serverSeen.next(t, socket.Refused).Err, c.serverCause)
				assert.ErrorContains(t, clientSeen.next(t, socket.Refused).Err, c.clientCause)
				time.Sleep(time.Second)
				require.NoError(t, pull.Close())
				assert.Zero(t, pull.Stats().In.Accepted+push.Stats().Out.Delivered)
				assert.NotContains(t, log.String(), "hunter2")
			})
		})
	}
}

func TestAClientToldToTryLaterGoesOnDialling(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var calls atomic.Int32
		cfg := plainServer
		cfg.Authorize = func(ctx context.Context, _ security.Client) (string, error) {
			switch calls.Add(1) {
			case 1:
				return "", security.ErrTryLater
			case 2:
				<-ctx.Done()
				return "", ctx.Err()
			}
			return "third time", nil
		}
		pull, push := open(t, pattern.NewPull, cfg), open(t, pattern.NewPush, plainClient)
		link(t, anyInproc, pull, push)
		assert.Equal(t, "third time", pull.Stats().Peers[0].Peer.User)
	})
}

// meddler lets a test change what a connection writes.
type meddler struct {
	net.Conn
	change *atomic.Pointer[func([]byte) []byte]
}

func (m meddler) Write(b []byte) (int, error) {
	changed := b
	if change := m.change.Swap(nil); change != nil {
		changed = (*change)(bytes.Clone(b))
	}
	_, err := m.Conn.Write(changed)
	return len(b), err
}

func TestReplayedOrAlteredCurveFramesEndTheConnection(t *testing.T) {
	for cause, c := range map[string]struct {
		change func([]byte) []byte
		passes uint64
	}{
		"replayed": {func(b []byte) []byte { return append(b, b...) }, 1},
		"altered":  {func(b []byte) []byte { b[len(b)-1] ^= 1; return b }, 0},
	} {
		var change atomic.Pointer[func([]byte) []byte]
		serverCfg, seen := watch(curveServer)
		clientCfg := curveClient
		clientCfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return meddler{conn, &change}, err
		}
		pull, push := open(t, pattern.NewPull, serverCfg), open(t, pattern.NewPush, clientCfg)
		link(t, anyTCP, pull, push)
		change.Store(&c.change)
		send(t, push, "pay 10")
		assert.ErrorContains(t, seen.next(t, socket.Disconnected).Err, cause)
		assert.Equal(t, c.passes, pull.Stats().In.Queued)
	}
}

func TestUnwrittenMessagesAreReroutedUnderCurve(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		small := curveClient
		small.QueueMessages = 1
		push, first, second := open(t, pattern.NewPush, curveServer), open(t, pattern.NewPull, small), open(t, pattern.NewPull, curveClient)
		addr := link(t, anyInproc, push, first)
		sendNumbered(t, push, 0, 300, 10_000)
		synctest.Wait()
		require.NoError(t, first.Close())
		synctest.Wait()
		out := push.Stats().Out
		join(t, addr, push, second)
		assert.Equal(t, series(int(out.Delivered+out.Dropped.Partial), 300), receiveAll(second))
	})
}

func TestAnUntrustedCertificateIsRefused(t *testing.T) {
	demanding := testTLS()
	demanding.ClientAuth, demanding.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	for _, scheme := range []string{"tls", "wss"} {
		cfg, seen := watch(socket.Config{TLS: &tls.Config{RootCAs: x509.NewCertPool()}})
		pull := open(t, pattern.NewPull, socket.Config{TLS: testTLS()})
		require.NoError(t, open(t, pattern.NewPush, cfg).Connect(bind(t, pull, scheme+"://127.0.0.1:*")))
		for e := range seen {
			require.ErrorAs(t, e.Err, new(*tls.CertificateVerificationError), "the server's")
			break
		}

		cfg, seen = watch(socket.Config{TLS: demanding})
		pull = open(t, pattern.NewPull, cfg)
		require.NoError(t, open(t, pattern.NewPush, socket.Config{TLS: testTLS()}).Connect(bind(t, pull, scheme+"://127.0.0.1:*")))
		assert.ErrorContains(t, seen.next(t, socket.Refused).Err, "certificate", "the client's")
	}
}

func TestASocketTakesPeersFromTheUsersListenerAndHTTPServer(t *testing.T) {
	pull := open(t, pattern.NewPull, defaults)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	own, err := pull.BindListener(l)
	require.NoError(t, err)
	handler, err := pull.WebSocketHandler()
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/feed", handler)
	server := httptest.NewServer(mux)
	defer server.Close()

	for _, addr := range []string{own, "ws://" + server.Listener.Addr().String() + "/feed"} {
		push := open(t, pattern.NewPush, defaults)
		require.NoError(t, push.Connect(addr))
		send(t, push, addr)
		assert.Contains(t, expect(t, pull, addr).Peer.Address, "127.0.0.1:")
	}
	require.NoError(t, pull.Close())
	_, err = l.Accept()
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestHeartbeatsSpareASlowWebSocketReceiver(t *testing.T) {
	cfg, seen := watch(socket.Config{HeartbeatInterval: 100 * time.Millisecond, HeartbeatTimeout: 900 * time.Millisecond})
	pull, push := open(t, pattern.NewPull, socket.Config{QueueMessages: 1}), open(t, pattern.NewPush, cfg)
	link(t, "ws://127.0.0.1:*", pull, push)
	sendNumbered(t, push, 0, 100, 10_000)
	<-within(t, 1500*time.Millisecond).Done() // a bubble cannot hold real connections
	expectNumbered(t, pull, 0, 100)
	assert.Zero(t, seen.disconnects())
}

type noDeadlines struct{ net.Conn }

func (noDeadlines) SetDeadline(time.Time) error { return errors.ErrUnsupported }

func TestAConnectionWithoutDeadlinesIsRefused(t *testing.T) {
	cfg, seen := watch(socket.Config{Dial: func(context.Context, string, string) (net.Conn, error) {
		conn, _ := net.Pipe()
		return noDeadlines{conn}, nil
	}})
	require.NoError(t, open(t, pattern.NewPush, cfg).Connect("tcp://127.0.0.1:1"))
	assert.ErrorContains(t, seen.next(t, socket.Refused).Err, "deadlines")
}

func TestAnOversizeWebSocketMessageIsALimitError(t *testing.T) {
	cfg, seen := watch(socket.Config{MaxMessageSize: 1000})
	pull, push := open(t, pattern.NewPull, cfg), open(t, pattern.NewPush, defaults)
	link(t, "ws://127.0.0.1:*", pull, push)
	sendNumbered(t, push, 0, 1, 1<<20)
	assert.ErrorIs(t, seen.next(t, socket.Disconnected).Err, socket.ErrLimit)
}
