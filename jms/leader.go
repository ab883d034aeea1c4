package jms

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A leaderTerm is what the Node that is a set's home has more than another.
type leaderTerm struct {
	*replica.Term
	member *membership
	home   *Node
	leave  func()
	// changing is set during a change of members.
	changing atomic.Bool
}

// lead opens the set's home. It stops by itself when t ends.
func (m *membership) lead(t *replica.Term) (io.Closer, error) {
	cfg := &m.cfg
	n := newNode(cfg)
	n.term, n.tracer = &leaderTerm{Term: t, member: m, home: n}, nil
	n.policy = m.node.policy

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
	if err := n.openSides(h, links); err != nil {
		return nil, err
	}
	n.running.Go(n.term.expelFormerMembers)
	context.AfterFunc(n.ctx, n.shutdown)
	context.AfterFunc(t.Context(), func() { n.fail(context.Cause(t.Context())) })
	m.home.Store(n) // before it has links, so that a reload finds them all
	n.term.leave = m.node.links.Host(n.links)
	n.started.Store(true)
	return n.term, nil
}

// Close closes the set's home.
func (t *leaderTerm) Close() error {
	t.member.home.Store(nil)
	t.leave()
	if cause := context.Cause(t.Context()); cause != nil {
		t.home.fail(cause) // so that it waits for no answers
	}
	return t.home.Close()
}

// expelFormerMembers ends the links on which removed members still have a member's rights.
// It leaves each a moment, since the member may have asked for its own removal.
func (t *leaderTerm) expelFormerMembers() {
	for n := t.home; n.Err() == nil; {
		former := n.links.FormerMembers()
		_ = grace.Sleep(n.ctx, patience/2) // the loop ends with the node
		for _, l := range former {
			l.End(wire.Denied.Errorf("the node is no longer a member of this replica set"))
		}
	}
}
