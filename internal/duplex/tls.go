package duplex

import (
	"crypto/tls"
	"crypto/x509"
	"net"
)

// HasCertificate reports whether a server could use config, which may be nil.
func HasCertificate(config *tls.Config) bool {
	return config != nil && (len(config.Certificates) > 0 || config.GetCertificate != nil || config.GetConfigForClient != nil)
}

// TLSServer puts the server's side of TLS on top of c.
func TLSServer(c Conn, config *tls.Config) Conn { return &tlsConn{Conn: c, tls: tls.Server(c, config)} }

// TLSClient puts the client's side of TLS on top of c.
func TLSClient(c Conn, config *tls.Config) Conn { return &tlsConn{Conn: c, tls: tls.Client(c, config)} }

// A tlsConn leaves Close and deadlines to the connection beneath, since
// tls.Conn.Close writes, and so may block.
type tlsConn struct {
	Adapted
	Conn
	tls *tls.Conn
}

func (c *tlsConn) NetConn() net.Conn { return c.Conn }

// Handshake and ConnectionState make c a tlsSession, which shows through the user's wrappers.
func (c *tlsConn) Handshake() error                     { return c.tls.Handshake() }
func (c *tlsConn) ConnectionState() tls.ConnectionState { return c.tls.ConnectionState() }

func (c *tlsConn) Read(p []byte) (int, error) { return c.tls.Read(p) }

// Write counts only the bytes of TLS records that were written whole. The peer cannot
// decrypt a partial record, so the count covers all that the peer may receive.
func (c *tlsConn) Write(p []byte) (int, error) { return c.tls.Write(p) }

// CloseWrite sends no close_notify alert. If a peer had read every message and closed, the
// alert would draw a reset, and a reset is the only sign that a peer has not read every
// message. The alert is not needed to detect truncation, since ZMTP's own framing shows a
// message that was cut short.
func (c *tlsConn) CloseWrite() error {
	if err := c.tls.Handshake(); err != nil {
		return err
	}
	return c.Conn.CloseWrite()
}

// Certificates returns the peer's verified chain, leaf first. It returns nil if the peer
// has shown no certificate, or if the certificate was not verified. Call it after the first
// Read has returned.
func Certificates(c Conn) []*x509.Certificate {
	if hijacked, ok := find[*hijackedConn](c); ok && hijacked.chain != nil {
		return hijacked.chain
	}
	if session := sessionOf(c); session != nil {
		return verifiedChain(session.ConnectionState())
	}
	return nil
}

// TLSState returns the state of c's TLS, or nil if c has no TLS. Call it after the first
// Read has returned.
func TLSState(c Conn) *tls.ConnectionState {
	if session := sessionOf(c); session != nil {
		return new(session.ConnectionState())
	}
	return nil
}

func verifiedChain(state tls.ConnectionState) []*x509.Certificate {
	if len(state.VerifiedChains) == 0 {
		return nil
	}
	return state.VerifiedChains[0]
}
