package amqp_test

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// traffic returns any request of the classes basic, confirm and tx but a publish, or a close.
func (g *diffGenerator) traffic() protocol.Method {
	for {
		if m := g.tryTraffic(); m != nil {
			return m
		}
	}
}

func (g *diffGenerator) tryTraffic() protocol.Method {
	ch := g.ch
	switch n := g.IntN(100); {
	case n < 18:
		return &protocol.BasicGet{Queue: g.source(), NoAck: g.chance(20)}
	case n < 28:
		return g.consume()
	case n < 70 && (len(ch.held) > 0 || g.mistake() && g.chance(20)):
		return g.settle()
	case n < 70:
	case n < 73 && (ch.consumer != "" || g.chance(20)):
		return &protocol.BasicCancel{ConsumerTag: g.consumerTag(), NoWait: g.chance(15)}
	case n < 73:
	case n < 78:
		// RabbitMQ has no global limit for quorum queues. To a new one it charges what the
		// channel has from basic.get, and never gives that back.
		global := !g.features.has("quorum") && len(ch.heldAtCommit) == 0 && g.chance(40)
		m := &protocol.BasicQos{PrefetchCount: diffPick[uint16](g, 0, 1, 1, 2, 3), Global: global}
		if g.mistake() {
			m.PrefetchSize = 1000
		}
		return m
	case n < 80 && !g.mayRequeue():
	case n < 80 && g.chance(75):
		return &protocol.BasicRecover{Requeue: !g.mistake()}
	case n < 80:
		return &protocol.BasicRecoverAsync{Requeue: true}
	case n < 81:
		return &protocol.ChannelClose{ReplyCode: 200}
	case n < 82 && g.chance(40):
		return &protocol.ConnectionClose{ReplyCode: 200}
	case n < 82:
	case n < 88 && g.features.has("confirms") && (!ch.inTransaction && !ch.confirming || g.mistake()):
		return &protocol.ConfirmSelect{NoWait: g.chance(20)}
	case n < 88:
	case n < 90 && g.features.has("transactions") && (!ch.confirming || g.mistake()):
		return &protocol.TxSelect{}
	case ch.inTransaction || g.mistake() && g.chance(20):
		return diffPick[protocol.Method](g, &protocol.TxCommit{}, &protocol.TxCommit{}, &protocol.TxCommit{}, &protocol.TxRollback{})
	}
	return nil
}

// source returns a queue to take messages from.
func (g *diffGenerator) source() string {
	if g.at != diffUndertaker || !g.features.has("dead letters") {
		return g.queueArgument()
	}
	for range 5 {
		if name := g.orDeadLetters(100, ""); g.rabbit.queues[name] != nil {
			return name
		}
	}
	return "missing"
}

// declaredWith reports whether the queue that a request names has an argument.
func (g *diffGenerator) declaredWith(queue, argument string) bool {
	_, has := g.queues[cmp.Or(queue, g.ch.lastQueue)].Arguments.Get(argument)
	return has
}

// consumerTag returns the tag of the channel's consumer, or else a new tag.
func (g *diffGenerator) consumerTag() string {
	return cmp.Or(g.ch.consumer, fmt.Sprint("c", g.IntN(1e6)))
}

// consume gives a channel one consumer at a time: with two, their queues would race for
// delivery tags. Each channel's consumer has its own priority, which decides who gets a
// message.
func (g *diffGenerator) consume() protocol.Method {
	m := &protocol.BasicConsume{
		Queue: g.source(), ConsumerTag: g.consumerTag(), NoAck: g.chance(15), NoWait: g.chance(8), NoLocal: g.chance(8),
	}
	if !g.declaredWith(strippedName(m.Queue), "x-single-active-consumer") { // a node's take turns in order of arrival
		m.Arguments = diffTable("x-priority", slices.Index(diffPlaces, g.at)-1)
	}
	m.Exclusive = g.chance(8) && !g.declaredWith(m.Queue, "x-queue-type") // RabbitMQ's quorum queues ignore it
	if g.ch.consumer != "" && (m.Queue == "" || !g.mistake()) {
		return nil
	}
	return m
}

// mayRequeue is false for a consumer under a global limit. At RabbitMQ, a message that such a
// consumer gives back races with the next message in the queue.
func (g *diffGenerator) mayRequeue() bool { return g.ch.consumer == "" || !g.ch.hasGlobalLimit }

func (g *diffGenerator) settle() protocol.Method {
	tag, multiple := diffPick[uint64](g, 0, 1, 2, 1000), g.chance(30)
	if len(g.ch.held) > 0 && !g.mistake() {
		tag = diffPick(g, g.ch.held...)
	}
	if multiple && g.chance(20) {
		tag = 0
	}
	requeue := g.chance(55) && g.mayRequeue()
	switch n := g.IntN(3); {
	case n == 0, g.ch.inTransaction && !requeue && len(g.ch.held) < len(g.ch.heldAtCommit): // RabbitMQ reorders a commit's rejections
		return &protocol.BasicAck{DeliveryTag: tag, Multiple: multiple}
	case n == 1:
		if !requeue && g.features.has("priorities") { // RabbitMQ would dead-letter them by priority
			multiple = false
		}
		return &protocol.BasicNack{DeliveryTag: tag, Multiple: multiple, Requeue: requeue}
	}
	return &protocol.BasicReject{DeliveryTag: tag, Requeue: requeue}
}
