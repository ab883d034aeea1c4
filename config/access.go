package config

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/jms"
)

// every is the wildcard of access rules: any user, any peer or any action, or the rest of a
// name.
const every = "*"

// A ruleSection is one [[access]] rule, which allows some peers some actions. A rule can
// only grant rights, and never takes away what another rule grants.
type ruleSection struct {
	place
	Users        []ruleUser    `toml:"users"`
	Peers        []rulePeer    `toml:"peers"`
	Actions      []action      `toml:"actions,required"`
	Destinations []destination `toml:"destinations"`
	Patterns     []namePattern `toml:"patterns"`
}

// A ruleUser is a PLAIN name, a CURVE public key or a key's name.
type ruleUser string

func (u *ruleUser) UnmarshalText(text []byte) error {
	*u = ruleUser(text)
	return nil
}

type rulePeer dialEndpoint

func (p *rulePeer) UnmarshalText(text []byte) error {
	*p = rulePeer(text)
	if *p == every {
		return nil
	}
	return (*dialEndpoint)(p).UnmarshalText(text)
}

type action jms.Action

func (a *action) UnmarshalText(text []byte) error {
	return keyword(a, text, texts([]jms.Action{jms.ActionSend, jms.ActionConsume, jms.ActionHost, jms.ActionDeclare, jms.ActionAdminister, every})...)
}

// authorizer returns the jms.Config.Authorize that enforces rules, of which there is at
// least one.
func authorizer(rules []ruleSection) func(jms.Access) error {
	matchers := make([][]func(jms.Destination) bool, len(rules))
	for i := range rules {
		for _, p := range rules[i].Patterns {
			matchers[i] = append(matchers[i], p.matcher())
		}
	}
	return func(a jms.Access) error {
		user, peer := norm.NFC.String(a.User), rulePeer("")
		if a.Endpoint != "" && peer.UnmarshalText([]byte(a.Endpoint)) != nil {
			return errNoRule
		}
		for i := range rules {
			r := &rules[i]
			if listed(r.Actions, action(a.Action)) && r.appliesTo(user, a.Key, peer) && r.allowsDestination(a.Destination, matchers[i]) {
				return nil
			}
		}
		return errNoRule
	}
}

var errNoRule = errors.New("no access rule allows it")

func listed[T ~string](list []T, item T) bool {
	return slices.Contains(list, item) || slices.Contains(list, every)
}

// appliesTo reports whether r applies to the other side of a link. key is empty unless the
// link uses CURVE, and peer is empty unless this node dialled the link.
func (r *ruleSection) appliesTo(user, key string, peer rulePeer) bool {
	switch {
	case len(r.Users)+len(r.Peers) == 0:
		return true
	case peer != "":
		return listed(r.Peers, peer)
	}
	return listed(r.Users, ruleUser(user)) || key != "" && slices.Contains(r.Users, ruleUser(key))
}

// allowsDestination reports whether r's destinations or patterns include asked. matchers
// are the compiled forms of r.Patterns.
func (r *ruleSection) allowsDestination(asked jms.Destination, matchers []func(jms.Destination) bool) bool {
	for _, matches := range matchers {
		if matches(asked) {
			return true
		}
	}
	return len(r.Destinations)+len(r.Patterns) == 0 || slices.ContainsFunc(r.Destinations, func(d destination) bool {
		prefix, wild := strings.CutSuffix(string(d), every)
		if allowed := jms.Destination(d); !wild || allowed.IsTopic() {
			return allowed.Covers(asked)
		}
		// A bare * does not match the node's own queues, whose names start with ~, because
		// those hold messages that were sent to other destinations.
		own := strings.HasPrefix(asked.Name(), "~") && jms.Destination(prefix).Name() == ""
		return strings.HasPrefix(string(asked), prefix) && !own
	})
}
