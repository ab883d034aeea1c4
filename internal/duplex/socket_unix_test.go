//go:build unix

package duplex

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An exposing connection has SyscallConn, and no CloseWrite.
type exposing struct {
	net.Conn
	expose func() (syscall.RawConn, error)
}

func (e exposing) SyscallConn() (syscall.RawConn, error) { return e.expose() }

func TestAnExposedStreamSocketIsUsedAndCanHalfClose(t *testing.T) {
	near, far := connect(t, listenTCP(t))
	c := Adapt(exposing{near, near.SyscallConn})
	require.True(t, isDirect(c))
	assert.True(t, CanHalfClose(c))
	assert.True(t, isDirect(Adapt(c)))

	require.NoError(t, c.CloseWrite())
	_, err := far.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
	_, err = far.Write([]byte("x"))
	require.NoError(t, err)
	_, err = c.Read(make([]byte, 1))
	assert.NoError(t, err)

	require.NoError(t, c.Close())
	assert.ErrorIs(t, c.CloseWrite(), net.ErrClosed)
}

type ownHalfClose struct{ *net.TCPConn }

func (ownHalfClose) CloseWrite() error { return errors.ErrUnsupported }

func TestAnExposedSocketKeepsItsOwnCloseWrite(t *testing.T) {
	near, _ := connect(t, listenTCP(t))
	c := Adapt(ownHalfClose{near})
	assert.True(t, isDirect(c))
	assert.ErrorIs(t, c.CloseWrite(), errors.ErrUnsupported)
}

func TestADescriptorThatIsNoStreamSocketIsNotUsed(t *testing.T) {
	datagrams, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer datagrams.Close()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	closed, _ := connect(t, listenTCP(t))
	require.NoError(t, closed.Close())

	near, _ := net.Pipe()
	for name, expose := range map[string]func() (syscall.RawConn, error){
		"datagrams": datagrams.SyscallConn,
		"a pipe":    r.SyscallConn,
		"closed":    closed.SyscallConn,
		"an error":  func() (syscall.RawConn, error) { return nil, errors.ErrUnsupported },
		"nil":       func() (syscall.RawConn, error) { return nil, nil },
	} {
		assert.False(t, isDirect(Adapt(exposing{near, expose})), name)
	}
}

func TestADescriptorInBlockingModeIsNotUsed(t *testing.T) {
	near, _ := connect(t, listenTCP(t))
	raw, err := near.SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { assert.NoError(t, syscall.SetNonblock(int(fd), false)) }))
	assert.False(t, isDirect(Adapt(exposing{near, near.SyscallConn})))
}

// A hiding connection embeds the one beneath, and a lending one names it in NetConn.
type (
	hiding  struct{ net.Conn }
	lending struct {
		*net.TCPConn
		beneath func() net.Conn
	}
)

func (l lending) NetConn() net.Conn { return l.beneath() }

func TestTheDescriptorBeneathTLSIsNotUsed(t *testing.T) {
	near, _ := connect(t, listenTCP(t))
	secure := tls.Client(near, nil)
	type descriptor = syscall.Conn
	for name, c := range map[string]net.Conn{
		"*tls.Conn embedded": struct {
			*tls.Conn
			descriptor
		}{secure, near},
		"net.Conn embedded":      exposing{secure, near.SyscallConn},
		"behind a pointer":       &exposing{&hiding{secure}, near.SyscallConn},
		"in an embedded wrapper": struct{ exposing }{exposing{secure, near.SyscallConn}},
		"that of transport.TLS":  exposing{TLSClient(near, nil), near.SyscallConn},
		"behind NetConn":         lending{near, func() net.Conn { return hiding{secure} }},
		"behind both":            exposing{lending{near, func() net.Conn { return secure }}, near.SyscallConn},
		"in a named field": struct {
			*net.TCPConn
			session *tls.Conn
		}{near, secure},
	} {
		require.Implements(t, (*syscall.Conn)(nil), c, name)
		assert.False(t, isDirect(Adapt(c)), name)
	}
	assert.True(t, isDirect(Adapt(exposing{hiding{near}, near.SyscallConn})), "with no TLS")
	assert.True(t, isDirect(Adapt(lending{near, func() net.Conn { return nil }})), "with nothing beneath")
}
