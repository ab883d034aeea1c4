package jms

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A fillingDisk has no room at all once it is told so.
type fillingDisk struct {
	*disk
	full atomic.Bool
}

func (d *fillingDisk) Room() store.Room {
	if d.full.Load() {
		return store.Room{New: -1, Emptying: -1}
	}
	return store.Room{New: math.MaxInt64, Emptying: math.MaxInt64}
}

func TestMoveTakesMessagesThatGetNewPlacesWhileItRuns(t *testing.T) {
	inBothRigs(t, inOrder, inOrder, func(t *testing.T, r *moveRig) {
		// These come by a move themselves, so their bodies do not tell how old they are.
		require.NoError(t, r.source.DeclareQueue("before", inOrder))
		texts := series("g", 1100)
		for _, text := range texts {
			require.NoError(t, r.source.Send(soon(t), Queue("before"), grouped(text), Delay(time.Hour)))
		}
		_, _, err := r.source.Admin(r.source.ID()).Move(soon(t), Queue("before"), moveFrom, MoveConfig{})
		require.NoError(t, err)
		r.moves("", 1100, 0)
	})
}

func TestMoveGoesBackForTheRestOfAGroupThatTheTargetTookInPart(t *testing.T) {
	inBothRigs(t, inOrder, QueueConfig{MaxMessages: 1}, func(t *testing.T, r *moveRig) {
		first, second := grouped("g 1"), grouped("g 2")
		second.SetPriority(9) // so the scan has passed it, a turn before it comes to the first
		for i := range 1100 {
			require.NoError(t, r.source.Send(soon(t), moveFrom, with("stays", "n", int64(i))))
		}
		require.NoError(t, r.source.Send(soon(t), moveFrom, first))
		require.NoError(t, r.source.Send(soon(t), moveFrom, second))
		cfg := MoveConfig{Node: r.target.ID(), Selector: "n IS NULL", Progress: func(int64) {
			require.NoError(t, r.target.DeclareQueue("to", QueueConfig{}))
		}}
		moved, left, err := r.operator.Admin(r.source.ID()).Move(soon(t), moveFrom, moveTo, cfg)
		require.NoError(t, err)
		assert.Equal(t, [2]int64{2, 0}, [2]int64{moved, left})
	})
}

func TestMoveRunAgainRemovesWhatWaitsBehindAMessageThatAConsumerHasGot(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := newMoveRig(t, false, inOrder, inOrder)
		texts := series("g", 200) // the later ones are set aside
		sendGrouped(t, r.source, moveFrom, texts...)
		r.interrupt(200)
		held := receive(t, consume(t, r.source, moveFrom, ConsumerConfig{}), texts[0])
		r.moves("", 200, 1)
		require.NoError(t, held.Ack(soon(t)))
		assert.Zero(t, queueStats(r.source, "from").Messages)
		assert.Equal(t, texts, receiveAll(t, consume(t, r.target, moveTo, ConsumerConfig{})))
	})
}

func TestWaitingAndDelayedMessagesOfAnInterruptedMoveCountAsRedelivered(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := newMoveRig(t, false, inOrder, inOrder)
		texts := series("g", 100)
		require.NoError(t, r.source.Send(soon(t), moveFrom, grouped(texts[0]), Delay(time.Second)))
		sendGrouped(t, r.source, moveFrom, texts[1:]...)
		r.interrupt(100)
		c := consume(t, r.source, moveFrom, ConsumerConfig{})
		for _, text := range texts {
			d := receive(t, c, text)
			require.True(t, d.Redelivered, text)
			require.NoError(t, d.Ack(soon(t)))
		}
	})
}

func TestMistypedMoveDoesNotForgetAnInterruptedOne(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := newMoveRig(t, false, QueueConfig{}, QueueConfig{})
		send(t, r.source, moveFrom, "a", "b")
		r.interrupt(1)
		_, _, err := r.operator.Admin(r.source.ID()).Move(soon(t), moveFrom, moveTo, MoveConfig{}) // at the wrong node
		require.ErrorIs(t, err, ErrNotFound)
		r.moves("", 2, 0)
		assert.Equal(t, []string{"a", "b"}, browse(t, r.target, moveTo))
	})
}

func TestPurgeOrDeletionDuringABatchHarmsNeitherQueue(t *testing.T) {
	for name, change := range map[string]func(context.Context, *Admin) error{
		"purge":  func(ctx context.Context, a *Admin) error { return failureOf(a.Purge(ctx, moveFrom)) },
		"delete": func(ctx context.Context, a *Admin) error { return a.Delete(ctx, moveFrom) },
		"not ordered": func(ctx context.Context, a *Admin) error {
			return a.Declare(ctx, queues(QueueConfig{}, "from"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				r := newMoveRig(t, false, inOrder, inOrder)
				texts := series("g", 200)
				sendGrouped(t, r.source, moveFrom, texts...)
				m := newMover(r.operator.Admin(r.source.ID()), string(moveFrom), wire.MoveOp{To: string(moveTo)})
				require.NoError(t, m.step(soon(t), r.target.ID()))
				require.NoError(t, change(soon(t), r.source.Admin(r.source.ID())))
				require.NoError(t, r.source.DeclareQueue("from", inOrder))
				sendGrouped(t, r.source, moveFrom, "g later")
				m.end(soon(t))
				assert.Equal(t, []string{"g later"}, receiveAll(t, consume(t, r.source, moveFrom, ConsumerConfig{})))
				assert.Equal(t, texts, receiveAll(t, consume(t, r.target, moveTo, ConsumerConfig{})))
			})
		})
	}
}

func TestMoveEmptiesAFullDiskOfRetryingMessagesAndStopsAtAnother(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		disks := [2]*fillingDisk{{disk: newDisk()}, {disk: newDisk()}}
		r := &moveRig{t: t}
		r.source = startOn(t, disks[0], Config{Bind: endpoint(t, "source"), Resources: queues(QueueConfig{RetryDelay: time.Minute}, "from"), Authorize: allowAll})
		r.target = startOn(t, disks[1], Config{Bind: endpoint(t, "target"), Resources: queues(QueueConfig{}, "to")})
		r.operator = join(t, r.source, r.target)
		send(t, r.source, moveFrom, "retrying", "ready")
		disks[0].full.Store(true)
		disks[1].full.Store(true)
		c := consume(t, r.source, moveFrom, ConsumerConfig{})
		require.NoError(t, receive(t, c, "retrying").Reject(soon(t))) // with no room for its new record, it is parked
		require.NoError(t, c.Close())

		_, _, err := r.move(soon(t), "")
		require.ErrorIs(t, err, ErrDiskFull)
		c = consume(t, r.source, moveFrom, ConsumerConfig{Selector: "JMSXDeliveryCount > 1"})
		assert.Empty(t, receiveAll(t, c), "it still waits for its retry")

		disks[1].full.Store(false)
		r.moves("", 2, 0)
		c = consume(t, r.target, moveTo, ConsumerConfig{})
		assert.Equal(t, []string{"ready"}, receiveAll(t, c))
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"retrying"}, receiveAll(t, c))
		assert.Zero(t, queueStats(r.source, "from").Messages)
	})
}

func TestTargetsTimeToLiveCountsFromTheMove(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := newMoveRig(t, false, QueueConfig{}, QueueConfig{})
		require.NoError(t, r.target.DeclareQueue("from", QueueConfig{TimeToLive: time.Hour}))
		send(t, r.source, moveFrom, "old")
		time.Sleep(2 * time.Hour)
		_, _, err := r.operator.Admin(r.source.ID()).Move(soon(t), moveFrom, moveFrom, MoveConfig{Node: r.target.ID()})
		require.NoError(t, err)
		time.Sleep(59 * time.Minute)
		assert.EqualValues(t, 1, queueStats(r.target, "from").Messages)
		time.Sleep(2 * time.Minute)
		assert.EqualValues(t, 1, queueStats(r.target, "from").Expired)
	})
}

func TestMoveCarriesTheLargestMessage(t *testing.T) {
	if testing.Short() {
		t.Skip("it copies 64 MiB several times")
	}
	testenv.Bubble(t, func(t *testing.T) {
		r := newMoveRig(t, false, QueueConfig{}, QueueConfig{})
		send(t, r.source, moveFrom, "before", strings.Repeat("x", wire.MaxBytes-200), "after")
		r.moves("", 3, 0)
	})
}

// moveIn gives a home a batch of one message, as a mover would.
func moveIn(t *testing.T, from, home *Node, to Destination, m *codec.Message, moved wire.Moved) {
	t.Helper()
	payload, err := codec.Marshal(m)
	require.NoError(t, err)
	reply, err := from.client.call(soon(t), home.ID(), wire.Op{
		Kind: wire.MoveIn, Destination: string(to), Stream: fmt.Sprint("batch", len(payload)), Payloads: [][]byte{payload},
		Move: &wire.MoveOp{Messages: []wire.Moved{moved}},
	})
	require.NoError(t, err)
	require.EqualValues(t, 1, reply.Count)
}

func TestRedriveTakesAMovedMessageOnlyWhereItsMoverMaySend(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{}, "open", "closed")
		r.Topics, r.Subscriptions = topics("closed").Topics, []Subscription{{Name: "s", Topic: "closed"}}
		home := startOn(t, newDisk(), Config{Bind: endpoint(t, "home"), Resources: r, Authorize: func(a Access) error {
			if strings.HasSuffix(string(a.Destination), ":closed") {
				return ErrDenied
			}
			return nil
		}})
		mover := join(t, home)
		for i, origin := range []string{"closed", "~outbox/queue:closed", "~outbox/queue:open", "~durable//s"} {
			m := addressed(Queue("closed"), codec.Text(strings.Repeat("x", i)))
			moveIn(t, mover, home, Queue("open"), m, wire.Moved{Origin: origin})
		}
		redriven, _, err := home.Admin(home.ID()).Redrive(soon(t), Queue("open"), "")
		require.NoError(t, err)
		assert.Zero(t, redriven)
	})
}

func TestHomeTakesNoIDsThatItHasNoRoomFor(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := &fillingDisk{disk: newDisk()}
		home := startOn(t, d, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{DedupWindow: time.Hour}, "orders")})
		peer := join(t, home)
		give := func(bytes int) error {
			ids := []wire.StoredIDs{{At: wire.At(time.Now()), Digests: make([]byte, bytes)}}
			return failureOf(peer.client.call(soon(t), home.ID(), wire.Op{Kind: wire.MoveIn, Destination: string(orders), Move: &wire.MoveOp{IDs: ids}}))
		}
		require.NoError(t, give(1<<10))
		assert.ErrorIs(t, give(8<<20), ErrInvalid)
		d.full.Store(true)
		assert.ErrorIs(t, give(1<<10), ErrDiskFull)
	})
}

func TestRightToSendToQueuesMovesNothingIntoASubscription(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{}, "from")
		r.Topics, r.Subscriptions = topics("t").Topics, []Subscription{{Name: "s", Topic: "t"}}
		home := startOn(t, newDisk(), Config{Bind: endpoint(t, "home"), Resources: r, Authorize: func(a Access) error {
			if a.Destination == Topic("t") {
				return ErrDenied
			}
			return nil
		}})
		send(t, home, moveFrom, "a")
		m := newMover(join(t, home).Admin(home.ID()), string(moveFrom), wire.MoveOp{To: "queue:~durable//s", Topic: "topic:t"})
		require.ErrorIs(t, m.step(soon(t), home.ID()), ErrInvalid)
	})
}

// A watchedDisk knows whether it has writes that a power failure would undo.
type watchedDisk struct {
	*disk
	unsynced atomic.Bool
}

func (d *watchedDisk) Apply(b *store.Batch) error {
	if !b.Empty() {
		d.unsynced.Store(true)
	}
	return d.disk.Apply(b)
}

func (d *watchedDisk) Sync() error {
	d.unsynced.Store(false)
	return d.disk.Sync()
}

func TestHomeSyncsBeforeItAnswersAMoveOrADrain(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, r := &watchedDisk{disk: newDisk()}, queues(QueueConfig{DedupWindow: time.Hour}, "to")
		r.Queues["from"] = QueueConfig{Storage: Transient}
		home := startOn(t, d, Config{Resources: r})
		send(t, home, moveFrom, "a")
		notPersistent, err := codec.Marshal(codec.Text("b"))
		require.NoError(t, err)
		to := string(moveTo)
		for _, c := range []struct {
			what string
			op   wire.Op
		}{
			{"a batch", wire.Op{Kind: wire.MoveIn, Destination: to, Stream: "1", Payloads: [][]byte{notPersistent}, Move: &wire.MoveOp{Messages: make([]wire.Moved, 1)}}},
			{"the barring of a batch", wire.Op{Kind: wire.MoveIn, Destination: to, Stream: "2", Move: &wire.MoveOp{}}},
			{"ids", wire.Op{Kind: wire.MoveIn, Destination: to, Move: &wire.MoveOp{IDs: []wire.StoredIDs{{At: wire.At(time.Now()), Digests: make([]byte, 1<<10)}}}}},
			{"a move from memory", wire.Op{Kind: wire.MoveOut, Destination: string(moveFrom), More: true, Move: &wire.MoveOp{ID: "m", Home: home.ID(), To: to}}},
			{"a drain", wire.Op{Kind: wire.Drain, Draining: true}},
			{"its end", wire.Op{Kind: wire.Undrain}},
		} {
			require.NoError(t, failureOf(home.client.call(soon(t), home.ID(), c.op)), c.what)
			assert.False(t, d.unsynced.Load(), c.what)
		}
		assert.EqualValues(t, 2, queueStats(home, "to").Messages)
	})
}
