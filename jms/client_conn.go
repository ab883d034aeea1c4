package jms

import (
	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A conn is the client's side of one link.
type conn struct {
	client *client
	link   *link.Link

	// hosted has the destinations that the peer is a home of. ignored has those that the peer has
	// announced but is not allowed to host.
	hosted, ignored *hosted.Set
	// leadership is what the peer last said about its replica set's leader, or nil if it is not a
	// replica.
	leadership  *wire.Leadership
	gone        bool
	calls       map[uint64]*call
	attachments map[uint64]*attachment
	requestor   *requestor
}

// linkUp returns the client's side of a new link. It takes the lock.
func (cl *client) linkUp(l *link.Link) *conn {
	c := &conn{client: cl, link: l, hosted: hosted.New(l.Node), ignored: hosted.New(l.Node), calls: map[uint64]*call{}, attachments: map[uint64]*attachment{}}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.conns[l.Node] = c
	if l.Self {
		cl.self = c
	}
	c.sendLeadership()
	return c
}

// receive acts on the operations that are for the client, and returns the others in the same
// array. It takes the lock.
func (c *conn) receive(ops []wire.Op) (rest []wire.Op) {
	cl := c.client
	for i := range ops {
		switch op := &ops[i]; {
		case op.Kind == wire.Homes && !c.link.Trusted:
			c.filterHomes(op)
		case op.Kind == wire.Lead && op.ReplicaSet != nil && op.ReplicaSet.Leadership != nil:
			cl.links.Follow(c.link, *op.ReplicaSet.Leadership)
		}
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	rest = ops[:0]
	for i := range ops {
		if !c.handle(&ops[i]) {
			rest = append(rest, ops[i])
		}
	}
	return rest
}

// handle acts on op, and reports whether it was for the client alone.
func (c *conn) handle(op *wire.Op) bool {
	switch op.Kind {
	case wire.Homes:
		c.handleHomes(op)
		return false
	case wire.Lead:
		c.handleLeadership(op)
	case wire.Confirm, wire.Refuse, wire.Room:
		return c.client.sender.handleAnswer(c, op)
	case wire.Reply:
		if call := c.calls[op.ID]; call != nil {
			delete(c.calls, op.ID)
			call.reply = *op
			call.end(op.Error.Err())
		}
	case wire.Deliver, wire.Cancel:
		if a := c.attachments[op.Consumer]; a != nil {
			a.handleDelivery(op)
		}
	default:
		return false
	}
	return true
}

// congestionCleared goes on with the sends that waited for room on the link. It takes the lock.
func (c *conn) congestionCleared() {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	c.client.resumeRoutes()
}

// linkDown ends everything that was bound to the link. It takes the lock.
func (c *conn) linkDown() {
	cl := c.client
	cl.mu.Lock()
	defer cl.mu.Unlock()
	c.gone = true
	delete(cl.conns, c.link.Node)
	cl.rememberHosted(c)
	for _, a := range c.attachments {
		a.end()
	}
	for _, call := range c.calls {
		call.end(linkLost(c.link.Node))
	}
	if c.requestor != nil {
		c.requestor.stop(linkLost(c.link.Node))
	}
	cl.generation++
	if c.isReplicaSet() {
		cl.replicaSetsChanged()
	}
	cl.sender.linkDown(c)
	cl.flushRoutes(nodeKey(c.link.Node))
	if c.hosted.Keys.Len() > 0 { // a partition may have to move
		cl.resumeRoutes()
	}
	cl.changed.raise()
}
