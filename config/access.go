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
	Users        []string      `toml:"users"`
	Peers        []rulePeer    `toml:"peers"`
	Actions      []action      `toml:"actions,required"`
	Destinations []destination `toml:"destinations"`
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

// shunsHomes reports whether rules keep a node from the homes that it dials,
// which is easily done by one who thinks only of who may use the node.
func shunsHomes(rules []ruleSection) bool {
	return len(rules) > 0 && !slices.ContainsFunc(rules, func(r ruleSection) bool {
		return listed(r.Actions, action(jms.ActionHost)) && (len(r.Peers) > 0 || len(r.Users) == 0)
	})
}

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
	return listed(r.Users, user)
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
