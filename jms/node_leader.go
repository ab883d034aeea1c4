package jms

import (
	"context"
	"io"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A leaderTerm is the part of a Node that makes it the home of a replica set, for one term of one
// leader.
type leaderTerm struct {
	*replica.Term
	replica *localReplica
	home    *Node
	leave   func()
}

// lead opens the replica set's home, as a second Node. That Node stops by itself when t ends.
func (m *localReplica) lead(t *replica.Term) (io.Closer, error) {
	cfg := new(m.cfg)
	cfg.Tracer = nil // the replica's own node traces the application's calls
	n := newNode(cfg)
	n.term = &leaderTerm{Term: t, replica: m, home: n}
	n.access.policy = m.node.access.policy

	h := n.homeConfig(cfg, t)
	h.Fence = t.Fence
	h.Failed = func(cause error) {
		t.Fail(cause)
		n.fail(cause)
	}
	if m.machine.adjust != nil {
		m.machine.adjust(&h)
	}
	links := n.linkConfig(cfg)
	links.Security = m.node.links.Security()
	links.Part, links.Epoch, links.Term, links.Admits = wire.HomePart, t.Epoch, t.Number, t.Admits
	if err := n.assemble(cfg, h, links); err != nil {
		return nil, err
	}
	n.running.Go(n.term.disconnectRemovedReplicas)
	context.AfterFunc(n.ctx, n.shutdown)
	context.AfterFunc(t.Context(), func() { n.fail(context.Cause(t.Context())) })
	m.home.Store(n) // before n has links, so that a reload finds all of them
	n.term.leave = m.node.links.Host(n.links)
	n.started.Store(true)
	return n.term, nil
}

// Close closes the replica set's home.
func (t *leaderTerm) Close() error {
	t.replica.home.Store(nil)
	t.leave()
	if cause := context.Cause(t.Context()); cause != nil {
		t.home.fail(cause) // so that the home waits for no answers
	}
	return t.home.Close()
}

// disconnectRemovedReplicas ends the links on which removed replicas still have a replica's rights.
// It waits a moment before it ends each link, since the replica may have asked for its own removal
// and should get the reply.
func (t *leaderTerm) disconnectRemovedReplicas() {
	for n := t.home; n.Err() == nil; {
		former := n.links.FormerReplicas()
		_ = grace.Sleep(n.ctx, gracePeriod/2) // the loop ends with the node
		for _, l := range former {
			l.End(wire.Denied.Errorf("the node is no longer in this replica set"))
		}
	}
}

// replicaSetHome returns the Node that is the home of n's replica set, or nil unless n leads it.
func (n *Node) replicaSetHome() *Node {
	if n.replica == nil {
		return nil
	}
	return n.replica.home.Load()
}

// applicationNode returns the Node that the application opened. That is n itself unless n is the
// home of a replica set, and then it is the leader's own node.
func (n *Node) applicationNode() *Node {
	if n.term != nil {
		return n.term.replica.node
	}
	return n
}
