package jms

import (
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Destination is a kind and a name, such as "queue:orders". A message's Destination and ReplyTo
// hold the same text, and can be converted to this type.
//
// A name has up to 255 bytes of printable UTF-8. Spaces around it, and how its accents are encoded,
// make no difference. Letter case does.
type Destination string

// Queue names a queue. Each of its messages goes to one consumer.
func Queue(name string) Destination { return Destination(wire.QueuePrefix + name) }

// Topic names a topic, in words between dots. Each of its messages goes to every subscription. In a
// topic that is consumed or declared, the word "*" stands for any one word, and "#" for any number
// of them.
func Topic(name string) Destination { return Destination(wire.TopicPrefix + name) }

// Exchange names an exchange. Each of its messages goes to the queues that its
// bindings choose, by the message's RoutingKey or its properties.
func Exchange(name string) Destination { return Destination(wire.ExchangePrefix + name) }

// ParseDestination checks text as a person typed it, and returns its canonical form.
func ParseDestination(text string) (Destination, error) {
	clean, err := wire.Clean(text)
	return Destination(clean), err
}

// Name returns d without its kind.
func (d Destination) Name() string {
	_, name := wire.Split(string(d))
	return name
}

// IsTopic reports whether d is a topic.
func (d Destination) IsTopic() bool { return d == Topic(d.Name()) }

// Overlaps reports whether d and other are the same, or are topics whose wildcards allow some topic
// to match both.
func (d Destination) Overlaps(other Destination) bool {
	return d == other || d.IsTopic() && other.IsTopic() && topic.Overlap(d.Name(), other.Name())
}

// Covers reports whether d is other, or is a topic whose wildcards match every topic that other
// matches. It may return false for a pair where that is true but hard to see, such as "*.#" and
// "#.a". It never returns true wrongly.
func (d Destination) Covers(other Destination) bool {
	return d == other || d.IsTopic() && other.IsTopic() && topic.Covers(d.Name(), other.Name())
}
