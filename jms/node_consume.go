package jms

import (
	"context"
	"iter"

	"github.com/skeinmq/skein/codec"
)

// Consume returns a consumer whose deliveries are each acknowledged by
// themselves; a [Session] has other ways.
//
// It returns once the homes that are linked have taken the consumer, so a topic's
// messages from then on reach it. There need be no home yet.
func (n *Node) Consume(ctx context.Context, from Destination, cfg ConsumerConfig) (*Consumer, error) {
	return n.client.consume(ctx, from, cfg, nil)
}

// NewSession returns a session.
func (n *Node) NewSession(cfg SessionConfig) (*Session, error) {
	return n.client.newSession(cfg)
}

// Browse yields the messages of a queue that match a selector, and leaves them
// there. It goes through the linked homes one by one, in the order of delivery,
// once there is one. It shows messages that are not yet acknowledged, and not
// those that are delayed: for those, see [Admin.Inspect]. It ends after its first error.
//
// The queue may be a subscription's or an outbox's, by its name in Stats. Browse then asks
// every linked node, and fails with [ErrNotFound] if none has it. A subscription needs
// [ActionConsume] for its topic.
func (n *Node) Browse(ctx context.Context, queue Destination, selector string) iter.Seq2[*codec.Message, error] {
	return func(yield func(*codec.Message, error) bool) {
		if err := n.client.browse(ctx, queue, selector, func(m *codec.Message) bool { return yield(m, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

// Unsubscribe deletes a durable subscription, and its messages, at every linked
// node and at every other that has confirmed it to this one. It waits for them
// all. If ctx ends first, the node goes on asking as they come back, also after a
// restart if it has a directory.
//
// It fails with [ErrInUse] while the subscription has a consumer.
func (n *Node) Unsubscribe(ctx context.Context, clientID, name string) error {
	return n.client.unsubscribe(ctx, clientID, name)
}
