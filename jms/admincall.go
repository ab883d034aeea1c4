package jms

import (
	"context"
	"errors"
	"slices"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// administerSelf is for a call of the node's that has no context.
func (n *Node) administerSelf(do func(context.Context, *Admin) error) error {
	ctx := context.Background()
	if n.member != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, leaderPatience)
		defer cancel()
	}
	return do(ctx, n.Admin(n.ID()))
}

// call asks a's node or, if that is a member, its set. It asks a set's next leader again,
// if that does no harm.
func (a *Admin) call(ctx context.Context, op wire.Op) (*wire.Op, error) {
	n := a.node
	if a.target == n.ID() && concernsTemporary(&op) {
		return n.call(ctx, a.target, op)
	}
	for mayBeDone := false; ; {
		target, isSet, err := n.awaitHomeBehind(ctx, a.target)
		if err != nil {
			return nil, err
		}
		reply, err := n.call(ctx, target, op)
		if mayBeDone && op.Kind == wire.RemoveReplica && errors.Is(err, ErrNotFound) {
			return nil, nil
		}
		if !isSet || !mayRepeat(op.Kind) || !n.mayAskNextLeader(ctx, err) {
			return reply, err
		}
		mayBeDone = mayBeDone || errors.Is(err, ErrOutcomeUnknown)
		_ = grace.Sleep(ctx, askAgain) // the next round says why ctx has ended
	}
}

// mayAskNextLeader reports whether a call to a set failed for the loss of its leader, and the
// caller is still there to ask the next.
func (n *Node) mayAskNextLeader(ctx context.Context, err error) bool {
	lostLeader := errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, ErrNoLeader)
	return lostLeader && ctx.Err() == nil && n.Err() == nil
}

func mayRepeat(kind wire.Kind) bool {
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
func (n *Node) leadershipOf(id string) *wire.Leadership {
	if id == n.ID() && n.member != nil {
		return &n.member.leadership
	}
	if c := n.conns[id]; c != nil {
		return c.leadership
	}
	for _, d := range n.links.Dials() {
		if d.Node == id {
			return d.Leadership
		}
	}
	return nil
}

// awaitHomeBehind returns the id of a node's set, once that is linked, or the node's own id if it
// is no member. It takes the node's lock.
func (n *Node) awaitHomeBehind(ctx context.Context, node string) (home string, isSet bool, _ error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	home = node
	if !wire.ValidID(node) {
		return home, false, nil // the call refuses it
	}
	var word *wire.Leadership
	settled := func() bool {
		if l := n.leadershipOf(node); l != nil {
			word = l
		}
		if word != nil && word.Home != "" {
			home = word.Home
		}
		c := n.conns[home]
		if c != nil && !c.link.Has(wire.FollowsSets) {
			return true // it is no member
		}
		return c != nil && c.offer.Known() && (word == nil || c.isSet())
	}
	if !settled() {
		defer n.needNode(home)()
	}
	if err := n.await(ctx, &n.changed, settled); err != nil {
		if word != nil {
			return "", false, n.explainSet(word, err)
		}
		return "", false, n.noLink(node, err)
	}
	return home, n.conns[home].isSet(), nil
}
