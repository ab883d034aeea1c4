package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
)

// watchers are the consumers, routes and calls to notify when a destination gains or loses a home.
type watchers struct {
	consumers index[*Consumer]
	routes    index[*route]  // those with messages waiting
	calls     index[*signal] // the calls that wait in awaitHomes
}

// handleHomes handles a node's announcement of the destinations that it is a home of.
func (c *conn) handleHomes(op *wire.Op) {
	cl := c.client
	first, wasDraining := !c.hosted.Known(), c.hosted.Draining()
	c.hosted.Update(op)
	cl.generation++
	if c.link.Trusted {
		cl.interest.raise()
	}
	c.collectRelayed()
	if first && c.isReplicaSet() && !c.link.Self { // the link to the node itself is up before cl.links is set
		cl.replicaSetLinked(c)
	}
	if first {
		delete(cl.unlinkedHosted, c.link.Node)
		cl.sender.linkUp(c)
		cl.resumeUnsubscribes(c)
		c.homeAdded(nodeKey(c.link.Node))
	}
	if first || len(op.Keyed) > 0 {
		cl.changed.raise()
		if first || c.hosted.Keys.Len() == 0 { // messages may have waited for this node, even if it has nothing for them
			cl.resumeRoutes()
		}
	}
	if op.Draining != wasDraining {
		cl.resumeRoutes()
	}
	for _, destination := range slices.Concat(op.Remove, op.KeyedDestinations()) {
		cl.flushRoutes(destination)
	}
	for _, destination := range op.Add {
		c.homeAdded(destination)
	}
}

// homeAdded tells the watchers of a destination that c's node is now a home of it.
func (c *conn) homeAdded(destination string) {
	cl := c.client
	for _, consumer := range cl.watchers.consumers.find(destination) {
		consumer.maybeAttach(c)
	}
	cl.flushRoutes(destination)
	for _, call := range cl.watchers.calls.find(destination) {
		call.raise()
	}
}

// flushRoutes tries again to send the messages that wait for a destination.
func (cl *client) flushRoutes(destination string) {
	for _, r := range cl.watchers.routes.find(destination) {
		r.flush()
	}
}

// resumeRoutes is flushRoutes for every destination.
func (cl *client) resumeRoutes() {
	for _, r := range cl.watchers.routes.appendAll(nil) {
		r.flush()
	}
}

// homes returns the linked nodes that have announced their destinations and pass a test, in order
// of id.
func (cl *client) homes(test func(*conn) bool) []*conn {
	var homes []*conn
	for _, c := range cl.conns {
		if c.hosted.Known() && test(c) {
			homes = append(homes, c)
		}
	}
	slices.SortFunc(homes, func(a, b *conn) int { return cmp.Compare(a.link.Node, b.link.Node) })
	return homes
}

// targets returns the nodes that accept messages for all of destinations. If this node or its
// replica set is among them, targets returns only that one.
func (cl *client) targets(destinations ...string) []*conn {
	if self := cl.conns[cl.id]; self != nil && self.hosted.Known() && self.accepts(destinations) {
		return []*conn{self}
	}
	if own := cl.ownReplicaSet(); own != nil && own.accepts(destinations) {
		return []*conn{own}
	}
	return cl.homes(func(c *conn) bool { return c.accepts(destinations) })
}

func (c *conn) accepts(destinations []string) bool {
	return !slices.ContainsFunc(destinations, func(d string) bool { return !c.hosted.Accepts(d) })
}

func (c *conn) takes(destinations []string) bool {
	return !slices.ContainsFunc(destinations, func(d string) bool { return !c.hosted.Hosts(d) })
}

// awaitFirstLinks waits up to gracePeriod for the first dials to end, and for replica sets to have
// leaders. A call that is made straight after Open thus finds the homes that are up.
func (cl *client) awaitFirstLinks(ctx context.Context) error {
	moment, cancel := context.WithTimeout(ctx, gracePeriod)
	defer cancel()
	late := cl.await(moment, &cl.changed, func() bool {
		return len(cl.homes(func(*conn) bool { return true })) == len(cl.conns) && (cl.replicaSetsAreLate || len(cl.unlinkedReplicaSets()) == 0) &&
			!slices.ContainsFunc(cl.links.Dials(), func(d link.Dial) bool { return d.Pending })
	})
	if absent := cl.unlinkedReplicaSets(); late != nil && cl.Err() == nil && len(absent) > 0 {
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", absent[0].Err(), ctx.Err())
		}
		cl.replicaSetsAreLate = true
	}
	return cmp.Or(cl.Err(), ctx.Err())
}

// noHome explains why there is nowhere to send.
func (cl *client) noHome(destination string) error {
	if err := cl.errDrainingHome(destination, ""); err != nil {
		return err
	}
	if err := cl.replicaSetErrFor(destination); err != nil {
		return fmt.Errorf("%w: %w", wire.NotFound.Errorf("no linked node has %s", destination), err)
	}
	for _, d := range cl.links.Dials() {
		if errors.Is(d.Err, socket.ErrRejected) || errors.Is(d.Err, socket.ErrIncompatible) {
			return fmt.Errorf("%w (%s: %w)", wire.NotFound.Errorf("no linked node has %s", destination), d.Endpoint, d.Err)
		}
		if d.Err != nil { // not wrapped, since a net.ErrClosed would look as if this node were closed
			return wire.NotFound.Errorf("no linked node has %s (%s: %v)", destination, d.Endpoint, d.Err)
		}
		if d.Pending {
			return wire.NotFound.Errorf("no linked node has %s (%s has not answered)", destination, d.Endpoint)
		}
	}
	return wire.NotFound.Errorf("no linked node has %s", destination)
}

// awaitHomes waits until find returns some homes of a destination.
func (cl *client) awaitHomes(ctx context.Context, destination string, find func() []*conn) (homes []*conn, err error) {
	r := cl.route(routeKey{destination: destination})
	r.use()
	homes = find()
	if len(homes) > 0 {
		return homes, cl.Err()
	}
	gained := new(signal)
	cl.watchers.calls.add(destination, gained)
	defer cl.watchers.calls.remove(destination, gained)
	r.waiters++
	defer func() { r.waiters-- }()
	err = cl.await(ctx, gained, func() bool {
		homes = find()
		return len(homes) > 0
	})
	if err != nil && cl.Err() == nil {
		err = fmt.Errorf("%w: %w", cl.noHome(destination), err)
	}
	return homes, err
}

// waitHome implements [Node.WaitHome].
func (cl *client) waitHome(ctx context.Context, to Destination) error {
	destination, err := wire.CleanTarget(string(to))
	if err != nil {
		return err
	}
	return cl.locked(func() error {
		_, err := cl.awaitHomes(ctx, destination, func() []*conn { return cl.targets(destination) })
		return err
	})
}

// waitPeer implements [Node.WaitPeer].
func (cl *client) waitPeer(ctx context.Context, endpoint string) (id string, err error) {
	var dial link.Dial
	err = cl.locked(func() error {
		return cl.await(ctx, &cl.changed, func() bool {
			dial = cl.links.Dial(endpoint)
			c := cl.conns[dial.Node]
			return dial.Endpoint == "" || c != nil && c.hosted.Known() && dial.Err == nil
		})
	})
	switch {
	case err != nil && dial.Err != nil:
		return "", fmt.Errorf("no link to %s: %w: %w", dial.Endpoint, dial.Err, err)
	case err != nil:
		return "", fmt.Errorf("no link to %s: %w", endpoint, err)
	case dial.Endpoint == "":
		return "", wire.Invalid.Errorf("%s is not among the node's peers", endpoint)
	}
	return dial.Node, nil
}

// nextHome chooses among some homes, round robin.
func (cl *client) nextHome(homes []*conn) *conn {
	cl.rotation++
	return homes[cl.rotation%len(homes)]
}

// errDrainingHome returns an error if a destination has a linked home that is draining. If only is
// a node's id, it looks at that node alone.
func (cl *client) errDrainingHome(destination, only string) error {
	for id, c := range cl.conns {
		if (only == "" || only == id) && c.hosted.Hosts(destination) && !c.hosted.Accepts(destination) {
			return wire.NotFound.Errorf("node %s is draining, and no other linked node has taken over %s", id, destination)
		}
	}
	return nil
}
