package jms

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// hurried returns a consumer that has become quick enough to fetch texts ahead.
func hurried(t *testing.T, n *Node, cfg ConsumerConfig, texts ...string) *Consumer {
	for range 40 {
		send(t, n, orders, "warm")
	}
	send(t, n, orders, texts...)
	c := consume(t, n, orders, cfg)
	for range 40 {
		require.NoError(t, receive(t, c, "warm").Ack(soon(t)))
	}
	return c
}

func TestAMessageThatGoesStraightBackKeepsItsPlace(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders"))
		for _, giveBack := range []func(*Delivery) error{
			func(d *Delivery) error { return d.Return(soon(t)) },
			func(d *Delivery) error { return d.RejectFor(soon(t), 0) },
		} {
			c := hurried(t, n, ConsumerConfig{}, "a", "b", "c")
			require.NoError(t, giveBack(receive(t, c, "a")))
			assert.Equal(t, []string{"a", "b", "c"}, receiveAll(t, c))
			require.NoError(t, c.Close())
		}
	})
}

func TestAConsumersAckTimeoutReplacesTheQueues(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{AckTimeout: 50 * time.Millisecond}, "orders"))
		_, err := n.Consume(soon(t), orders, ConsumerConfig{AckTimeout: 30})
		assert.ErrorIs(t, err, ErrInvalid)

		c := hurried(t, n, ConsumerConfig{AckTimeout: -1}, "a")
		time.Sleep(80 * time.Millisecond)
		d := receive(t, c, "a")
		time.Sleep(time.Hour)
		assert.NoError(t, d.Ack(soon(t)))
		assert.Empty(t, receiveAll(t, c))
	})
}

func TestStoppingListenCostsNoDelivery(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{MaxDeliveries: 1}, "orders"))
		send(t, n, orders, "a")
		c := consume(t, n, orders, ConsumerConfig{})
		err := c.Listen(within(t, time.Second), func(ctx context.Context, _ *Delivery) error {
			<-ctx.Done()
			return ctx.Err()
		})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 1, receive(t, c, "a").DeliveryCount)
	})
}

func TestTryReceiveFindsAMessageWhileOthersAreReturned(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders"))
		send(t, n, orders, "a", "b", "c", "d", "e", "f")
		c := consume(t, n, orders, ConsumerConfig{Prefetch: 4})
		var callers sync.WaitGroup
		for range 2 {
			callers.Go(func() {
				for range 300 {
					d, err := c.TryReceive(soon(t))
					if !assert.NoError(t, err) || !assert.NoError(t, d.Return(soon(t))) {
						return
					}
				}
			})
		}
		callers.Wait()
	})
}
