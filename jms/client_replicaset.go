package jms

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// To a client, a replica set is one home whose link comes and goes. But the replicas tell the
// client why that link is down, and the client must not mistake a replica set with no leader for a
// home with no messages.

func (c *conn) isReplicaSet() bool { return c.link.Term != 0 }

// handleLeadership handles a replica's report of who leads its replica set.
func (c *conn) handleLeadership(op *wire.Op) {
	if op.ReplicaSet == nil || op.ReplicaSet.Leadership == nil {
		return
	}
	c.leadership = op.ReplicaSet.Leadership
	if cl := c.client; slices.ContainsFunc(cl.links.Dials(), func(d link.Dial) bool { return d.Node == c.link.Node }) {
		cl.replicaSetsChanged() // a report from a node that this one does not dial must hold up no consumer
	}
}

// replicaSetLinked remembers a replica set's destinations, for the times when it is not linked.
func (cl *client) replicaSetLinked(c *conn) {
	known := cl.leaderships()
	maps.DeleteFunc(cl.replicaSetHosted, func(id string, _ *hosted.Set) bool {
		return cl.conns[id] == nil && !slices.ContainsFunc(known, func(l *wire.Leadership) bool { return l.Home == id })
	})
	cl.replicaSetHosted[c.link.Node], cl.replicaSetsAreLate = c.hosted, false
	cl.replicaSetsChanged()
}

func (cl *client) replicaSetsChanged() {
	cl.replicaSetChanges++
	cl.changed.raise()
	for c := range cl.consumers {
		c.arrival.raise()
	}
}

// leaderships returns the last report of leadership from each replica among this node and the nodes
// that it dials. The reports of the replicas that are still linked come first.
func (cl *client) leaderships() []*wire.Leadership {
	var fresh, stale []*wire.Leadership
	if cl.replica != nil {
		fresh = append(fresh, &cl.replica.leadership)
	}
	for _, d := range cl.links.Dials() {
		switch {
		case d.Leadership == nil:
		case cl.conns[d.Node] != nil:
			fresh = append(fresh, d.Leadership)
		default:
			stale = append(stale, &wire.Leadership{Home: d.Leadership.Home, NoLeaderReason: "no replica that this node names is reachable, such as " + d.Endpoint})
		}
	}
	return append(fresh, stale...)
}

// unlinkedReplicaSets returns the reports about the replica sets that are not linked. It leaves out
// a replica that does not know its replica set's id yet if some replica set is linked, since the
// replica may belong to that one.
func (cl *client) unlinkedReplicaSets() []*wire.Leadership {
	all := cl.leaderships()
	linked := func(l *wire.Leadership) bool { return cl.conns[l.Home] != nil && cl.conns[l.Home].hosted.Known() }
	someLinked := slices.ContainsFunc(all, linked)
	return slices.DeleteFunc(all, func(l *wire.Leadership) bool { return linked(l) || l.Home == "" && someLinked })
}

// replicaSetErr returns why a home is not linked, if that home is an unlinked replica set.
// Otherwise it returns nil.
func (cl *client) replicaSetErr(home string) error {
	for _, l := range cl.unlinkedReplicaSets() {
		if l.Home == home && home != "" {
			return l.Err()
		}
	}
	return nil
}

// replicaSetErrFor is replicaSetErr for any replica set that was a home of a destination. A replica
// set that has never been linked may be a home of anything, so it counts too, unless this node is
// itself a home of the destination.
func (cl *client) replicaSetErrFor(destination string) error {
	if t, temporary := wire.ParseTemporary(destination); temporary {
		return cl.replicaSetErr(t.Home)
	}
	for _, l := range cl.unlinkedReplicaSets() {
		if last := cl.replicaSetHosted[l.Home]; last == nil && !cl.self.hosted.Feeds(destination) || last != nil && last.Feeds(destination) {
			return l.Err()
		}
	}
	return nil
}

// awaitReplicaSetsOf waits until every replica set that may be a home of a destination is linked.
func (cl *client) awaitReplicaSetsOf(ctx context.Context, destination string) error {
	err := cl.await(ctx, &cl.changed, func() bool { return cl.replicaSetErrFor(destination) == nil })
	if err != nil && cl.Err() == nil {
		return fmt.Errorf("%w: %w", cl.replicaSetErrFor(destination), err)
	}
	return err
}

// replicaSetErr returns why a replica set that may have messages for c cannot be asked now, or nil.
func (c *Consumer) replicaSetErr() error {
	if c.client.replicaSetChanges == 0 && c.client.replica == nil {
		return nil
	}
	for _, a := range c.attachments {
		if a.conn.isReplicaSet() && !a.attached && a.refusal == nil {
			return wire.NoLeader.Errorf("the replica set's leader has not answered")
		}
	}
	return c.client.replicaSetErrFor(c.attach.Destination)
}

// awaitReplicaSets waits until every replica set that may have messages for c can be asked, or c
// has a message.
func (c *Consumer) awaitReplicaSets(ctx context.Context) error {
	err := c.awaitFetched(ctx, func() bool { return c.replicaSetErr() == nil })
	if why := c.replicaSetErr(); err != nil && why != nil && len(c.attachments) > 0 { // with no attachment, explain says why
		return fmt.Errorf("%w: %w", why, err)
	}
	return err
}

// explainReplicaSet adds to an error why a replica set is not linked.
func (cl *client) explainReplicaSet(l *wire.Leadership, err error) error {
	if cl.Err() != nil {
		return err
	}
	return fmt.Errorf("%w: %w", cmp.Or(cl.replicaSetErr(l.Home), l.Err()), err)
}

// ownReplicaSet returns the link to the home of the node's replica set, or nil.
func (cl *client) ownReplicaSet() *conn {
	if cl.replica != nil {
		if c := cl.conns[cl.replica.leadership.Home]; c != nil && c.link.Trusted && c.hosted.Known() {
			return c
		}
	}
	return nil
}

// awaitOwnReplicaSet waits until the node is linked to its replica set, if it is a replica.
func (cl *client) awaitOwnReplicaSet(ctx context.Context) error {
	if cl.replica == nil {
		return nil
	}
	if err := cl.await(ctx, &cl.changed, func() bool { return cl.ownReplicaSet() != nil }); err != nil {
		return cl.explainReplicaSet(&cl.replica.leadership, err)
	}
	return nil
}

// outboxHome returns the id of the home that has the node's outbox: the node itself, or its replica
// set.
func (cl *client) outboxHome(ctx context.Context) (string, error) {
	m := cl.replica
	if m == nil {
		return cl.id, nil
	}
	if err := cl.await(ctx, &cl.changed, func() bool { return m.leadership.Home != "" }); err != nil {
		return "", cl.explainReplicaSet(&m.leadership, err)
	}
	return m.leadership.Home, nil
}

// An ownReplica is what the client knows if its own node is a replica.
type ownReplica struct {
	name       string
	leadership wire.Leadership // who leads the replica set, or why nobody does
}

// isReplica reports whether the client's node is a replica. It needs no lock.
func (cl *client) isReplica() bool { return cl.replica != nil }

// setLeadership records who now leads the node's replica set, and tells the node's peers.
// It takes the lock.
func (cl *client) setLeadership(l wire.Leadership) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.replica.leadership = l
	for _, c := range cl.conns {
		c.sendLeadership()
	}
	cl.interest.raise()
	cl.replicaSetsChanged()
}

// sendLeadership tells the peer who leads this node's replica set, if the node is a replica.
func (c *conn) sendLeadership() {
	if own := c.client.replica; own != nil && !c.link.Trusted && c.link.Has(wire.FollowsReplicaSets) {
		leadership := own.leadership
		leadership.Replica = own.name
		c.link.Send(wire.Op{Kind: wire.Lead, ReplicaSet: &wire.ReplicaSetOp{Leadership: &leadership}})
	}
}

// flushToReplicaSet waits briefly until the node's replica set has acted on everything that the
// client has sent to it. It takes the lock.
func (cl *client) flushToReplicaSet() {
	var barrier []*call
	cl.mu.Lock()
	if c := cl.ownReplicaSet(); c != nil {
		barrier = append(barrier, c.ask(wire.Op{Kind: wire.Poll}))
	}
	cl.mu.Unlock()
	waitBriefly(barrier...)
}
