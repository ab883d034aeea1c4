package jms

import (
	"context"
	"iter"

	"github.com/skeinmq/skein/codec"
)

// Consume returns a consumer whose deliveries are acknowledged one by one. A [Session] offers other
// ways to acknowledge.
//
// Consume returns once the homes that are linked have accepted the consumer, so a topic's messages
// from then on reach it. The destination need not have a home yet.
func (n *Node) Consume(ctx context.Context, from Destination, cfg ConsumerConfig) (*Consumer, error) {
	return n.client.consume(ctx, from, cfg, nil)
}

// NewSession returns a new session, which acknowledges messages as cfg.Mode says.
func (n *Node) NewSession(cfg SessionConfig) (*Session, error) {
	return n.client.newSession(cfg)
}

// Browse yields the messages of a queue that match a selector, and leaves them in the queue. It
// waits until the queue has a linked home, and then goes through the linked homes one by one, each
// in its order of delivery. It shows messages that are delivered but not yet acknowledged. It does
// not show delayed messages: for those, see [Admin.Inspect]. The sequence ends after its first
// error.
//
// The queue may belong to a subscription or an outbox: use its name in Stats. Browse then asks
// every linked node, and fails with [ErrNotFound] if none has the queue. Browsing a subscription
// needs [ActionConsume] for its topic.
func (n *Node) Browse(ctx context.Context, queue Destination, selector string) iter.Seq2[*codec.Message, error] {
	return func(yield func(*codec.Message, error) bool) {
		if err := n.client.browse(ctx, queue, selector, func(m *codec.Message) bool { return yield(m, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

// Unsubscribe deletes a durable subscription, and its messages, at every linked node, and at every
// other node that has ever confirmed the subscription to this one. It waits for all those nodes. If
// ctx ends first, this node goes on asking them as they come back, even after a restart if it has a
// directory.
//
// Unsubscribe fails with [ErrInUse] while the subscription has a consumer.
func (n *Node) Unsubscribe(ctx context.Context, clientID, name string) error {
	return n.client.unsubscribe(ctx, clientID, name)
}
