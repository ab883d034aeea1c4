package jms

import (
	"cmp"
	"context"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// An Admin manages one node, over the link to that node. Each call waits for the link, and is
// refused unless the other node's Authorize allows it. A call that changes declarations needs
// [ActionDeclare], and any other needs [ActionAdminister].
//
// The Admin of a replica manages the whole replica set, and waits for the replica set to have a
// leader.
type Admin struct {
	client *client
	target string
}

func (cl *client) admin(id string) *Admin { return &Admin{cl, id} }

// ownAdmin returns the Admin of the client's own node.
func (cl *client) ownAdmin() *Admin { return cl.admin(cl.id) }

// Declare is [Node.Declare] at the other node.
func (a *Admin) Declare(ctx context.Context, r Resources) error {
	return a.change(ctx, wire.Declare, &r)
}

// change sends a declaration or an unbinding. It checks r first, since a link cannot carry text
// that is not UTF-8.
func (a *Admin) change(ctx context.Context, kind wire.Kind, r *Resources) error {
	if err := r.Check(); err != nil {
		return err
	}
	resources := r.toWire()
	_, err := a.call(ctx, wire.Op{Kind: kind, Resources: resources, Needs: resources.Needs()})
	return err
}

// Delete is [Node.Delete] at the other node.
func (a *Admin) Delete(ctx context.Context, d Destination) error {
	_, err := a.DeleteAndCount(ctx, d)
	return err
}

// DeleteAndCount is like Delete, and also returns how many messages it destroyed. For a topic,
// those are the messages of the subscriptions that were deleted with it. The count is -1 if the
// node runs Skein's first release, which does not report it.
func (a *Admin) DeleteAndCount(ctx context.Context, d Destination) (destroyed int64, _ error) {
	return a.destroy(ctx, wire.Op{Kind: wire.Delete, Destination: string(d)})
}

func (a *Admin) destroy(ctx context.Context, op wire.Op) (destroyed int64, _ error) {
	reply, err := a.call(ctx, op)
	switch {
	case err != nil:
		return 0, err
	case reply.Destroyed == nil:
		return -1, nil
	}
	return *reply.Destroyed, nil
}

// DeleteBindings is [Node.DeleteBindings] at the other node.
func (a *Admin) DeleteBindings(ctx context.Context, bindings ...Binding) error {
	return a.change(ctx, wire.Unbind, &Resources{Bindings: bindings})
}

// Unsubscribe is [Node.Unsubscribe] at the other node alone. It needs [ActionConsume] for the
// subscription's topic or, if the subscription was declared, [ActionDeclare].
func (a *Admin) Unsubscribe(ctx context.Context, clientID, name string) error {
	_, err := a.UnsubscribeAndCount(ctx, clientID, name)
	return err
}

// UnsubscribeAndCount is like Unsubscribe, and also returns how many messages it destroyed, as
// [Admin.DeleteAndCount] does.
func (a *Admin) UnsubscribeAndCount(ctx context.Context, clientID, name string) (destroyed int64, _ error) {
	return a.destroy(ctx, wire.Op{Kind: wire.Unsubscribe, Subscription: &wire.Subscription{ClientID: clientID, Name: name}})
}

// Resources returns what the node has declared, and its durable subscriptions.
// A queue's settings have their defaults filled in.
func (a *Admin) Resources(ctx context.Context) (Resources, error) {
	reply, err := a.call(ctx, wire.Op{Kind: wire.List})
	if err != nil {
		return Resources{}, err
	}
	return resourcesFromWire(cmp.Or(reply.Resources, new(wire.Resources))), nil
}

// Stats is [Node.Stats] at the other node.
func (a *Admin) Stats(ctx context.Context) (Stats, error) {
	reply, err := a.call(ctx, wire.Op{Kind: wire.Report})
	if err != nil {
		return Stats{}, err
	}
	return statsFromWire(cmp.Or(reply.Stats, new(wire.Stats))), nil
}

// Purge deletes a queue's messages, except those that consumers hold, and returns how many it
// deleted. The queue may be one that the node made itself: use its name in Stats. A lane of the
// outbox (see [KindLane]) cannot be purged while its home is linked and has yet to answer: the
// error is then an [ErrInUse].
func (a *Admin) Purge(ctx context.Context, queue Destination) (dropped int64, _ error) {
	reply, err := a.call(ctx, wire.Op{Kind: wire.Purge, Destination: string(queue)})
	if err != nil {
		return 0, err
	}
	return reply.Count, nil
}

// Redrive moves the dead letters in a queue that match a selector back to their DeadOrigin, to be
// delivered afresh. Each message moves in one atomic write. Redrive leaves the messages that a
// consumer holds, those whose origin is full or gone, and those that were sent to the queue
// directly.
func (a *Admin) Redrive(ctx context.Context, queue Destination, selector string) (moved, left int64, _ error) {
	op := wire.Op{Kind: wire.Redrive, Destination: string(queue), Selector: selector}
	for {
		page, err := a.call(ctx, op)
		if err != nil {
			return moved, left, err
		}
		moved, left = moved+page.Count, left+page.Left
		if !page.More {
			return moved, left, nil
		}
		op.Cursor, op.Seq = page.Cursor, page.Seq
	}
}

// Release tells the node that the home with this id is gone for good. The messages in the node's
// outbox that were bound to that home go to other homes, and Release returns how many. The lost
// home may have stored some of them, so they may be handled twice. Unsubscribe no longer waits for
// that home.
func (a *Admin) Release(ctx context.Context, home string) (released int64, _ error) {
	reply, err := a.call(ctx, wire.Op{Kind: wire.Abandon, Node: home})
	if err != nil {
		return 0, err
	}
	return reply.Count, nil
}
