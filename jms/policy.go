package jms

import (
	"errors"
	"maps"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A policy says what the peers and clients that have been admitted may do. It does not
// change: a reload replaces it.
type policy struct {
	authorize func(Access) error
	gateways  []string // composed, and in order
}

func newPolicy(cfg *Config) *policy {
	p := &policy{authorize: cfg.Authorize}
	if p.authorize == nil {
		p.authorize = sendAndConsume
	}
	for _, name := range cfg.Gateways {
		p.gateways = append(p.gateways, norm.NFC.String(name))
	}
	slices.Sort(p.gateways)
	return p
}

// sendAndConsume is the Authorize of a node that was given none.
func sendAndConsume(a Access) error {
	if a.Action == ActionSend || a.Action == ActionConsume || a.Action == ActionHost {
		return nil
	}
	return errors.New("this node lets its peers only send and consume: for more, give it access rules, or --admin")
}

// or returns a policy that allows what either p or other does.
func (p *policy) or(other *policy) *policy {
	return &policy{gateways: slices.Concat(p.gateways, other.gateways), authorize: func(a Access) error {
		if p.authorize(a) == nil {
			return nil
		}
		return other.authorize(a)
	}}
}

// switchSecurity puts new settings in force, and returns how many connections that has ended.
func (n *Node) switchSecurity(rules *policy, server, client trust.Settings) (ended int) {
	// A key and its rules may be renamed together. Until every link has its new name, the
	// old rules hold beside the new, so that no send fails in between.
	n.policy.Store(n.policy.Load().or(rules))
	keepers := n.links.Keepers()
	ended = keepers.Server.Replace(server, n.log) + keepers.Client.Replace(client, n.log)
	n.policy.Store(rules)

	n.reviewRights()
	if n.member != nil {
		if set := n.member.home.Load(); set != nil {
			set.reviewRights()
		}
	}
	return ended
}

// reviewRights ends what relies on a right that the policy no longer gives. Every other
// right is asked for at each use.
func (n *Node) reviewRights() {
	n.mu.Lock()
	conns := slices.Collect(maps.Values(n.conns))
	consumers := slices.DeleteFunc(slices.Collect(maps.Keys(n.consumers)), func(c *Consumer) bool { return c.client == nil })
	n.mu.Unlock()
	for _, c := range conns {
		if !c.link.Trusted {
			// A request that the old policy has allowed is over by then.
			c.link.Between(func() {
				c.peer.ReviewConsumers(func(destination string, cause error) {
					n.log.Warn("ended a consumer that is no longer allowed", "node", c.link.Node, "user", c.link.User(), "destination", destination, "cause", cause)
				})
				c.reviewOffer()
			})
		}
	}
	for _, c := range consumers {
		c.reviewClientsRight()
	}
}

// reviewClientsRight ends the consumer of a listener's client, unless that may still consume.
// The homes see only the node, so they cannot.
func (c *Consumer) reviewClientsRight() {
	n, destination := c.node, c.attach.Destination
	err := c.client.Allow(wire.MayConsume, destination)
	if !errors.Is(err, ErrDenied) {
		return
	}
	n.log.Warn("ended a consumer that is no longer allowed", "address", c.client.client.Address, "user", c.client.client.User, "destination", destination, "cause", err)
	n.mu.Lock()
	defer n.mu.Unlock()
	c.denial = err
	c.close()
}
