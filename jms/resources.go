package jms

import (
	"maps"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// Storage says where a resource and its messages are kept. By default it is on
// disk if its node has a directory.
type Storage string

const (
	// Durable is on disk, and needs a directory.
	Durable Storage = wire.Durable
	// Transient is in memory, and ends with the node.
	Transient Storage = wire.Transient
)

// QueueConfig sets up a queue at one home or, for a topic, the queue of each of
// its subscriptions. The zero value of each field is its default.
type QueueConfig struct {
	// Storage is for the queue, or the topic's declaration. A subscription is on
	// disk if it is durable.
	Storage Storage
	// Exclusive admits one consumer at a time. It is not for topics.
	Exclusive bool
	// AutoDelete deletes the queue, with what it holds, when its last consumer
	// leaves. It is not for topics.
	AutoDelete bool

	// MaxMessages and MaxBytes bound the queue. It is full once it reaches
	// either, and senders then wait. The defaults are 10 million and 16 GiB on
	// disk, and 1 million and 256 MiB in memory.
	MaxMessages, MaxBytes int64
	// DropWhenFull makes a full queue drop and count new messages, and lets their senders go on, so
	// that one slow subscriber does not hold up a topic.
	DropWhenFull bool

	// AckTimeout is how long the application may have a message before it goes
	// to another consumer. The default is 30 s; if negative, there is no limit.
	AckTimeout time.Duration
	// MaxDeliveries is how often a message is delivered before it is
	// dead-lettered. The default is 10; if negative, there is no limit.
	MaxDeliveries int
	// RetryDelay is the pause after a message's first rejection. It grows by the
	// factor RetryBackoff with each delivery, up to MaxRetryDelay. The defaults
	// are 1 s, 2 and 1 min. If RetryDelay is negative, there is no pause.
	RetryDelay    time.Duration
	RetryBackoff  float64
	MaxRetryDelay time.Duration

	// DeadLetters names the queue, at the same home, for the messages that this queue gives up on.
	// That queue is declared when first needed. The default is "dead-letters".
	DeadLetters string
	// KeepExpired dead-letters expired messages, which are otherwise counted
	// and dropped. A queue with a DeadLetterExchange always does.
	KeepExpired bool
	// TimeToLive makes a message with no expiry of its own expire after this long in the queue. By
	// default there is no limit.
	TimeToLive time.Duration

	// DedupWindow makes the queue or topic store a message with a given ID only once within this
	// time, even if the first message has been consumed. A repeat succeeds, and is counted: see
	// [Receipt.Repeat] and [AllowRepeat]. By default ids are not compared.
	DedupWindow time.Duration
	// Ordered makes the consumers handle the messages of each message group one at a time, in the
	// order in which they arrived. A group is the messages that share a [GroupID] property, and any
	// consumer may handle any of them. The next message is delivered once the previous one has been
	// acknowledged, has been dead-lettered or has expired.
	Ordered bool

	// MaxLength bounds the messages that are ready for a consumer, and MaxLengthBytes the total
	// size of their bodies. Overflow says what happens beyond either limit, and no sender waits. By
	// default there is no limit; if negative, the limit is zero.
	MaxLength, MaxLengthBytes int64
	Overflow                  Overflow
	// MaxAge makes a message expire after this long in the queue, even if its own expiry is later.
	// If negative, a message expires unless a consumer is ready as it arrives.
	MaxAge time.Duration
	// MaxPriority is the highest priority that the queue distinguishes: a higher priority counts as
	// this one. It is at most 255, the highest that AMQP clients can give. The default is 9; if
	// negative, priorities make no difference.
	MaxPriority int
	// DeleteUnusedAfter deletes the queue, with what it holds, once it has had no consumer for this
	// long, and has not been declared again. It is not for topics.
	DeleteUnusedAfter time.Duration
	// SingleActive sends all messages to the consumer that attached first. The other consumers
	// stand by.
	SingleActive bool

	// DeadLetterExchange, in place of DeadLetters, names an exchange at the same home that routes
	// the dead letters. Their routing key is DeadLetterKey, or by default their own. A dead letter
	// that no queue takes is counted and dropped.
	DeadLetterExchange, DeadLetterKey string
	// DropDeadLetters, in place of DeadLetters or DeadLetterExchange, makes the queue count and
	// drop its dead letters.
	DropDeadLetters bool
}

// Overflow says what a queue does at its MaxLength or MaxLengthBytes.
type Overflow string

const (
	// DropOldest dead-letters the messages that are next in line. It is the default.
	DropOldest Overflow = wire.DropOldest
	// RejectNew fails a send with [ErrOverflow].
	RejectNew Overflow = wire.RejectNew
	// DeadLetterNew also fails the send, and dead-letters the message.
	DeadLetterNew Overflow = wire.DeadLetterNew
)

// A Subscription is a durable subscription that is declared at a home, so that it misses none of
// that home's messages while it waits for its first consumer. Its consumers must give the same
// values in their [ConsumerConfig], or are refused with [ErrInUse]. Another node needs
// [ActionDeclare] to unsubscribe it.
type Subscription struct {
	Name, ClientID  string
	Topic, Selector string
	Shared, NoLocal bool
}

// Resources are things to declare together.
type Resources struct {
	// Queues and Topics are by name. A topic's name may have wildcards.
	Queues, Topics map[string]QueueConfig
	Subscriptions  []Subscription
	Exchanges      map[string]ExchangeConfig
	Bindings       []Binding
}

// Check returns what Declare would find wrong with r at any node. It does not
// look for the destinations that r's bindings and subscriptions name.
func (r Resources) Check() error {
	return r.toWire().Clean(func(wire.Action, string) error { return nil })
}

func (r Resources) toWire() *wire.Resources {
	out := &wire.Resources{Queues: queuesToWire(r.Queues), Topics: queuesToWire(r.Topics)}
	for _, s := range r.Subscriptions {
		out.Subscriptions = append(out.Subscriptions, wire.Subscription{
			Name: s.Name, ClientID: s.ClientID, Topic: s.Topic, Selector: s.Selector, Shared: s.Shared, NoLocal: s.NoLocal,
		})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Exchanges)) {
		c := r.Exchanges[name]
		out.Exchanges = append(out.Exchanges, wire.Exchange{
			Name: name, Kind: string(c.Kind), Storage: string(c.Storage), AutoDelete: c.AutoDelete, Alternate: c.Alternate, Internal: c.Internal,
		})
	}
	for _, b := range r.Bindings {
		out.Bindings = append(out.Bindings, b.toWire())
	}
	return out
}

func resourcesFromWire(w *wire.Resources) Resources {
	r := Resources{Queues: queuesFromWire(w.Queues), Topics: queuesFromWire(w.Topics), Exchanges: map[string]ExchangeConfig{}}
	for _, s := range w.Subscriptions {
		r.Subscriptions = append(r.Subscriptions, Subscription{
			Name: s.Name, ClientID: s.ClientID, Topic: s.Topic, Selector: s.Selector, Shared: s.Shared, NoLocal: s.NoLocal,
		})
	}
	for _, e := range w.Exchanges {
		r.Exchanges[e.Name] = ExchangeConfig{Kind: ExchangeKind(e.Kind), Storage: Storage(e.Storage), AutoDelete: e.AutoDelete, Alternate: e.Alternate, Internal: e.Internal}
	}
	for _, b := range w.Bindings {
		r.Bindings = append(r.Bindings, bindingFromWire(&b))
	}
	return r
}

func queuesFromWire(queues []wire.Queue) map[string]QueueConfig {
	out := map[string]QueueConfig{}
	for _, q := range queues {
		out[q.Name] = QueueConfig{
			Storage: Storage(q.Storage), Exclusive: q.Exclusive, AutoDelete: q.AutoDelete,
			MaxMessages: q.MaxMessages, MaxBytes: q.MaxBytes, DropWhenFull: q.DropWhenFull,
			AckTimeout: q.AckTimeout.Duration(), MaxDeliveries: q.MaxDeliveries,
			RetryDelay: q.RetryDelay.Duration(), RetryBackoff: q.RetryBackoff, MaxRetryDelay: q.MaxRetryDelay.Duration(),
			DeadLetters: q.DeadLetters, KeepExpired: q.KeepExpired, TimeToLive: q.TimeToLive.Duration(),
			DedupWindow: q.DedupWindow.Duration(), Ordered: q.Ordered,
			MaxLength: q.MaxLength, MaxLengthBytes: q.MaxLengthBytes, Overflow: Overflow(q.Overflow),
			MaxAge: q.MaxAge.Duration(), MaxPriority: q.MaxPriority,
			DeleteUnusedAfter: q.DeleteUnusedAfter.Duration(), SingleActive: q.SingleActive,
			DeadLetterExchange: q.DeadLetterExchange, DeadLetterKey: q.DeadLetterKey, DropDeadLetters: q.DropDeadLetters,
		}
	}
	return out
}

func queuesToWire(queues map[string]QueueConfig) (out []wire.Queue) {
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		c := queues[name]
		out = append(out, wire.Queue{
			Name: name, Storage: string(c.Storage), Exclusive: c.Exclusive, AutoDelete: c.AutoDelete,
			MaxMessages: c.MaxMessages, MaxBytes: c.MaxBytes, DropWhenFull: c.DropWhenFull,
			AckTimeout: wire.For(c.AckTimeout), MaxDeliveries: c.MaxDeliveries,
			RetryDelay: wire.For(c.RetryDelay), RetryBackoff: c.RetryBackoff, MaxRetryDelay: wire.For(c.MaxRetryDelay),
			DeadLetters: c.DeadLetters, KeepExpired: c.KeepExpired, TimeToLive: wire.For(c.TimeToLive),
			DedupWindow: wire.For(c.DedupWindow), Ordered: c.Ordered,
			MaxLength: c.MaxLength, MaxLengthBytes: c.MaxLengthBytes, Overflow: string(c.Overflow),
			MaxAge: wire.For(c.MaxAge), MaxPriority: c.MaxPriority,
			DeleteUnusedAfter: wire.For(c.DeleteUnusedAfter), SingleActive: c.SingleActive,
			DeadLetterExchange: c.DeadLetterExchange, DeadLetterKey: c.DeadLetterKey, DropDeadLetters: c.DropDeadLetters,
		})
	}
	return out
}

func (r *Resources) isEmpty() bool {
	return len(r.Queues)+len(r.Topics)+len(r.Subscriptions)+len(r.Exchanges)+len(r.Bindings) == 0
}
