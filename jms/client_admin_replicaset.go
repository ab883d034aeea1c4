package jms

import (
	"cmp"
	"context"

	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// ReplicaSet returns the state of the node's replica set, as that node sees it. A replica answers
// even if there is no leader. A node that is not a replica refuses with [ErrInvalid].
func (a *Admin) ReplicaSet(ctx context.Context) (ReplicaSetStats, error) {
	reply, err := a.client.call(ctx, a.target, wire.Op{Kind: wire.ListReplicas, Needs: []wire.Feature{wire.FollowsReplicaSets}})
	if err != nil {
		return ReplicaSetStats{}, err
	}
	return replicaSetStatsFromWire(cmp.Or(cmp.Or(reply.Stats, new(wire.Stats)).ReplicaSet, new(wire.ReplicaSetStats))), nil
}

// AddReplica adds a replica to the replica set, and returns once a majority has agreed. The new
// replica is a learner, with no vote, until it has caught up. To catch up, it must run with this
// name, and with the other replicas in its Config.Replicas.
func (a *Admin) AddReplica(ctx context.Context, name, endpoint string) error {
	return a.changeReplicas(ctx, wire.AddReplica, name, endpoint)
}

// ReplaceReplica is like AddReplica, for an existing replica that is to run at another endpoint.
// The old replica keeps its vote until the new one has caught up. A replica that starts again at
// its old endpoint, with an empty directory, needs no call.
func (a *Admin) ReplaceReplica(ctx context.Context, name, endpoint string) error {
	return a.changeReplicas(ctx, wire.ReplaceReplica, name, endpoint)
}

// RemoveReplica takes a replica out of the replica set. It refuses to leave fewer than three
// replicas that vote, or too few reachable replicas for a majority.
func (a *Admin) RemoveReplica(ctx context.Context, name string) error {
	return a.changeReplicas(ctx, wire.RemoveReplica, name, "")
}

func (a *Admin) changeReplicas(ctx context.Context, kind wire.Kind, name, endpoint string) error {
	op := wire.Op{Kind: kind, Needs: []wire.Feature{wire.FollowsReplicaSets}, ReplicaSet: &wire.ReplicaSetOp{Name: name, Endpoint: endpoint}}
	change, err := cleanReplicaChange(&op)
	if err == nil {
		op.ReplicaSet = &change
		_, err = a.call(ctx, op)
	}
	return err
}

// cleanReplicaChange returns the replica that an operation adds, replaces or removes.
func cleanReplicaChange(op *wire.Op) (change wire.ReplicaSetOp, err error) {
	switch {
	case op.ReplicaSet == nil:
		err = wire.Invalid.Errorf("the operation needs a replica")
	case op.Kind == wire.RemoveReplica:
		change.Name, err = replica.CleanName(op.ReplicaSet.Name)
	default:
		change.Name, change.Endpoint, err = replica.CleanReplica(op.ReplicaSet.Name, op.ReplicaSet.Endpoint)
	}
	return change, err
}
