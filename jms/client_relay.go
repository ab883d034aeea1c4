package jms

import (
	"context"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A temporary destination lives at the node that made it, its owner, and a replier may have no link
// to the owner. The replier then tries each of its other links as a relay. A node can relay if it
// has the owner's queue of replies, the same queue that Request uses. It puts the message in that
// queue, and the owner passes the message on to the temporary destination.

// expectReplies makes the client keep a queue of replies at each home, from now on.
func (cl *client) expectReplies() {
	if !cl.expectsReplies {
		cl.expectsReplies = true
		for _, c := range cl.conns {
			c.collectRelayed()
		}
	}
}

// collectRelayed opens this node's queue of replies at c's node, if the queue may be needed. The
// queue thus opens ahead of any request on the link.
func (c *conn) collectRelayed() {
	if cl := c.client; cl.expectsReplies && cl.Err() == nil && c.relays() && !c.hosted.Empty() {
		c.openRequestor()
	}
}

func (c *conn) relays() bool { return c.hosted.Known() && !c.link.Self && c.link.Has(wire.Relays) }

// needsRelay reports whether a destination is temporary, and its node is out of reach.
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

// passOn sends a relayed message on to its temporary destination at this node. It reports whether
// that destination took the message. It is called with no lock held.
func (cl *client) passOn(ctx context.Context, d *Delivery) bool {
	if t, ok := wire.ParseTemporary(d.Destination); !ok || t.Home != cl.id || t.Unique == wire.Replies {
		return false
	}
	var user string
	if cl.access.policy.Load().isGateway(d.from.conn.link) {
		user, _ = d.Property(UserID).AsString() // the message may have no user
	}
	asItCame := SendOption{apply: func(m *draft) { m.Persistent, m.Redelivered = d.Persistent, false }}
	// A full queue must not hold up the other replies for long.
	ctx, cancel := context.WithTimeout(ctx, gracePeriod)
	defer cancel()
	return cl.send(ctx, Destination(d.Destination), d.Message, asItCame, OnBehalfOf(user)) == nil
}
