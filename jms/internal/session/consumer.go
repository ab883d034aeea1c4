package session

import (
	"context"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// MaxConsumers bounds the consumers of a session. A cancelled consumer counts until its deliveries
// are settled, since it stays attached at its home until then.
const MaxConsumers = 16_384

// ConsumerConfig sets up a Consumer. No deadline applies to its deliveries.
type ConsumerConfig struct {
	// Selector, and for a topic Subscription, are as in jms.ConsumerConfig.
	Selector     string
	Subscription wire.Subscription
	// Exclusive and Priority are as in [wire.Terms].
	Exclusive bool
	Priority  int
	// Window bounds the consumer's unsettled deliveries, unless it is zero. Shared, if set,
	// bounds them together with those of other consumers.
	Window int
	Shared Window
}

// A Window bounds unsettled deliveries. The messages beyond the bound stay in their queues, where
// other consumers can take them and an urgent message can overtake them.
type Window interface {
	// SetLimit changes the bound. Zero means no bound.
	SetLimit(int)
}

// A Consumer takes the messages of a queue or a topic for a remote client.
type Consumer interface {
	Window
	// Queue returns the definition of the consumer's queue, if a home has reported it.
	Queue() wire.Queue
	// Receive waits for messages that the windows have room for, and appends some of them to the
	// given slice. Only one call may run at a time. For an AMQP client it fails with a NotFound
	// once the queue has gone.
	Receive(ctx context.Context, to []Delivery) ([]Delivery, error)
	// Sync returns a receipt that is done once the consumer's homes have synced everything that has
	// been settled. It does not wait for a home whose link ends first.
	Sync() Receipt
	// Cancel ends the consumer, and waits up to a second for its homes to confirm that. No Receive
	// may be running. The consumer's deliveries can still be settled. Cancel may be called again.
	Cancel()
}

// A Delivery is a message that the remote client holds until it settles the message.
type Delivery struct {
	*codec.Message
	// Number names the delivery in its session. Numbers start at 1, and grow.
	Number uint64
}

// Got is the result of a Get. Its Message is nil if the queue had none.
type Got struct {
	Delivery
	// Left counts the messages that are still ready.
	Left  int64
	Queue wire.Queue
}

// A Settlement ends some deliveries in one way.
type Settlement struct {
	// Kind is wire.Ack, Reject, Recover, Return or Bury.
	Kind    wire.Kind
	Reason  string
	Numbers []uint64
}
