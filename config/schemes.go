package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/skeinmq/skein/internal/credentials"
	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// checkScheme refuses an endpoint that has no transport. It accepts text that is no
// endpoint at all: such text is either refused when it is parsed, or is the "*" of an
// access rule.
func checkScheme(transports scheme.Table, endpoint string) error {
	if e, err := transport.Parse(endpoint); err == nil {
		return transports.Check(e)
	}
	return nil
}

// checkList is checkScheme for each endpoint of a list in the file.
func checkList[T ~string](transports scheme.Table, at place, endpoints []T) error {
	var errs []error
	for i, endpoint := range endpoints {
		errs = append(errs, at.item(i).wrap(checkScheme(transports, string(endpoint))))
	}
	return errors.Join(errs...)
}

// nodeTransports has the transports of the node's listening socket, and those of its
// dialling sockets.
type nodeTransports struct{ server, client scheme.Table }

func (o *Options) transports() (nodeTransports, error) {
	server, serverErr := scheme.Inspect(o.Node.Server)
	client, clientErr := scheme.Inspect(o.Node.Client)
	return nodeTransports{server, client}, cmp.Or(serverErr, clientErr)
}

// checkNodeSchemes repeats the decoder's check of the node's endpoints, since a file
// may be opened with other Options than it was loaded for.
func (d *document) checkNodeSchemes(t nodeTransports) []error {
	errs := []error{d.Node.checkSchemes(t)}
	for _, r := range d.Access {
		errs = append(errs, r.checkSchemes(t))
	}
	if d.Discovery != nil {
		errs = append(errs, d.Discovery.checkSchemes(t))
	}
	return errs
}

func (n *nodeSection) checkSchemes(t nodeTransports) error {
	errs := []error{checkList(t.server, n.key("bind"), n.Bind), checkList(t.client, n.key("peers"), n.Peers)}
	for _, replica := range slices.Sorted(maps.Keys(n.Replicas)) {
		errs = append(errs, replicaPlace(n.key("replicas"), string(replica)).wrap(checkScheme(t.client, string(n.Replicas[replica]))))
	}
	return errors.Join(errs...)
}

func (r *ruleSection) checkSchemes(t nodeTransports) error {
	return checkList(t.client, r.key("peers"), r.Peers)
}

// checkSchemes allows the schemes of either side: others may reach the node through a
// relay, by a scheme that the node only dials.
func (d *discoverySection) checkSchemes(t nodeTransports) error {
	var errs []error
	for i, endpoint := range texts(d.Endpoints) {
		if checkScheme(t.client, endpoint) != nil {
			errs = append(errs, d.key("endpoints").item(i).wrap(checkScheme(t.server, endpoint)))
		}
	}
	return errors.Join(errs...)
}

// checkSchemes allows only the built-in schemes, since the Config that File.Socket
// returns has no others.
func (s *socketSection) checkSchemes(nodeTransports) error {
	builtIn, err := scheme.Inspect(socket.Config{})
	if err != nil {
		return err
	}
	return errors.Join(checkList(builtIn, s.key("bind"), s.Bind), checkList(builtIn, s.key("connect"), s.Connect))
}

// schemesOf returns the scheme of each endpoint.
func schemesOf(endpoints []dialEndpoint) (schemes []string) {
	for _, endpoint := range endpoints {
		e, _ := transport.Parse(string(endpoint)) // it has been parsed
		schemes = append(schemes, e.Scheme)
	}
	return schemes
}

// checkTLSIsUsed refuses TLS settings that no endpoint of the node or of its listeners
// would use. A program's own transport for tls or wss does not count, since it is not given
// the settings.
func (s *securitySection) checkTLSIsUsed(transports scheme.Table, node, listeners []string) error {
	settings := s.settings()
	if err := settings.CheckEndpoints(slices.Concat(node, listeners)); err != nil || !settings.HasTLS() {
		return err
	}
	usesSettings := func(endpoint string) bool {
		e, err := transport.Parse(endpoint)
		return err == nil && schemename.UsesTLS(e.Scheme) && !transports.IsUsers(e)
	}
	if slices.ContainsFunc(node, usesSettings) || slices.ContainsFunc(listeners, credentials.IsTLS) {
		return nil
	}
	return s.errorf("the TLS settings would be ignored, since the program has its own transport for each tls:// or wss:// endpoint: remove them")
}
