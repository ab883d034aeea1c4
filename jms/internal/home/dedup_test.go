package home

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func sendIDs(t *testing.T, seq uint64, ids ...string) wire.Op {
	op := wire.Op{Kind: wire.Send, Stream: "s", Seq: seq}
	for _, id := range ids {
		op.Payloads = append(op.Payloads, envelope(t, id, func(m *codec.Message) { m.ID = id }))
	}
	return op
}

func TestFullDedupWindowHoldsSendersBackUntilItsIDsLeaveTheDisk(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk(), wire.Queue{Name: "orders", DedupWindow: 60_000})
		h.maxIDs = 2
		p := connect(t, h, wire.Greeting{Node: "sender"})
		refusal := only(t, wire.Refuse, p.send(sendIDs(t, 1, "a", "b", "a", "c")))
		assert.EqualValues(t, 4, refusal.Seq)
		assert.Equal(t, wire.Full, refusal.Error.Code)
		assert.Equal(t, []wire.Repeat{{Seq: 3}}, refusal.Repeats)

		time.Sleep(61 * time.Second)
		only(t, wire.Room, p.receive())
		require.NoError(t, h.turn(func() {
			schema.ScanKind(h.main.txn, schema.IDKeys, func(key, _ []byte) { t.Errorf("an expired id is left at %x", key) })
		}))
		only(t, wire.Confirm, p.send(sendIDs(t, 4, "c")))
	})
}

func TestIDThatIsSentAgainOnPurposeIsNotEnteredAgain(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk(), wire.Queue{Name: "orders", DedupWindow: 60_000})
		again := envelope(t, "a", func(m *codec.Message) { m.ID, m.Redelivered = "a", true })
		p := connect(t, h, wire.Greeting{Node: "sender"})
		p.send(wire.Op{Kind: wire.Send, Stream: "s", Seq: 1, Payloads: [][]byte{again, again, again}})
		assert.Len(t, p.browse(), 3)
		assert.EqualValues(t, 1, h.dedupWindows[orders].log.Len())
	})
}
