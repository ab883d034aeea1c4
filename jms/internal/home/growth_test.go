package home

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

var noRoom = store.Room{New: -1, Draining: -1}

func TestFailingMessageStaysInPlaceUntilTheDiskHasRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders", MaxDeliveries: 1})
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.say(sendOp(t, "s", 1, "a"), attachOp(1, 10))
		d.room.Store(&noRoom)
		assert.Equal(t, wire.DiskFull, only(t, wire.Reply, p.say(settleOp(wire.Bury, 1))).Error.Code)
		assert.Equal(t, []wire.Op{{Kind: wire.Reply, ID: 1}}, p.say(settleOp(wire.Reject, 1)))
		time.Sleep(time.Second)
		assert.Equal(t, 2, only(t, wire.Deliver, p.hear()).Attempts[0].Count)

		d.room.Store(&store.Room{New: -1, Draining: -1, Spare: 1000})
		p.say(settleOp(wire.Reject, 2))
		assert.EqualValues(t, 1, statsOf(h, wire.DeadLetters).Messages, "the disk can spare that for every message")
	})
}

func TestExpiredMessageIsKeptUntilTheDiskHasRoomAndHoldsUpNoOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders", KeepExpired: true})
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.say(wire.Op{Kind: wire.Send, Stream: "s", Seq: 1, Payloads: [][]byte{
			envelope(t, "expired", func(m *codec.Message) { m.Expiration = time.Now().Add(time.Second) }),
			envelope(t, "delayed", func(m *codec.Message) { m.DeliveryTime = time.Now().Add(2 * time.Second) }),
		}})
		d.room.Store(&noRoom)
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"delayed"}, texts(t, p.say(attachOp(1, 10))...))
		assert.Zero(t, statsOf(h, wire.DeadLetters))

		d.room.Store(nil)
		time.Sleep(deadLetterRetry.Duration())
		p.hear()
		assert.EqualValues(t, 1, statsOf(h, wire.DeadLetters).Messages)
	})
}

func TestRefusedPostStaysInTheOutboxUntilTheDiskHasRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := posted(t, "a")
		p, heard := host(t, h, "home")
		d := h.disk.store.(*testDisk)
		d.room.Store(&noRoom)
		refuse := func() {
			p.say(wire.Op{Kind: wire.Refuse, Stream: only(t, wire.Send, heard).Stream, Seq: 1, Error: wire.Denied.Errorf("no")})
		}
		refuse()
		assert.Zero(t, statsOf(h, wire.DeadLetters))

		d.room.Store(nil)
		time.Sleep(diskRetry.Duration())
		heard = p.hear()
		refuse()
		assert.EqualValues(t, 1, statsOf(h, wire.DeadLetters).Messages)
	})
}
