package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/internal/replicaset"
	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

// A replicaName is the name of a replica, in lower case.
type replicaName string

func (n *replicaName) UnmarshalText(text []byte) error {
	clean, valid := replicaset.CleanName(string(text))
	*n = replicaName(clean)
	if !valid {
		return fmt.Errorf("%.80q is not a replica's name: write %s", text, replicaset.NameRule)
	}
	return nil
}

// A replicaEndpoint is where the other replicas dial a replica.
type replicaEndpoint string

func (e *replicaEndpoint) UnmarshalText(text []byte) error {
	*e = replicaEndpoint(text)
	parsed, err := transport.ParseConnect(string(text))
	if err != nil {
		return err
	}
	*e = replicaEndpoint(parsed.String())
	if host, _ := hostAndPort(parsed.String()); net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("%s is only for bind: write the address at which the other replicas reach this one", host)
	}
	return nil
}

// hostAndPort returns empty strings for an endpoint that has neither.
func hostAndPort(endpoint string) (host, port string) {
	e, err := transport.Parse(endpoint)
	if err != nil || !schemename.UsesTCP(e.Scheme) {
		return "", ""
	}
	parts, _ := e.Parts() // which are empty if the address is malformed
	return parts.Host, parts.Port
}

// replicaSet returns the node's name in its replica set, and each replica's endpoint. It
// leaves malformed names and endpoints for checkReplicaSet to refuse.
func (n *nodeSection) replicaSet(base *jms.Config) (own string, replicas map[string]string) {
	ownName := n.Replica
	if base.Replica != "" {
		_ = ownName.UnmarshalText([]byte(base.Replica))
	}
	if len(base.Replicas)+len(n.Replicas) > 0 {
		replicas = map[string]string{}
	}
	for nameText, endpointText := range base.Replicas {
		var replica replicaName
		var endpoint replicaEndpoint
		_, _ = replica.UnmarshalText([]byte(nameText)), endpoint.UnmarshalText([]byte(endpointText))
		replicas[string(replica)] = string(endpoint)
	}
	if len(base.Replicas) == 0 {
		for replica, endpoint := range n.Replicas {
			replicas[string(replica)] = string(endpoint)
		}
	}
	return string(ownName), replicas
}

// replicaSetPlaces returns where the node's name and the list of replicas were given.
// What a flag or the program gave has no place.
func (d *document) replicaSetPlaces(base *jms.Config) (own, replicas place) {
	if base.Replica == "" {
		own = d.key("node").key("replica")
	}
	if len(base.Replicas) == 0 {
		replicas = d.key("node").key("replicas")
	}
	return own, replicas
}

// replicaPlace finds a replica in a table whose keys may be in any letter case.
func replicaPlace(table place, replica string) place {
	for key := range table.spot.keys {
		if strings.EqualFold(strings.TrimSpace(key), replica) {
			return table.key(key)
		}
	}
	return table
}

// checkReplicas checks a list of replicas as a whole: its size, and that no two replicas
// share an endpoint.
func checkReplicas[N, E ~string](at place, replicas map[N]E) error {
	var errs []error
	if len(replicas) < replicaset.MinSize || len(replicas) > replicaset.MaxSize {
		errs = append(errs, at.errorf("a replica set has %d to %d replicas, not %d: list them all, this one too", replicaset.MinSize, replicaset.MaxSize, len(replicas)))
	}
	owners := map[E]N{}
	for _, replica := range slices.Sorted(maps.Keys(replicas)) {
		endpoint := replicas[replica]
		if other, taken := owners[endpoint]; taken {
			errs = append(errs, replicaPlace(at, string(replica)).errorf("the replicas %s and %s are both at %s: give each its own endpoint", other, replica, endpoint))
		}
		owners[endpoint] = replica
	}
	return errors.Join(errs...)
}

// checkGivenReplicas makes the checks that the decoder makes on a file's replicas, for
// replicas that a flag or a program has given.
func checkGivenReplicas(given, cleaned map[string]string, t nodeTransports) error {
	var errs []error
	for _, replica := range slices.Sorted(maps.Keys(given)) {
		errs = append(errs, new(replicaName).UnmarshalText([]byte(replica)))
		if err := cmp.Or(new(replicaEndpoint).UnmarshalText([]byte(given[replica])), checkScheme(t.client, given[replica])); err != nil {
			errs = append(errs, fmt.Errorf("the endpoint %.80q of replica %.80q: %w", given[replica], replica, err))
		}
	}
	if len(cleaned) < len(given) {
		errs = append(errs, errors.New("two replicas have one name, since letter case makes no difference: rename one"))
	}
	return cmp.Or(errors.Join(errs...), checkReplicas(place{}, cleaned))
}

// checkReplicaSet finds what a replica needs and plan lacks.
func (d *document) checkReplicaSet(o *Options, plan Plan, t nodeTransports) error {
	if plan.Replica == "" && len(plan.Replicas) == 0 {
		return nil
	}
	if len(o.Node.Replicas) > 0 {
		if err := checkGivenReplicas(o.Node.Replicas, plan.Replicas, t); err != nil {
			return err
		}
	}
	ownAt, replicasAt := d.replicaSetPlaces(&o.Node)
	names := strings.Join(slices.Sorted(maps.Keys(plan.Replicas)), ", ")
	switch {
	case len(plan.Replicas) == 0:
		return ownAt.errorf("a replica needs the endpoint of every replica: give [node.replicas], or --replicas")
	case plan.Replica == "":
		return replicasAt.errorf("say which of %s this node is: give replica in [node], or --replica", names)
	case plan.Replicas[plan.Replica] == "":
		return ownAt.errorf("this replica's name, %.80q, is not among the replicas: those are %s", plan.Replica, names)
	case plan.Dir == "":
		return replicasAt.errorf("a replica needs a directory: give dir in [node], or --dir")
	}
	return d.checkReplicasCanLink(&o.Node, plan)
}

// checkReplicasCanLink refuses a replica that could not pass its own listener's checks. The
// other replicas are assumed to be set up in the same way, so they could not link to it.
func (d *document) checkReplicasCanLink(base *jms.Config, plan Plan) error {
	asks := d.Server.settings().HasMechanism() || base.Server.Security != nil
	answers := d.Client.settings().HasMechanism() || base.Client.Security != nil
	switch {
	case asks && !answers:
		return d.Server.errorf("replicas dial each other, so they need the client's side too: give curve_server or plain_user in [client], or as a flag")
	case answers && !asks:
		return d.Client.errorf("replicas dial each other, so they need the server's side too: give curve_secret_file or plain_users_file in [server], or as a flag")
	}
	own, _ := transport.Parse(plan.Replicas[plan.Replica]) // it has been parsed
	if schemename.UsesTLS(own.Scheme) && d.Server.TLSCA != "" && d.Client.TLSCert == "" && base.Client.TLS == nil {
		return d.Server.key("tls_ca").errorf("replicas dial each other, so they need a client certificate too: give tls_cert and tls_key in [client]")
	}
	return nil
}

// checkSharedKey refuses a replica that trusts only one CURVE server key, if that key is
// not its own. To trust one key implies that all the replicas share it.
func (d *document) checkSharedKey(cfg *jms.Config) error {
	server, serves := cfg.Server.Security.(security.CurveServer)
	client, dials := cfg.Client.Security.(security.CurveClient)
	if cfg.Replica == "" || !serves || !dials || mechanism.Trusts(client, server.Secret.Public()) {
		return nil
	}
	if len(client.Servers) > 1 || len(client.Servers) == 1 && client.Server != (security.PublicKey{}) {
		return nil
	}
	return d.Client.key("curve_server").errorf("this replica trusts one server key, which is not its own: "+
		"list the key of every replica, with this one's %s, or give every replica the same secret file", server.Secret.Public())
}

// replicaSetWarnings warns of a replica set that tolerates fewer failures than its size
// suggests, or that may never form.
func (d *document) replicaSetWarnings(o *Options, plan Plan) (warnings []error) {
	_, at := d.replicaSetPlaces(&o.Node)
	if n := len(plan.Replicas); n > replicaset.MinSize && n < replicaset.MaxSize && n%2 == 0 {
		warnings = append(warnings, at.errorf("a replica set of %d survives no more failures than one of %d: run %d or %d", n, n-1, n-1, n+1))
	}
	var local, distant []string
	for _, replica := range slices.Sorted(maps.Keys(plan.Replicas)) {
		host, _ := hostAndPort(plan.Replicas[replica])
		if ip, err := netip.ParseAddr(host); host == "localhost" || ip.IsLoopback() {
			local = append(local, replica)
		} else if err == nil {
			distant = append(distant, replica)
		}
	}
	if len(local) > 0 && len(distant) > 0 {
		warnings = append(warnings, replicaPlace(at, local[0]).errorf(
			"replica %s has a loopback address, which %s cannot reach from another machine: write an address that all replicas reach", local[0], distant[0]))
	}
	own := plan.Replicas[plan.Replica]
	_, port := hostAndPort(own)
	listens := slices.ContainsFunc(plan.Bind, func(endpoint string) bool {
		_, bound := hostAndPort(endpoint)
		return bound == port
	})
	if port != "" && !listens {
		warnings = append(warnings, replicaPlace(at, plan.Replica).errorf(
			"the other replicas dial %s, and this one does not listen on that port: unless the port is forwarded, correct bind or leave it out", own))
	}
	return warnings
}
