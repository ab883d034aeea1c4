package jms

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
)

func TestRequestsAreAnsweredThroughAThirdNode(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		server := join(t, home)
		c := consume(t, server, orders, ConsumerConfig{Concurrency: 4})
		go func() {
			_ = c.Listen(t.Context(), func(ctx context.Context, d *Delivery) error {
				body, _ := d.Text()
				return server.Reply(ctx, d.Message, codec.Text("re "+body))
			})
		}()
		var wg sync.WaitGroup
		for i := range 20 {
			wg.Go(func() {
				reply, err := n.Request(soon(t), orders, codec.Text(strconv.Itoa(i)))
				if assert.NoError(t, err) {
					assert.Equal(t, "re "+strconv.Itoa(i), text(t, reply))
				}
			})
		}
		wg.Wait()
	})
}

func TestAReplyThatHasAnErrorIsOne(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		c := consume(t, home, orders, ConsumerConfig{})
		go func() {
			_ = c.Listen(t.Context(), func(ctx context.Context, d *Delivery) error {
				return home.Reply(ctx, d.Message, &codec.Message{Error: "sold out"})
			})
		}()
		_, err := n.Request(soon(t), orders, codec.Text("a"))
		var remote *pattern.RemoteError
		require.ErrorAs(t, err, &remote)
		assert.Equal(t, "sold out", remote.Text)
	})
}

func TestRequestExpiresWithItsContextAndEndsWithItsLink(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		_, err := n.Request(within(t, time.Second), orders, codec.Text("a"))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Empty(t, browse(t, n, orders))

		time.AfterFunc(time.Second, func() { _ = home.Close() })
		_, err = n.Request(soon(t), orders, codec.Text("b"))
		assert.ErrorIs(t, err, ErrOutcomeUnknown)
	})
}

func TestTemporaryDestinationIsItsNodesToRead(t *testing.T) {
	for _, create := range []func(*Node) (Destination, error){(*Node).TemporaryQueue, (*Node).TemporaryTopic} {
		testenv.Bubble(t, func(t *testing.T) {
			other, n := pair(t, Resources{})
			require.NoError(t, n.DeclareTopic("#", QueueConfig{}))
			spy := consume(t, other, Topic("#"), ConsumerConfig{})
			temporary, err := create(n)
			require.NoError(t, err)
			c := consume(t, n, temporary, ConsumerConfig{})
			send(t, other, temporary, "a")
			receive(t, c, "a")
			assert.Empty(t, receiveAll(t, spy))
			_, err = other.Consume(soon(t), temporary, ConsumerConfig{})
			assert.ErrorIs(t, err, ErrDenied)

			require.NoError(t, n.Delete(temporary))
			_, err = c.Receive(soon(t))
			assert.ErrorIs(t, err, ErrNotFound)
			assert.ErrorIs(t, other.Send(soon(t), temporary, codec.Text("b")), ErrNotFound)
			require.NoError(t, n.Close())
			assert.ErrorIs(t, other.Send(soon(t), temporary, codec.Text("c")), ErrNotFound)
		})
	}
}
