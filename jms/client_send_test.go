package jms

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/store"
)

func TestSendSetsTheProvidersHeadersOnACopy(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders"))
		m := urgent("a", 7)
		m.CorrelationID, m.Type, m.ReplyTo, m.Redelivered = "c", "order", "queue:back", true
		now := time.Now().UTC()
		r, err := n.SendAsync(soon(t), " Queue: orders ", m, TimeToLive(time.Hour), Delay(time.Minute))
		require.NoError(t, err)
		require.NoError(t, r.Wait(soon(t)))
		assert.Empty(t, m.ID)

		got := receive(t, consume(t, n, orders, ConsumerConfig{}), "a")
		want := m.Clone()
		want.ID, want.Destination, want.Persistent, want.Redelivered, want.DeliveryCount = r.ID(), "queue:orders", true, false, 1
		want.Timestamp, want.Expiration, want.DeliveryTime = now, now.Add(time.Hour), now.Add(time.Minute)
		assert.Equal(t, want, got.Message)
		assert.Equal(t, time.Minute, time.Since(now))
		assert.True(t, strings.HasPrefix(got.ID, "ID:"))
	})
}

func TestSendRefusesWhatCannotBeSent(t *testing.T) {
	n := start(t, Config{Resources: queues(QueueConfig{}, "orders")})
	for _, to := range []Destination{"orders", "queue:", Topic("a.*"), Queue("~outbox/x"), Queue("a\nb")} {
		assert.ErrorIs(t, n.Send(soon(t), to, codec.Text("a")), ErrInvalid, to)
	}
	for _, m := range []*codec.Message{nil, urgent("a", 10), codec.Bytes(make([]byte, MaxMessageSize))} {
		assert.ErrorIs(t, n.Send(soon(t), orders, m), ErrInvalid)
	}
	require.NoError(t, n.Close())
	assert.ErrorIs(t, n.Send(soon(t), orders, codec.Text("a")), net.ErrClosed)
}

func TestSendWaitsForAHome(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, Resources{})
		err := n.Send(within(t, time.Second), orders, codec.Text("withdrawn"))
		assert.ErrorIs(t, err, ErrNotFound)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		r, err := n.SendAsync(soon(t), orders, codec.Text("kept"))
		require.NoError(t, err)
		require.NoError(t, home.DeclareQueue("orders", QueueConfig{}))
		require.NoError(t, r.Wait(soon(t)))
		assert.Equal(t, []string{"kept"}, browse(t, n, orders))
	})
}

func TestFullQueueHoldsSendersBackInOrder(t *testing.T) {
	for name, cfg := range map[string]QueueConfig{"messages": {MaxMessages: 2}, "bytes": {MaxBytes: 150}} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				home, n := pair(t, queues(cfg, "orders", "other"))
				send(t, n, orders, "0", "1")
				err := n.Send(within(t, time.Second), orders, codec.Text("withdrawn"))
				assert.ErrorIs(t, err, ErrFull)
				assert.NotErrorIs(t, err, ErrOutcomeUnknown)
				for i := 2; i < 50; i++ {
					_, err := n.SendAsync(soon(t), orders, codec.Text(strconv.Itoa(i)))
					require.NoError(t, err)
				}
				send(t, n, Queue("other"), "not held up")

				c := consume(t, n, orders, ConsumerConfig{})
				for i := range 50 {
					require.NoError(t, receive(t, c, strconv.Itoa(i)).Ack(soon(t)))
					assert.LessOrEqual(t, queueStats(home, "orders").Messages, int64(2))
				}
			})
		})
	}
}

func TestDropWhenFullCountsWhatItDrops(t *testing.T) {
	home, n := pair(t, queues(QueueConfig{MaxMessages: 1, DropWhenFull: true}, "orders"))
	send(t, n, orders, "a", "b", "c")
	assert.Equal(t, []string{"a"}, browse(t, n, orders))
	assert.EqualValues(t, 2, queueStats(home, "orders").Dropped)
}

func TestSendGoesToOneHomeAndAConsumerToAll(t *testing.T) {
	a := start(t, Config{Bind: endpoint(t, "a"), Resources: queues(QueueConfig{}, "orders")})
	b := start(t, Config{Bind: endpoint(t, "b"), Resources: queues(QueueConfig{}, "orders")})
	n := join(t, a, b)
	send(t, n, orders, "1", "2", "3", "4")
	assert.EqualValues(t, 2, queueStats(a, "orders").Messages)

	require.NoError(t, n.DeclareQueue("orders", QueueConfig{}))
	send(t, n, orders, "5", "6")
	assert.EqualValues(t, 2, queueStats(n, "orders").Messages, "a node that is a home sends to itself")
	assert.ElementsMatch(t, []string{"1", "2", "3", "4", "5", "6"}, receiveAll(t, consume(t, n, orders, ConsumerConfig{})))
}

// A slowDisk syncs only when the test lets it.
type slowDisk struct {
	store.Store
	gate atomic.Pointer[chan error]
}

func (d *slowDisk) Sync() error {
	if gate := d.gate.Load(); gate != nil {
		return <-*gate
	}
	return nil
}

// stall has each sync from now on wait for its result on the returned channel.
func (d *slowDisk) stall(t *testing.T) chan error {
	gate := make(chan error)
	d.gate.Store(&gate)
	t.Cleanup(func() { close(gate) })
	return gate
}

// startSlow returns a home whose syncs wait from now on.
func startSlow(t *testing.T, s store.Store, r Resources) (*Node, chan error) {
	d := &slowDisk{Store: s}
	home := startOn(t, d, Config{Bind: endpoint(t, "home"), Resources: r})
	synctest.Wait()
	return home, d.stall(t)
}

func TestConfirmationComesAfterTheSyncWhichSendsShare(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, sync := startSlow(t, newDisk(), queues(QueueConfig{}, "orders"))
		n := join(t, home)
		require.NoError(t, n.Send(soon(t), orders, codec.Text("lazy"), NonPersistent()))

		var receipts []*Receipt
		for range 100 {
			r, err := n.SendAsync(soon(t), orders, codec.Text("a"))
			require.NoError(t, err)
			receipts = append(receipts, r)
			synctest.Wait()
		}
		assert.Equal(t, 100, n.Stats().Peers[0].Unconfirmed)
		sync <- nil
		synctest.Wait()
		assert.Equal(t, 99, n.Stats().Peers[0].Unconfirmed)
		sync <- nil
		require.NoError(t, receipts[99].Wait(soon(t)))
	})
}

func TestMessageWhoseConfirmationWasLostIsStoredOnce(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		home, sync := startSlow(t, d, queues(QueueConfig{}, "orders"))
		n := join(t, home)
		r, err := n.SendAsync(soon(t), orders, codec.Text("a"))
		require.NoError(t, err)
		synctest.Wait() // so that b waits for a second sync, which a broken disk is not asked for
		assert.ErrorIs(t, n.Send(within(t, time.Second), orders, codec.Text("b")), ErrOutcomeUnknown)

		broken := errors.New("the disk broke")
		sync <- broken
		<-home.Done()
		assert.ErrorIs(t, home.Send(soon(t), orders, codec.Text("c")), broken)
		assert.ErrorIs(t, home.Close(), broken)

		home = startOn(t, d, Config{Bind: endpoint(t, "home")})
		require.NoError(t, r.Wait(soon(t)))
		assert.Equal(t, []string{"a", "b"}, browse(t, n, orders))
		assert.EqualValues(t, 2, home.Stats().Repeats)
	})
}

func TestConfirmedMessageSurvivesAPowerFailure(t *testing.T) {
	fs := vfs.NewCrashableMem()
	n := startOn(t, pebbleOn(t, fs), Config{Resources: queues(QueueConfig{}, "orders")})
	require.NoError(t, n.DeclareQueue("scratch", QueueConfig{Storage: Transient}))
	send(t, n, orders, "a", "b", "c")
	require.NoError(t, receive(t, consume(t, n, orders, ConsumerConfig{Prefetch: -1}), "a").Ack(soon(t)))

	after := startOn(t, pebbleOn(t, fs.CrashClone(vfs.CrashCloneCfg{})), Config{})
	assert.Equal(t, n.ID(), after.ID())
	assert.Len(t, after.Stats().Queues, 1)
	d := receive(t, consume(t, after, orders, ConsumerConfig{}), "b")
	assert.True(t, d.Redelivered, "it may have been delivered before the crash")
}

type fullDisk struct{ store.Store }

func (fullDisk) Room() store.Room { return store.Room{New: -1, Emptying: -1} }

func TestFullDiskRefusesSendsAndLetsConsumersDrain(t *testing.T) {
	d := newDisk()
	n := startOn(t, d, Config{Resources: queues(QueueConfig{}, "orders")})
	send(t, n, orders, "a")
	require.NoError(t, n.Close())

	n = startOn(t, fullDisk{d}, Config{})
	assert.ErrorIs(t, n.Send(soon(t), orders, codec.Text("b")), ErrDiskFull)
	assert.ErrorIs(t, n.Post(soon(t), orders, codec.Text("b")), ErrDiskFull)
	assert.Equal(t, []string{"a"}, receiveAll(t, consume(t, n, orders, ConsumerConfig{})))
}

func TestSenderWithNoDirectoryIsNotTakenForItsFormerSelf(t *testing.T) {
	home, _ := pair(t, queues(QueueConfig{}, "orders"))
	for _, text := range []string{"a", "b"} {
		n := join(t, home)
		send(t, n, orders, text)
		require.NoError(t, n.Post(soon(t), orders, codec.Text(text)))
		require.NoError(t, n.Flush(soon(t)))
		require.NoError(t, n.Close())
	}
	assert.Equal(t, []string{"a", "a", "b", "b"}, browse(t, home, orders))
}

func TestIdleSendStreamsAreForgotten(t *testing.T) {
	_, n := pair(t, topics("#"))
	for i := range 3 * minRoutes {
		send(t, n, Topic(strconv.Itoa(i)), "a")
	}
	n.client.mu.Lock()
	defer n.client.mu.Unlock()
	assert.LessOrEqual(t, len(n.client.sender.sendStreams), minRoutes)
}

func TestSenderIsToldOfOneFreePlace(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{MaxMessages: 32}, "orders"))
		for range 32 {
			send(t, n, orders, "a")
		}
		r, err := n.SendAsync(soon(t), orders, codec.Text("b"))
		require.NoError(t, err)
		synctest.Wait()
		require.NoError(t, receive(t, consume(t, n, orders, ConsumerConfig{}), "a").Ack(soon(t)))
		assert.NoError(t, r.Wait(soon(t)))
	})
}
