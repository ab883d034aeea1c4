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

// call asks a's node or, if that is a member, its set. It asks a set's next leader again,
// if that does no harm.
func (a *Admin) call(ctx context.Context, op wire.Op) (*wire.Op, error) {
	cl := a.client
	if a.target == cl.id && concernsTemporary(&op) {
		return cl.call(ctx, a.target, op)
	}
	for mayBeDone := false; ; {
		target, isSet, err := cl.resolveHome(ctx, a.target)
		if err != nil {
			return nil, err
		}
		reply, err := cl.call(ctx, target, op)
		if mayBeDone && op.Kind == wire.RemoveReplica && errors.Is(err, ErrNotFound) {
			return nil, nil
		}
		if !isSet || !isIdempotent(op.Kind) || !cl.mayAskNextLeader(ctx, err) {
			return reply, err
		}
		mayBeDone = mayBeDone || errors.Is(err, ErrOutcomeUnknown)
		_ = grace.Sleep(ctx, retryPause) // the next round says why ctx has ended
	}
}

// mayAskNextLeader reports whether a call to a set failed for the loss of its leader, and the
// caller is still there to ask the next.
func (cl *client) mayAskNextLeader(ctx context.Context, err error) bool {
	lostLeader := errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, ErrNoLeader)
	return lostLeader && ctx.Err() == nil && cl.Err() == nil
}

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

// leadershipOf returns the word of a node that is a member, or nil. It is called with mu held.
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

// resolveHome returns the id of a node's set, once that is linked, or the node's own id if it
// is no member. It takes the node's lock.
func (cl *client) resolveHome(ctx context.Context, node string) (home string, isSet bool, _ error) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	home = node
	if !wire.ValidID(node) {
		return home, false, nil // the call refuses it
	}
	var word *wire.Leadership
	settled := func() bool {
		if l := cl.leadershipOf(node); l != nil {
			word = l
		}
		if word != nil && word.Home != "" {
			home = word.Home
		}
		c := cl.conns[home]
		if c != nil && !c.link.Has(wire.FollowsSets) {
			return true // it is no member
		}
		return c != nil && c.hosted.Known() && (word == nil || c.isReplicaSet())
	}
	if !settled() {
		defer cl.needNode(home)()
	}
	if err := cl.await(ctx, &cl.changed, settled); err != nil {
		if word != nil {
			return "", false, cl.explainReplicaSet(word, err)
		}
		return "", false, cl.noLink(node, err)
	}
	return home, cl.conns[home].isReplicaSet(), nil
}
