package home

import (
	"bytes"
	"errors"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An incoming is a message that has been received and checked, and is about to be stored.
type incoming struct {
	envelope    []byte
	message     codec.Message // its body may point into the link's buffer
	destination string
	// key is the topic's name, or the routing key for an exchange.
	key string
	// furtherKeys are more routing keys for an exchange. For a queue, they are the names of
	// more queues.
	furtherKeys []string
	voids       map[string]bool // nil until hasVoid needs it
	// sentTo and groupAndID are as the sender gave them, before Intercept could change them.
	sentTo     string
	groupAndID wire.Key
	// sentAgain says that the message is being sent again on purpose, so no dedup window treats
	// it as a repeat.
	sentAgain bool
	changed   bool // Intercept has changed the envelope
	amqp      bool // see wire.Client
	refusal   error
}

// unpack decodes and checks the messages of a send or a commit. An error from unpack ends the
// link. A fault in a single message does not: it is put in that message's refusal, and
// answered.
func (p *Peer) unpack(op *wire.Op) ([]incoming, error) {
	switch {
	case !wire.ValidID(op.Stream) || op.Seq == 0 || op.Seq > schema.MaxSeq:
		return nil, errors.New("a send needs a stream id of 1 to 64 letters, digits, hyphens or underscores, and a seq from 1")
	case op.Post && !p.Trusted:
		return nil, wire.Denied.Errorf("a node's outbox is its own")
	case op.Size() > wire.MaxBytes:
		return nil, wire.Invalid.Errorf("%d bytes in one operation, and the limit is %d", op.Size(), wire.MaxBytes)
	}
	messages := make([]incoming, len(op.Payloads))
	var last allowedTarget
	for i, envelope := range op.Payloads {
		messages[i].envelope, messages[i].amqp = envelope, op.ForAMQP()
		messages[i].refusal = p.check(&messages[i], &last, op)
	}
	return messages, nil
}

// An allowedTarget is the last destination that the guard allowed. It saves asking again, since
// the next message usually has the same destination.
type allowedTarget struct{ given, clean string }

// check decodes m's envelope and fills in the rest of m. It returns the reason to refuse m, if
// there is one.
func (p *Peer) check(m *incoming, last *allowedTarget, op *wire.Op) (err error) {
	if err := codec.UnmarshalInPlace(m.envelope, &m.message); err != nil {
		return err
	}
	if wire.HasArrayForMap(m.envelope, &m.message) {
		if err := m.encode(&m.message); err != nil {
			return err
		}
	}
	if given := m.message.Destination; given != last.given || given == "" {
		clean, err := wire.CleanTarget(given)
		if err == nil {
			err = p.allow(wire.MaySend, clean)
		}
		if err != nil {
			return err
		}
		*last = allowedTarget{given, clean}
	}
	m.destination, m.sentTo, m.groupAndID = last.clean, last.clean, wire.KeyOf(&m.message)
	m.sentAgain, m.message.Redelivered = m.message.Redelivered, false
	if p.SetUser != nil && p.SetUser(&m.message) {
		if err := m.encode(&m.message); err != nil {
			return err
		}
	}
	if p.Intercept != nil && !op.Post {
		if err := p.intercept(m, op.Client); err != nil {
			return err
		}
	}
	return m.findKey()
}

// encode replaces m's envelope by the encoding of message.
func (m *incoming) encode(message *codec.Message) (err error) {
	m.envelope, err = codec.Marshal(message)
	if err == nil && len(m.envelope) > wire.MaxBytes {
		err = errors.New("it is too large")
	}
	return err
}

// intercept lets the user's hook change m, or refuse it.
func (p *Peer) intercept(m *incoming, from *wire.Client) (err error) {
	own := m.message.Clone() // the hook may write to the body, or keep it
	if err := p.Intercept(from, m.destination, own); err != nil {
		return wire.Rejected.Errorf("node %s rejected the message: %v", p.home.id, err)
	}
	before := m.envelope
	m.destination, err = wire.CleanTarget(own.Destination)
	if m.amqp && m.destination != m.sentTo && strings.HasPrefix(m.destination, wire.QueuePrefix) {
		own.DeleteProperty(wire.KeysProperty) // these keys would name queues that neither the hook nor the guard chose
	}
	m.message = *own
	if err == nil {
		err = m.encode(own)
	}
	if err != nil {
		return wire.Rejected.Errorf("node %s changed the message, and cannot store the result: %v", p.home.id, err)
	}
	m.changed = !bytes.Equal(before, m.envelope)
	return nil
}

func (m *incoming) findKey() (err error) {
	prefix, name := wire.Split(m.destination)
	m.key = name
	if m.amqp && prefix != wire.TopicPrefix {
		m.furtherKeys = wire.KeysOf(&m.message)
	}
	switch {
	case prefix != wire.ExchangePrefix:
	case m.amqp:
		m.key = m.message.RoutingKey
	default:
		m.key, err = wire.CleanKey(m.message.RoutingKey)
	}
	return err
}

// hasVoid reports whether an AMQP client gave m a header of this name that has no value. Such a
// header is not among m's properties.
func (m *incoming) hasVoid(property string) bool {
	if m.voids == nil {
		m.voids = wire.VoidsOf(&m.message)
	}
	return m.voids[property]
}

func expiry(m *codec.Message) wire.Millis {
	if m.Expiration.IsZero() {
		return 0
	}
	return max(1, wire.At(m.Expiration))
}
