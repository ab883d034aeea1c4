package jms

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A volatileDisk loses in a crash the batches that were not synced.
type volatileDisk struct {
	*disk

	mu       sync.Mutex
	synced   []*store.Batch
	unsynced []*store.Batch
	crashed  bool
}

func (d *volatileDisk) Apply(b *store.Batch) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unsynced = append(d.unsynced, b.Clone())
	return d.disk.Apply(b)
}

func (d *volatileDisk) Sync() error {
	time.Sleep(time.Millisecond)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.crashed {
		return errCrashCut
	}
	d.synced, d.unsynced = append(d.synced, d.unsynced...), nil
	return nil
}

func (d *volatileDisk) crash() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.crashed = true
}

// survivor returns a disk with what d had synced.
func (d *volatileDisk) survivor(t *testing.T) *volatileDisk {
	next := &volatileDisk{disk: newDisk(), synced: d.synced}
	for _, b := range d.synced {
		require.NoError(t, next.disk.Apply(b.Clone()))
	}
	return next
}

const poisonDeliveries = 3

// poisonedQueue returns a home's resources, and the texts to send to it.
func poisonedQueue() (r Resources, texts []string) {
	for i := range 20 {
		texts = append(texts, fmt.Sprint(i))
	}
	texts[10] = "poison"
	return queues(QueueConfig{MaxDeliveries: poisonDeliveries}, "orders"), texts
}

// workUntilPoisoned handles messages slowly, and calls crash for the poison. It
// reports whether it did. From then on no handler has any effect.
func workUntilPoisoned(t *testing.T, n *Node, concurrency int, crash func()) (crashed bool) {
	ctx, stop := context.WithCancelCause(within(t, time.Hour))
	defer stop(nil)
	_ = consume(t, n, orders, ConsumerConfig{Concurrency: concurrency}).Listen(ctx, func(_ context.Context, d *Delivery) error {
		if text(t, d.Message) == "poison" && ctx.Err() == nil {
			crash()
			stop(errCrashCut)
		}
		time.Sleep(time.Second)
		return nil
	})
	return errors.Is(context.Cause(ctx), errCrashCut)
}

func TestMessageThatCrashesItsNodeIsDeadLetteredAlone(t *testing.T) {
	for _, concurrency := range []int{1, 8} {
		testenv.Bubble(t, func(t *testing.T) {
			r, texts := poisonedQueue()
			d := &volatileDisk{disk: newDisk()}
			n := startOn(t, d, Config{Resources: r})
			send(t, n, orders, texts...)
			crashes := 0
			for workUntilPoisoned(t, n, concurrency, d.crash) {
				crashes++
				require.LessOrEqual(t, crashes, poisonDeliveries+1)
				for range 2 { // an opening with no consumer, as for a repair, changes nothing
					_ = n.Close() // it may have noticed the crash
					d = d.survivor(t)
					n = startOn(t, d, Config{})
				}
			}
			assert.GreaterOrEqual(t, crashes, poisonDeliveries)
			assert.Equal(t, []string{"poison"}, browse(t, n, deadLetters))
			assert.Empty(t, browse(t, n, orders))
		})
	}
}

func TestMessageThatCrashesARemoteWorkerIsDeadLetteredAlone(t *testing.T) {
	for _, concurrency := range []int{1, 8} {
		testenv.Bubble(t, func(t *testing.T) {
			r, texts := poisonedQueue()
			home := startOn(t, newDisk(), Config{Bind: endpoint(t, "home"), Resources: r})
			send(t, home, orders, texts...)
			for crashes := 0; ; crashes++ {
				require.LessOrEqual(t, crashes, poisonDeliveries+1)
				worker := join(t, home)
				if !workUntilPoisoned(t, worker, concurrency, func() { _ = worker.Disconnect(home.Endpoints()[0]) }) {
					break
				}
				require.NoError(t, worker.Close())
			}
			assert.Equal(t, []string{"poison"}, browse(t, home, deadLetters))
			assert.Empty(t, browse(t, home, orders))
		})
	}
}

// suspected returns a home whose one message was held by a consumer that was lost.
func suspected(t *testing.T, d store.Store) *Node {
	home := startOn(t, d, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders")})
	send(t, home, orders, "a")
	lost := dialRaw(t, home, wire.Greeting{Node: "lost"})
	sendRaw(t, lost, wire.Op{Kind: wire.Attach, Consumer: 1, Destination: string(orders), Credit: 1})
	awaitRaw(t, lost, wire.Deliver)
	require.NoError(t, lost.Close())
	synctest.Wait()
	return home
}

func TestOnlyAPossiblePoisonMessageWaitsForASync(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := &slowDisk{Store: newDisk()}
		home := suspected(t, d)
		require.NoError(t, home.Send(soon(t), orders, urgent("ordinary", 9)))
		c := consume(t, home, orders, ConsumerConfig{Prefetch: -1})
		sync := d.stall(t)
		receive(t, c, "ordinary")
		_, err := c.Receive(within(t, time.Second))
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		d.gate.Store(nil)
		sync <- nil
		assert.Equal(t, 1, receive(t, c, "a").DeliveryCount, "the call that gave up did not count")
	})
}
