package config

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/jms"
)

const every = "*"

// A ruleSection allows some peers some actions. Rules only ever add.
type ruleSection struct {
	place
	Users        []ruleUser    `toml:"users"`
	Peers        []rulePeer    `toml:"peers"`
	Actions      []action      `toml:"actions,required"`
	Destinations []destination `toml:"destinations"`
}

// A ruleUser is a PLAIN name or a CURVE public key.
type ruleUser string

func (u *ruleUser) UnmarshalText(text []byte) error {
	*u = ruleUser(text)
	return nil
}

type rulePeer dialEndpoint

func (p *rulePeer) UnmarshalText(text []byte) error {
	if *p = rulePeer(text); *p == every {
		return nil
	}
	return (*dialEndpoint)(p).UnmarshalText(text)
}

type action jms.Action

func (a *action) UnmarshalText(text []byte) error {
	return keyword(a, text, texts([]jms.Action{jms.ActionSend, jms.ActionConsume, jms.ActionHost, jms.ActionDeclare, jms.ActionAdminister, every})...)
}

// authorizer returns the Authorize of a node with at least one rule.
func authorizer(rules []ruleSection) func(jms.Access) error {
	return func(a jms.Access) error {
		user, peer := norm.NFC.String(a.User), rulePeer("")
		if a.Endpoint != "" && peer.UnmarshalText([]byte(a.Endpoint)) != nil {
			return errNoRule
		}
		for i := range rules {
			if r := &rules[i]; listed(r.Actions, action(a.Action)) && r.names(user, peer) && r.covers(a.Destination) {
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

// names reports whether r is for a link. Peer is empty unless this node dialled.
func (r *ruleSection) names(user string, peer rulePeer) bool {
	switch {
	case len(r.Users)+len(r.Peers) == 0:
		return true
	case peer != "":
		return listed(r.Peers, peer)
	}
	return listed(r.Users, ruleUser(user))
}

func (r *ruleSection) covers(asked jms.Destination) bool {
	return len(r.Destinations) == 0 || slices.ContainsFunc(r.Destinations, func(d destination) bool {
		prefix, wild := strings.CutSuffix(string(d), every)
		if allowed := jms.Destination(d); !wild || allowed.IsTopic() {
			return allowed.Covers(asked)
		}
		// The node's own queues hold what was sent to other destinations.
		own := strings.HasPrefix(asked.Name(), "~") && jms.Destination(prefix).Name() == ""
		return strings.HasPrefix(string(asked), prefix) && !own
	})
}
