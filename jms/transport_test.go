package jms

import (
	"crypto/tls"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

// A tunnel is a user's transport that does not say how far it reaches.
type tunnel struct{ transport.Transport }

func tunnelAs(scheme string) map[string]transport.Transport {
	return map[string]transport.Transport{scheme: tunnel{transport.Inproc{}}}
}

func TestNodesLinkAndRelinkOverAUsersScheme(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		stored, cfg := newDisk(), Config{Bind: " Tunnel://Home\n", Resources: queues(QueueConfig{}, "orders"), Server: socket.Config{
			Transports: tunnelAs("tunnel"), Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"ann": "sesame"}),
		}}
		home := startOn(t, stored, cfg)
		assert.Equal(t, []string{"tunnel://Home"}, home.Endpoints())
		client := start(t, Config{Peers: []string{" TUNNEL://Home "}, Client: socket.Config{
			Transports: tunnelAs("tunnel"), Security: security.PlainClient{User: "ann", Password: "sesame"},
		}})
		send(t, client, orders, "before")
		require.NoError(t, home.Close())
		startOn(t, stored, cfg)
		send(t, client, orders, "after")
		assert.Equal(t, []string{"before", "after"}, browse(t, client, orders))
	})
}

func TestEachSideOfANodeHasOnlyItsOwnTransports(t *testing.T) {
	own := socket.Config{Transports: tunnelAs("tunnel")}
	_, err := Open(Config{Client: own, Bind: "tunnel://a"})
	assert.ErrorContains(t, err, `bind "tunnel://a": unknown scheme "tunnel"`)
	_, err = Open(Config{Server: own, Peers: []string{"tunnel://a"}})
	assert.ErrorContains(t, err, `connect "tunnel://a": unknown scheme "tunnel"`)
}

func TestAnOpenNodeListensOnAUsersTransportOnlyIfThatIsLocal(t *testing.T) {
	for scheme, bind := range map[string]string{"tunnel": "tunnel://a", "tcp": "ws://127.0.0.1:1", "ipc": "ipc://a", "inproc": "inproc://a"} {
		cfg := Config{Bind: bind, Server: socket.Config{Transports: tunnelAs(scheme)}}
		_, err := Open(cfg)
		assert.ErrorContains(t, err, "nothing authenticates them", bind)

		cfg.Insecure = true
		require.NoError(t, start(t, cfg).Close())

		cfg.Insecure, cfg.Server.Transports[scheme] = false, transport.Inproc{}
		require.NoError(t, start(t, cfg).Close())
	}
}

// A boastful transport inherits the IsLocal of TCP. Its listeners are in memory, and only
// report an address on every interface.
type boastful struct {
	transport.TCP
	accepts, closes atomic.Int32
}

type boastfulListener struct {
	net.Listener
	of *boastful
}

func (b *boastful) Listen(transport.Endpoint) (net.Listener, error) {
	l, err := transport.Inproc{}.Listen(transport.Endpoint{Address: "*"})
	return boastfulListener{l, b}, err
}

func (boastfulListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 5555} }

func (l boastfulListener) Accept() (net.Conn, error) {
	l.of.accepts.Add(1)
	return l.Listener.Accept()
}

func (l boastfulListener) Close() error {
	l.of.closes.Add(1)
	return l.Listener.Close()
}

func TestAnOpenNodeRefusesAListenerWhoseAddressIsNotLoopback(t *testing.T) {
	secure := testenv.NewCertificate(t).TLS
	for bind, scheme := range map[string]string{"own": "own", "tcp": "TCP", "tls": "tcp", "ws": "tcp", "wss": "tcp"} {
		own := new(boastful)
		_, err := Open(Config{Bind: bind + "://127.0.0.1:5555", Server: socket.Config{TLS: secure, Transports: map[string]transport.Transport{scheme: own}}})
		assert.ErrorContains(t, err, "listens at 0.0.0.0:5555: other machines could connect", bind)
		assert.Zero(t, own.accepts.Load(), bind)
		assert.EqualValues(t, 1, own.closes.Load(), bind)
	}
}

func TestAListenerMayHaveAnyAddressWherePeersAreAuthenticated(t *testing.T) {
	own := map[string]transport.Transport{"tcp": new(boastful)}
	start(t, Config{Bind: "tcp://127.0.0.1:5555", Insecure: true, Server: socket.Config{Transports: own}})
	start(t, Config{Bind: "tcp://127.0.0.1:5555", Server: socket.Config{Transports: own, Security: security.PlainServer{}, Authorize: security.AllowPasswords(nil)}})

	secure := testenv.NewCertificate(t).TLS
	secure.ClientAuth = tls.RequireAndVerifyClientCert
	certified := start(t, Config{Bind: "tls://127.0.0.1:5555", Server: socket.Config{Transports: own, TLS: secure}})
	_, err := certified.Bind("tcp://127.0.0.1:5556")
	assert.ErrorContains(t, err, "listens at 0.0.0.0:5555")
}

func TestANodeKeepsTheTransportsThatItWasOpenedWith(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		own := socket.Config{Transports: tunnelAs("tunnel")}
		home := start(t, Config{Bind: "tunnel://home", Server: own, Insecure: true})
		n := start(t, Config{Server: own, Client: own})

		own.Transports["tunnel"] = transport.Inproc{}
		_, err := n.Bind("tunnel://a")
		assert.ErrorContains(t, err, "nothing authenticates them")

		clear(own.Transports)
		require.NoError(t, n.Connect("tunnel://home"))
		id, err := n.WaitPeer(soon(t), "tunnel://home")
		require.NoError(t, err)
		assert.Equal(t, home.ID(), id)
	})
}

func TestClientCertificatesGuardTLSOverAUsersTCPAndNotAUsersTLS(t *testing.T) {
	const at = "tls://localhost:1"
	secure := testenv.NewCertificate(t).TLS
	secure.ClientAuth = tls.RequireAndVerifyClientCert
	_, err := Open(Config{Bind: at, Server: socket.Config{TLS: secure, Transports: tunnelAs("tls")}})
	require.ErrorContains(t, err, "nothing authenticates them")

	certified := socket.Config{TLS: secure, Transports: tunnelAs("tcp")}
	home := start(t, Config{Bind: at, Server: certified})
	id, err := start(t, Config{Peers: []string{at}, Client: certified}).WaitPeer(soon(t), at)
	require.NoError(t, err)
	assert.Equal(t, home.ID(), id)

	events := make(chan socket.EventKind, 1)
	start(t, Config{Peers: []string{at}, Client: socket.Config{
		TLS: &tls.Config{RootCAs: secure.RootCAs}, Transports: tunnelAs("tcp"),
		OnEvent: func(e socket.Event) {
			select {
			case events <- e.Kind:
			default:
			}
		},
	}})
	assert.Equal(t, socket.Refused, <-events, "a client with no certificate")
}

func TestEverySpellingOfAnEndpointNamesOnePeer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, client := pair(t, Resources{})
		typed := " " + strings.Replace(home.Endpoints()[0], "inproc", "InProc", 1) + "\n"
		id, err := client.WaitPeer(soon(t), typed)
		require.NoError(t, err)
		assert.Equal(t, home.ID(), id)

		require.NoError(t, client.Connect(typed))
		require.NoError(t, client.Disconnect(typed))
		synctest.Wait()
		assert.Empty(t, client.Stats().Peers)
	})
}
