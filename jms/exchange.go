package jms

import (
	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An ExchangeKind says how an exchange chooses among its bindings.
type ExchangeKind string

const (
	// DirectExchange takes those whose Key is the message's RoutingKey.
	DirectExchange ExchangeKind = wire.Direct
	// FanoutExchange takes them all.
	FanoutExchange ExchangeKind = wire.Fanout
	// TopicExchange takes those whose Key, with the wildcards of a [Topic],
	// matches the message's RoutingKey.
	TopicExchange ExchangeKind = wire.Topic
	// HeadersExchange takes those whose conditions the message's properties meet.
	HeadersExchange ExchangeKind = wire.Headers
)

// ExchangeConfig sets up an exchange at one home.
type ExchangeConfig struct {
	// Kind is DirectExchange by default.
	Kind    ExchangeKind
	Storage Storage
	// AutoDelete deletes the exchange when its last binding goes.
	AutoDelete bool
	// Alternate names an exchange, at the same home, for the messages that no
	// binding takes. Without one their sender gets [ErrUnroutable].
	Alternate string
	// Internal refuses senders with [ErrDenied]. Messages then come only from other
	// exchanges, and as dead letters.
	Internal bool
}

// A Binding has an exchange put messages in a queue at the same home. It is
// durable if both are, and goes when either does. A message that several
// bindings of one queue take arrives there once.
type Binding struct {
	Queue, Exchange string
	// Key is for a direct or a topic exchange. The other kinds ignore it.
	Key string
	// ExactKey keeps the spaces around Key, and its accents, as they are. Only an AMQP
	// client can send a routing key in another form than a [Destination]'s name has.
	ExactKey bool
	// Match is for a headers exchange. A message must meet all of these or, with
	// Any, at least one.
	Match []Condition
	Any   bool

	// Topic, in place of all but Queue, binds to the node's built-in topic
	// exchange: the queue gets what is sent to the topics that match.
	Topic string
	// ToExchange, in place of Queue, names an exchange that routes the messages on.
	ToExchange string
}

// A Condition needs a message to have a property. If Value is set the property
// must equal it, in type too. If Type is set it must be of that type.
type Condition struct {
	Property string
	Value    codec.Value
	Type     codec.Type
}

func (b *Binding) toWire() wire.Binding {
	out := wire.Binding{Queue: b.Queue, Exchange: b.Exchange, Topic: b.Topic, Key: b.Key, Any: b.Any, ToExchange: b.ToExchange, ExactKey: b.ExactKey}
	for _, c := range b.Match {
		condition := wire.Condition{Property: c.Property}
		if c.Type != codec.TypeMissing {
			condition.Type = c.Type.String()
		}
		if t := c.Value.Type(); t > codec.TypeBytes {
			condition.Type = t.String() // which the home refuses
		} else if t != codec.TypeMissing {
			condition.Value, _ = c.Value.Any() // a property's types all convert
		}
		out.Match = append(out.Match, condition)
	}
	return out
}

func bindingFromWire(w *wire.Binding) Binding {
	b := Binding{Queue: w.Queue, Exchange: w.Exchange, Topic: w.Topic, Key: w.Key, Any: w.Any, ToExchange: w.ToExchange, ExactKey: w.ExactKey}
	for _, c := range w.Match {
		value, typ := c.Want()
		b.Match = append(b.Match, Condition{c.Property, value, typ})
	}
	return b
}
