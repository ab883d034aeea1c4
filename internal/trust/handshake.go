package trust

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/socket/security"
)

// authorizeTimeout bounds an Authorizer, as a handshake's timeout does at first.
const authorizeTimeout = 10 * time.Second

// A Handshake is what the other side of a connection showed in its handshake.
type Handshake struct {
	// Settings are the settings that were current when the handshake began. It ended at At.
	Settings *Settings
	Ended    time.Time
	// Dialled says that the other side is a server. Client then has only its Address and,
	// with CURVE, its Key.
	Dialled bool
	Client  security.Client
	// User is whom it was admitted as. FixedUser says that the connection cannot go on as
	// another user.
	User      string
	FixedUser bool
	// TLS is nil unless the connection has TLS by the settings.
	TLS *tls.ConnectionState
}

// verify returns the user as whom s admits the other side, or why s does not trust it.
func (s *Settings) verify(p *Handshake) (user string, err error) {
	if err := s.verifyCertificate(p); err != nil {
		return "", err
	}
	if p.Dialled {
		return p.User, s.verifyServer(p)
	}
	if s.Authorize == nil {
		return p.User, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), authorizeTimeout)
	defer cancel()
	user, err = s.Authorize(ctx, p.Client)
	if err == nil && p.FixedUser && user != p.User {
		err = fmt.Errorf("the client is now the user %q, and must log in again", user)
	}
	return user, err
}

func (s *Settings) verifyServer(p *Handshake) error {
	if !s.SameMechanism(*p.Settings) {
		return errors.New("the node now dials with another mechanism")
	}
	if client, curve := s.Security.(security.CurveClient); curve && !client.Trusts(p.Client.Key) {
		return fmt.Errorf("the server's key %s is no longer trusted", p.Client.Key)
	}
	return nil
}

// verifyCertificate checks the other side's chain as of the handshake. A certificate that has
// expired since then ends no connection by itself, and must not do so at an unrelated reload.
func (s *Settings) verifyCertificate(p *Handshake) error {
	cfg := cmp.Or(s.TLS, new(tls.Config))
	if p.TLS == nil || !p.Dialled && cfg.GetConfigForClient != nil { // whose choice cannot be made again
		return nil
	}
	state := *p.TLS
	options := x509.VerifyOptions{Roots: cfg.RootCAs, CurrentTime: p.Ended, Intermediates: x509.NewCertPool()}
	verifies, demands := !cfg.InsecureSkipVerify, true
	if !p.Dialled {
		options.Roots, options.KeyUsages = cfg.ClientCAs, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
		verifies = cfg.ClientAuth >= tls.VerifyClientCertIfGiven
		demands = cfg.ClientAuth == tls.RequireAnyClientCert || cfg.ClientAuth == tls.RequireAndVerifyClientCert
	}
	if cfg.Time != nil {
		options.CurrentTime = cfg.Time()
	}
	var raw [][]byte
	for _, certificate := range state.PeerCertificates {
		raw = append(raw, certificate.Raw)
		options.Intermediates.AddCert(certificate)
	}
	var err error
	switch {
	case len(raw) == 0 && demands:
		return errors.New("it showed no certificate, and one is now required")
	case len(raw) > 0 && verifies:
		state.VerifiedChains, err = state.PeerCertificates[0].Verify(options)
	}
	if err == nil && len(raw) > 0 && cfg.VerifyPeerCertificate != nil {
		err = cfg.VerifyPeerCertificate(raw, state.VerifiedChains)
	}
	if err == nil && cfg.VerifyConnection != nil {
		err = cfg.VerifyConnection(state)
	}
	if err != nil {
		return fmt.Errorf("its certificate is no longer trusted: %w", err)
	}
	return nil
}
