package jms

import (
	"context"
	"io"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A leaderTerm is what the Node that is a set's home has more than another.
type leaderTerm struct {
	*replica.Term
	replica *localReplica
	home    *Node
	leave   func()
}

// lead opens the set's home. It stops by itself when t ends.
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
	links.Keepers = m.node.links.Keepers()
	links.Part, links.Epoch, links.Term, links.Admits = wire.HomePart, t.Epoch, t.Number, t.Admits
	if err := n.assemble(cfg, h, links); err != nil {
		return nil, err
	}
	n.running.Go(n.term.disconnectRemovedReplicas)
	context.AfterFunc(n.ctx, n.shutdown)
	context.AfterFunc(t.Context(), func() { n.fail(context.Cause(t.Context())) })
	m.home.Store(n) // before it has links, so that a reload finds them all
	n.term.leave = m.node.links.Host(n.links)
	n.started.Store(true)
	return n.term, nil
}

// Close closes the set's home.
func (t *leaderTerm) Close() error {
	t.replica.home.Store(nil)
	t.leave()
	if cause := context.Cause(t.Context()); cause != nil {
		t.home.fail(cause) // so that it waits for no answers
	}
	return t.home.Close()
}

// disconnectRemovedReplicas ends the links on which removed members still have a member's rights.
// It leaves each a moment, since the member may have asked for its own removal.
func (t *leaderTerm) disconnectRemovedReplicas() {
	for n := t.home; n.Err() == nil; {
		former := n.links.FormerMembers()
		_ = grace.Sleep(n.ctx, gracePeriod/2) // the loop ends with the node
		for _, l := range former {
			l.End(wire.Denied.Errorf("the node is no longer a member of this replica set"))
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
