package config

import (
	"errors"
	"slices"

	"github.com/skeinmq/skein/internal/credentials"
	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// checkScheme refuses an endpoint that has no transport. It passes text that is no
// endpoint, which is either refused when it is parsed or the "*" of an access rule.
func checkScheme(transports scheme.Table, endpoint string) error {
	if e, err := transport.Parse(endpoint); err == nil {
		return transports.Check(e)
	}
	return nil
}

// checkList is checkScheme for each endpoint of a list in the file.
func checkList[T ~string](transports scheme.Table, at place, endpoints []T) (errs []error) {
	for i, endpoint := range endpoints {
		errs = append(errs, at.item(i).wrap(checkScheme(transports, string(endpoint))))
	}
	return errs
}

// checkSchemes refuses the node's endpoints for which the socket that listens, or
// those that dial, have no transport.
func (d *document) checkSchemes(server, client scheme.Table) []error {
	errs := slices.Concat(checkList(server, d.Node.key("bind"), d.Node.Bind), checkList(client, d.Node.key("peers"), d.Node.Peers))
	for _, r := range d.Access {
		errs = append(errs, checkList(client, r.key("peers"), r.Peers)...)
	}
	if d.Discovery != nil {
		// Others may reach the node through a relay, by a scheme that it only dials.
		for i, endpoint := range texts(d.Discovery.Endpoints) {
			if checkScheme(client, endpoint) != nil {
				errs = append(errs, d.Discovery.key("endpoints").item(i).wrap(checkScheme(server, endpoint)))
			}
		}
	}
	return errs
}

// checkSchemes allows only the built-in schemes, since the Config that File.Socket
// returns has no others.
func (s *socketSection) checkSchemes() error {
	builtIn, err := scheme.Inspect(socket.Config{})
	if err != nil {
		return err
	}
	return errors.Join(slices.Concat(checkList(builtIn, s.key("bind"), s.Bind), checkList(builtIn, s.key("connect"), s.Connect))...)
}

// checkTLSIsUsed refuses TLS settings that neither the node's endpoints nor the STOMP
// listener's would use. A program's own transport for tls or wss is not given them.
func (s *securitySection) checkTLSIsUsed(transports scheme.Table, node, stomp []string) error {
	settings := s.settings()
	if err := settings.CheckEndpoints(slices.Concat(node, stomp)); err != nil || !settings.HasTLS() {
		return err
	}
	usesSettings := func(endpoint string) bool {
		e, err := transport.Parse(endpoint)
		return err == nil && e.UsesTLS() && !transports.IsUsers(e)
	}
	if slices.ContainsFunc(node, usesSettings) || slices.ContainsFunc(stomp, credentials.IsTLS) {
		return nil
	}
	return s.errorf("the TLS settings would be ignored, since the program has its own transport for each tls:// or wss:// endpoint: remove them")
}
