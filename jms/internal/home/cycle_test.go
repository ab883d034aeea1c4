package home

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const tangleQueues = 4

// A queueCycle is some queues with random limits, whose dead letters go to each other.
type queueCycle struct {
	*testPeer
	random *rand.Rand
	// lastTags has the tag of each queue's consumer's last delivery.
	lastTags [tangleQueues]uint64
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (c *queueCycle) anyQueue() string { return fmt.Sprint(c.random.IntN(tangleQueues)) }

func (c *queueCycle) settings(name string) wire.Queue {
	r := c.random
	q := wire.Queue{
		Name: name, Storage: []string{wire.Durable, wire.Transient}[name[0]%4/3], AckTimeout: -1, MaxDeliveries: 2, KeepExpired: true,
		MaxLength: oneOf[int64](r, 0, -1, 2, 9), MaxLengthBytes: oneOf[int64](r, 0, 0, 30), MaxAge: oneOf[wire.Millis](r, 0, 0, -1, 700),
		Overflow: oneOf(r, "", "", wire.RejectNew, wire.DeadLetterNew), MaxPriority: oneOf(r, 0, -1, 3, 40), Ordered: r.IntN(4) == 0,
	}
	switch r.IntN(4) {
	case 0:
		q.DeadLetters = c.anyQueue()
	case 1:
		q.DeadLetterExchange, q.DeadLetterKey = wire.DefaultExchange, c.anyQueue()
	default:
		q.DeadLetterExchange = "all"
	}
	return q
}

func (c *queueCycle) anySend(stream string) wire.Op {
	r := c.random
	op := wire.Op{Kind: oneOf(r, wire.Send, wire.Send, wire.Commit), Stream: stream, Seq: 1, Client: &wire.Client{AMQP: r.IntN(2) == 0}}
	for range 1 + r.IntN(6) {
		op.Payloads = append(op.Payloads, envelope(c.t, strings.Repeat("x", r.IntN(12)), func(m *codec.Message) {
			m.Destination = oneOf(r, "exchange:all", "queue:"+c.anyQueue(), "queue:"+c.anyQueue())
			m.SetPriority(r.IntN(10))
			m.SetProperty(wire.GroupProperty, codec.StringValue(oneOf(r, "", "a", "b")))
			m.DeliveryTime = time.Now().Add(oneOf(r, 0, 0, 0, time.Second))
			m.Expiration = time.Now().Add(oneOf(r, time.Hour, time.Hour, 0, time.Second))
		}))
	}
	return op
}

func (c *queueCycle) anyOp(stream string) wire.Op {
	r := c.random
	queue := r.IntN(tangleQueues)
	switch consumer := uint64(1 + queue); r.IntN(12) {
	case 0:
		return wire.Op{Kind: wire.Declare, Resources: &wire.Resources{Queues: []wire.Queue{c.settings(fmt.Sprint(queue))}}}
	case 1, 2, 3:
		return wire.Op{Kind: wire.Credit, Consumer: consumer, Credit: 1 + r.IntN(3)}
	case 4, 5, 6, 7:
		last := c.lastTags[queue]
		return wire.Op{Kind: oneOf(r, wire.Ack, wire.Bury, wire.Bury, wire.Return, wire.Recover, wire.Reject), Consumer: consumer, Tags: []uint64{last - 2, last - 1, last}}
	case 8:
		return wire.Op{Kind: oneOf(r, wire.Redrive, wire.Redrive, wire.Purge), Destination: fmt.Sprint("queue:", queue)}
	default:
		return c.anySend(stream)
	}
}

// check compares what a queue says is ready with what it has.
func (c *queueCycle) check(q *queue) {
	var found amount
	count := func(m *backlog.Message) bool {
		if decoded := q.backlog.Decode(m); !q.backlog.IsHeld(m.Position) {
			found = found.plus(amount{1, uint64(wire.BodySize(&decoded))})
		}
		return true
	}
	q.backlog.Scan(0, count)
	q.backlog.ScanAside(0, count)
	if q.MaxLengthBytes == 0 {
		found.bytes = 0
	}
	require.Equal(c.t, found, q.ready(), "queue %s", q.Name)
	require.False(c.t, q.needsTrim() && q.backlog.Free() > 0, "queue %s is over its limit", q.Name)
}

// A message that moved twice would have lost its body, which stops the Home. Dead letters
// that went round with no pause would keep the bubble from coming to rest.
func TestQueuesThatFeedEachOtherKeepTheirLimitsAndCounts(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				h := openHome(t, newDisk())
				c := &queueCycle{testPeer: connect(t, h, wire.Greeting{Node: h.ID(), Features: wire.Features()}), random: rand.New(rand.NewPCG(seed, 0))}
				res := &wire.Resources{Exchanges: []wire.Exchange{{Name: "all", Kind: wire.Fanout}}}
				for _, name := range numbered(tangleQueues) {
					res.Queues = append(res.Queues, c.settings(name))
				}
				res.Bindings = []wire.Binding{{Exchange: "all", Queue: c.anyQueue()}, {Exchange: "all", Queue: c.anyQueue()}}
				require.Nil(t, only(t, wire.Reply, c.send(wire.Op{Kind: wire.Declare, ID: 1, Resources: res})).Error)
				for i := range uint64(tangleQueues) {
					c.send(wire.Op{Kind: wire.Attach, Consumer: 1 + i, Destination: fmt.Sprint("queue:", i)})
				}
				for step := range 100 {
					for _, op := range c.send(c.anyOp(fmt.Sprint("a", step)), c.anyOp(fmt.Sprint("b", step)), c.anyOp(fmt.Sprint("c", step))) {
						if op.Kind == wire.Deliver {
							c.lastTags[op.Consumer-1] = op.Attempts[len(op.Attempts)-1].Tag
						}
					}
					require.NoError(t, h.turn(func() {
						for _, q := range h.queues {
							c.check(q)
						}
					}))
					time.Sleep(oneOf(c.random, 0, 300*time.Millisecond))
				}
			})
		})
	}
}
