package jms

import (
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Destination is a kind and a name, such as "queue:orders". It is the text in
// a message's Destination and ReplyTo, which convert to it.
//
// A name has up to 255 bytes of printable UTF-8. Spaces around it, and how its
// accents are encoded, make no difference. Letter case does.
type Destination string

// Queue names a queue. Each of its messages goes to one consumer.
func Queue(name string) Destination { return Destination(wire.QueuePrefix + name) }

// Topic names a topic, in words between dots. Each of its messages goes to
// every subscription. To consume or declare, the word "*" stands for any one
// word, and "#" for any number of them.
func Topic(name string) Destination { return Destination(wire.TopicPrefix + name) }

// Exchange names an exchange. Each of its messages goes to the queues that its
// bindings choose, by the message's RoutingKey or its properties.
func Exchange(name string) Destination { return Destination(wire.ExchangePrefix + name) }

// ParseDestination checks text as a person typed it, and returns its one form.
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

// Overlaps reports whether d and other are the same, or are topics whose
// wildcards let some one topic match both.
func (d Destination) Overlaps(other Destination) bool {
	return d == other || d.IsTopic() && other.IsTopic() && topic.Overlap(d.Name(), other.Name())
}

// Covers reports whether d is other, or is a topic whose wildcards take in
// every topic that other stands for. It may say no to a pair that only a proof
// could show, such as "*.#" and "#.a", and never says yes wrongly.
func (d Destination) Covers(other Destination) bool {
	return d == other || d.IsTopic() && other.IsTopic() && topic.Covers(d.Name(), other.Name())
}
