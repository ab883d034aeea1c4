package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"
)

// tlsScheme is tls://host:port, which is tcp under TLS.
type tlsScheme struct{}

func (tlsScheme) parse(rest string, r role) (Endpoint, error) { return parseTCP("tls://", rest, r) }

func (tlsScheme) listen(ctx context.Context, ep Endpoint, o Options) (Listener, error) {
	config := o.TLS
	if config == nil || len(config.Certificates) == 0 && config.GetCertificate == nil && config.GetConfigForClient == nil {
		return nil, fmt.Errorf("no certificate: binding %s:// needs a TLS configuration with Certificates or GetCertificate", ep.Scheme)
	}
	l, err := tcp{}.listen(ctx, ep, o)
	if err != nil {
		return nil, err
	}
	return layered{l, func(c Conn) Conn { return &tlsConn{Conn: c, tls: tls.Server(keepDeadline{c}, config)} }}, nil
}

func (tlsScheme) dial(ctx context.Context, ep Endpoint, o Options) (Conn, error) {
	config := new(tls.Config)
	if o.TLS != nil {
		config = o.TLS.Clone()
	}
	if config.ServerName == "" {
		host, _, err := net.SplitHostPort(ep.Address)
		if err != nil {
			return nil, err
		}
		config.ServerName, _, _ = strings.Cut(host, "%") // no certificate names a zone
	}
	c, err := tcp{}.dial(ctx, ep, o)
	if err != nil {
		return nil, err
	}
	return &tlsConn{Conn: c, tls: tls.Client(keepDeadline{c}, config)}, nil
}

// A layered listener puts a protocol on top of each connection.
type layered struct {
	Listener
	wrap func(Conn) Conn
}

func (l layered) Accept() (Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.wrap(c), nil
}

// keepDeadline stops package tls from replacing the caller's deadline with five
// seconds of its own for close_notify, which a slow peer may need longer to take.
type keepDeadline struct{ net.Conn }

func (keepDeadline) SetWriteDeadline(time.Time) error { return nil }

// A tlsConn leaves Close and deadlines to the connection beneath, since
// tls.Conn.Close writes, and so may block.
type tlsConn struct {
	Conn
	tls              *tls.Conn
	finished, closed atomic.Bool
}

func (c *tlsConn) Read(p []byte) (int, error) {
	n, err := c.tls.Read(p)
	if err != nil && c.finished.Load() && errors.Is(err, errReset) {
		err = io.EOF // the peer closed without reading our close_notify
	}
	return n, err
}

// Write counts whole records, and the peer can read no part of any other.
func (c *tlsConn) Write(p []byte) (int, error) { return c.tls.Write(p) }

func (c *tlsConn) CloseWrite() error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	if err := c.tls.Handshake(); err != nil {
		return err
	}
	c.finished.Store(true)
	return c.tls.CloseWrite()
}

func (c *tlsConn) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}

// Certificates returns the peer's verified chain, leaf first, or nil if it has
// shown none or it was not verified. Call it once the first Read has returned.
func Certificates(c Conn) []*x509.Certificate {
	switch c := c.(type) {
	case *tlsConn:
		return verifiedChain(c.tls.ConnectionState())
	case *wsConn:
		if c.chain != nil {
			return c.chain
		}
		return Certificates(c.Conn)
	}
	return nil
}

func verifiedChain(state tls.ConnectionState) []*x509.Certificate {
	if len(state.VerifiedChains) == 0 {
		return nil
	}
	return state.VerifiedChains[0]
}
