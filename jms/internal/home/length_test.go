package home

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func numbered(count int) (texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprint(i))
	}
	return texts
}

func TestConsumerThatIsReadyTakesMessagesBeforeTheyCount(t *testing.T) {
	all := numbered(3010)
	for name, c := range map[string]struct {
		wire.Queue
		left []string
	}{
		"drop the oldest": {wire.Queue{MaxLength: 2}, all[3008:]},
		"zero length":     {wire.Queue{MaxLength: -1}, nil},
		"zero bytes":      {wire.Queue{MaxLengthBytes: -1}, nil},
		"zero age":        {wire.Queue{MaxAge: -1}, nil},
		"reject":          {wire.Queue{MaxLength: 2, Overflow: wire.RejectNew}, all[3000:3002]},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				c.Name, c.DropDeadLetters = "orders", true
				p := connect(t, openHome(t, newDisk(), c.Queue), wire.Greeting{Node: "a"})
				p.send(attachOp(1, 3000))
				assert.Equal(t, all[:3000], texts(t, p.send(sendOp(t, "s", 1, all...))...))
				assert.Equal(t, c.left, texts(t, p.send(attachOp(2, 100))...))
			})
		})
	}
}

func TestLaterRequestOfTheSameTurnFindsTheLimitsKept(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p := connect(t, openHome(t, newDisk(), wire.Queue{Name: "orders", MaxLength: 1}), wire.Greeting{Node: "a"})
		assert.Equal(t, []string{"c"}, texts(t, p.send(sendOp(t, "s", 1, "a", "b", "c"), attachOp(1, 10))...))

		p = connect(t, openHome(t, newDisk(), wire.Queue{Name: "orders", MaxAge: -1}), wire.Greeting{Node: "a"})
		assert.Empty(t, texts(t, p.send(sendOp(t, "s", 1, "a"), attachOp(1, 10))...))
		assert.Equal(t, []string{"b"}, texts(t, p.send(sendOp(t, "s", 2, "b"))...))
		assert.Empty(t, texts(t, p.send(settleOp(wire.Return, 1))...), "it has had its chance")
	})
}

func TestCommitMayExceedALimitByWhatConsumersAreReadyFor(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p := connect(t, openHome(t, newDisk(), wire.Queue{Name: "orders", MaxLength: 2, Overflow: wire.RejectNew}), wire.Greeting{Node: "a"})
		p.send(attachOp(1, 3))
		commit := sendOp(t, "s", 1, numbered(6)...)
		commit.Kind = wire.Commit
		assert.Equal(t, wire.Overflowed, only(t, wire.Refuse, p.send(commit)).Error.Code)
		commit.Payloads = commit.Payloads[:5]
		assert.Equal(t, numbered(3), texts(t, p.send(commit)...))
	})
}

func TestOnlyAnAMQPClientsExpiredMessageGoesToAConsumerThatIsReady(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk(), wire.Queue{Name: "orders"})
		p := connect(t, h, wire.Greeting{Node: h.ID()})
		p.send(attachOp(1, 1))
		expired := func(m *codec.Message) { m.Expiration = time.Now().Add(-time.Second) }
		assert.Equal(t, []string{"b"}, texts(t, p.send(
			wire.Op{Kind: wire.Send, Stream: "go", Seq: 1, Payloads: [][]byte{envelope(t, "a", expired)}},
			wire.Op{Kind: wire.Send, Stream: "amqp", Seq: 1, Client: &wire.Client{AMQP: true}, Payloads: [][]byte{envelope(t, "b", expired), envelope(t, "c", expired)}},
		)...))
		assert.EqualValues(t, 2, statsOf(h, "orders").Counts.Expired)
	})
}

func TestQueueStaysOverItsLimitUntilTheDiskHasRoomForDeadLetters(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders"})
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.send(sendOp(t, "s", 1, "a", "b"))
		d.room.Store(&noRoom)
		p.send(wire.Op{Kind: wire.Declare, Resources: &wire.Resources{Queues: []wire.Queue{{Name: "orders", MaxLength: 1}}}})
		assert.Equal(t, []string{"a", "b"}, p.browse())
		d.room.Store(nil)
		time.Sleep(2 * deadLetterRetry.Duration())
		assert.Equal(t, []string{"b"}, p.browse())
	})
}

func TestTrimmingDoesNotScanWhatConsumersHoldAgain(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		p := connect(t, openHome(t, d, wire.Queue{Name: "orders", MaxLength: 1, DropDeadLetters: true}), wire.Greeting{Node: "a"})
		p.send(attachOp(1, 1000), sendOp(t, "s", 1, numbered(1002)...))
		before := d.scanned.Load()
		for i := range uint64(100) {
			p.send(sendOp(t, "s", 1003+i, "more"))
		}
		assert.Less(t, d.scanned.Load()-before, int64(1000))
	})
}

func TestCopiesOfDeadLettersTakeSeveralTurnsAndKeepTheirOrder(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders", MaxAge: 1000, KeepExpired: true, DeadLetterExchange: "all"})
		res := &wire.Resources{Exchanges: []wire.Exchange{{Name: "all", Kind: wire.Fanout}}}
		for _, name := range numbered(100) {
			res.Queues, res.Bindings = append(res.Queues, wire.Queue{Name: name}), append(res.Bindings, wire.Binding{Exchange: "all", Queue: name})
		}
		all := numbered(20)
		for i := range all {
			all[i] += strings.Repeat(" ", 40<<10)
		}
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.send(wire.Op{Kind: wire.Declare, Resources: res}, sendOp(t, "s", 1, all...))
		before := d.writes.Load()
		time.Sleep(2 * time.Second)
		assert.GreaterOrEqual(t, d.writes.Load()-before, int64(3))
		assert.Equal(t, all, texts(t, p.send(wire.Op{Kind: wire.Browse, ID: 1, Destination: "queue:7"})...))
	})
}

// A dead letter's body is read and not written, so the turn's own limit does not stop this.
func TestTrimmingLargeMessagesTakesSeveralTurns(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders"})
		p := connect(t, h, wire.Greeting{Node: "a"})
		large := sendOp(t, "s", 1, strings.Repeat("x", wire.MaxBytes/16))
		for ; large.Seq <= 20; large.Seq++ {
			p.send(large)
		}
		before := d.writes.Load()
		p.declare(wire.Resources{Queues: []wire.Queue{{Name: "orders", MaxLength: 1}}})
		assert.EqualValues(t, 1, statsOf(h, "orders").Messages)
		assert.GreaterOrEqual(t, d.writes.Load()-before, int64(2))
	})
}
