package duplex

import (
	"crypto/tls"
	"errors"
	"net"
)

// Adopt wraps a listener that the user has made. If config is not nil, every connection has
// TLS: the listener's own TLS if it has any, and otherwise TLS by config. After an error
// the caller must still close l.
func Adopt(l net.Listener, config *tls.Config) (net.Listener, error) {
	switch l.(type) {
	case *net.TCPListener, *net.UnixListener:
		if config != nil && !HasCertificate(config) {
			return nil, errNoAdoptedCertificate
		}
	}
	return adopted{l, config}, nil
}

var errNoAdoptedCertificate = errors.New("no certificate: a socket with Config.TLS serves its listener under TLS, which needs Certificates or GetCertificate")

type adopted struct {
	net.Listener
	tls *tls.Config
}

func (l adopted) Accept() (net.Conn, error) {
	c, err := checkAccept(l.Listener.Accept())
	if err != nil {
		return nil, err
	}
	conn := AdaptOpaque(c)
	if l.tls == nil {
		return conn, nil
	}
	if session := sessionOf(c); session != nil {
		return requireClientAuth(conn, session, l.tls), nil
	}
	if !HasCertificate(l.tls) {
		return checkedConn{Conn: conn, check: func() error { return errNoAdoptedCertificate }}, nil
	}
	return TLSServer(conn, l.tls), nil
}
