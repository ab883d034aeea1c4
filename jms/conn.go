package jms

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/offer"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A conn is the client's side of one link, and that link's handler.
type conn struct {
	node *Node
	link *link.Link
	peer *home.Peer // the home's side

	// offer has what the peer is a home of, and ignored what it may not be one of.
	offer, ignored *offer.Set
	// leadership is the peer's last word, if that is a member of a replica set.
	leadership  *wire.Leadership
	gone        bool
	calls       map[uint64]*call
	attachments map[uint64]*attachment
	requestor   *requestor
}

// A call is a request that awaits its reply.
type call struct {
	done  chan struct{}
	reply wire.Op
	err   error
	// then, if set, runs with the node's lock held as soon as the call has ended.
	then func(*call)
}

func (n *Node) up(l *link.Link) link.Handler {
	c := &conn{node: n, link: l, offer: offer.New(l.Node), ignored: offer.New(l.Node), calls: map[uint64]*call{}, attachments: map[uint64]*attachment{}}
	n.mu.Lock()
	n.conns[l.Node] = c
	if l.Self {
		n.self = c
	}
	if n.member != nil {
		n.member.tell(c) // ahead of what the node is a home of, so that a peer which has that has this too
	}
	n.mu.Unlock()
	c.peer = n.home.Up(home.PeerConfig{
		Greeting: l.Greeting, Link: l, Self: l.Self, Trusted: l.Trusted,
		Guard:          func(action wire.Action, destination string) error { return n.guard(l, action, destination) },
		SetUser:        n.userSetter(l),
		Intercept:      n.interceptor(l),
		KeepsMovedUser: func(wasSet bool) bool { return n.keepsMovedUser(l, wasSet) },
	})
	return c
}

// Receive gives each side of the node the operations that are for it.
func (c *conn) Receive(ops []wire.Op) {
	n := c.node
	for i := range ops {
		switch op := &ops[i]; {
		case op.Kind == wire.Homes && !c.link.Trusted:
			c.screen(op)
		case op.Kind == wire.Lead && op.Set != nil && op.Set.Leadership != nil:
			n.links.Follow(c.link, *op.Set.Leadership)
		}
	}
	n.mu.Lock()
	rest := ops[:0]
	for i := range ops {
		if !c.hear(&ops[i]) {
			rest = append(rest, ops[i])
		}
	}
	n.mu.Unlock()
	if slices.ContainsFunc(rest, func(op wire.Op) bool { return op.Kind == wire.Redrive }) {
		defer n.raiseInterest() // the outbox may have more to send
	}
	for len(rest) > 0 {
		i := slices.IndexFunc(rest, concernsBothSides)
		if i < 0 {
			c.peer.Receive(rest)
			return
		}
		c.peer.Receive(rest[:i])
		c.administer(&rest[i])
		rest = rest[i+1:]
	}
}

// hear acts on op, and reports whether it was for the client alone.
func (c *conn) hear(op *wire.Op) bool {
	switch op.Kind {
	case wire.Homes:
		c.learn(op)
		return false
	case wire.Lead:
		c.follow(op)
	case wire.Confirm, wire.Refuse, wire.Room:
		return c.node.sender.hear(c, op)
	case wire.Reply:
		if call := c.calls[op.ID]; call != nil {
			delete(c.calls, op.ID)
			call.reply = *op
			call.end(op.Error.Err())
		}
	case wire.Deliver, wire.Cancel:
		if a := c.attachments[op.Consumer]; a != nil {
			a.hear(op)
		}
	default:
		return false
	}
	return true
}

// Eased goes on with the sends that waited for the link.
func (c *conn) Eased() {
	c.node.mu.Lock()
	c.node.resumeRoutes()
	c.node.mu.Unlock()
	c.peer.Eased()
}

// Down ends everything that was bound to the link.
func (c *conn) Down() {
	n := c.node
	if !c.link.Durable && c.offer.Keys.Len() > 0 { // only Receive changes the offer
		n.planner.LostForgetful(c.link.Node)
	}
	c.peer.Down()
	c.cancelUploads()
	if c.link.Self { // which changes nothing if the node is stopping
		n.stop(errors.New("the node has stopped: its link to itself has ended"))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	c.gone = true
	delete(n.conns, c.link.Node)
	n.rememberAway(c)
	for _, a := range c.attachments {
		a.end()
	}
	for _, call := range c.calls {
		call.end(linkLost(c.link.Node))
	}
	if c.requestor != nil {
		c.requestor.stop(linkLost(c.link.Node))
	}
	n.generation++
	if c.isSet() {
		n.setsChanged()
	}
	n.sender.lost(c)
	n.flushRoutes(nodeKey(c.link.Node))
	if c.offer.Keys.Len() > 0 { // a partition may have to move
		n.resumeRoutes()
	}
	n.changed.raise()
}

// ask sends a request, with the node's lock held.
func (c *conn) ask(op wire.Op) *call {
	call := &call{done: make(chan struct{})}
	if c.gone {
		call.end(linkLost(c.link.Node))
		return call
	}
	if err := c.link.Check(op.Needs); err != nil { // an older node would ignore them
		call.end(err)
		return call
	}
	c.node.lastNumber++
	op.ID = c.node.lastNumber
	c.calls[op.ID] = call
	c.link.Send(op)
	return call
}

func (c *call) end(err error) {
	c.err = err
	if c.then != nil {
		c.then(c)
	}
	close(c.done)
}

// wait returns the first error of some calls. It is called with no lock held.
func (n *Node) wait(ctx context.Context, calls ...*call) (first error) {
	for _, c := range calls {
		select {
		case <-c.done:
			if first == nil {
				first = c.err
			}
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, ctx.Err())
		case <-n.ctx.Done():
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, n.Err())
		}
	}
	return first
}

// linger gives some calls a moment to end.
func linger(calls ...*call) {
	timeout := time.After(patience)
	for _, c := range calls {
		select {
		case <-c.done:
		case <-timeout:
			return
		}
	}
}

// noLink explains why a wait for a link has failed.
func (n *Node) noLink(node string, err error) error {
	if why := n.absentSet(node); why != nil && n.Err() == nil {
		return fmt.Errorf("%w: %w", why, err)
	}
	return fmt.Errorf("no link to node %s: %w", node, err)
}

func notAnID(node string) error {
	return wire.Invalid.Errorf("%.80q is not a node's id: WaitPeer tells the id at an endpoint", node)
}

// call asks a node, once there is a link to it, and waits for its reply.
func (n *Node) call(ctx context.Context, node string, op wire.Op) (*wire.Op, error) {
	if !wire.ValidID(node) {
		return nil, notAnID(node)
	}
	var asked *call
	err := n.locked(func() error {
		if n.conns[node] == nil {
			defer n.needNode(node)()
		}
		if err := n.await(ctx, &n.changed, func() bool { return n.conns[node] != nil }); err != nil {
			return n.noLink(node, err)
		}
		asked = n.conns[node].ask(op)
		return nil
	})
	if err == nil {
		err = n.wait(ctx, asked)
	}
	if err != nil {
		return nil, err
	}
	return &asked.reply, nil
}
