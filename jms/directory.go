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

// watchers are those to tell when a destination gains or loses a home.
type watchers struct {
	consumers index[*Consumer]
	routes    index[*route]  // those with messages waiting
	calls     index[*signal] // those in awaitHomes
}

// learn takes a node's word of what it is a home of.
func (c *conn) learn(op *wire.Op) {
	n := c.node
	first, wasDraining := !c.offer.Known(), c.offer.Draining()
	c.offer.Update(op)
	n.generation++
	if c.link.Trusted {
		n.interest.raise()
	}
	c.collectRelayed()
	if first && c.isSet() && !c.link.Self { // a set's own link runs before its node has n.links
		n.foundSet(c)
	}
	if first {
		delete(n.awayOffers, c.link.Node)
		n.sender.found(c)
		n.resumeUnsubscribes(c)
		c.gained(nodeKey(c.link.Node))
	}
	if first || len(op.Keyed) > 0 {
		n.changed.raise()
		if first || c.offer.Keys.Len() == 0 { // messages may wait for it, though it offers nothing for them
			n.resumeRoutes()
		}
	}
	if op.Draining != wasDraining {
		n.resumeRoutes()
	}
	for _, destination := range slices.Concat(op.Remove, op.KeyedDestinations()) {
		n.flushRoutes(destination)
	}
	for _, destination := range op.Add {
		c.gained(destination)
	}
}

// gained tells the watchers of a destination that c's node is now a home of it.
func (c *conn) gained(destination string) {
	n := c.node
	for _, consumer := range n.watchers.consumers.find(destination) {
		consumer.consider(c)
	}
	n.flushRoutes(destination)
	for _, call := range n.watchers.calls.find(destination) {
		call.raise()
	}
}

// flushRoutes tries again to send the messages that wait for a destination.
func (n *Node) flushRoutes(destination string) {
	for _, r := range n.watchers.routes.find(destination) {
		r.flush()
	}
}

// resumeRoutes is flushRoutes for every destination.
func (n *Node) resumeRoutes() {
	for _, r := range n.watchers.routes.appendAll(nil) {
		r.flush()
	}
}

// homes returns the linked nodes that have told of themselves and pass a test,
// in order of id.
func (n *Node) homes(test func(*conn) bool) []*conn {
	var homes []*conn
	for _, c := range n.conns {
		if c.offer.Known() && test(c) {
			homes = append(homes, c)
		}
	}
	slices.SortFunc(homes, func(a, b *conn) int { return cmp.Compare(a.link.Node, b.link.Node) })
	return homes
}

// targets returns the nodes to which messages for all of destinations may go:
// this one alone, or its replica set alone, if that is among them.
func (n *Node) targets(destinations ...string) []*conn {
	if self := n.conns[n.ID()]; self != nil && self.offer.Known() && self.accepts(destinations) {
		return []*conn{self}
	}
	if set := n.ownSet(); set != nil && set.accepts(destinations) {
		return []*conn{set}
	}
	return n.homes(func(c *conn) bool { return c.accepts(destinations) })
}

func (c *conn) accepts(destinations []string) bool {
	return !slices.ContainsFunc(destinations, func(d string) bool { return !c.offer.Accepts(d) })
}

func (c *conn) takes(destinations []string) bool {
	return !slices.ContainsFunc(destinations, func(d string) bool { return !c.offer.Takes(d) })
}

// settle gives the first dials a moment to end, and replica sets a moment to have a leader,
// so that a call made straight after Open finds the homes that are up.
func (n *Node) settle(ctx context.Context) error {
	moment, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	late := n.await(moment, &n.changed, func() bool {
		return len(n.homes(func(*conn) bool { return true })) == len(n.conns) && (n.setsAreLate || len(n.absentSets()) == 0) &&
			!slices.ContainsFunc(n.links.Dials(), func(d link.Dial) bool { return d.Pending })
	})
	if absent := n.absentSets(); late != nil && n.Err() == nil && len(absent) > 0 {
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", absent[0].Err(), ctx.Err())
		}
		n.setsAreLate = true
	}
	return cmp.Or(n.Err(), ctx.Err())
}

// noHome explains why there is nowhere to send.
func (n *Node) noHome(destination string) error {
	if err := n.errDrainingHome(destination, ""); err != nil {
		return err
	}
	if err := n.absentSetOf(destination); err != nil {
		return fmt.Errorf("%w: %w", wire.NotFound.Errorf("no linked node has %s", destination), err)
	}
	for _, d := range n.links.Dials() {
		if errors.Is(d.Err, socket.ErrRejected) || errors.Is(d.Err, socket.ErrIncompatible) {
			return fmt.Errorf("%w (%s: %w)", wire.NotFound.Errorf("no linked node has %s", destination), d.Endpoint, d.Err)
		}
		if d.Err != nil { // not wrapped, since a net.ErrClosed would pass for the node's own
			return wire.NotFound.Errorf("no linked node has %s (%s: %v)", destination, d.Endpoint, d.Err)
		}
		if d.Pending {
			return wire.NotFound.Errorf("no linked node has %s (%s has not answered)", destination, d.Endpoint)
		}
	}
	return wire.NotFound.Errorf("no linked node has %s", destination)
}

// awaitHomes waits until find returns some homes of a destination.
func (n *Node) awaitHomes(ctx context.Context, destination string, find func() []*conn) (homes []*conn, err error) {
	r := n.route(routeKey{destination: destination})
	r.use()
	homes = find()
	if len(homes) > 0 {
		return homes, n.Err()
	}
	gained := new(signal)
	n.watchers.calls.add(destination, gained)
	defer n.watchers.calls.remove(destination, gained)
	r.crowd++
	defer func() { r.crowd-- }()
	err = n.await(ctx, gained, func() bool {
		homes = find()
		return len(homes) > 0
	})
	if err != nil && n.Err() == nil {
		err = fmt.Errorf("%w: %w", n.noHome(destination), err)
	}
	return homes, err
}

// WaitHome waits until a linked node, or this one, takes messages for a
// destination. If ctx ends first, the error is also an [ErrNotFound], and says why.
func (n *Node) WaitHome(ctx context.Context, to Destination) error {
	destination, err := wire.CleanTarget(string(to))
	if err != nil {
		return err
	}
	return n.locked(func() error {
		_, err := n.awaitHomes(ctx, destination, func() []*conn { return n.targets(destination) })
		return err
	})
}

// WaitPeer waits until the node that Connect dials at endpoint is linked, and
// has said what it is a home of. It returns that node's id.
func (n *Node) WaitPeer(ctx context.Context, endpoint string) (id string, err error) {
	var dial link.Dial
	err = n.locked(func() error {
		return n.await(ctx, &n.changed, func() bool {
			dial = n.links.Dial(endpoint)
			c := n.conns[dial.Node]
			return dial.Endpoint == "" || c != nil && c.offer.Known() && dial.Err == nil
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

// inTurn returns one of some homes, and another the next time.
func (n *Node) inTurn(homes []*conn) *conn {
	n.turn++
	return homes[n.turn%len(homes)]
}
