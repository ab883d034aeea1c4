// Package duplex gives every connection the behaviour that the engine relies on,
// whether it comes from a built-in transport or from the user's transport, dialer,
// listener or HTTP server.
//
// It imports no other package of Skein.
package duplex

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"syscall"
)

// Conn is a full-duplex byte stream. A Conn that wraps another connection returns that
// connection from a method NetConn, as tls.Conn does. A Conn that is a [syscall.Conn] may
// be read and written through its descriptor.
//
// Close and the deadline methods never block. A deadline in the past interrupts a blocked
// Read or Write. The Conn is usable again once the deadline is cleared, unless it has a
// layer of TLS or WebSocket. When Write fails, its count is never less than what the peer
// may receive.
type Conn interface {
	net.Conn

	// CloseWrite makes the peer read io.EOF after what has been written.
	// Reading goes on.
	CloseWrite() error
}

// Adapted is embedded in each kind of Conn that already behaves as the engine needs, so
// that Adapt leaves it as it is.
type Adapted struct{}

func (Adapted) isAdapted() {}

type adaptedConn interface {
	Conn
	isAdapted()
}

// Adapt makes a Conn of a transport's connection. The result is a [syscall.Conn] if c
// exposes a non-blocking stream socket, and has no TLS for direct I/O to bypass.
func Adapt(c net.Conn) Conn {
	switch exposed := c.(type) {
	case *net.TCPConn, *net.UnixConn:
		// A bare socket needs no check and no wrapper: AdaptOpaque returns it as it is.
	case syscall.Conn:
		if holdsTLS(c) {
			break
		}
		if socket, ok := asStreamSocket(c, exposed); ok {
			return socket
		}
	}
	return AdaptOpaque(c)
}

// AdaptOpaque is Adapt for the connection of a dialer, a listener or an HTTP server.
// Those may wrap a socket in order to see each read and write, so only a bare socket
// keeps its descriptor.
func AdaptOpaque(c net.Conn) Conn {
	switch c := c.(type) {
	case *net.TCPConn:
		return c
	case *net.UnixConn:
		return c
	case adaptedConn:
		return c
	case *tls.Conn:
		return &userConn{Conn: &tlsConn{Conn: AdaptOpaque(c.NetConn()), tls: c}}
	case Conn:
		return &userConn{Conn: c}
	}
	return &userConn{Conn: &wholeConn{Conn: c}}
}

// Hijacked is AdaptOpaque for a connection that was taken from an HTTP server. The state
// is that of the request's TLS, or nil.
func Hijacked(c net.Conn, state *tls.ConnectionState) Conn {
	if state == nil {
		return AdaptOpaque(c)
	}
	return &hijackedConn{Conn: AdaptOpaque(c), chain: verifiedChain(*state)}
}

type hijackedConn struct {
	Adapted
	Conn
	chain []*x509.Certificate // what the server verified
}

func (c *hijackedConn) NetConn() net.Conn { return c.Conn }

// Layer returns a listener at addr that puts a protocol on top of each connection of l.
func Layer(l net.Listener, addr net.Addr, wrap func(Conn) Conn) net.Listener {
	return layered{l, addr, wrap}
}

type layered struct {
	net.Listener
	addr net.Addr
	wrap func(Conn) Conn
}

func (l layered) Addr() net.Addr { return l.addr }

func (l layered) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.wrap(Adapt(c)), nil
}

// ShowsDescriptor reports whether some layer of c is a [syscall.Conn].
func ShowsDescriptor(c Conn) bool {
	_, shown := find[syscall.Conn](c)
	return shown
}

// CanHalfClose reports whether c's CloseWrite reaches the peer at once, and leaves the
// other direction open. If not, CloseWrite closes all of c, once the peer has fallen
// silent.
func CanHalfClose(c Conn) bool {
	_, whole := find[*wholeConn](c)
	return !whole
}

// find returns the outermost layer of c that is a T.
func find[T any](c net.Conn) (T, bool) {
	for {
		layer, found := c.(T)
		wrapper, wraps := c.(interface{ NetConn() net.Conn })
		if found || !wraps {
			return layer, found
		}
		c = wrapper.NetConn()
	}
}
