package jms

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/internal/linking"
	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// leaderPatience is how long a call with no context waits for a leader.
	leaderPatience = 10 * time.Second
	// askAgain is the pause before a set is asked the same again.
	askAgain = 20 * time.Millisecond
)

// A machine is what a member runs on. The zero machine is the real one.
type machine struct {
	replica.Machine
	// adjust, if set, may change the settings of the set's home each time that the member
	// opens it.
	adjust func(*home.Config)
}

// A membership is what a node has if it belongs to a replica set. Such a node is like one with no
// directory, and is a client of its set. While the member leads, the set's home is a second
// Node in the same process, with the set's id.
type membership struct {
	node    *Node
	cfg     Config
	machine machine
	replica *replica.Replica
	home    atomic.Pointer[Node] // or nil

	// stopDeclaring, if set, ends what declare began. Open and then Reconfigure use it.
	stopDeclaring func()

	// leadership is guarded by the node's lock.
	leadership wire.Leadership
}

// openMember starts a node that is a member of a replica set.
func openMember(cfg Config, on machine) (*Node, error) {
	name, members, err := replica.CleanMembers(cfg.Replica, cfg.Replicas)
	if err = cmp.Or(err, cfg.Resources.Check()); err != nil {
		return nil, err
	}
	if cfg.Dir == "" {
		return nil, wire.Invalid.Errorf("a member of a replica set needs a directory")
	}
	given := cfg
	cfg.Replica, cfg.Bind = name, cmp.Or(cfg.Bind, members[name])

	// Each term's home reads these, and the caller may change its own.
	cfg.Gateways = nil // it shares the node's policy
	cfg.Server.Transports, cfg.Client.Transports = maps.Clone(cfg.Server.Transports), maps.Clone(cfg.Client.Transports)

	n := newNode(&given)
	m := &membership{node: n, cfg: cfg, machine: on, leadership: wire.Leadership{Trouble: "member " + name + " is starting"}}
	n.member = m
	if err := n.openSides(n.homeConfig(&cfg, nil), n.linkConfig(&cfg)); err != nil {
		return nil, err
	}
	n.links.Join()
	m.replica, err = replica.Open(replica.Config{
		Machine: on.Machine, Dir: cfg.Dir, Name: name, Members: members, Links: n.links, Client: cfg.Client, Logger: n.log,
		NewHomeID: home.NewID, Lead: m.lead, Changed: m.changed, Failed: n.fail,
	})
	if err != nil {
		return nil, errors.Join(err, n.links.Close(), n.home.Close())
	}
	m.replica.Start()
	return n.run(&cfg)
}

// declare declares resources in the background, in place of any that still wait for a
// leader. A refusal does not stop the member, which the set needs whatever it declares.
func (m *membership) declare(r Resources) {
	if m.stopDeclaring != nil {
		m.stopDeclaring()
	}
	if r.isEmpty() {
		return
	}
	n, resources := m.node, r.toWire()
	ctx, cancel := context.WithCancel(n.ctx)
	m.stopDeclaring = cancel
	_ = n.locked(func() error { // so that Close waits for it, or else it does not start
		n.running.Go(func() {
			_, err := n.Admin(n.ID()).call(ctx, wire.Op{Kind: wire.Declare, Resources: resources, Needs: resources.Needs()})
			if err != nil && ctx.Err() == nil {
				n.log.Error("the replica set refuses this member's resources", "cause", err)
			}
		})
		return nil
	})
}

// changed links the node to its set's home, and tells its peers where that is.
func (m *membership) changed(l wire.Leadership, pass string) {
	n := m.node
	n.links.SetLeadership(l, pass)
	n.mu.Lock()
	defer n.mu.Unlock()
	m.leadership = l
	for _, c := range n.conns {
		m.tell(c)
	}
	n.interest.raise()
	n.setsChanged()
}

// tell is called with the node's lock held.
func (m *membership) tell(c *conn) {
	if !c.link.Trusted && c.link.Has(wire.FollowsSets) {
		word := m.leadership
		word.Member = m.cfg.Replica
		c.link.Send(wire.Op{Kind: wire.Lead, Set: &wire.SetOp{Leadership: &word}})
	}
}

// close lets the set hear the node's last words, and then leaves it.
func (m *membership) close() error {
	n := m.node
	var barrier []*call
	n.mu.Lock()
	if set := n.ownSet(); set != nil {
		barrier = append(barrier, set.ask(wire.Op{Kind: wire.Poll}))
	}
	n.mu.Unlock()
	linger(barrier...)
	return m.replica.Close()
}

// ownSet returns the link to the home of the node's set, or nil.
func (n *Node) ownSet() *conn {
	if n.member != nil {
		if c := n.conns[n.member.leadership.Home]; c != nil && c.link.Trusted && c.offer.Known() {
			return c
		}
	}
	return nil
}

// awaitOwnSet waits until a member is linked to its set. It is called with mu held.
func (n *Node) awaitOwnSet(ctx context.Context) error {
	if n.member == nil {
		return nil
	}
	if err := n.await(ctx, &n.changed, func() bool { return n.ownSet() != nil }); err != nil {
		return n.explainSet(&n.member.leadership, err)
	}
	return nil
}

// outboxHome returns the id of the home that has the node's outbox. It is called with mu held.
func (n *Node) outboxHome(ctx context.Context) (string, error) {
	m := n.member
	if m == nil {
		return n.ID(), nil
	}
	if err := n.await(ctx, &n.changed, func() bool { return m.leadership.Home != "" }); err != nil {
		return "", n.explainSet(&m.leadership, err)
	}
	return m.leadership.Home, nil
}

// flush is Flush for the set's outbox.
func (m *membership) flush(ctx context.Context) error {
	n := m.node
	for wait := askAgain / 4; ; wait = min(2*wait, 10*askAgain) {
		reply, err := n.Admin(n.ID()).call(ctx, wire.Op{Kind: wire.Report})
		if err != nil {
			return err
		}
		queues := cmp.Or(reply.Stats, new(wire.Stats)).Queues
		if !slices.ContainsFunc(queues, func(q wire.QueueStats) bool { return q.Messages > 0 && wire.IsOutbox(q.Name) }) {
			return nil
		}
		if grace.Sleep(ctx, wait) != nil {
			return unflushed(queues, ctx.Err())
		}
	}
}

// interest returns what the set adds to its member's. It is called with the node's lock held.
func (m *membership) interest() linking.Interest {
	set := linking.Interest{Set: m.leadership.Home}
	if last := m.node.setOffers[set.Set]; last != nil {
		set.Homes = last.All()
		for _, k := range last.Keys.All() {
			set.Keyed = append(set.Keyed, k.Destination)
		}
	}
	if leading := m.home.Load(); leading != nil {
		_, _, set.Uses, set.Nodes = leading.home.Interest()
	}
	return set
}

// homeStats returns the statistics of the node's home, and of its set's if it leads.
func (n *Node) homeStats() wire.Stats {
	s := n.home.Stats()
	if n.member == nil {
		return s
	}
	if set := n.member.home.Load(); set != nil {
		more := set.home.Stats()
		s.Unrouted, s.Dropped, s.Repeats = s.Unrouted+more.Unrouted, s.Dropped+more.Dropped, s.Repeats+more.Repeats
		s.Queues = append(s.Queues, more.Queues...)
		slices.SortFunc(s.Queues, func(a, b wire.QueueStats) int { return cmp.Compare(a.Name, b.Name) })
	}
	return s
}

// setStats returns nil unless the node is a member, or a set's home.
func (n *Node) setStats() *wire.SetStats {
	switch {
	case n.member != nil:
		return n.member.replica.Stats()
	case n.term != nil:
		return n.term.member.replica.Stats()
	}
	return nil
}
