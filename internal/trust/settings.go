// Package trust holds security settings that can be replaced while a node runs, and
// verifies the open connections again after each replacement. The node's links and its
// STOMP and AMQP listeners all use it.
//
// Of Skein it imports socket, security, duplex and mechanism.
package trust

import (
	"crypto/tls"
	"fmt"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// Settings say who one side is, and whom it trusts. They must not change once a Registry
// has them.
type Settings struct {
	Security  security.Mechanism
	Authorize security.Authorizer
	TLS       *tls.Config
}

// Of returns the settings in a socket's Config.
func Of(cfg socket.Config) Settings { return Settings{cfg.Security, cfg.Authorize, cfg.TLS} }

// In returns cfg with s in place of its own settings.
func (s Settings) In(cfg socket.Config) socket.Config {
	cfg.Security, cfg.Authorize, cfg.TLS = s.Security, s.Authorize, s.TLS
	return cfg
}

// Check refuses a mechanism with which no handshake could succeed.
func (s Settings) Check() error {
	if err := mechanism.Check(s.Security); err != nil {
		return fmt.Errorf("bad Security: %w", err)
	}
	if s.Authorize != nil && s.Security != nil && !mechanism.IsServer(s.Security) {
		return fmt.Errorf("bad Authorize: a %s client would never call it", mechanism.Name(s.Security))
	}
	return nil
}

// SameMechanism reports whether s and other take the same side of the same mechanism, and
// either both have an Authorizer or neither has.
func (s Settings) SameMechanism(other Settings) bool {
	return mechanism.Name(s.Security) == mechanism.Name(other.Security) &&
		mechanism.IsServer(s.Security) == mechanism.IsServer(other.Security) && (s.Authorize == nil) == (other.Authorize == nil)
}

// Kept says which parts of its old settings a listener keeps until it is restarted.
type Kept struct {
	// Mechanism stands for Security and Authorize, TLS for all of that field, and ClientAuth
	// for its demand for client certificates.
	Mechanism, TLS, ClientAuth bool
}

// Successor returns the settings to which a listener that runs with s may change, when
// wanted is asked for. The listener was allowed to bind its endpoints because of the checks
// in s, so the result keeps each check that wanted would remove. kept says which parts of s
// the result keeps.
func (s Settings) Successor(wanted Settings) (_ Settings, kept Kept) {
	if !s.SameMechanism(wanted) {
		wanted.Security, wanted.Authorize, kept.Mechanism = s.Security, s.Authorize, true
	}
	switch {
	case duplex.HasCertificate(s.TLS) != duplex.HasCertificate(wanted.TLS):
		wanted.TLS, kept.TLS = s.TLS, true
	case RequiresCertificates(s.TLS) && !RequiresCertificates(wanted.TLS):
		own := new(tls.Config)
		if wanted.TLS != nil {
			own = wanted.TLS.Clone()
		}
		own.ClientAuth, own.ClientCAs = s.TLS.ClientAuth, s.TLS.ClientCAs
		wanted.TLS, kept.ClientAuth = own, true
	}
	return wanted, kept
}

// RequiresCertificates reports whether a server with cfg, which may be nil, admits only clients
// whose certificates it has verified.
func RequiresCertificates(cfg *tls.Config) bool {
	return cfg != nil && cfg.ClientAuth == tls.RequireAndVerifyClientCert
}
