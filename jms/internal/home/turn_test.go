package home

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestOneTurnIsOneWriteThoughItReadsWhatItWrites(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		p := connect(t, openHome(t, d, wire.Queue{Name: "orders"}), wire.Greeting{Node: "a"})
		p.send(sendOp(t, "s", 1, "a"), attachOp(1, 1))

		before := d.writes.Load()
		received := p.send(
			sendOp(t, "s", 2, "b"),
			wire.Op{Kind: wire.Bury, Consumer: 1, Tags: []uint64{1}},
			sendOp(t, "other", 1, "c"),
			wire.Op{Kind: wire.Redrive, Destination: "queue:dead-letters"},
			wire.Op{Kind: wire.Browse, ID: 1, Destination: orders},
			wire.Op{Kind: wire.Credit, Consumer: 1, Credit: 2},
		)
		assert.Equal(t, []string{"b", "c", "a"}, texts(t, only(t, wire.Reply, received)))
		assert.Equal(t, []string{"b", "c"}, texts(t, only(t, wire.Deliver, received)))
		assert.EqualValues(t, 1, d.writes.Load()-before)
	})
}

func TestSendWithTooMuchToWriteTakesSeveralTurnsAndHasOneAnswer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders"})
		p, before := connect(t, h, wire.Greeting{Node: "a"}), d.writes.Load()
		large := strings.Repeat("x", maxTurn/2)
		received := p.send(sendOp(t, "s", 1, large, large, large), sendOp(t, "s", 4, "small"))

		assert.Equal(t, []wire.Op{{Kind: wire.Confirm, Stream: "s", Seq: 3}, {Kind: wire.Confirm, Stream: "s", Seq: 4}}, received)
		assert.EqualValues(t, 2, d.writes.Load()-before)
		assert.EqualValues(t, 4, statsOf(h, "orders").Messages)
		assert.Zero(t, h.Stats().Repeats)
	})
}

func TestOperationThatNeedsAnUnknownFeatureDoesNothing(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk(), wire.Queue{Name: "orders"})
		p, needs := connect(t, h, wire.Greeting{Node: "a"}), []wire.Feature{wire.ChecksNeeds, "telepathy"}
		why := wire.Unsupported.Errorf(`node %s does not have the feature "telepathy": upgrade that node`, h.ID())

		send := sendOp(t, "s", 1, "a")
		send.Needs = needs
		assert.Equal(t, []wire.Op{{Kind: wire.Refuse, Stream: "s", Seq: 1, Error: why}}, p.send(send))
		assert.Equal(t, []wire.Op{{Kind: wire.Reply, ID: 1, Error: why}}, p.send(wire.Op{Kind: wire.Delete, ID: 1, Destination: orders, Needs: needs}))
		send.Needs = needs[:1]
		assert.Equal(t, []wire.Op{{Kind: wire.Confirm, Stream: "s", Seq: 1}}, p.send(send))

		assert.Empty(t, p.send(wire.Op{Kind: wire.Purge, Destination: orders, Needs: needs}))
		assert.Equal(t, why, p.ended)
		assert.EqualValues(t, 1, statsOf(h, "orders").Messages)
	})
}
