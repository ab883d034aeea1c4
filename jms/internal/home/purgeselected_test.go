package home

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestAMessageThatRetriesInPlaceOnAFullDiskCanBeSeenAndPurged(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders"})
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.send(sendOp(t, "s", 1, "a"), attachOp(1, 10))
		d.room.Store(&noRoom)
		p.send(settleOp(wire.Reject, 1))

		retrying := &wire.Inspection{Only: []wire.State{wire.StateRetrying}}
		assert.Equal(t, []string{"a"}, texts(t, p.send(wire.Op{Kind: wire.Browse, ID: 1, Destination: orders, Inspection: retrying})...))
		assert.EqualValues(t, 1, only(t, wire.Reply, p.send(wire.Op{Kind: wire.PurgeSelected, ID: 1, Destination: orders, Selector: "TRUE"})).Count)
		stats := statsOf(h, "orders")
		assert.Equal(t, []int64{0, 0, 0}, []int64{stats.Messages, stats.Delayed, int64(stats.Unacknowledged)})
		time.Sleep(time.Minute)
		assert.Empty(t, p.receive())
	})
}
