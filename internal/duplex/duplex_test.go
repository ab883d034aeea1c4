package duplex

import (
	"crypto/tls"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listenTCP(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func connect(t *testing.T, l net.Listener) (dialled *net.TCPConn, accepted net.Conn) {
	t.Helper()
	dialled, err := net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	t.Cleanup(func() { _ = dialled.Close() })
	accepted, err = l.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _ = accepted.Close() })
	return dialled, accepted
}

// isDirect reports whether the engine would use c's descriptor.
func isDirect(c Conn) bool {
	_, ok := c.(syscall.Conn)
	return ok
}

func TestUsersBareConnectionsStayBare(t *testing.T) {
	l, err := Adopt(listenTCP(t), nil)
	require.NoError(t, err)
	dialled, accepted := connect(t, l)
	assert.IsType(t, new(net.TCPConn), accepted)
	assert.Same(t, dialled, Adapt(dialled))
	assert.Same(t, dialled, AdaptOpaque(dialled))
}

func TestAdaptLeavesItsOwnResultAsItIs(t *testing.T) {
	c, _ := connect(t, listenTCP(t))
	for _, adapted := range []Conn{Adapt(struct{ net.Conn }{c}), Adapt(tls.Client(c, nil)), TLSClient(c, nil)} {
		assert.Same(t, adapted, Adapt(adapted))
	}
}

// An unwrappable connection names the one beneath, as a tls.Conn does.
type unwrappable struct{ net.Conn }

func (u unwrappable) NetConn() net.Conn { return u.Conn }

func TestAWrapperIsNotBypassed(t *testing.T) {
	c, _ := connect(t, listenTCP(t))
	for name, want := range map[string]struct {
		conn              Conn
		halfCloses, shows bool
	}{
		"net.Conn embedded":           {Adapt(struct{ net.Conn }{c}), false, false},
		"with CloseWrite":             {Adapt(struct{ Conn }{c}), true, false},
		"with NetConn":                {Adapt(unwrappable{c}), false, true},
		"tls.Conn":                    {Adapt(tls.Client(c, nil)), true, true},
		"a dialer's, with the method": {AdaptOpaque(struct{ *net.TCPConn }{c}), true, true},
	} {
		assert.False(t, isDirect(want.conn), name)
		assert.Equal(t, want.halfCloses, CanHalfClose(want.conn), name)
		assert.Equal(t, want.shows, ShowsDescriptor(want.conn), name)
	}
}
