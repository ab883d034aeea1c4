package jms

import (
	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An ExchangeKind says how an exchange chooses among its bindings.
type ExchangeKind string

const (
	// DirectExchange chooses the bindings whose Key is the message's RoutingKey.
	DirectExchange ExchangeKind = wire.Direct
	// FanoutExchange chooses all its bindings.
	FanoutExchange ExchangeKind = wire.Fanout
	// TopicExchange chooses the bindings whose Key, with the wildcards of a [Topic], matches the
	// message's RoutingKey.
	TopicExchange ExchangeKind = wire.Topic
	// HeadersExchange chooses the bindings whose conditions the message's properties meet.
	HeadersExchange ExchangeKind = wire.Headers
)

// ExchangeConfig sets up an exchange at one home.
type ExchangeConfig struct {
	// Kind is DirectExchange by default.
	Kind    ExchangeKind
	Storage Storage
	// AutoDelete deletes the exchange when its last binding goes.
	AutoDelete bool
	// Alternate names an exchange, at the same home, for the messages that no binding takes.
	// Without an alternate, the sender of such a message gets [ErrUnroutable].
	Alternate string
	// Internal refuses senders with [ErrDenied]. Messages then come only from other
	// exchanges, and as dead letters.
	Internal bool
}

// A Binding makes an exchange put messages in a queue at the same home. It is durable if both the
// exchange and the queue are, and is deleted when either of them is. A message that matches several
// bindings of one queue arrives there once.
type Binding struct {
	Queue, Exchange string
	// Key is for a direct or a topic exchange. The other kinds ignore it.
	Key string
	// ExactKey keeps the spaces around Key, and the encoding of its accents, as they are. This
	// matters only for AMQP clients: the routing keys of other senders are normalised, as a
	// [Destination]'s name is.
	ExactKey bool
	// Match is for a headers exchange. A message must meet all of these or, with
	// Any, at least one.
	Match []Condition
	Any   bool

	// Topic, in place of every field but Queue, binds to the node's built-in topic exchange: the
	// queue gets what is sent to the topics that match.
	Topic string
	// ToExchange, in place of Queue, names an exchange that routes the messages on.
	ToExchange string
}

// A Condition requires a message to have a property. If Value is set, the property must have that
// value and its type. If Type is set, the property must be of that type.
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
			condition.Type = t.String() // the home refuses this type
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
