package jms

import (
	"context"
	"strings"

	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// AddReplica gives a new member a place in the set, and returns once a majority has
// agreed to that. The member is a learner until it has caught up, which needs it to run
// with this name, and with the others in its Config.Replicas.
func (a *Admin) AddReplica(ctx context.Context, name, endpoint string) error {
	return a.changeMembers(ctx, wire.AddReplica, name, endpoint)
}

// ReplaceReplica is like AddReplica, for a member that is to run at another endpoint. The
// old one keeps its vote until the new one has caught up. A member that starts again at
// its old endpoint, with an empty directory, needs no call.
func (a *Admin) ReplaceReplica(ctx context.Context, name, endpoint string) error {
	return a.changeMembers(ctx, wire.ReplaceReplica, name, endpoint)
}

// RemoveReplica takes a member out of the set. It refuses to leave fewer than three
// that vote, or too few reachable ones for a majority.
func (a *Admin) RemoveReplica(ctx context.Context, name string) error {
	return a.changeMembers(ctx, wire.RemoveReplica, name, "")
}

func (a *Admin) changeMembers(ctx context.Context, kind wire.Kind, name, endpoint string) error {
	op := wire.Op{Kind: kind, Needs: []wire.Feature{wire.FollowsSets}, Set: &wire.SetOp{Name: name, Endpoint: endpoint}}
	member, err := cleanMemberChange(&op)
	if err == nil {
		op.Set = &member
		_, err = a.call(ctx, op)
	}
	return err
}

// cleanMemberChange returns the member that an operation adds, replaces or removes.
func cleanMemberChange(op *wire.Op) (member wire.SetOp, err error) {
	switch {
	case op.Set == nil:
		err = wire.Invalid.Errorf("the operation needs a member")
	case op.Kind == wire.RemoveReplica:
		member.Name, err = replica.CleanName(op.Set.Name)
	default:
		member.Name, member.Endpoint, err = replica.CleanMember(op.Set.Name, op.Set.Endpoint)
	}
	return member, err
}

// changeMembers starts on a change, and has the reply sent once that is over.
func (c *conn) changeMembers(op *wire.Op) error {
	n, kind, id := c.node, op.Kind, op.ID
	member, err := cleanMemberChange(op)
	switch {
	case err != nil:
		return err
	case n.member != nil:
		return wire.NoLeader.Errorf("only the set's home changes its members")
	case n.term == nil:
		return n.noMember()
	case member.Endpoint != "" && !n.links.HasScheme(schemeOf(member.Endpoint)):
		return wire.Invalid.Errorf("the leader has no transport for %s", member.Endpoint)
	case n.term.changing.Swap(true):
		return wire.InUse.Errorf("another change of members is under way: try again")
	}
	n.running.Go(func() {
		err := n.term.Change(n.ctx, kind, member.Name, member.Endpoint)
		n.term.changing.Store(false)
		if id != 0 {
			c.peer.Tell(wire.Op{Kind: wire.Reply, ID: id, Error: wire.Invalid.Refusal(err)})
		}
	})
	return nil
}

func schemeOf(endpoint string) string {
	scheme, _, _ := strings.Cut(endpoint, "://")
	return scheme
}

func (n *Node) noMember() error {
	return wire.Invalid.Errorf("node %s is no member of a replica set", n.ID())
}
