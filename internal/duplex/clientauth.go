package duplex

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
)

// The user's own listener or HTTP server may do TLS by a configuration of its own. This
// file checks the clients of such a server against what the socket's configuration demands.

// requireClientAuth wraps c so that reads and writes fail unless the client satisfies
// config.
func requireClientAuth(c Conn, session tlsSession, config *tls.Config) Conn {
	return checkedConn{Conn: c, check: sync.OnceValue(func() error {
		if err := session.Handshake(); err != nil {
			return err
		}
		return checkClient(session.ConnectionState(), config)
	})}
}

// CheckRequest refuses a request that a server with config would not have read.
// A config that is only for dialling, or nil, refuses none.
func CheckRequest(r *http.Request, config *tls.Config) error {
	switch {
	case config == nil || !HasCertificate(config) && config.ClientAuth == tls.NoClientCert:
		return nil
	case r.TLS == nil:
		return errors.New("the socket has Config.TLS, and this request came without TLS")
	}
	return checkClient(*r.TLS, config)
}

// checkClient applies the ClientAuth and ClientCAs of config to a finished handshake.
func checkClient(state tls.ConnectionState, config *tls.Config) error {
	certificates := state.PeerCertificates
	if len(certificates) == 0 {
		if config.ClientAuth == tls.RequireAnyClientCert || config.ClientAuth == tls.RequireAndVerifyClientCert {
			return errors.New("the client showed no certificate, and Config.TLS requires one: the listener or HTTP server must ask for it")
		}
		return nil
	}
	// If config does not name the authorities itself, the listener's verification is
	// enough.
	namesAuthorities := config.ClientCAs != nil && config.GetConfigForClient == nil
	if config.ClientAuth < tls.VerifyClientCertIfGiven || !namesAuthorities && len(state.VerifiedChains) > 0 {
		return nil
	}
	options := x509.VerifyOptions{Roots: config.ClientCAs, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if config.Time != nil {
		options.CurrentTime = config.Time()
	}
	for _, intermediate := range certificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := certificates[0].Verify(options); err != nil {
		return fmt.Errorf("the ClientCAs of Config.TLS do not admit the client's certificate: %w", err)
	}
	return nil
}

// A checkedConn reads and writes only if check passes. It calls check each time, so check
// must be cheap to repeat.
type checkedConn struct {
	Adapted
	Conn
	check func() error
}

func (c checkedConn) NetConn() net.Conn { return c.Conn }

func (c checkedConn) Read(p []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c checkedConn) Write(p []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
