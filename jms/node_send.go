package jms

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Send sends m to one home of a destination, and returns once that home has confirmed the message.
// It waits while there is no home, or no room. If the home restarts meanwhile, Send keeps waiting,
// and the message is not stored twice.
//
// An error means that the message was not stored, unless the error is an [ErrOutcomeUnknown].
//
// m is not changed. The copy that is sent has its destination set, is persistent unless an option
// says otherwise, and gets an id and a timestamp unless m has them.
func (n *Node) Send(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) error {
	return n.client.send(ctx, to, m, options...)
}

// SendAsync is like Send, but waits only while too many messages for the destination are
// unconfirmed. Messages keep the order of the calls, and share their syncs, so this is the fast way
// to send many. [OnCompletion] reports each outcome with no need to keep the receipt.
func (n *Node) SendAsync(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) (*Receipt, error) {
	return n.client.sendAsync(ctx, to, m, options...)
}

// Post is like Send, but returns once this node's outbox has the message. The node forwards the
// message when it can, even after a restart if it has a directory. With no directory, call
// [Node.Flush] before Close. If the message expires in the outbox or a home refuses it, it goes to
// this node's queue "dead-letters". The replicas of a replica set share one outbox, which is
// replicated.
func (n *Node) Post(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) error {
	return n.client.post(ctx, to, m, options...)
}

// Flush waits until the outbox is empty.
func (n *Node) Flush(ctx context.Context) error {
	if n.replica != nil {
		return n.replica.flush(ctx)
	}
	select {
	case <-n.home.OutboxEmptied():
		return n.Err()
	case <-ctx.Done():
		return cmp.Or(unflushed(n.home.Stats().Queues, ctx.Err()), ctx.Err())
	case <-n.ctx.Done():
		return n.Err()
	}
}

// unflushed returns an error that wraps cause and says what the outbox still has, or nil if the
// outbox is empty.
func unflushed(queues []wire.QueueStats, cause error) error {
	for _, q := range queues {
		if q.Messages > 0 && wire.IsOutbox(q.Name) {
			return fmt.Errorf("the outbox still has %d messages for %s: %w", q.Messages, q.For, cause)
		}
	}
	return nil
}

// flush is Flush for the replica set's outbox.
func (m *localReplica) flush(ctx context.Context) error {
	n := m.node
	for wait := retryPause / 4; ; wait = min(2*wait, 10*retryPause) {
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

// Request sends m, and waits for the first reply: see [Node.Reply]. The node sets the ReplyTo and
// CorrelationID of the copy that it sends, and the copy expires at ctx's deadline. A reply that has
// an Error header comes with a [*pattern.RemoteError].
func (n *Node) Request(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) (*codec.Message, error) {
	return n.client.request(ctx, to, m, options...)
}

// Reply sends reply to the ReplyTo of request, with the request's CorrelationID
// or else its ID. If the requester's node has gone, the error is an [ErrNotFound].
func (n *Node) Reply(ctx context.Context, request, reply *codec.Message, options ...SendOption) error {
	if request.ReplyTo == "" {
		return wire.Invalid.Errorf("the request has no ReplyTo")
	}
	correlate := func(m *draft) { m.CorrelationID, m.request = cmp.Or(request.CorrelationID, request.ID), request }
	return n.Send(ctx, Destination(request.ReplyTo), reply, append([]SendOption{{correlate}}, options...)...)
}

// WaitHome waits until a linked node, or this one, takes messages for a
// destination. If ctx ends first, the error is also an [ErrNotFound], and says why.
func (n *Node) WaitHome(ctx context.Context, to Destination) error {
	return n.client.waitHome(ctx, to)
}
