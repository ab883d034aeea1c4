package topology

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"math"
	"strings"

	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func (c *Channel) declareQueue(ctx context.Context, m *protocol.QueueDeclare) (protocol.Method, error) {
	var (
		d   session.Description
		err error
	)
	name := withoutLineEnds(m.Queue)
	switch {
	case strings.HasPrefix(m.Queue, envelope.ReplyTo):
		d, err = c.describeReplyQueue(ctx, name)
	case m.Passive:
		d, err = c.Session.Describe(ctx, envelope.Queue(name))
	case strings.HasPrefix(name, reservedPrefix):
		return nil, reserved("queue", name)
	case name != "":
		d, err = c.ensureQueue(ctx, name, m)
	case typeOf(m.Arguments).text == quorum:
		return nil, protocol.PreconditionFailed.Errorf("Cannot declare a server-named queue for type rabbit_quorum_queue")
	default:
		name = newQueueName()
		d, err = c.createQueue(ctx, name, m)
	}
	if err != nil {
		return nil, c.Refusal(err, envelope.Queue(name))
	}
	c.lastQueue = name
	return &protocol.QueueDeclareOk{Queue: name, MessageCount: count(d.Ready), ConsumerCount: count(int64(d.Consumers))}, nil
}

func count(n int64) uint32 { return uint32(min(n, math.MaxUint32)) }

func newQueueName() string {
	var random [16]byte
	rand.Read(random[:])
	return "amq.gen-" + base64.RawURLEncoding.EncodeToString(random[:])
}

// describeReplyQueue creates nothing. A responder declares the name that it is to reply
// to, in order to learn whether the requester is still there.
func (c *Channel) describeReplyQueue(ctx context.Context, name string) (session.Description, error) {
	if name != envelope.ReplyTo {
		_, err := c.Session.Describe(ctx, envelope.Queue(name))
		if err != nil && !errors.Is(err, wire.Locked) {
			return session.Description{}, err
		}
	}
	return session.Description{Description: wire.Description{Consumers: 1}}, nil
}

// ensureQueue creates a queue unless it exists. It looks first, because looking needs no write
// and no right to declare.
func (c *Channel) ensureQueue(ctx context.Context, name string, m *protocol.QueueDeclare) (session.Description, error) {
	d, err := c.Session.Describe(ctx, envelope.Queue(name))
	switch {
	case c.mustCreate(envelope.Queue(name), &d, err):
		return c.createQueue(ctx, name, m)
	case err != nil, d.Queue.Name == "": // an older linked node tells only that it has the queue
		return d, err
	}
	return d, compareQueue(&d.Queue, m, c.labelOf("queue", name))
}

func (c *Channel) createQueue(ctx context.Context, name string, m *protocol.QueueDeclare) (session.Description, error) {
	label := c.labelOf("queue", name)
	if err := checkQueue(m, label); err != nil {
		return session.Description{}, err
	}
	def := queueFor(m.Arguments)
	def.Name, def.Storage, def.AutoDelete = bareName(envelope.Queue(name)), storageOf(isDurable(m)), m.AutoDelete
	def.Arguments = string(newRecord(isDurable(m), m.Arguments, argumentsOf[typeOf(m.Arguments).text]))
	if m.Exclusive {
		def.Session = "own" // the session puts its id here
	}
	d, err := c.Session.Create(ctx, &wire.Resources{Queues: []wire.Queue{def}})
	switch {
	case err != nil:
		return d, err
	case !d.Created: // another client was first
		return d, compareQueue(&d.Queue, m, label)
	case IsQuorum(&def) && !d.Replicated && c.Logger != nil:
		cmp.Or(c.Unreplicated, new(ratelog.Limiter)).Warn(c.Logger,
			"a quorum queue has only one copy: this node is not part of a replica set", "queue", def.Name)
	}
	return d, nil
}

// isDurable is false for an exclusive queue, which cannot outlast its connection.
func isDurable(m *protocol.QueueDeclare) bool { return m.Durable && !m.Exclusive }

// checkQueue checks the declaration of a new queue.
func checkQueue(m *protocol.QueueDeclare, label string) error {
	if v := valueIn(m.Arguments, deadLetterExchange); v.given() && v.kind != stringKind {
		return invalidType(v, deadLetterExchange, label)
	}
	if err := checkArguments(m.Arguments, label); err != nil {
		return err
	}
	if typeOf(m.Arguments).text == quorum {
		const invalid = "invalid property '%s' for %s"
		switch {
		case m.AutoDelete:
			return protocol.PreconditionFailed.Errorf(invalid, "auto-delete", label)
		case m.Exclusive:
			return protocol.PreconditionFailed.Errorf(invalid, "exclusive-owner", label)
		case !m.Durable:
			return protocol.PreconditionFailed.Errorf(invalid, "non-durable", label)
		}
	}
	return checkSupported(m.Arguments, label)
}

func invalidType(v value, name, label string) error {
	return protocol.PreconditionFailed.Errorf("invalid type '%s' for arg '%s' in %s", v.kind, name, label)
}

// compareQueue returns nil if m is equivalent to q. The queue must not belong to another
// session.
func compareQueue(q *wire.Queue, m *protocol.QueueDeclare, label string) error {
	if m.Exclusive != (q.Session != "") {
		return locked(label)
	}
	r, c := record(q.Arguments), comparison{label: label}
	c.compare("durable", boolValue(isDurable(m)), boolValue(r.durable(q.Storage)))
	c.compare("auto_delete", boolValue(m.AutoDelete), boolValue(q.AutoDelete))
	if r == "" {
		compareSettings(&c, q, m.Arguments)
		return cmp.Or(c.refusal, checkQueue(m, label))
	}
	typ := classic
	if IsQuorum(q) {
		typ = quorum
	}
	for _, name := range argumentsOf[typ] {
		if name == queueType {
			c.compare(name, typeOf(m.Arguments), stringValue(typ))
		} else {
			c.compare(name, valueIn(m.Arguments, name), r.value(name))
		}
	}
	return cmp.Or(c.refusal, checkSupported(m.Arguments, label))
}

// compareSettings compares the arguments with a queue that no AMQP client declared. The
// queue's settings are accepted, as a policy's are in RabbitMQ, unless the client asks for
// different ones.
func compareSettings(c *comparison, q *wire.Queue, arguments protocol.Table) {
	for _, name := range argumentsOf[classic] {
		current, isSetting := settingOf(q, name)
		if received := valueIn(arguments, name); isSetting && received.given() {
			c.compare(name, received, current)
		}
	}
}
