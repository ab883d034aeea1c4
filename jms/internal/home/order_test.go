package home

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func inGroup(t *testing.T, group string) []byte {
	return envelope(t, group, func(m *codec.Message) { m.SetProperty(wire.GroupProperty, codec.StringValue(group)) })
}

func TestDeliveryScansPastFewOfAStuckGroup(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		p := connect(t, openHome(t, d, wire.Queue{Name: "orders", Ordered: true}), wire.Greeting{Node: "peer"})
		op := wire.Op{Kind: wire.Send, Stream: "s", Seq: 1}
		for range 5000 {
			op.Payloads = append(op.Payloads, inGroup(t, "stuck"))
		}
		op.Payloads = append(op.Payloads, inGroup(t, "other"))
		p.send(op)
		d.scanned.Store(0)
		assert.Equal(t, []string{"stuck", "other"}, texts(t, p.send(attachOp(1, 10))...))
		assert.Less(t, d.scanned.Load(), int64(100))
	})
}

func TestLargeAcknowledgementDoesNotRescanTheQueue(t *testing.T) {
	scans := func(groups int) (perMessage int64) {
		testenv.Bubble(t, func(t *testing.T) {
			const depth = 8
			d := newDisk()
			p := connect(t, openHome(t, d, wire.Queue{Name: "orders", Ordered: true}), wire.Greeting{Node: "peer"})
			for i := range depth {
				op := wire.Op{Kind: wire.Send, Stream: "s", Seq: uint64(1 + i*groups)}
				for g := range groups {
					op.Payloads = append(op.Payloads, inGroup(t, fmt.Sprint(g)))
				}
				p.send(op)
			}
			d.scanned.Store(0)
			received := p.send(attachOp(1, 10_000))
			for range depth {
				var tags []uint64
				for _, op := range received {
					for _, a := range op.Attempts {
						tags = append(tags, a.Tag)
					}
				}
				require.Len(t, tags, groups)
				received = p.send(wire.Op{Kind: wire.Ack, Consumer: 1, Tags: tags}, wire.Op{Kind: wire.Credit, Consumer: 1, Credit: groups})
			}
			perMessage = d.scanned.Load() / int64(groups*depth)
		})
		return perMessage
	}
	assert.LessOrEqual(t, scans(4200), 2*scans(4000))
}

func TestQueueThatIsMadeOrderedOnAFullDiskWaitsForRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders"})
		p := connect(t, h, wire.Greeting{Node: "peer"})
		p.send(wire.Op{Kind: wire.Send, Stream: "s", Seq: 1, Payloads: [][]byte{inGroup(t, "g"), inGroup(t, "g")}})
		d.room.Store(&noRoom)
		require.NoError(t, h.turn(func() { h.declareQueue(wire.Queue{Name: "orders", Ordered: true}) }))
		assert.Empty(t, texts(t, p.send(attachOp(1, 10))...))
		d.room.Store(nil)
		time.Sleep(deadLetterRetry.Duration())
		assert.Equal(t, []string{"g"}, texts(t, p.receive()...))
	})
}
