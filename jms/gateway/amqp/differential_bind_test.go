package amqp_test

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

type diffBinding struct {
	source, target, key string
	toQueue             bool
	arguments           protocol.Table
}

// diffConditions all differ in what they match. Bindings that differ only in arguments
// with no effect are two at RabbitMQ, and one at a node.
var diffConditions = []protocol.Table{
	nil,
	diffTable("x-match", "any"),
	diffTable("a", 1),
	diffTable("a", nil),
	diffTable("b", "text"),
	diffTable("x-match", "all", "a", 1, "b", "text"),
	diffTable("x-match", "any", "a", 2, "b", "text"),
	diffTable("x-match", "any", "c", true, "d", 1.5),
	diffTable("x-match", "all", "a", 2, "x-e", 1),
	diffTable("x-match", "all-with-x", "x-e", 1),
	diffTable("x-match", "any-with-x", "a", 1, "x-e", 1),
	diffTable("nested", diffTable("a", 1)),
}

func (g *diffGenerator) topology() protocol.Method {
	switch n := g.IntN(100); {
	case n < 22:
		return g.declareQueue()
	case n < 38:
		return g.declareExchange()
	case n < 70:
		return g.bind()
	case n < 82:
		return g.unbind()
	case n < 88:
		return &protocol.QueuePurge{Queue: g.orDeadLetters(20, g.queueArgument()), NoWait: g.chance(10)}
	case n < 95:
		return &protocol.QueueDelete{Queue: g.orDeadLetters(10, g.queueArgument()), IfUnused: g.chance(35), IfEmpty: g.chance(35), NoWait: g.chance(10)}
	}
	return &protocol.ExchangeDelete{Exchange: g.exchangeArgument(), IfUnused: g.chance(50), NoWait: g.chance(10)}
}

func (g *diffGenerator) liveQueue() string {
	if live := g.liveQueues(); len(live) > 0 {
		return diffPick(g, live...)
	}
	return g.queueNames[0]
}

// queueArgument names a queue that is not for dead letters, in any of the ways.
func (g *diffGenerator) queueArgument() string {
	switch {
	case g.mistake():
		return diffPick(g, "missing", diffPick(g, g.queueNames...))
	case !isForDeadLetters(g.ch.lastQueue) && !strings.HasPrefix(g.ch.lastQueue, "amq.rabbitmq.") && (g.mistake() || g.ch.lastQueue != "" && g.chance(15)):
		return ""
	}
	return g.withLineEnds(g.liveQueue())
}

func (g *diffGenerator) anyExchange() string {
	if g.chance(20) {
		return diffPick(g, "amq.direct", "amq.fanout", "amq.topic", "amq.headers")
	}
	return diffPick(g, g.exchangeNames...)
}

// exchangeArgument mostly names an exchange that has been declared.
func (g *diffGenerator) exchangeArgument() string {
	if g.mistake() {
		return diffPick(g, "", "missing", g.anyExchange())
	}
	for {
		name := g.anyExchange()
		if _, declared := g.exchanges[name]; declared || strings.HasPrefix(name, "amq.") {
			return g.withLineEnds(name)
		}
	}
}

func (g *diffGenerator) newBinding() diffBinding {
	b := diffBinding{source: g.exchangeArgument(), target: g.queueArgument(), toQueue: true, key: diffPick(g, g.keys...)}
	if dead := g.orDeadLetters(25, ""); dead != "" {
		b.source, b.target = dead, dead
	} else if g.chance(22) {
		b.target, b.toQueue = g.exchangeArgument(), false
	}
	if strings.Contains(b.source, "amq.") && strings.Contains(b.target, "amq.") && !b.toQueue {
		b.target = g.exchangeNames[0] // or the binding would outlast the seed
	}
	switch source := strippedName(b.source); {
	case source != "amq.headers" && g.exchanges[source].Type != "headers":
		if b.key == "a" {
			b.arguments = diffTable("x-match", "ignored", "a", 1)
		}
	case g.mistake():
		b.arguments = diffTable("x-match", diffPick[any](g, "some", "ALL", 1))
	default:
		b.arguments = slices.Clone(diffPick(g, diffConditions...))
	}
	return b
}

func (g *diffGenerator) bind() protocol.Method {
	b := g.newBinding()
	known := b
	if b.toQueue && b.target == "" {
		known.target, known.key = cmp.Or(g.ch.lastQueue, "missing"), cmp.Or(b.key, g.ch.lastQueue)
	}
	g.bindings = append(g.bindings, known)
	if b.toQueue {
		return &protocol.QueueBind{Exchange: b.source, Queue: b.target, RoutingKey: b.key, Arguments: b.arguments, NoWait: g.chance(8)}
	}
	return &protocol.ExchangeBind{Source: b.source, Destination: b.target, RoutingKey: b.key, Arguments: b.arguments, NoWait: g.chance(8)}
}

func (g *diffGenerator) unbind() protocol.Method {
	b := g.newBinding()
	if len(g.bindings) > 0 && g.chance(80) {
		b = diffPick(g, g.bindings...)
		slices.Reverse(b.arguments) // their order does not count
	}
	if b.toQueue {
		return &protocol.QueueUnbind{Exchange: b.source, Queue: b.target, RoutingKey: b.key, Arguments: b.arguments}
	}
	return &protocol.ExchangeUnbind{Source: b.source, Destination: b.target, RoutingKey: b.key, Arguments: b.arguments, NoWait: g.chance(8)}
}
