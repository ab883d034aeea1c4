package jms

import (
	"context"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A temporary destination lives at the node that made it, which a replier may have no
// link to. The replier then tries its other links in turn. A node that has the owner's
// queue of replies, as for Request, takes the message into that, and the owner passes it
// on to its temporary destination.

// expectReplies has the node keep a queue of replies at each home, from now on.
func (cl *client) expectReplies() {
	if !cl.expectsReplies {
		cl.expectsReplies = true
		for _, c := range cl.conns {
			c.collectRelayed()
		}
	}
}

// collectRelayed opens the queue of replies at c's node, if that may be needed. It does
// so ahead of any request on the link.
func (c *conn) collectRelayed() {
	if cl := c.client; cl.expectsReplies && cl.Err() == nil && c.relays() && !c.hosted.Empty() {
		c.openRequestor()
	}
}

func (c *conn) relays() bool { return c.hosted.Known() && !c.link.Self && c.link.Has(wire.Relays) }

// needsRelay reports whether a destination is temporary, at a node that is out of reach.
func (cl *client) needsRelay(destination string) bool {
	t, temporary := wire.ParseTemporary(destination)
	return temporary && t.Unique != wire.Replies && !cl.reachable(t.Home)
}

// relayFor returns the next node to try as a relay, or none.
func (cl *client) relayFor(destination string, tried []string) []*conn {
	if !cl.needsRelay(destination) {
		return nil
	}
	relays := cl.homes(func(c *conn) bool { return c.relays() && !c.hosted.Empty() && !slices.Contains(tried, c.link.Node) })
	return relays[:min(1, len(relays))]
}

// passOn sends a message that a home has relayed to its temporary destination here. It
// reports whether that took it.
func (cl *client) passOn(ctx context.Context, d *Delivery) bool {
	if t, ok := wire.ParseTemporary(d.Destination); !ok || t.Home != cl.id || t.Unique == wire.Replies {
		return false
	}
	var user string
	if cl.access.policy.Load().isGateway(d.from.conn.link) {
		user, _ = d.Property(UserID).AsString() // it may have none
	}
	asItCame := SendOption{apply: func(m *draft) { m.Persistent, m.Redelivered = d.Persistent, false }}
	// A full queue must not hold up the other replies for long.
	ctx, cancel := context.WithTimeout(ctx, gracePeriod)
	defer cancel()
	return cl.send(ctx, Destination(d.Destination), d.Message, asItCame, OnBehalfOf(user)) == nil
}
