package amqp_test

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// A diffPlace is a channel of a connection.
type diffPlace struct {
	conn    int
	channel uint16
}

// The last place alone takes from the queues of dead letters. If one channel gave back
// messages of a queue and of its dead letters at once, the two would race.
var diffPlaces = []diffPlace{{0, 1}, {0, 2}, {1, 1}, {1, 2}, {2, 1}}

var diffUndertaker = diffPlaces[len(diffPlaces)-1]

// diffFeatures are the features that one seed concentrates on. With all of them at once, few
// runs would get deep.
type diffFeatures []string

func (f diffFeatures) has(name string) bool { return slices.Contains(f, name) }

// A diffGenerator chooses each operation by its seed, and by what RabbitMQ has answered so far.
type diffGenerator struct {
	*rand.Rand
	rabbit   *diffServer
	features diffFeatures

	queueNames, exchangeNames, keys []string
	// These are the declarations that RabbitMQ last accepted, and the bindings that were tried.
	queues    map[string]protocol.QueueDeclare
	exchanges map[string]protocol.ExchangeDeclare
	bindings  []diffBinding
	messages  int

	at diffPlace
	ch *diffChannel // at RabbitMQ
}

func newDiffGenerator(seed uint64, rabbit *diffServer) *diffGenerator {
	g := &diffGenerator{
		Rand: rand.New(rand.NewPCG(seed, 0)), rabbit: rabbit,
		queues: map[string]protocol.QueueDeclare{}, exchanges: map[string]protocol.ExchangeDeclare{},
		queueNames: []string{"q1", "q2", "q3"}, exchangeNames: []string{"x1", "x2", "x3"},
		keys: []string{"", "a", "a.b", "a.b.c", "b", "*", "#", "a.*", "a.#", "#.c", "*.b.#"},
	}
	// The seeds rotate through the three causes of death, so that a few seeds meet them all.
	// Limits and expiry stay apart: a message that has both causes dies of the limit at
	// RabbitMQ, and of age at a node.
	g.features = [...]diffFeatures{{"limits", "dead letters"}, {"expiry", "dead letters"}, {"dead letters"}, {"limits", "confirms"}, {"expiry"}}[seed%5]
	rejects := g.features.has("confirms") // which transactions would rule out
	for _, name := range []string{"odd names", "priorities", "transactions", "confirms", "churn", "mistakes"} {
		if g.chance(50) && !g.features.has(name) && (name != "transactions" || !rejects) {
			g.features = append(g.features, name)
		}
	}
	// A quorum queue at RabbitMQ has priorities, and rejects at its limits, in ways of its own.
	if !g.features.has("priorities") && g.chance(40) {
		g.features = append(g.features, "quorum")
	}
	if g.features.has("odd names") {
		odd := []string{" pad ", "~tilde", "queue:kind", "exchange:kind", "e\u0301", "\u00e9", "tab\there", "a/b%20c", "#", "*", "it's", "AMQ.upper", strings.Repeat("long", 60)}
		g.Shuffle(len(odd), func(i, j int) { odd[i], odd[j] = odd[j], odd[i] })
		g.queueNames, g.exchangeNames = odd[:3], odd[2:5]
		g.keys = []string{"", " ", "a", " a ", "A", ".", "a.", ".a", "a..b", "*", "#", "*.*", "#.#", "a.#.b", "a*", "e\u0301", "\u00e9", "a\nb", "\x00", strings.Repeat("k", 255)}
	}
	return g
}

func (g *diffGenerator) chance(percent int) bool { return g.IntN(100) < percent }

// mistake reports whether to ask for something that is likely to be refused.
func (g *diffGenerator) mistake() bool {
	return g.chance(2) || g.features.has("mistakes") && g.chance(8)
}

func diffPick[T any](g *diffGenerator, from ...T) T { return from[g.IntN(len(from))] }

// operations yields about the given number of operations. Each must be played before the next
// is chosen.
func (g *diffGenerator) operations(steps int) iter.Seq[diffOp] {
	return func(yield func(diffOp) bool) {
		for step := range steps {
			if !g.amidPublishing() {
				g.at = diffPick(g, diffPlaces...)
			}
			g.ch = g.rabbit.conn(g.at.conn).channel(g.at.channel)
			if !g.ch.open && !yield(g.op(&protocol.ChannelOpen{})) {
				return
			}
			op := g.next(step)
			for _, op := range append(g.closeSiblings(op.method), op) {
				if !yield(op) {
					return
				}
			}
			if g.ch.open {
				g.accepted(op.method)
			}
		}
	}
}

func (g *diffGenerator) op(m protocol.Method) diffOp {
	return diffOp{conn: g.at.conn, channel: g.at.channel, method: m}
}

func (g *diffGenerator) next(step int) diffOp {
	switch {
	case g.amidPublishing():
		return g.continueTransaction()
	case step < 4:
		return g.op(g.declareExchange())
	case step < 12, len(g.liveQueues()) < 2:
		return g.op(g.declareQueue())
	case step < 15 && g.features.has("dead letters"):
		return g.op(g.declareNamed(g.deadLettersOf(g.queueNames[step-12])))
	case step < 24:
		return g.op(g.bind())
	case g.features.has("confirms") && !g.features.has("transactions") && !g.ch.confirming && g.chance(30):
		return g.op(&protocol.ConfirmSelect{})
	case g.chance(12), g.features.has("churn") && g.chance(30):
		return g.op(g.topology())
	case g.chance(42) && g.mayPublish():
		return g.publish()
	}
	return g.op(g.traffic())
}

// closeSiblings closes a connection's other channels before a method that may end it.
// RabbitMQ closes them all at once, and what one gives back might go to another.
func (g *diffGenerator) closeSiblings(m protocol.Method) (ops []diffOp) {
	var ends bool
	switch m := m.(type) {
	case *protocol.ConnectionClose:
		ends = true
	case *protocol.BasicPublish:
		ends = m.Immediate
	case *protocol.BasicQos:
		ends = m.PrefetchSize != 0
	case *protocol.BasicRecover:
		ends = !m.Requeue
	case *protocol.BasicConsume:
		ends = g.ch.consumer != ""
	case *protocol.QueueDelete:
		ends = g.features.has("quorum") && (m.IfEmpty || m.IfUnused)
	}
	for _, p := range diffPlaces {
		if ends && p.conn == g.at.conn && p != g.at && g.rabbit.conn(p.conn).channel(p.channel).open {
			ops = append(ops, diffOp{conn: p.conn, channel: p.channel, method: &protocol.ChannelClose{ReplyCode: 200}})
		}
	}
	return ops
}

func (g *diffGenerator) accepted(m protocol.Method) {
	switch m := m.(type) {
	case *protocol.QueueDeclare:
		if !m.Passive {
			g.queues[g.ch.lastQueue] = *m
		}
	case *protocol.ExchangeDeclare:
		if !m.Passive {
			g.exchanges[strippedName(m.Exchange)] = *m
		}
	case *protocol.ExchangeDelete:
		delete(g.exchanges, strippedName(m.Exchange))
	}
}

// liveQueues returns the queues that are not for dead letters.
func (g *diffGenerator) liveQueues() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.rabbit.queues)), isForDeadLetters)
}

// clear removes from RabbitMQ all that the seed has made.
func (g *diffGenerator) clear() {
	g.rabbit.disconnect()
	var requests []protocol.Method
	for name := range g.rabbit.queues {
		requests = append(requests, &protocol.QueueDelete{Queue: name})
	}
	for i, name := range g.exchangeNames {
		requests = append(requests, &protocol.ExchangeDelete{Exchange: name}, &protocol.ExchangeDelete{Exchange: g.deadLettersOf(g.queueNames[i])})
	}
	c := g.rabbit.conn(0)
	for _, m := range requests {
		if !c.channel(1).open {
			c.request(1, &protocol.ChannelOpen{}, nil, nil)
		}
		c.request(1, m, nil, nil)
	}
}

// diffTable takes names and values, alternating.
func diffTable(pairs ...any) (t protocol.Table) {
	for pair := range slices.Chunk(pairs, 2) {
		f := protocol.Field{Name: pair[0].(string)}
		switch v := pair[1].(type) {
		case int:
			f.Value = protocol.Int(int64(v))
		case float64:
			f.Value = protocol.Float(v)
		case bool:
			f.Value = protocol.Bool(v)
		case string:
			f.Value = protocol.String(v)
		case protocol.Table:
			f.Value = protocol.TableValue(v)
		case protocol.Value:
			f.Value = v
		}
		t = append(t, f)
	}
	return t
}
