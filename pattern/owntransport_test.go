package pattern_test

import (
	"context"
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

func withTransport(scheme string, own transport.Transport) socket.Config {
	return socket.Config{Transports: map[string]transport.Transport{scheme: own}}
}

// A rewrapping transport passes each connection of another through wrap.
type rewrapping struct {
	transport.Transport
	wrap func(net.Conn) net.Conn
}

func (r rewrapping) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	c, err := r.Transport.Dial(ctx, e)
	if err != nil {
		return nil, err
	}
	return r.wrap(c), nil
}

func (r rewrapping) Listen(e transport.Endpoint) (net.Listener, error) {
	l, err := r.Transport.Listen(e)
	if err != nil {
		return nil, err
	}
	return rewrappingListener{l, r.wrap}, nil
}

type rewrappingListener struct {
	net.Listener
	wrap func(net.Conn) net.Conn
}

func (l rewrappingListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.wrap(c), nil
}

// A meteredConn counts the bytes that pass through its Read.
type meteredConn struct {
	net.Conn
	read *atomic.Int64
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

// bytesReadFor returns how far read rises while a message of size bytes crosses two
// sockets with cfg.
func bytesReadFor(t *testing.T, size int, cfg socket.Config, endpoint string, read *atomic.Int64) int {
	pull, push := open(t, pattern.NewPull, cfg), open(t, pattern.NewPush, cfg)
	link(t, endpoint, pull, push)
	before := read.Load()
	sendNumbered(t, push, 0, 1, size)
	expectNumbered(t, pull, 0, 1)
	return int(read.Load() - before)
}

func TestAUsersWrapperSeesEveryByte(t *testing.T) {
	certificate := testenv.NewCertificate(t).TLS
	for _, c := range []struct {
		scheme   string
		beneath  transport.Transport
		endpoint string
	}{
		{"own", transport.TCP{}, "OWN://127.0.0.1:*"},
		{"ipc", transport.IPC{}, "ipc://*"},
		{"inproc", transport.Inproc{}, anyInproc},
		{"tcp", transport.TCP{}, anyTCP},
		{"tcp", transport.TCP{}, "tls://127.0.0.1:*"},
		{"tcp", transport.TCP{}, "ws://127.0.0.1:*/zmq"},
		{"tcp", transport.Inproc{}, "wss://localhost:1/zmq"},
	} {
		t.Run(c.endpoint, func(t *testing.T) {
			var read atomic.Int64
			cfg := withTransport(c.scheme, rewrapping{c.beneath, func(c net.Conn) net.Conn { return meteredConn{c, &read} }})
			cfg.TLS = certificate
			assert.Greater(t, bytesReadFor(t, 100_000, cfg, c.endpoint, &read), 100_000)
		})
	}
}

func TestAUsersConnectionThatExposesItsDescriptorIsReadDirectly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("sockets use no descriptor here")
	}
	type exposed struct {
		meteredConn
		syscall.Conn
	}
	var read atomic.Int64
	cfg := withTransport("own", rewrapping{transport.TCP{}, func(c net.Conn) net.Conn {
		return exposed{meteredConn{c, &read}, c.(syscall.Conn)}
	}})
	assert.Zero(t, bytesReadFor(t, 100_000, cfg, "own://127.0.0.1:*", &read))
	assert.NotZero(t, read.Load(), "the handshake goes through Read")
}

func TestAUsersSchemeBelongsToOneSocket(t *testing.T) {
	owner := open(t, pattern.NewPull, withTransport("own", transport.Inproc{}))
	assert.Equal(t, "own://Some Name", bind(t, owner, "Own://Some Name"))
	assert.ErrorContains(t, open(t, pattern.NewPush, defaults).Connect("own://Some Name"), `unknown scheme "own"`)
	assert.NoError(t, owner.Unbind("own://Some Name"))
}

func TestBadTransportsFailBindAndConnect(t *testing.T) {
	s := open(t, pattern.NewPair, withTransport("own", nil))
	_, err := s.Bind(anyInproc)
	assert.ErrorContains(t, err, `the transport of "own" is nil`)
	assert.ErrorContains(t, s.Connect("inproc://name"), `the transport of "own" is nil`)
}

func TestATransportThatReturnsNoConnectionCausesEvents(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg, seen := watch(withTransport("own", rewrapping{transport.Inproc{}, func(c net.Conn) net.Conn {
			_ = c.Close()
			return nil
		}}))
		endpoint := bind(t, open(t, pattern.NewPull, cfg), "own://*")
		cfg, seenByClient := watch(cfg)
		require.NoError(t, open(t, pattern.NewPush, cfg).Connect(endpoint))
		assert.ErrorContains(t, seenByClient.next(t, socket.DialFailed).Err, "Dial returned no connection and no error")
		assert.ErrorContains(t, seen.next(t, socket.AcceptFailed).Err, "Accept returned no connection and no error")
	})
}

// A nameless transport has listeners with no address.
type nameless struct{ transport.Inproc }

type namelessListener struct{ net.Listener }

func (namelessListener) Addr() net.Addr { return nil }

func (n nameless) Listen(e transport.Endpoint) (net.Listener, error) {
	l, err := n.Inproc.Listen(e)
	return namelessListener{l}, err
}

func TestAListenerWithNoAddressFailsBind(t *testing.T) {
	s := open(t, pattern.NewPull, withTransport("own", nameless{}))
	_, err := s.Bind("own://nameless")
	assert.ErrorContains(t, err, "Addr returned nil")
	bind(t, s, "inproc://nameless") // the listener was closed
}

type addresslessConn struct{ net.Conn }

func (addresslessConn) LocalAddr() net.Addr  { return nil }
func (addresslessConn) RemoteAddr() net.Addr { return nil }

func TestAConnectionWithNoAddressIsNamedByItsEndpoint(t *testing.T) {
	cfg := withTransport("own", rewrapping{transport.Inproc{}, func(c net.Conn) net.Conn { return addresslessConn{c} }})
	pull, push := open(t, pattern.NewPull, cfg), open(t, pattern.NewPush, cfg)
	endpoint := link(t, "own://*", pull, push)
	send(t, push, "hello")
	assert.Equal(t, endpoint, expect(t, pull, "hello").Peer.Address)
}
