package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// Adopt takes over the user's own listener, whose connections carry ZMTP. With
// Options.TLS they carry it under TLS: the listener's own, or else that of the
// Options. After an error the listener is still the caller's to close.
func Adopt(l net.Listener, o Options) (Listener, error) {
	switch l.(type) {
	case *net.TCPListener, *net.UnixListener:
		if o.TLS != nil && !hasCertificate(o.TLS) {
			return nil, errNoAdoptedCertificate
		}
	}
	return adopted{l, o.TLS}, nil
}

var errNoAdoptedCertificate = errors.New("no certificate: a socket with Config.TLS serves its listener under TLS, which needs Certificates or GetCertificate")

type adopted struct {
	net.Listener
	tls *tls.Config
}

func (l adopted) Accept() (Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if l.tls == nil {
		return adapt(c), nil
	}
	if session := sessionOf(c); session != nil {
		return holdToClientAuth(adapt(c), session, l.tls), nil
	}
	if !hasCertificate(l.tls) {
		return checkedConn{adapt(c), func() error { return errNoAdoptedCertificate }}, nil
	}
	return tlsServer(adapt(c), l.tls), nil
}

// Endpoint has the scheme tls where Accept is expected to add TLS. A listener of
// package tls keeps tcp, for the clients whose own dialer adds it.
func (l adopted) Endpoint() Endpoint {
	ep := EndpointOf(l.Addr())
	if ep.Scheme == "tcp" && l.tls != nil && !isTLSListener(l.Listener) {
		ep.Scheme = "tls"
	}
	return ep
}

// EndpointOf returns the endpoint of a listener that is bound to addr.
func EndpointOf(addr net.Addr) Endpoint {
	ep := Endpoint{Scheme: addr.Network(), Address: addr.String()}
	if ep.Scheme == "unix" {
		ep.Scheme = "ipc"
	}
	return ep
}

// dialWith connects through the user's own dialer.
func dialWith(ctx context.Context, network string, ep Endpoint, o Options) (Conn, error) {
	if ep.Source != "" {
		return nil, errors.New("a source address cannot be given to a custom dialer: set it in the dialer instead")
	}
	c, err := o.Dial(ctx, network, ep.Address)
	if err != nil {
		return nil, err
	}
	return adapt(c), nil
}

// adapt makes a Conn of the user's connection, wrapping it only if it must.
func adapt(c net.Conn) Conn {
	switch c := c.(type) {
	case *net.TCPConn:
		return c
	case *net.UnixConn:
		return c
	case *tls.Conn:
		return &foreignConn{Conn: &tlsConn{Conn: adapt(c.NetConn()), tls: c}}
	case Conn:
		return &foreignConn{Conn: c}
	}
	return &foreignConn{Conn: &wholeConn{Conn: c}}
}

// quietTime is the silence after which a peer is taken to have finished.
const quietTime = time.Second

// A wholeConn can only be closed as a whole. Closing it at once would discard
// what the peer is still sending, and the reset that follows would destroy our
// own data in flight. So after CloseWrite it is read until the peer falls
// quiet, and only then closed, which both sides read as io.EOF.
type wholeConn struct {
	net.Conn

	mu      sync.Mutex
	timer   *time.Timer // set by CloseWrite
	reading bool
	ended   bool // the timer has closed the connection
	closed  bool
}

func (c *wholeConn) NetConn() net.Conn { return c.Conn }

func (c *wholeConn) Read(p []byte) (int, error) {
	c.setReading(true)
	n, err := c.Conn.Read(p)
	if ended := c.setReading(false); ended && err != nil {
		err = io.EOF
	}
	return n, err
}

// setReading restarts the count of silence, since time in which nobody reads
// says nothing of the peer.
func (c *wholeConn) setReading(reading bool) (ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading = reading
	if reading && c.timer != nil && !c.closed {
		c.timer.Reset(quietTime)
	}
	return c.ended && !c.closed
}

func (c *wholeConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	finished := c.timer != nil
	c.mu.Unlock()
	if finished {
		return 0, io.ErrClosedPipe
	}
	return c.Conn.Write(p)
}

func (c *wholeConn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	if c.timer == nil {
		c.timer = time.AfterFunc(quietTime, c.expire)
	}
	return nil
}

func (c *wholeConn) expire() {
	c.mu.Lock()
	quiet := c.reading && !c.ended && !c.closed
	c.ended = c.ended || quiet
	c.mu.Unlock()
	if quiet {
		_ = c.Conn.Close() // nobody waits for the result
	}
}

func (c *wholeConn) Close() error {
	c.mu.Lock()
	ended := c.ended && !c.closed
	c.closed = true
	if c.timer != nil {
		c.timer.Stop()
	}
	c.mu.Unlock()
	if ended {
		return nil
	}
	return c.Conn.Close()
}
