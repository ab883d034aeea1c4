package trust

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/socket/security"
)

// authorizeTimeout bounds an Authorizer when a connection is verified again. During the
// handshake itself, the handshake's timeout does that.
const authorizeTimeout = 10 * time.Second

// A Handshake records what the other side of a connection showed in its handshake, so that
// the connection can be verified again when the settings change.
type Handshake struct {
	// Settings are those that were current when the handshake began. Ended is when it
	// ended.
	Settings *Settings
	Ended    time.Time
	// Dialled says that the other side is a server. Client then has only its Address and,
	// with CURVE, its Key.
	Dialled bool
	Client  security.Client
	// User is the user as whom the other side was admitted. FixedUser says that the
	// connection must end if new settings would give it another user.
	User      string
	FixedUser bool
	// TLS is nil unless the connection's TLS was set up from Settings.
	TLS *tls.ConnectionState
}

// verify returns the user as whom s admits the other side, or an error that says why s does
// not trust the other side.
func (s *Settings) verify(h *Handshake) (user string, err error) {
	if err := s.verifyCertificate(h); err != nil {
		return "", err
	}
	if h.Dialled {
		return h.User, s.verifyServer(h)
	}
	if s.Authorize == nil {
		return h.User, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), authorizeTimeout)
	defer cancel()
	user, err = s.Authorize(ctx, h.Client)
	if err == nil && h.FixedUser && user != h.User {
		err = fmt.Errorf("the client is now the user %q, and must log in again", user)
	}
	return user, err
}

func (s *Settings) verifyServer(h *Handshake) error {
	if !s.SameMechanism(*h.Settings) {
		return errors.New("the node now dials with another mechanism")
	}
	if client, curve := s.Security.(security.CurveClient); curve && !mechanism.Trusts(client, h.Client.Key) {
		return fmt.Errorf("the server's key %s is no longer trusted", h.Client.Key)
	}
	return nil
}

// verifyCertificate verifies the other side's chain as of the time of the handshake. A
// certificate that expires later does not end its connection, and so must not end it at an
// unrelated reload.
func (s *Settings) verifyCertificate(h *Handshake) error {
	cfg := cmp.Or(s.TLS, new(tls.Config))
	if h.TLS == nil || !h.Dialled && cfg.GetConfigForClient != nil { // whose choice cannot be made again
		return nil
	}
	state := *h.TLS
	options := x509.VerifyOptions{Roots: cfg.RootCAs, CurrentTime: h.Ended, Intermediates: x509.NewCertPool()}
	verifies, demands := !cfg.InsecureSkipVerify, true
	if !h.Dialled {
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
