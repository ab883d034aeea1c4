package server

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/socket/security"
)

// errRevoked is the cause with which a connection's context ends when its client is no longer
// trusted. As after a refused login, the client is told no details.
var errRevoked = errors.New("the node no longer accepts this login")

// Authenticates reports whether the server checks logins.
func (s *Server) Authenticates() bool { return s.cfg.Authorize != nil }

// Reconfigure replaces the server's Authorizer and its TLS settings. It ends the connections
// that the new ones refuse, and returns how many those were. After an error nothing has
// changed.
func (s *Server) Reconfigure(authorize security.Authorizer, secure *tls.Config) (ended int, _ error) {
	s.switching.Lock()
	defer s.switching.Unlock()
	next, kept := s.registry.Current().Successor(trust.Settings{Authorize: authorize, TLS: secure})
	switch {
	case kept.Mechanism:
		return 0, fmt.Errorf("%s listener cannot gain or lose its Authorize while it runs: close it, and listen again", s.cfg.a())
	case kept.TLS || kept.ClientAuth:
		return 0, fmt.Errorf("%s listener cannot gain or lose TLS, or stop requiring client certificates, while it runs: close it, and listen again", s.cfg.a())
	}
	return s.registry.Replace(next, s.Logger.With("listener", s.cfg.Protocol)), nil
}
