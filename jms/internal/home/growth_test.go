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

var noRoom = store.Room{New: -1, Emptying: -1}

func TestFailingMessageStaysInPlaceUntilTheDiskHasRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders", MaxDeliveries: 1, AckTimeout: -1})
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.send(sendOp(t, "s", 1, "a"), attachOp(1, 10))
		d.room.Store(&noRoom)
		assert.Equal(t, wire.DiskFull, only(t, wire.Reply, p.send(settleOp(wire.Bury, 1))).Error.Code)
		time.Sleep(deadLetterRetry.Duration())
		assert.Equal(t, 2, only(t, wire.Deliver, p.receive()).Attempts[0].Count)
		assert.Equal(t, []wire.Op{{Kind: wire.Reply, ID: 1}}, p.send(settleOp(wire.Reject, 2)))
		assert.Equal(t, wire.Stale, only(t, wire.Reply, p.send(settleOp(wire.Return, 2))).Error.Code)
		assert.Empty(t, p.send(wire.Op{Kind: wire.Detach, Consumer: 1}, attachOp(1, 10)), "it keeps its delay")
		time.Sleep(2 * time.Second)
		assert.Equal(t, 3, only(t, wire.Deliver, p.receive()).Attempts[0].Count)

		d.room.Store(&store.Room{New: -1, Emptying: -1, Spare: 1000})
		p.send(settleOp(wire.Reject, 1))
		assert.EqualValues(t, 1, statsOf(h, wire.DeadLetters).Messages, "the disk can spare that for every message")
	})
}

func TestParkedMessagesAreBoundedAndCanBePurged(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders"})
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.send(sendOp(t, "s", 1, make([]string, maxParked+1)...), attachOp(1, maxParked))
		d.room.Store(&noRoom)
		reject := wire.Op{Kind: wire.Reject, Consumer: 1}
		for tag := range uint64(maxParked) {
			reject.Tags = append(reject.Tags, 1+tag)
		}
		assert.Empty(t, p.send(reject, wire.Op{Kind: wire.Credit, Consumer: 1, Credit: 1}))
		assert.EqualValues(t, maxParked, statsOf(h, "orders").Delayed)
		assert.EqualValues(t, maxParked+1, only(t, wire.Reply, p.send(wire.Op{Kind: wire.Purge, ID: 1, Destination: orders})).Count)
	})
}

func TestCrashingMessageStaysFlaggedWhileItCannotBeDeadLettered(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders", MaxDeliveries: 1})
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.send(sendOp(t, "s", 1, "a"), attachOp(1, 1))
		d.room.Store(&noRoom)
		p.send(settleOp(wire.Start, 1))
		p.Down()
		received := connect(t, h, wire.Greeting{Node: "a"}).send(attachOp(1, 1))
		assert.Equal(t, wire.Attempt{Tag: 1, Count: 2, Redelivered: true, Suspect: true, Alone: true}, only(t, wire.Deliver, received).Attempts[0])
	})
}

func TestExpiredMessageIsKeptUntilTheDiskHasRoomAndHoldsUpNoOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d, wire.Queue{Name: "orders", KeepExpired: true})
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.send(wire.Op{Kind: wire.Send, Stream: "s", Seq: 1, Payloads: [][]byte{
			envelope(t, "expired", func(m *codec.Message) { m.Expiration = time.Now().Add(time.Second) }),
			envelope(t, "delayed", func(m *codec.Message) { m.DeliveryTime = time.Now().Add(2 * time.Second) }),
		}})
		d.room.Store(&noRoom)
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"delayed"}, texts(t, p.send(attachOp(1, 10))...))
		assert.Zero(t, statsOf(h, wire.DeadLetters))

		d.room.Store(nil)
		time.Sleep(deadLetterRetry.Duration())
		p.receive()
		assert.EqualValues(t, 1, statsOf(h, wire.DeadLetters).Messages)
	})
}

func TestRefusedPostLetsOthersPassUntilTheDiskHasRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := posted(t, "bad", "good")
		p, received := host(t, h, "home")
		d := h.disk.store.(*testDisk)
		d.room.Store(&noRoom)
		answer := func(op wire.Op, want ...string) {
			sent := only(t, wire.Send, received)
			assert.Equal(t, want, texts(t, sent))
			op.Stream, op.Seq = sent.Stream, 1
			received = p.send(op)
		}
		denial := wire.Op{Kind: wire.Refuse, Error: wire.Denied.Errorf("no")}
		answer(denial, "bad", "good")
		answer(wire.Op{Kind: wire.Confirm}, "good")
		assert.Empty(t, texts(t, received...))
		assert.Zero(t, statsOf(h, wire.DeadLetters))

		d.room.Store(nil)
		time.Sleep(deadLetterRetry.Duration())
		received = p.receive()
		answer(denial, "bad")
		assert.EqualValues(t, 1, statsOf(h, wire.DeadLetters).Messages)
	})
}

func TestExpiredPostsThatAreKeptHoldUpNoOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h, post := openHome(t, d), wire.Op{Kind: wire.Send, Stream: "post", Seq: 1, Post: true}
		for range 3 * maxWindow {
			post.Payloads = append(post.Payloads, envelope(t, "expired", func(m *codec.Message) { m.Expiration = time.Now().Add(time.Second) }))
		}
		post.Payloads = append(post.Payloads, envelope(t, "live"))
		connect(t, h, wire.Greeting{Node: h.ID()}).send(post)
		d.room.Store(&noRoom)
		time.Sleep(2 * time.Second)
		_, received := host(t, h, "home")
		assert.Equal(t, []string{"live"}, texts(t, received...))
	})
}
