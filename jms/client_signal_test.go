package jms

import (
	"context"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

// A sleepCounter is a context that counts how often calls go to sleep on it: each
// time, a call asks for Done.
type sleepCounter struct {
	context.Context
	sleeps atomic.Int64
}

func (c *sleepCounter) Done() <-chan struct{} {
	c.sleeps.Add(1)
	return c.Context.Done()
}

// sleepsDuring starts count calls, and returns how often they wake and go back to
// sleep while work runs.
func sleepsDuring(t *testing.T, count int, call func(context.Context), work func()) int64 {
	ctx, cancel := context.WithCancel(t.Context())
	counter := &sleepCounter{Context: ctx}
	var calls sync.WaitGroup
	defer calls.Wait()
	defer cancel()
	for range count {
		calls.Go(func() { call(counter) })
	}
	synctest.Wait()
	before := counter.sleeps.Load()
	work()
	synctest.Wait()
	return counter.sleeps.Load() - before
}

func TestAMessageWakesOneReceiver(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: queues(QueueConfig{}, "orders")})
		c, got := consume(t, n, orders, ConsumerConfig{}), make(chan *Delivery, 200)
		sleeps := sleepsDuring(t, 200, func(ctx context.Context) {
			if d, err := c.Receive(ctx); err == nil {
				got <- d
			}
		}, func() {
			send(t, n, orders, "a")
			for range 10 {
				require.NoError(t, (<-got).Return(soon(t)))
			}
			require.NoError(t, (<-got).Ack(soon(t)))
			_, err := c.TryReceive(soon(t))
			require.ErrorIs(t, err, ErrEmpty)
		})
		assert.LessOrEqual(t, sleeps, int64(10), "one for each Return, to ask again")
	})
}

func TestRoomWakesOnlyTheSendersThatFit(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const senders = 8 * windowMessages
		n := start(t, Config{Resources: queues(QueueConfig{MaxMessages: 100}, "orders")})
		c := consume(t, n, orders, ConsumerConfig{})
		sleeps := sleepsDuring(t, senders, func(ctx context.Context) {
			_, err := n.SendAsync(ctx, orders, codec.Text("a"))
			assert.NoError(t, err)
		}, func() {
			for range senders {
				require.NoError(t, receive(t, c, "a").Ack(t.Context()))
			}
		})
		assert.Less(t, sleeps, int64(senders/2))
	})
}

func TestADeclarationWakesOnlyTheCallsThatWaitForIt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{})
		sleeps := sleepsDuring(t, 100, func(ctx context.Context) {
			assert.NoError(t, n.WaitHome(ctx, Topic("news.eu")))
		}, func() {
			for i := range 10 {
				require.NoError(t, n.DeclareQueue(strconv.Itoa(i), QueueConfig{}))
				require.NoError(t, n.DeclareTopic(strconv.Itoa(i)+".#", QueueConfig{}))
				synctest.Wait()
			}
			require.NoError(t, n.DeclareTopic("news.*", QueueConfig{}))
		})
		assert.Zero(t, sleeps)
	})
}

func TestAReceiverThatGivesUpLeavesTheMessageToAnother(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: queues(QueueConfig{}, "orders")})
		c := consume(t, n, orders, ConsumerConfig{})
		for range 100 {
			impatient, giveUp := context.WithCancel(t.Context())
			patient, stop := context.WithCancel(t.Context())
			got := make(chan *Delivery, 2)
			for _, ctx := range []context.Context{impatient, patient} {
				go func() {
					if d, err := c.Receive(ctx); err == nil {
						got <- d
					}
				}()
				synctest.Wait()
			}
			go giveUp()
			send(t, n, orders, "a")
			synctest.Wait()
			require.Len(t, got, 1)
			stop()
			require.NoError(t, (<-got).Ack(soon(t)))
		}
	})
}

func TestClosingASessionEndsEveryCallOfItsConsumersAlone(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: queues(QueueConfig{}, "orders")})
		s, err := n.NewSession(SessionConfig{})
		require.NoError(t, err)
		inside, outside := consume(t, s, orders, ConsumerConfig{}), consume(t, n, orders, ConsumerConfig{})
		sleepsDuring(t, 10, func(ctx context.Context) {
			_, err := inside.Receive(ctx)
			assert.ErrorIs(t, err, net.ErrClosed)
		}, func() { require.NoError(t, s.Close()) })
		send(t, n, orders, "a")
		receive(t, outside, "a")
	})
}

func BenchmarkListenByConcurrency(b *testing.B) {
	for _, concurrency := range []int{1, 100, 10_000} {
		b.Run(strconv.Itoa(concurrency), func(b *testing.B) {
			n, err := Open(Config{Resources: queues(QueueConfig{}, "orders")})
			require.NoError(b, err)
			defer n.Close()
			c, err := n.Consume(b.Context(), orders, ConsumerConfig{Concurrency: concurrency})
			require.NoError(b, err)
			handled := make(chan struct{})
			go func() {
				_ = c.Listen(b.Context(), func(context.Context, *Delivery) error { // until the node closes
					handled <- struct{}{}
					return nil
				})
			}()
			for b.Loop() {
				require.NoError(b, n.Send(b.Context(), orders, codec.Text("a")))
				<-handled
			}
		})
	}
}
