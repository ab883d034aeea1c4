package jms

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/storetest"
)

const (
	smallDisk = 64 << 20
	bulkySize = 64 << 10
)

// fillDisk sends or posts to each destination in turn until the disk is full, and
// returns how many messages it took.
func fillDisk(t *testing.T, call sendCall, to ...Destination) (count int64) {
	m := codec.Bytes(make([]byte, bulkySize))
	for refusals := 0; refusals < 2; {
		err := call(soon(t), to[count%int64(len(to))], m)
		if err == nil {
			count, refusals = count+1, 0
			continue
		}
		require.ErrorIs(t, err, ErrDiskFull)
		refusals++
		time.Sleep(time.Second)
	}
	require.Greater(t, count*bulkySize, int64(smallDisk/2))
	return count
}

// acknowledgeAll receives so many messages from a queue.
func acknowledgeAll(t *testing.T, n *Node, from Destination, count int64) {
	c := consume(t, n, from, ConsumerConfig{})
	defer c.Close()
	for range count {
		acknowledgeNext(t, c)
	}
}

func acknowledgeNext(t *testing.T, c *Consumer) {
	d, err := c.Receive(soon(t))
	require.NoError(t, err)
	body, err := d.Bytes()
	require.NoError(t, err)
	require.Len(t, body, bulkySize)
	require.NoError(t, d.Ack(soon(t)))
}

func TestMessagesMoveOnAFullDiskWithoutBeingWrittenAgain(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		fs := storetest.NewSmallFS(smallDisk)
		n := startOn(t, pebbleOn(t, fs), Config{})
		count := fillDisk(t, n.Post, orders)
		written := fs.Written()

		require.NoError(t, n.DeclareQueue("orders", QueueConfig{MaxDeliveries: 3}))
		require.NoError(t, n.Flush(soon(t)))
		failing := consume(t, n, orders, ConsumerConfig{Concurrency: 64})
		err := failing.Listen(within(t, time.Minute), func(context.Context, *Delivery) error { return errors.New("the database is down") })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, failing.Close())
		moved, _, err := n.Admin(n.ID()).Redrive(soon(t), deadLetters, "")
		require.NoError(t, err)
		assert.Equal(t, count, moved)
		assert.Less(t, fs.Written()-written, count*bulkySize/2, "each message has moved seven times")

		require.NoError(t, n.Close())
		n = startOn(t, pebbleOn(t, fs), Config{})
		acknowledgeAll(t, n, orders, count)
		time.Sleep(time.Minute)
		assert.Greater(t, fs.Free(), int64(smallDisk*3/4))
	})
}

func TestOutboxThatHasFilledTheDiskDrainsIntoSeveralQueues(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := startOn(t, pebbleOn(t, storetest.NewSmallFS(smallDisk)), Config{Resources: queues(QueueConfig{}, "left", "right")})
		count := fillDisk(t, n.Post, Exchange("both"))
		require.NoError(t, n.DeclareExchange("both", ExchangeConfig{Kind: FanoutExchange}, Binding{Queue: "left"}, Binding{Queue: "right"}))
		time.Sleep(time.Minute)
		require.Less(t, queueStats(n, "left").Messages, count, "there is no room for all the copies")
		left, right := consume(t, n, Queue("left"), ConsumerConfig{}), consume(t, n, Queue("right"), ConsumerConfig{})
		for range count {
			acknowledgeNext(t, left)
			acknowledgeNext(t, right)
		}
	})
}

func TestPostWhoseCopiesWouldFillTheDiskWaitsInTheOutbox(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		fs, r := storetest.NewSmallFS(smallDisk), topics("#")
		for i := range 12 {
			r.Subscriptions = append(r.Subscriptions, Subscription{Name: fmt.Sprint(i), Topic: "#"})
		}
		n := startOn(t, pebbleOn(t, fs), Config{Resources: r})
		require.NoError(t, n.Post(soon(t), eu, codec.Bytes(make([]byte, smallDisk/12))))
		assert.ErrorContains(t, n.Flush(soon(t)), "still has 1 messages")
		require.NoError(t, n.Close())
		startOn(t, pebbleOn(t, fs), Config{})
	})
}

func TestDiskFullOfTinyMessagesOutlastsAFailingHandlerAndIsPurged(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const size = 24 << 20
		fs := storetest.NewSmallFS(size)
		n := startOn(t, pebbleOn(t, fs), Config{Resources: queues(QueueConfig{MaxDeliveries: 1}, "orders")})
		for range 3 {
			require.ErrorIs(t, fill(t.Context(), n, codec.Text("x"), size, 256), ErrDiskFull)
			time.Sleep(time.Minute)
		}
		count := queueStats(n, "orders").Messages
		require.Greater(t, count, int64(size/2/200))

		failure := errors.New(strings.Repeat("the database is down; ", 40))
		failing := consume(t, n, orders, ConsumerConfig{Concurrency: 256})
		require.ErrorIs(t, failing.Listen(within(t, time.Second/2), func(context.Context, *Delivery) error { return failure }), context.DeadlineExceeded)
		require.NoError(t, n.Close())

		n = startOn(t, pebbleOn(t, fs), Config{})
		assert.Less(t, queueStats(n, "dead-letters").Messages, count, "there is no room for so many reasons")
		var purged int64
		for _, queue := range []Destination{orders, deadLetters} {
			dropped, err := n.Admin(n.ID()).Purge(soon(t), queue)
			require.NoError(t, err)
			purged += dropped
		}
		assert.Equal(t, count, purged)
		time.Sleep(time.Minute)
		assert.Greater(t, fs.Free(), int64(size*3/4))
	})
}

func TestRemovingOneOfSeveralQueuesGivesBackItsSpace(t *testing.T) {
	junk := Queue("junk")
	for name, remove := range map[string]func(t *testing.T, n *Node, count int64){
		"purge": func(t *testing.T, n *Node, _ int64) {
			_, err := n.Admin(n.ID()).Purge(soon(t), junk)
			require.NoError(t, err)
		},
		"delete": func(t *testing.T, n *Node, _ int64) { require.NoError(t, n.Delete(junk)) },
		"drain":  func(t *testing.T, n *Node, count int64) { acknowledgeAll(t, n, junk, count) },
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				fs := storetest.NewSmallFS(smallDisk)
				n := startOn(t, pebbleOn(t, fs), Config{Resources: queues(QueueConfig{}, "junk", "orders")})
				count := fillDisk(t, n.Send, junk, orders)
				junked := queueStats(n, "junk").Messages
				require.NoError(t, n.Close())

				fs.TakeAllRoom()
				n = startOn(t, pebbleOn(t, fs), Config{})
				remove(t, n, junked)
				time.Sleep(time.Minute)
				assert.Greater(t, fs.Free(), junked*bulkySize*3/4)
				acknowledgeAll(t, n, orders, count-junked)
			})
		})
	}
}
