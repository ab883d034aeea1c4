package amqp_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

func (g *diffGenerator) mayPublish() bool {
	switch ch := g.ch; {
	case ch.inTransaction && len(ch.held) < len(ch.heldAtCommit) && ch.consumer != "":
		return false // the message would race with the room that the commit gives the consumer
	case ch.hasUncommitted && (g.features.has("priorities") || g.features.has("quorum")):
		return false // a node stores them at once, so the urgent ones overtake
	case g.features.has("quorum"):
		// One at a time: RabbitMQ's quorum queues deliver again in the order of return, and not
		// in that of arrival.
		return !slices.ContainsFunc(g.liveQueues(), func(name string) bool {
			return g.declaredWith(name, "x-queue-type") && g.rabbit.queues[name].ready > 0
		}) && !g.anyChannel(func(ch *diffChannel) bool { return len(ch.heldAtCommit) > 0 })
	}
	return true
}

func (g *diffGenerator) anyChannel(is func(*diffChannel) bool) bool {
	return slices.ContainsFunc(diffPlaces, func(p diffPlace) bool { return is(g.rabbit.conn(p.conn).channel(p.channel)) })
}

func (g *diffGenerator) publish() diffOp {
	m := &protocol.BasicPublish{RoutingKey: g.liveQueue(), Mandatory: g.chance(50), Immediate: g.mistake() && g.chance(10)}
	if g.chance(55) {
		m.Exchange, m.RoutingKey = g.exchangeArgument(), diffPick(g, g.keys...)
	}
	if len(g.bindings) > 0 && m.Exchange != "" && g.chance(50) {
		b := diffPick(g, g.bindings...)
		if _, declared := g.exchanges[b.source]; declared && !isForDeadLetters(b.source) {
			m.Exchange, m.RoutingKey = b.source, b.key
		}
	}
	e, declared := g.exchanges[m.Exchange]
	if e.Internal && g.ch.inTransaction { // a node refuses it only at the commit
		m.Exchange = "amq.fanout"
	}
	p := g.properties()
	if !declared && g.mistake() && g.chance(40) { // with two faults, either may be named
		m.Exchange = ""
		g.spoilProperties(p)
	}
	g.messages++
	op := g.op(m)
	op.properties = p.Append(nil)
	op.body = []byte(fmt.Sprint("m", g.messages) + strings.Repeat(".", diffPick(g, 0, 0, 0, 0, 3, 10, 2*diffFrameMax)))
	if g.chance(3) {
		op.body = nil
	}
	return op
}

func (g *diffGenerator) properties() *protocol.Properties {
	p := &protocol.Properties{
		ContentType: diffPick(g, "text/plain", "application/json", ""), ContentEncoding: "gzip", DeliveryMode: diffPick[uint8](g, 1, 2, 2),
		CorrelationID: diffPick(g, "c", " c ", "\xff"), ReplyTo: diffPick(g, "answers", "~odd"), MessageID: "the same", Timestamp: 1_700_000_000,
		Type: "order", AppID: "app", Expiration: "3600000", Priority: diffPick[uint8](g, 0, 1, 2, 3, 4),
	}
	has := func(percent int, flags protocol.Flags) {
		if g.chance(percent) {
			p.Flags |= flags
		}
	}
	has(50, protocol.HasDeliveryMode)
	for _, flag := range []protocol.Flags{
		protocol.HasContentType, protocol.HasContentEncoding, protocol.HasCorrelationID, protocol.HasReplyTo, protocol.HasMessageID,
		protocol.HasTimestamp, protocol.HasType, protocol.HasAppID, protocol.HasPriority, protocol.HasExpiration,
	} {
		has(8, flag)
	}
	if g.features.has("priorities") {
		p.Priority = diffPick[uint8](g, 0, 1, 2, 4, 5, 9, 10, 200)
		has(70, protocol.HasPriority)
	}
	if g.features.has("expiry") && !g.features.has("quorum") && !g.ch.inTransaction && g.staysAtHead() {
		// RabbitMQ keeps, and counts, an expired message until it is at the head of its queue.
		p.Expiration = "0"
		has(30, protocol.HasExpiration)
	}
	if g.chance(55) {
		p.Headers, p.Flags = protocol.TableValue(g.headers()), p.Flags|protocol.HasHeaders
	}
	return p
}

// staysAtHead reports whether a new message will never wait behind another, even if requeued.
func (g *diffGenerator) staysAtHead() bool {
	return !slices.ContainsFunc(g.liveQueues(), func(name string) bool { return g.rabbit.queues[name].ready > 0 }) &&
		!g.anyChannel(func(ch *diffChannel) bool { return ch.consumer != "" && !ch.noAck && !isForDeadLetters(ch.queue) })
}

func (g *diffGenerator) headers() (t protocol.Table) {
	add := func(percent int, name string, values ...any) {
		if g.chance(percent) {
			t = append(t, diffTable(name, diffPick(g, values...))...)
		}
	}
	keys := func() protocol.Value {
		return protocol.Array(protocol.String(diffPick(g, g.keys...)), protocol.String(g.liveQueue()))
	}
	add(50, "a", 1, 1, 2, "1", 1.0, nil)
	add(40, "b", "text", "other", "")
	add(15, "c", true, false)
	add(15, "d", 1.5, protocol.Timestamp(5), protocol.Array(protocol.Int(1), protocol.Value{}))
	add(20, "x-e", 1, 2)
	add(10, "nested", diffTable("a", 1), diffTable("a", 2))
	add(7, "CC", keys())
	if _, copied := t.Get("CC"); !copied || !g.features.has("dead letters") { // with both, RabbitMQ may reorder the keys in x-death
		add(7, "BCC", keys())
	}
	return t
}

func (g *diffGenerator) spoilProperties(p *protocol.Properties) {
	switch g.IntN(3) {
	case 0:
		p.Expiration, p.Flags = diffPick(g, "soon", "-1", ""), p.Flags|protocol.HasExpiration
	case 1:
		p.Headers, p.Flags = protocol.TableValue(diffTable(diffPick(g, "CC", "BCC"), "not an array")), p.Flags|protocol.HasHeaders
	case 2:
		p.UserID, p.Flags = "another", p.Flags|protocol.HasUserID
	}
}

// amidPublishing reports whether the channel has messages to commit. Nothing else happens
// until it has: RabbitMQ routes them as they are published, and a node at the commit.
func (g *diffGenerator) amidPublishing() bool { return g.ch != nil && g.ch.hasUncommitted }

func (g *diffGenerator) continueTransaction() diffOp {
	switch n := g.IntN(100); {
	case n < 35 && g.mayPublish():
		return g.publish()
	case n < 50 && len(g.ch.held) > 0 && g.ch.consumer == "":
		return g.op(&protocol.BasicAck{DeliveryTag: diffPick(g, g.ch.held...)})
	case n < 85:
		return g.op(&protocol.TxCommit{})
	case n < 97:
		return g.op(&protocol.TxRollback{})
	}
	return g.op(&protocol.ChannelClose{ReplyCode: 200})
}
