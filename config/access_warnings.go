package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket/security"
)

// accessWarnings finds the parts of rules that can never match.
func (d *document) accessWarnings(o *Options, plan Plan, declared *declaredNames) (warnings []error) {
	if len(d.Access) == 0 {
		return nil
	}
	if (len(plan.Peers) > 0 || plan.Gossips) && deniesDialledHomes(d.Access) {
		warnings = append(warnings, d.key("access").errorf(
			"no access rule lets the nodes that this one dials be its homes: to use their destinations, allow those peers the action host"))
	}
	keys, users := d.allowedKeys(), d.listedUsers(o, d.identityLists(o), true)
	for _, r := range d.Access {
		for i, user := range r.Users {
			warnings = append(warnings, r.key("users").item(i).wrap(d.ruleUserWarning(string(user), keys, users, o)))
		}
		for i, peer := range r.Peers {
			warnings = append(warnings, r.key("peers").item(i).wrap(peerWarning(peer, plan)))
		}
		for i, allowed := range r.Destinations {
			warnings = append(warnings, r.key("destinations").item(i).wrap(allowedWarning(jms.Destination(allowed), declared)))
		}
	}
	return warnings
}

// deniesDialledHomes reports whether rules forbid every node that this node dials to be its
// home. That is an easy mistake for someone who writes rules only for the node's clients.
func deniesDialledHomes(rules []ruleSection) bool {
	return !slices.ContainsFunc(rules, func(r ruleSection) bool {
		return listed(r.Actions, action(jms.ActionHost)) && (len(r.Peers) > 0 || len(r.Users) == 0)
	})
}

// peersHaveUserNames reports whether the nodes that dial this node can have users other
// than CURVE keys. A program's own Authorize may give them any name.
func (d *document) peersHaveUserNames(o *Options) bool {
	return d.Server.PlainUsersFile != "" || o.Node.Server.Authorize != nil
}

// clientsHaveUserNames reports whether STOMP or AMQP clients have users of their own.
func (d *document) clientsHaveUserNames(o *Options) bool {
	return d.Stomp != nil && d.Stomp.PlainUsersFile != "" || d.AMQP != nil && d.AMQP.PlainUsersFile != "" || d.certifiesAMQPClients(o)
}

// certifiesAMQPClients reports whether AMQP clients show certificates, each of which names a user.
func (d *document) certifiesAMQPClients(o *Options) bool {
	if d.AMQP != nil && d.AMQP.TLSCA != "" {
		return true
	}
	return (d.AMQP != nil || len(o.AMQP) > 0) && (d.Server.TLSCA != "" || trust.RequiresCertificates(o.Node.Server.TLS))
}

// keyNames are the names of the keys that a node admits, with the keys in Z85.
type keyNames struct {
	byKey  map[string]string
	byName map[string][]string
}

// allowedKeys reads the files of curve_allow in [server]. It ignores errors, which Open
// reports, and skips pipes, which only Open may read.
func (d *document) allowedKeys() keyNames {
	keys := keyNames{map[string]string{}, map[string][]string{}}
	names, _ := security.ReadNamedKeys(slices.DeleteFunc(texts(d.Server.CurveAllow), isPipe)...)
	for key, name := range names {
		name = norm.NFC.String(name)
		if name != "" {
			keys.byKey[key.String()], keys.byName[name] = name, append(keys.byName[name], key.String())
		}
	}
	return keys
}

// spellings returns every way in which a rule may name user.
func (k keyNames) spellings(user string) []string {
	if name, named := k.byKey[user]; named {
		return []string{user, name}
	}
	return append([]string{user}, k.byName[user]...)
}

func (d *document) ruleUserWarning(user string, keys keyNames, users listedUsers, o *Options) error {
	if user == every {
		return nil
	}
	return cmp.Or(d.userWarning(user, keys, d.peersHaveUserNames(o) || d.clientsHaveUserNames(o)), users.warning(user))
}

// userWarning warns of a user's name that can never match. anyName says that users may have
// any name. Otherwise the only users are CURVE keys and their names.
func (d *document) userWarning(user string, keys keyNames, anyName bool) error {
	_, err := security.ParsePublicKey(user)
	isKey := err == nil
	switch {
	case !anyName && !d.Server.isCurveServer():
		return errors.New("never matches, since no peer has a user: give plain_users_file or curve_secret_file in [server], or plain_users_file in a listener's section")
	case isKey || len(keys.byName[user]) > 0:
		return nil
	case !anyName && len(keys.byName) > 0:
		return cmp.Or(lint.Typo(user, slices.Sorted(maps.Keys(keys.byName))),
			fmt.Errorf("never matches, since no key has the name %.80q: remove it, or put this name after a key in curve_allow", user))
	case !anyName:
		return errors.New("never matches, since a CURVE peer's user is its public key: write the key's 40 characters, or put this name after a key in curve_allow")
	case strings.Contains(user, every):
		return fmt.Errorf(`%.80q is one name, since only "*" by itself is a wildcard: list each user`, user)
	}
	return cmp.Or(lint.Variable(user), lint.List(user))
}

func peerWarning(peer rulePeer, plan Plan) error {
	dialled := slices.ContainsFunc(plan.dialled(), func(endpoint string) bool {
		var p rulePeer
		return p.UnmarshalText([]byte(endpoint)) == nil && p == peer
	})
	if dialled || peer == every || plan.Gossips {
		return nil
	}
	return fmt.Errorf("%s is not among the peers that this node dials: spell it as in [node], or name a peer that dials in by its user", peer)
}

// allowedWarning checks one of a rule's destinations.
func allowedWarning(allowed jms.Destination, declared *declaredNames) error {
	if allowed == jms.Topic(every) {
		if i := slices.IndexFunc(declared.topics, func(t string) bool { return !allowed.Covers(jms.Topic(t)) }); i >= 0 {
			return fmt.Errorf(`"topic:*" is only the topics of one word, and leaves out %q: write "topic:#" for all`, declared.topics[i])
		}
	}
	if allowed.IsTopic() {
		return cmp.Or(lint.Destination(allowed), declared.typo(allowed))
	}
	prefix, isPrefix := strings.CutSuffix(allowed.Name(), every)
	if strings.Contains(prefix, every) || slices.Contains(strings.Split(prefix, "."), "#") {
		return fmt.Errorf("%.80q has a wildcard that stands only for itself: a queue or an exchange takes just one *, at its end; for more, use patterns", allowed)
	}
	if isPrefix {
		return lint.List(prefix)
	}
	return cmp.Or(lint.Destination(allowed), declared.typo(allowed))
}
