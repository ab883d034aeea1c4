package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
)

// tlsScheme is tls://host:port, which is tcp under TLS.
type tlsScheme struct{}

func (tlsScheme) parse(rest string, r role) (Endpoint, error) { return parseTCP("tls://", rest, r) }

func (tlsScheme) listen(ctx context.Context, ep Endpoint, o Options) (Listener, error) {
	if !hasCertificate(o.TLS) {
		return nil, fmt.Errorf("no certificate: binding %s:// needs a TLS configuration with Certificates or GetCertificate", ep.Scheme)
	}
	l, err := tcp{}.listen(ctx, ep, o)
	if err != nil {
		return nil, err
	}
	return layered{l, func(c Conn) Conn { return tlsServer(c, o.TLS) }}, nil
}

// hasCertificate reports whether a server could use config, which may be nil.
func hasCertificate(config *tls.Config) bool {
	return config != nil && (len(config.Certificates) > 0 || config.GetCertificate != nil || config.GetConfigForClient != nil)
}

func tlsServer(c Conn, config *tls.Config) Conn { return &tlsConn{Conn: c, tls: tls.Server(c, config)} }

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
	return &tlsConn{Conn: c, tls: tls.Client(c, config)}, nil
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

// A tlsConn leaves Close and deadlines to the connection beneath, since
// tls.Conn.Close writes, and so may block.
type tlsConn struct {
	Conn
	tls *tls.Conn
}

func (c *tlsConn) NetConn() net.Conn { return c.Conn }

func (c *tlsConn) Read(p []byte) (int, error) { return c.tls.Read(p) }

// Write counts whole records, and the peer can read no part of any other.
func (c *tlsConn) Write(p []byte) (int, error) { return c.tls.Write(p) }

// CloseWrite sends no close_notify. A peer that had read every message and
// closed would answer it with a reset, which is the only sign that a peer has
// not. ZMTP's own framing shows a message that was cut short.
func (c *tlsConn) CloseWrite() error {
	if err := c.tls.Handshake(); err != nil {
		return err
	}
	return c.Conn.CloseWrite()
}

// Certificates returns the peer's verified chain, leaf first, or nil if it has
// shown none or it was not verified. Call it once the first Read has returned.
func Certificates(c Conn) []*x509.Certificate {
	if ws, ok := c.(*wsConn); ok && ws.chain != nil {
		return ws.chain
	}
	if secure, ok := find[*tlsConn](c); ok {
		return verifiedChain(secure.tls.ConnectionState())
	}
	if session := sessionOf(c); session != nil {
		return verifiedChain(session.ConnectionState())
	}
	return nil
}

func verifiedChain(state tls.ConnectionState) []*x509.Certificate {
	if len(state.VerifiedChains) == 0 {
		return nil
	}
	return state.VerifiedChains[0]
}
