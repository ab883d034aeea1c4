package home

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An oldMessage is one that format 1 has stored.
type oldMessage struct {
	text string
	// A message is delayed if due is set, and then waits to be dead-lettered if reason is.
	due    wire.Millis
	reason string
}

// storeOldQueue writes a queue as format 1 did, with its messages in a band.
func storeOldQueue(t *testing.T, d *testDisk, id uint64, def schema.Definition, band int, messages ...oldMessage) {
	txn, state := store.NewTxn(d), schema.State{Next: uint64(len(messages)), Messages: uint64(len(messages))}
	for seq, m := range messages {
		body, position := envelope(t, m.text), uint64(schema.Place(band, uint64(seq)))
		key := schema.MessageKeys.Key(id, position)
		if m.due != 0 {
			key = schema.ScheduleKeys.Key(id, uint64(m.due), position)
			state.Delayed++
		} else {
			state.Bands[band].Count++
		}
		record := append(schema.AppendNumbers(nil, 1, 0, 0, uint64(len(m.reason)), 0), m.reason...)
		txn.Set(key, append(record, body...))
		state.Bytes += uint64(len(body))
	}
	state.Bands[band].Tail = state.Next
	schema.SetObject(txn, schema.QueueKeys.Key(id), &def)
	txn.Set(schema.StateKeys.Key(id), state.Append(nil))
	txn.Set(schema.CounterKey.Key(), schema.AppendNumbers(nil, id))
	require.NoError(t, txn.Commit())
}

// defaultBand is that of a message whose priority has not been set.
const defaultBand = 5

func TestLaneOfFormat1KeepsItsNumbersAndItsPlaceWhileItsHomeHasNoRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		storeOldQueue(t, d, 1, schema.Definition{For: orders}, defaultBand, oldMessage{text: "later"})
		storeOldQueue(t, d, 2, schema.Definition{For: orders, Home: "home", Stream: "old"}, 0,
			oldMessage{text: "refused", due: 1, reason: "refused: no"}, oldMessage{text: "a"}, oldMessage{text: "b"}, oldMessage{text: "c"})
		h := openHome(t, d)
		p := &testPeer{t: t}
		p.Peer = h.Up(PeerConfig{Greeting: wire.Greeting{Node: "home", Durable: true}, Link: p})
		assert.Equal(t, sendOp(t, "old", 1, "a", "b", "c"), only(t, wire.Send, p.send(wire.Op{Kind: wire.Homes, Add: []string{orders}})))

		assert.Empty(t, p.send(wire.Op{Kind: wire.Refuse, Stream: "old", Seq: 2, Error: wire.Full.Errorf("no")}))
		assert.Equal(t, []wire.Op{sendOp(t, "old", 2, "b", "c")}, p.send(wire.Op{Kind: wire.Room, Stream: "old"}))
		assert.Empty(t, p.send(wire.Op{Kind: wire.Refuse, Stream: "old", Seq: 3, Error: wire.DiskFull.Errorf("no")}))
		time.Sleep(diskRetry.Duration())
		assert.Equal(t, []wire.Op{sendOp(t, "old", 3, "c")}, p.receive())
		assert.Equal(t, []string{"later"}, texts(t, p.send(wire.Op{Kind: wire.Confirm, Stream: "old", Seq: 3})...))
		assert.EqualValues(t, 1, statsOf(h, wire.DeadLetters).Messages)
	})
}

func TestBodiesOfFormat1ThatAllComeDueAreWrittenAFewAtATimeOnAFullDisk(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const queues, each = 8, 4
		d, large := newDisk(), oldMessage{text: strings.Repeat("x", minTurn), due: 1}
		for id := range uint64(queues) {
			def := schema.Definition{Queue: wire.Queue{Name: fmt.Sprint(id), MaxMessages: each, MaxBytes: 1 << 30}}
			storeOldQueue(t, d, 1+id, def, defaultBand, large, large, large, large)
		}
		d.room.Store(&noRoom)
		h := openHome(t, d)
		synctest.Wait()

		assert.Greater(t, d.writes.Load(), int64(queues*each))
		for _, q := range h.Stats().Queues {
			assert.Equal(t, [2]int64{each, 0}, [2]int64{q.Messages, q.Delayed})
		}
	})
}
