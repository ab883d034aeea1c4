package duplex

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A stubListener returns what it holds, with no error.
type stubListener struct {
	addr   net.Addr
	conn   net.Conn
	closed bool
}

func (l *stubListener) Addr() net.Addr            { return l.addr }
func (l *stubListener) Accept() (net.Conn, error) { return l.conn, nil }

func (l *stubListener) Close() error {
	l.closed = true
	return nil
}

func TestANilConnectionIsAnError(t *testing.T) {
	for _, missing := range []net.Conn{nil, (*net.TCPConn)(nil)} {
		_, err := CheckDial(missing, nil)
		assert.ErrorIs(t, err, errNoDialledConn)
		_, err = CheckDial(missing, net.ErrClosed)
		assert.ErrorIs(t, err, net.ErrClosed)

		stub := &stubListener{addr: new(net.TCPAddr), conn: missing}
		checked, err := CheckListen(stub, nil)
		require.NoError(t, err)
		adopted, err := Adopt(stub, nil)
		require.NoError(t, err)
		for _, l := range []net.Listener{checked, adopted} {
			_, err = l.Accept()
			assert.ErrorIs(t, err, errNoAcceptedConn)
		}
	}
}

func TestANilListenerIsAnError(t *testing.T) {
	for _, missing := range []net.Listener{nil, (*net.TCPListener)(nil)} {
		_, err := CheckListen(missing, nil)
		assert.ErrorIs(t, err, errNoListener)
		_, err = CheckListen(missing, net.ErrClosed)
		assert.ErrorIs(t, err, net.ErrClosed)
	}
}

func TestAListenerWithNoAddressIsClosed(t *testing.T) {
	for _, missing := range []net.Addr{nil, (*net.TCPAddr)(nil)} {
		stub := &stubListener{addr: missing}
		_, err := CheckListen(stub, nil)
		assert.ErrorIs(t, err, errNoAddr)
		assert.True(t, stub.closed)
	}
}
