package amqp_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// Each queue has a queue and an exchange to itself for its dead letters, "dead.N". Dead
// letters from two queues would race, and so would they with what is published.
func (g *diffGenerator) deadLettersOf(queue string) string {
	return fmt.Sprint("dead.", slices.Index(g.queueNames, queue))
}

func (g *diffGenerator) sourceOf(deadLetters string) string {
	return g.queueNames[deadLetters[len(deadLetters)-1]-'0']
}

func isForDeadLetters(name string) bool { return strings.HasPrefix(name, "dead.") }

// orDeadLetters returns a name, or at times the name of a place for dead letters.
func (g *diffGenerator) orDeadLetters(percent int, name string) string {
	if g.features.has("dead letters") && g.chance(percent) {
		return g.deadLettersOf(diffPick(g, g.queueNames...))
	}
	return name
}

// withLineEnds at times adds what RabbitMQ strips from some names, and not from others.
func (g *diffGenerator) withLineEnds(name string) string {
	if g.features.has("odd names") && name != "" && len(name) < 100 && g.chance(6) {
		return "\n" + name + "\r\n"
	}
	return name
}

func (g *diffGenerator) declareQueue() protocol.Method {
	return g.declareNamed(g.orDeadLetters(20, diffPick(g, g.queueNames...)))
}

// declareNamed returns a declaration, which mostly has the given name.
func (g *diffGenerator) declareNamed(name string) protocol.Method {
	m := protocol.QueueDeclare{Durable: g.chance(50), Exclusive: g.chance(8), AutoDelete: g.chance(12)}
	switch {
	case g.mistake():
		name = diffPick(g, "amq.mine", "amq.", "amq.rabbitmq.reply-to", g.liveQueue())
	case g.chance(8) && len(g.liveQueues()) < 5:
		name = ""
	}
	m.Arguments = g.queueArguments(name)
	if _, buries := m.Arguments.Get("x-dead-letter-exchange"); buries && (g.features.has("limits") || g.features.has("expiry")) {
		m.AutoDelete = false // at a node, what its last consumer gives back may still become a dead letter
	}
	if g.features.has("quorum") && !isForDeadLetters(name) && g.chance(70) {
		m.Arguments = g.quorumArguments(m.Arguments)
		if !g.mistake() {
			m.Durable, m.Exclusive, m.AutoDelete = true, false, false
		}
	}
	if g.rabbit.queues[name] != nil && !g.mistake() {
		m = g.queues[name]
	}
	if g.mistake() {
		g.spoil(&m)
	}
	m.Queue, m.Passive, m.NoWait = g.withLineEnds(name), g.chance(8), name != "" && g.chance(8)
	m.Passive = m.Passive || g.rabbit.queues[name] == nil && g.hasLeftovers(name)
	return &m
}

// hasLeftovers reports whether channels at RabbitMQ may still have state of a deleted queue.
// They would apply it to a new queue with the same name, and may crash.
func (g *diffGenerator) hasLeftovers(name string) bool {
	_, existed := g.queues[name]
	return existed && g.features.has("quorum") ||
		g.anyChannel(func(ch *diffChannel) bool { return len(ch.heldAtCommit) > 0 && slices.Contains(ch.sources, name) })
}

func (g *diffGenerator) queueArguments(name string) (t protocol.Table) {
	add := func(percent int, key string, values ...any) {
		if g.chance(percent) {
			t = append(t, diffTable(key, diffPick(g, values...))...)
		}
	}
	add(5, "x-queue-mode", "lazy", "default")
	add(5, "x-queue-version", 2)
	add(5, "x-queue-leader-locator", "balanced", "client-local")
	add(5, "x-ha-policy", "all")
	add(5, "x-expires", 3_600_000)
	add(12, "x-single-active-consumer", true)
	if g.features.has("priorities") && !isForDeadLetters(name) { // at a node several arrive at once, and the urgent ones overtake
		add(70, "x-max-priority", 1, 3, 10, 255)
	}
	// A dead letter that came back to a quorum queue would bring its count of deliveries at RabbitMQ.
	cycles := !g.features.has("quorum")
	if isForDeadLetters(name) && !cycles {
		return t
	} else if isForDeadLetters(name) { // a rejection sends a message back, so that it can die again
		return append(t, diffTable("x-dead-letter-exchange", "", "x-dead-letter-routing-key", g.sourceOf(name))...)
	}
	if g.features.has("limits") {
		add(60, "x-max-length", 0, 1, 2, 3, 5)
		add(30, "x-max-length-bytes", 0, 10, 30, 10_000)
		if !g.features.has("transactions") { // a rejection undoes all of one at a node, and part of one at RabbitMQ
			add(70, "x-overflow", "drop-head", "reject-publish", "reject-publish-dlx")
		}
	}
	if _, ranks := t.Get("x-max-priority"); g.features.has("expiry") && !ranks { // RabbitMQ expires by priority
		add(50, "x-message-ttl", 0)
	} else {
		add(10, "x-message-ttl", 3_600_000)
	}
	if g.features.has("dead letters") && slices.Contains(g.queueNames, name) {
		dead, itself := g.deadLettersOf(name), name
		if !cycles || g.features.has("priorities") || g.features.has("expiry") { // the letter would race with the room that it leaves
			itself = dead
		}
		t = append(t, diffPick(g,
			diffTable("x-dead-letter-exchange", "", "x-dead-letter-routing-key", dead),
			diffTable("x-dead-letter-exchange", "", "x-dead-letter-routing-key", diffPick(g, dead, dead, itself)),
			diffTable("x-dead-letter-exchange", dead, "x-dead-letter-routing-key", diffPick(g, g.keys...)),
			diffTable("x-dead-letter-exchange", dead),
		)...)
	}
	return t
}

// quorumArguments leaves out what those queues refuse, and what works otherwise there at
// RabbitMQ: limits are applied only roughly, and priority chooses the single active consumer.
func (g *diffGenerator) quorumArguments(classic protocol.Table) protocol.Table {
	t := slices.DeleteFunc(classic, func(f protocol.Field) bool {
		return slices.Contains([]string{
			"x-queue-mode", "x-queue-version", "x-max-length", "x-max-length-bytes", "x-overflow", "x-message-ttl", "x-single-active-consumer",
		}, f.Name)
	})
	if g.chance(60) {
		t = append(t, diffTable("x-delivery-limit", diffPick(g, -1, 0, 1, 2))...)
	}
	return append(t, diffTable("x-queue-type", "quorum")...)
}

// spoil makes a declaration invalid, or different from the last.
func (g *diffGenerator) spoil(m *protocol.QueueDeclare) {
	switch g.IntN(8) {
	case 0:
		m.Durable = !m.Durable
	case 1:
		m.Exclusive = !m.Exclusive
	case 2:
		m.AutoDelete = !m.AutoDelete
	case 3:
		m.Arguments = nil
	default:
		bad := diffTable(
			diffPick(g, "x-expires", "x-message-ttl", "x-max-length", "x-max-length-bytes", "x-max-priority", "x-overflow",
				"x-dead-letter-exchange", "x-dead-letter-routing-key", "x-dead-letter-strategy", "x-queue-mode", "x-queue-version",
				"x-single-active-consumer", "x-queue-leader-locator", "x-quorum-initial-group-size", "x-max-in-memory-length", "x-max-age", "x-unknown"),
			diffPick[any](g, -1, 400_000_000_000, "many", "1", 1.5, nil))
		m.Arguments = slices.Concat(bad, slices.DeleteFunc(slices.Clone(m.Arguments), func(f protocol.Field) bool { return f.Name == bad[0].Name }))
	}
}

func (g *diffGenerator) declareExchange() protocol.Method {
	name := g.orDeadLetters(35, diffPick(g, g.exchangeNames...))
	m := protocol.ExchangeDeclare{
		Type: diffPick(g, "direct", "fanout", "topic", "headers"), Durable: g.chance(50), AutoDelete: g.chance(15), Internal: g.chance(8),
	}
	switch {
	case isForDeadLetters(name):
		m.Type = diffPick(g, m.Type, "fanout")
	case g.chance(35):
		m.Arguments = diffTable("alternate-exchange", diffPick(g, g.anyExchange(), g.anyExchange(), "", "missing"))
	}
	if before, ok := g.exchanges[name]; ok && !g.mistake() {
		m = before
	}
	if g.mistake() {
		switch g.IntN(3) {
		case 0:
			name = diffPick(g, "", "amq.mine", "amq.direct", "amq.fanout", "amq.topic", "amq.headers", "amq.match")
		case 1:
			m.Type = diffPick(g, "no such type", "Direct ")
		case 2:
			m.Arguments = diffTable("alternate-exchange", 1)
		}
	}
	m.Exchange, m.Passive, m.NoWait = g.withLineEnds(name), g.chance(10), g.chance(8)
	return &m
}
