package jms

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/skeinmq/skein/internal/linking"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// linkHook is embedded in a Node under a name that is not exported.
type linkHook = linking.Hook

// A linker is a node's [linking.Linker].
type linker struct {
	node    *Node
	online  map[string]bool
	members func() []linking.Member
	down    []linking.DownPeer
}

func (n *Node) newLinker() (l linking.Linker, err error) {
	err = n.locked(func() error {
		if n.linker != nil {
			return wire.InUse.Errorf("something else already chooses the node's links")
		}
		n.linker = &linker{node: n}
		n.discovering.Store(true)
		l = n.linker
		return nil
	})
	return l, err
}

func (l *linker) Close() error {
	l.SetOnline(nil)
	return l.node.locked(func() error {
		if l.node.linker == l {
			l.node.linker = nil
			l.node.discovering.Store(false)
		}
		return nil
	})
}

func (l *linker) Connect(endpoint string) error { return l.node.links.Connect(endpoint, link.Found) }

func (l *linker) Disconnect(endpoint string) error {
	return l.node.links.Disconnect(endpoint, link.Found)
}

func (l *linker) IsLocal(ctx context.Context, endpoint string) bool {
	return l.node.links.DialsLocally(ctx, endpoint)
}

func (l *linker) Authenticates() bool { return l.node.links.Authenticates() }

func (l *linker) SetOnline(ids map[string]bool) {
	l.node.mu.Lock()
	defer l.node.mu.Unlock()
	l.online = maps.Clone(ids)
	l.node.resumeRoutes()
}

func (l *linker) SetDown(peers []linking.DownPeer) {
	l.node.mu.Lock()
	defer l.node.mu.Unlock()
	l.down = peers
}

// appendDownPeers adds the discovered nodes that have failed, unless peers has their
// endpoints already or they are linked after all. It is called with mu held.
func (n *Node) appendDownPeers(peers []wire.PeerStats, unconfirmed map[string]int) []wire.PeerStats {
	if n.linker == nil {
		return peers
	}
	listed := map[string]bool{}
	for _, p := range peers {
		listed[p.Endpoint] = true
	}
	for _, p := range n.linker.down {
		if n.conns[p.Node] == nil && !listed[p.Endpoint] {
			peers = append(peers, wire.PeerStats{
				Node: p.Node, Endpoint: p.Endpoint, Unconfirmed: unconfirmed[p.Node],
				Error: "gossip has not heard from it since " + p.Since.UTC().Format(time.RFC3339),
			})
		}
	}
	return peers
}

func (l *linker) SetMembers(list func() []linking.Member) {
	l.node.mu.Lock()
	defer l.node.mu.Unlock()
	l.members = list
}

// linking tells the planner whether more links may be about to come. It takes no lock
// but the link manager's.
func (n *Node) linking() partition.Linking {
	return partition.Linking{
		Dialling:    !n.started.Load() || slices.ContainsFunc(n.links.Dials(), func(d link.Dial) bool { return d.Pending }),
		Discovering: n.discovering.Load() || n.term != nil && n.term.member.node.discovering.Load(),
	}
}

// reachable reports whether there is a link to a node, or there may soon be.
func (n *Node) reachable(id string) bool {
	return n.conns[id] != nil || n.linker != nil && n.linker.online[id]
}

func (l *linker) Interest(lately time.Duration) (linking.Interest, <-chan struct{}) {
	n, now := l.node, time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	homes, keyed, uses, nodes := n.home.Interest()
	var set string
	if m := n.member; m != nil {
		more := m.interest()
		homes, keyed, uses, nodes, set = append(homes, more.Homes...), append(keyed, more.Keyed...), append(uses, more.Uses...), append(nodes, more.Nodes...), more.Set
	}
	for key, r := range n.sender.routes {
		if r.used || len(r.waiting)+r.crowd > 0 {
			r.used, r.seenUsed = false, now
		}
		if now.Sub(r.seenUsed) > lately {
			r.seenUsed = time.Time{}
		} else if key.hasOneDestination() {
			uses = append(uses, key.destination)
		}
	}
	var consumes []string
	for c := range n.consumers {
		consumes = append(consumes, c.attach.Destination)
	}
	if n.draining() { // it needs the other homes of all that it has, as a consumer would
		consumes = append(consumes, homes...)
	}
	for _, s := range n.sender.streams {
		if len(s.flight) > 0 {
			nodes = append(nodes, s.home)
		}
	}
	for _, c := range n.covers {
		if c.Ending {
			nodes = append(nodes, c.Home)
		}
	}
	nodes = slices.AppendSeq(nodes, maps.Keys(n.called))
	nodes = slices.DeleteFunc(nodes, func(id string) bool { return id == n.ID() || id == set })
	return linking.Interest{
		Homes: distinct(homes), Keyed: distinct(keyed), Uses: distinct(append(uses, consumes...)), Consumes: distinct(consumes),
		Set: set, Nodes: distinct(nodes),
	}, n.interest.next()
}

// use counts r's destination among the node's uses. It reads no clock, since it
// runs for each message.
func (r *route) use() {
	r.used = true
	if r.seenUsed.IsZero() && r.hasOneDestination() {
		r.node.interest.raise()
	}
}

// needNode counts a node in the interest until done. Both are called with mu held.
func (n *Node) needNode(id string) (done func()) {
	n.called[id]++
	n.interest.raise()
	return func() {
		n.called[id]--
		if n.called[id] == 0 {
			delete(n.called, id)
		}
	}
}

func (n *Node) raiseInterest() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.interest.raise()
}

func distinct(all []string) []string {
	slices.Sort(all)
	return slices.Compact(all)
}
