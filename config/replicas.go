package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

// The sizes that a replica set may have.
const minReplicas, maxReplicas = 3, 7

// A replicaName is that of a member of a replica set, in lower case.
type replicaName string

var replicaNameForm = regexp.MustCompile(`^[\w-]{1,64}$`)

func (n *replicaName) UnmarshalText(text []byte) error {
	trimmed := strings.TrimSpace(string(text))
	*n = replicaName(strings.ToLower(trimmed))
	if !replicaNameForm.MatchString(trimmed) {
		return fmt.Errorf("%.80q is not a member's name: write 1 to 64 of a-z, 0-9, - and _", text)
	}
	return nil
}

// A replicaEndpoint is where the other members dial a member.
type replicaEndpoint string

func (e *replicaEndpoint) UnmarshalText(text []byte) error {
	*e = replicaEndpoint(text)
	parsed, err := transport.ParseConnect(string(text))
	if err != nil {
		return err
	}
	*e = replicaEndpoint(parsed.String())
	if host, _ := hostAndPort(parsed.String()); net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("%s is only for bind: write the address at which the other members reach this one", host)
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

// membership returns the node's name in its set, and each member's endpoint. It leaves
// malformed ones for checkMembership to refuse.
func (n *nodeSection) membership(base *jms.Config) (own string, members map[string]string) {
	ownName := n.Replica
	if base.Replica != "" {
		_ = ownName.UnmarshalText([]byte(base.Replica))
	}
	if len(base.Replicas)+len(n.Replicas) > 0 {
		members = map[string]string{}
	}
	for nameText, endpointText := range base.Replicas {
		var member replicaName
		var endpoint replicaEndpoint
		_, _ = member.UnmarshalText([]byte(nameText)), endpoint.UnmarshalText([]byte(endpointText))
		members[string(member)] = string(endpoint)
	}
	if len(base.Replicas) == 0 {
		for member, endpoint := range n.Replicas {
			members[string(member)] = string(endpoint)
		}
	}
	return string(ownName), members
}

// membershipPlaces returns where the node's name and the list of members were given.
// What a flag or the program gave has no place.
func (d *document) membershipPlaces(base *jms.Config) (own, members place) {
	if base.Replica == "" {
		own = d.key("node").key("replica")
	}
	if len(base.Replicas) == 0 {
		members = d.key("node").key("replicas")
	}
	return own, members
}

// memberPlace finds a member in a table whose keys may be in any letter case.
func memberPlace(table place, member string) place {
	for key := range table.spot.keys {
		if strings.EqualFold(strings.TrimSpace(key), member) {
			return table.key(key)
		}
	}
	return table
}

// checkMembers judges a list of members as a whole.
func checkMembers[N, E ~string](at place, members map[N]E) error {
	var errs []error
	if len(members) < minReplicas || len(members) > maxReplicas {
		errs = append(errs, at.errorf("a replica set has %d to %d members, not %d: list them all, this one too", minReplicas, maxReplicas, len(members)))
	}
	owners := map[E]N{}
	for _, member := range slices.Sorted(maps.Keys(members)) {
		endpoint := members[member]
		if other, taken := owners[endpoint]; taken {
			errs = append(errs, memberPlace(at, string(member)).errorf("the members %s and %s are both at %s: give each its own endpoint", other, member, endpoint))
		}
		owners[endpoint] = member
	}
	return errors.Join(errs...)
}

// checkGivenMembers does for a flag's or a program's members what the decoder does for a file's.
func checkGivenMembers(given, cleaned map[string]string, t nodeTransports) error {
	var errs []error
	for _, member := range slices.Sorted(maps.Keys(given)) {
		errs = append(errs, new(replicaName).UnmarshalText([]byte(member)))
		if err := cmp.Or(new(replicaEndpoint).UnmarshalText([]byte(given[member])), checkScheme(t.client, given[member])); err != nil {
			errs = append(errs, fmt.Errorf("the endpoint %.80q of member %.80q: %w", given[member], member, err))
		}
	}
	if len(cleaned) < len(given) {
		errs = append(errs, errors.New("two members have one name, since letter case makes no difference: rename one"))
	}
	return cmp.Or(errors.Join(errs...), checkMembers(place{}, cleaned))
}

// checkMembership finds what a member of a replica set needs and plan lacks.
func (d *document) checkMembership(o *Options, plan Plan, t nodeTransports) error {
	if plan.Replica == "" && len(plan.Replicas) == 0 {
		return nil
	}
	if len(o.Node.Replicas) > 0 {
		if err := checkGivenMembers(o.Node.Replicas, plan.Replicas, t); err != nil {
			return err
		}
	}
	ownAt, membersAt := d.membershipPlaces(&o.Node)
	names := strings.Join(slices.Sorted(maps.Keys(plan.Replicas)), ", ")
	switch {
	case len(plan.Replicas) == 0:
		return ownAt.errorf("a member needs the endpoint of every member: give [node.replicas], or --replicas")
	case plan.Replica == "":
		return membersAt.errorf("say which of %s this node is: give replica in [node], or --replica", names)
	case plan.Replicas[plan.Replica] == "":
		return ownAt.errorf("this member's name, %.80q, is not among the replicas: those are %s", plan.Replica, names)
	case plan.Dir == "":
		return membersAt.errorf("a member of a replica set needs a directory: give dir in [node], or --dir")
	}
	return d.checkMembersCanLink(&o.Node, plan)
}

// checkMembersCanLink refuses a member that could not pass its own listener's checks,
// since the other members are set up as it is.
func (d *document) checkMembersCanLink(base *jms.Config, plan Plan) error {
	asks := d.Server.settings().HasMechanism() || base.Server.Security != nil
	answers := d.Client.settings().HasMechanism() || base.Client.Security != nil
	switch {
	case asks && !answers:
		return d.Server.errorf("members dial each other, so they need the client's side too: give curve_server or plain_user in [client], or as a flag")
	case answers && !asks:
		return d.Client.errorf("members dial each other, so they need the server's side too: give curve_secret_file or plain_users_file in [server], or as a flag")
	}
	own, _ := transport.Parse(plan.Replicas[plan.Replica]) // it has been parsed
	if schemename.UsesTLS(own.Scheme) && d.Server.TLSCA != "" && d.Client.TLSCert == "" && base.Client.TLS == nil {
		return d.Server.key("tls_ca").errorf("members dial each other, so they need a client certificate too: give tls_cert and tls_key in [client]")
	}
	return nil
}

// checkSharedKey refuses a member that would dial the others with a CURVE key that is not theirs.
// A member that trusts only one key takes all the members to share it.
func (d *document) checkSharedKey(cfg *jms.Config) error {
	server, serves := cfg.Server.Security.(security.CurveServer)
	client, dials := cfg.Client.Security.(security.CurveClient)
	if cfg.Replica == "" || !serves || !dials || client.Trusts(server.Secret.Public()) {
		return nil
	}
	if len(client.Servers) > 1 || len(client.Servers) == 1 && client.Server != (security.PublicKey{}) {
		return nil
	}
	return d.Client.key("curve_server").errorf("this member trusts one server key, which is not its own: "+
		"list the key of every member, with this one's %s, or give every member the same secret file", server.Secret.Public())
}

// membershipWarnings finds the sets that are weaker than they look, or may never form.
func (d *document) membershipWarnings(o *Options, plan Plan) (warnings []error) {
	_, at := d.membershipPlaces(&o.Node)
	if n := len(plan.Replicas); n > minReplicas && n < maxReplicas && n%2 == 0 {
		warnings = append(warnings, at.errorf("a set of %d members survives the loss of no more than a set of %d: run %d or %d", n, n-1, n-1, n+1))
	}
	var local, distant []string
	for _, member := range slices.Sorted(maps.Keys(plan.Replicas)) {
		host, _ := hostAndPort(plan.Replicas[member])
		if ip, err := netip.ParseAddr(host); host == "localhost" || ip.IsLoopback() {
			local = append(local, member)
		} else if err == nil {
			distant = append(distant, member)
		}
	}
	if len(local) > 0 && len(distant) > 0 {
		warnings = append(warnings, memberPlace(at, local[0]).errorf(
			"member %s has a loopback address, which %s cannot reach from another machine: write an address that all members reach", local[0], distant[0]))
	}
	own := plan.Replicas[plan.Replica]
	_, port := hostAndPort(own)
	listens := slices.ContainsFunc(plan.Bind, func(endpoint string) bool {
		_, bound := hostAndPort(endpoint)
		return bound == port
	})
	if port != "" && !listens {
		warnings = append(warnings, memberPlace(at, plan.Replica).errorf(
			"the other members dial %s, and this one does not listen on that port: unless the port is forwarded, correct bind or leave it out", own))
	}
	return warnings
}
