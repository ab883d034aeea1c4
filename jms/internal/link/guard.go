package link

import (
	"context"
	"crypto/tls"
	"errors"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

var (
	errOpenListener = errors.New("other machines could connect, and nothing authenticates them: set up CURVE, PLAIN or client certificates, or choose insecure")
	// Client certificates are no remedy here: a user's transport is not given Config.TLS.
	errOpenTransport = errors.New("other machines could connect, and nothing authenticates them: set up CURVE or PLAIN, have the transport say that the endpoint is local (see transport.Local), or choose insecure")
)

// checkListener refuses an endpoint at which a socket with cfg would admit anyone
// from another machine. It also refuses an endpoint that it cannot judge.
func checkListener(ctx context.Context, cfg socket.Config, endpoint string) error {
	transports, cfgErr := scheme.Inspect(cfg)
	e, err := transport.ParseBind(endpoint)
	if err := errors.Join(cfgErr, err); err != nil {
		return err
	}
	if err := transports.Check(e); err != nil {
		return err
	}
	certified := e.UsesTLS() && !transports.IsUsers(e) && requiresCertificates(cfg)
	switch {
	case certified || checksHandshakes(cfg) || transports.IsLocal(ctx, e):
		return nil
	case transports.IsUsers(e):
		return errOpenTransport
	}
	return errOpenListener
}

// Authenticates reports whether the node is set up to check who connects, at any
// endpoint.
func (m *Manager) Authenticates() bool {
	return checksHandshakes(m.cfg.Server) || requiresCertificates(m.cfg.Server)
}

// checksHandshakes reports whether a socket checks who connects over every transport.
func checksHandshakes(cfg socket.Config) bool {
	_, onlyTellsPassword := cfg.Security.(security.PlainClient)
	return cfg.Security != nil && !onlyTellsPassword || cfg.Authorize != nil
}

func requiresCertificates(cfg socket.Config) bool {
	return cfg.TLS != nil && cfg.TLS.ClientAuth == tls.RequireAndVerifyClientCert
}
