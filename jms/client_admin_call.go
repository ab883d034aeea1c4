package jms

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// retryPause is the pause before a request to a replica set is sent again.
const retryPause = 20 * time.Millisecond

// call sends a request to a's node or, if that node is a replica, to its replica set. If the leader
// is lost, call sends an idempotent request again to the next leader. It takes the lock.
func (a *Admin) call(ctx context.Context, op wire.Op) (*wire.Op, error) {
	cl := a.client
	if a.target == cl.id && concernsTemporary(&op) {
		return cl.call(ctx, a.target, op)
	}
	for mayBeDone := false; ; {
		target, isReplicaSet, err := cl.resolveHome(ctx, a.target)
		if err != nil {
			return nil, err
		}
		reply, err := cl.call(ctx, target, op)
		if mayBeDone && op.Kind == wire.RemoveReplica && errors.Is(err, ErrNotFound) {
			return nil, nil
		}
		if !isReplicaSet || !isIdempotent(op.Kind) || !cl.mayAskNextLeader(ctx, err) {
			return reply, err
		}
		mayBeDone = mayBeDone || errors.Is(err, ErrOutcomeUnknown)
		_ = grace.Sleep(ctx, retryPause) // the next round says why ctx has ended
	}
}

// mayAskNextLeader reports whether a call to a replica set failed because the leader was lost, and
// the caller is still there to ask the next leader.
func (cl *client) mayAskNextLeader(ctx context.Context, err error) bool {
	lostLeader := errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, ErrNoLeader)
	return lostLeader && ctx.Err() == nil && cl.Err() == nil
}

// isIdempotent reports whether it does no harm to make a request of this kind twice.
func isIdempotent(kind wire.Kind) bool {
	return slices.Contains([]wire.Kind{
		wire.Declare, wire.List, wire.Report, wire.Browse, wire.Describe, wire.Create, wire.Leave,
		wire.AddReplica, wire.ReplaceReplica, wire.RemoveReplica, wire.Drain, wire.Undrain,
		wire.ListConsumers, wire.FindSubscription,
	}, kind)
}

// concernsTemporary reports whether op declares or deletes a temporary destination.
func concernsTemporary(op *wire.Op) bool {
	destination := op.Destination
	if r := op.Resources; r != nil && len(r.Queues)+len(r.Topics) == 1 {
		destination = wire.QueuePrefix + slices.Concat(r.Queues, r.Topics)[0].Name
	}
	_, temporary := wire.ParseTemporary(destination)
	return temporary
}

// leadershipOf returns what a node last said about its replica set's leader, or nil if the node is
// not a replica.
func (cl *client) leadershipOf(id string) *wire.Leadership {
	if id == cl.id && cl.replica != nil {
		return &cl.replica.leadership
	}
	if c := cl.conns[id]; c != nil {
		return c.leadership
	}
	for _, d := range cl.links.Dials() {
		if d.Node == id {
			return d.Leadership
		}
	}
	return nil
}

// resolveHome returns the id of the home that answers for a node, once that home is linked. For a
// replica, that is the id of its replica set, and otherwise it is the node's own id. It takes the
// lock.
func (cl *client) resolveHome(ctx context.Context, node string) (home string, isReplicaSet bool, _ error) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	home = node
	if !wire.ValidID(node) {
		return home, false, nil // the request will refuse the id
	}
	var leadership *wire.Leadership
	resolved := func() bool {
		if l := cl.leadershipOf(node); l != nil {
			leadership = l
		}
		if leadership != nil && leadership.Home != "" {
			home = leadership.Home
		}
		c := cl.conns[home]
		if c != nil && !c.link.Has(wire.FollowsReplicaSets) {
			return true // the node is too old to be a replica
		}
		return c != nil && c.hosted.Known() && (leadership == nil || c.isReplicaSet())
	}
	if !resolved() {
		defer cl.needNode(home)()
	}
	if err := cl.await(ctx, &cl.changed, resolved); err != nil {
		if leadership != nil {
			return "", false, cl.explainReplicaSet(leadership, err)
		}
		return "", false, cl.noLink(node, err)
	}
	return home, cl.conns[home].isReplicaSet(), nil
}
