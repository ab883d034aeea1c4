package transport

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"github.com/skeinmq/skein/internal/duplex"
)

// TLS is the transport of tls://host:port. The handshake happens within a connection's
// first Read or Write, under its deadline, so neither Accept nor Dial waits for it.
type TLS struct {
	// Config is never modified. To listen, it needs a certificate. To dial, nil trusts
	// the system's roots, and ServerName is by default the endpoint's host.
	Config *tls.Config
	// Over makes the connections beneath TLS, from endpoints with the scheme tcp. The
	// default is [TCP].
	Over Transport
}

func (t TLS) beneath(e Endpoint) (Transport, Endpoint) {
	e.Scheme = "tcp"
	if t.Over == nil {
		return TCP{}, e
	}
	return t.Over, e
}

// Listen implements [Transport].
func (t TLS) Listen(e Endpoint) (net.Listener, error) {
	if !duplex.HasCertificate(t.Config) {
		return nil, fmt.Errorf("no certificate: binding %s:// needs a TLS configuration with Certificates or GetCertificate", e.Scheme)
	}
	over, e := t.beneath(e)
	l, err := duplex.CheckListen(over.Listen(e))
	if err != nil {
		return nil, err
	}
	return duplex.Layer(l, l.Addr(), func(c duplex.Conn) duplex.Conn { return duplex.TLSServer(c, t.Config) }), nil
}

// Dial implements [Transport].
func (t TLS) Dial(ctx context.Context, e Endpoint) (net.Conn, error) {
	over, e := t.beneath(e)
	config := new(tls.Config)
	if t.Config != nil {
		config = t.Config.Clone()
	}
	if config.ServerName == "" {
		parts, err := e.Parts()
		if err != nil {
			return nil, err
		}
		config.ServerName, _, _ = strings.Cut(parts.Host, "%") // no certificate names a zone
	}
	c, err := duplex.CheckDial(over.Dial(ctx, e))
	if err != nil {
		return nil, err
	}
	return duplex.TLSClient(duplex.Adapt(c), config), nil
}

// IsLocal implements [Local]. It asks the transport beneath.
func (t TLS) IsLocal(ctx context.Context, e Endpoint) bool {
	over, e := t.beneath(e)
	return IsLocal(ctx, over, e)
}
