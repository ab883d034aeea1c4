package home

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestSendStreamBelongsToItsSender(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk(), wire.Queue{Name: "orders"})
		visit := func(g wire.Greeting, ops ...wire.Op) {
			p := connect(t, h, g)
			p.send(ops...)
			p.Down()
		}
		alice, lasting := wire.Greeting{Node: "alice", Epoch: "1"}, wire.Greeting{Node: "lasting", Epoch: "1", Durable: true}
		visit(alice, sendOp(t, "s1", 1, "alice"))
		visit(lasting, sendOp(t, "s1", 1, "lasting"))
		visit(wire.Greeting{Node: "bob", Epoch: "1"}, sendOp(t, "s1", 1, "bob"), wire.Op{Kind: wire.Forget, Stream: "s1"})
		visit(alice, sendOp(t, "s1", 1, "a repeat"))
		alice.Epoch, lasting.Epoch = "2", "2"
		visit(alice, sendOp(t, "s1", 1, "alice, restarted"))
		visit(lasting, sendOp(t, "s1", 1, "a repeat"))

		assert.Equal(t, []string{"alice", "lasting", "bob", "alice, restarted"}, connect(t, h, alice).browse())
	})
}

func TestProgressOfFormat1StillTellsRepeatsInASendStreamWithARandomID(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const random = "BZFWJ3X4RKQ7M2NLVY6TCDHGAE"
		d := newDisk()
		txn := store.NewTxn(d)
		for _, id := range []string{random, "s1"} {
			txn.Set(schema.OldStreamKeys.NameKey(id), schema.AppendNumbers(nil, 1, uint64(wire.At(time.Now()))))
		}
		require.NoError(t, txn.Commit())

		p := connect(t, openHome(t, d, wire.Queue{Name: "orders"}), wire.Greeting{Node: "a"})
		p.send(sendOp(t, random, 1, "a repeat", "new"), sendOp(t, "s1", 1, "anybody's"))
		assert.Equal(t, []string{"new", "anybody's"}, p.browse())
	})
}

func TestProgressOfASenderThatStaysAwayIsForgotten(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk(), wire.Queue{Name: "orders"})
		for _, absence := range []time.Duration{progressLife - progressSweepEvery, 2 * progressSweepEvery} {
			p := connect(t, h, wire.Greeting{Node: "a"})
			p.send(sendOp(t, "s", 1, "a"))
			assert.Len(t, p.browse(), 1)
			p.Down()
			time.Sleep(absence)
		}
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.send(sendOp(t, "s", 1, "a"))
		assert.Len(t, p.browse(), 2)
	})
}
