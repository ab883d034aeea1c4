package jms

import (
	"cmp"
	"context"

	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// ReplicaSet returns the node's view of its replica set. A member answers this with no
// leader too. A node that is no member refuses it with [ErrInvalid].
func (a *Admin) ReplicaSet(ctx context.Context) (ReplicaSetStats, error) {
	reply, err := a.client.call(ctx, a.target, wire.Op{Kind: wire.ListReplicas, Needs: []wire.Feature{wire.FollowsSets}})
	if err != nil {
		return ReplicaSetStats{}, err
	}
	return replicaSetStatsFromWire(cmp.Or(cmp.Or(reply.Stats, new(wire.Stats)).Set, new(wire.SetStats))), nil
}

// AddReplica gives a new member a place in the set, and returns once a majority has
// agreed to that. The member is a learner until it has caught up, which needs it to run
// with this name, and with the others in its Config.Replicas.
func (a *Admin) AddReplica(ctx context.Context, name, endpoint string) error {
	return a.changeReplicas(ctx, wire.AddReplica, name, endpoint)
}

// ReplaceReplica is like AddReplica, for a member that is to run at another endpoint. The
// old one keeps its vote until the new one has caught up. A member that starts again at
// its old endpoint, with an empty directory, needs no call.
func (a *Admin) ReplaceReplica(ctx context.Context, name, endpoint string) error {
	return a.changeReplicas(ctx, wire.ReplaceReplica, name, endpoint)
}

// RemoveReplica takes a member out of the set. It refuses to leave fewer than three
// that vote, or too few reachable ones for a majority.
func (a *Admin) RemoveReplica(ctx context.Context, name string) error {
	return a.changeReplicas(ctx, wire.RemoveReplica, name, "")
}

func (a *Admin) changeReplicas(ctx context.Context, kind wire.Kind, name, endpoint string) error {
	op := wire.Op{Kind: kind, Needs: []wire.Feature{wire.FollowsSets}, Set: &wire.SetOp{Name: name, Endpoint: endpoint}}
	member, err := cleanReplicaChange(&op)
	if err == nil {
		op.Set = &member
		_, err = a.call(ctx, op)
	}
	return err
}

// cleanReplicaChange returns the member that an operation adds, replaces or removes.
func cleanReplicaChange(op *wire.Op) (member wire.SetOp, err error) {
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
