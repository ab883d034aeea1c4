package jms

import (
	"context"
	"slices"
	"time"

	"github.com/skeinmq/skein/internal/linking"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// NewLinker is for Skein's package discovery, and is no part of the API: its parameter is an
// internal type, and it may change in any release. It returns a way to choose the node's links.
func (n *Node) NewLinker(cfg linking.Config) linking.Linker { return &linker{node: n, cfg: cfg} }

// A linker is a node's [linking.Linker].
type linker struct {
	node *Node
	cfg  linking.Config
}

func (l *linker) Start() error {
	if err := l.node.Err(); err != nil {
		return err
	}
	if !l.node.linker.CompareAndSwap(nil, l) {
		return wire.InUse.Errorf("something else already chooses the node's links")
	}
	return nil
}

func (l *linker) Close() error {
	l.SetOnline(nil)
	l.SetDown(nil)
	l.node.linker.CompareAndSwap(l, nil)
	return l.node.Err()
}

// started reports whether l is the linker that chooses its node's links now.
func (l *linker) started() bool { return l.node.linker.Load() == l }

func (l *linker) Connect(endpoint string) error { return l.node.links.Connect(endpoint, link.Found) }

func (l *linker) Disconnect(endpoint string) error {
	return l.node.links.Disconnect(endpoint, link.Found)
}

func (l *linker) IsLocal(ctx context.Context, endpoint string) bool {
	return l.node.links.DialsLocally(ctx, endpoint)
}

func (l *linker) HasScheme(scheme string) bool { return l.node.links.HasScheme(scheme) }

func (l *linker) Authenticates() bool { return l.node.links.Authenticates() }

func (l *linker) SetOnline(ids map[string]bool) {
	if l.started() {
		l.node.client.setOnline(ids)
	}
}

func (l *linker) SetDown(peers []linking.DownPeer) {
	if l.started() {
		l.node.client.setDownPeers(peers)
	}
}

func (l *linker) Interest(lately time.Duration) (linking.Interest, <-chan struct{}) {
	return l.node.client.currentInterest(lately, l.node.homeInterest)
}

// homeInterest returns the interest of the node's home. While the node leads a replica set, it adds
// the destinations and nodes that the replica set's home needs.
func (n *Node) homeInterest() (i linking.Interest) {
	i.Homes, i.Keyed, i.Uses, i.Nodes = n.home.Interest()
	if leading := n.replicaSetHome(); leading != nil {
		_, _, uses, nodes := leading.home.Interest()
		i.Uses, i.Nodes = append(i.Uses, uses...), append(i.Nodes, nodes...)
	}
	return i
}

// discovering reports whether discovery chooses the node's links.
func (n *Node) discovering() bool { return n.applicationNode().linker.Load() != nil }

// linking tells the planner whether more links may be about to come. It takes no lock
// but the link manager's.
func (n *Node) linking() partition.Linking {
	return partition.Linking{
		Dialling:    !n.started.Load() || slices.ContainsFunc(n.links.Dials(), func(d link.Dial) bool { return d.Pending }),
		Discovering: n.discovering(),
	}
}

// gossipMembers lists the members of the node's gossip group. It is called with no lock held.
func (n *Node) gossipMembers() (members []wire.GossipMember, _ error) {
	n = n.applicationNode() // the home of a replica set has no gossip of its own
	l := n.linker.Load()
	if l == nil || l.cfg.Members == nil {
		return nil, wire.Invalid.Errorf("node %s has no discovery, and so no gossip members: give its file a [discovery] section, or list its peers", n.ID())
	}
	for _, m := range l.cfg.Members() {
		member := wire.GossipMember{
			Name: m.Name, Address: m.Address, Status: m.Status, Node: m.Node, ReplicaSet: m.Set, Endpoints: m.Endpoints, Homes: m.Homes,
			Self: m.Self, Linked: !m.Self && m.Node != n.ID() && n.client.isLinked(m.Node),
		}
		if !m.FailedSince.IsZero() {
			member.FailedSince = wire.At(m.FailedSince)
		}
		members = append(members, member)
	}
	return members, nil
}
