package jms

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// sendRanked sends a message with each of some AMQP priorities, whose text is that.
func sendRanked(t *testing.T, n *Node, priorities ...int) {
	for _, p := range priorities {
		m := urgent(fmt.Sprint(p), min(p, 9))
		if p == 0 {
			m.SetPriority(4)
		}
		m.SetProperty(wire.AMQPProperty, codec.BytesValue([]byte{byte(p)}))
		m.SetProperty(GroupID, codec.StringValue(fmt.Sprint(p)))
		require.NoError(t, n.Send(soon(t), orders, m))
	}
}

func TestPrioritiesCountUpToTheQueuesHighest(t *testing.T) {
	for highest, want := range map[int][]string{
		-1:  {"3", "0", "10", "200", "5", "20"},
		0:   {"10", "200", "20", "5", "0", "3"},
		4:   {"10", "200", "5", "20", "3", "0"},
		20:  {"200", "20", "10", "5", "3", "0"},
		255: {"200", "20", "10", "5", "3", "0"},
	} {
		n := start(t, Config{Resources: queues(QueueConfig{MaxPriority: highest}, "orders")})
		sendRanked(t, n, 3, 0, 10, 200, 5, 20)
		assert.Equal(t, want, receiveAll(t, consume(t, n, orders, ConsumerConfig{})), highest)
	}
}

func TestEveryPriorityOutlastsARestartInGroupsToo(t *testing.T) {
	d := newDisk()
	n := startOn(t, d, Config{Resources: queues(QueueConfig{MaxPriority: 255, Ordered: true}, "orders")})
	var want []string
	for range 5 { // enough for several pages of Browse
		sendRanked(t, n, rand.New(rand.NewPCG(1, 2)).Perm(256)...)
	}
	for i := range 5 * 256 {
		want = append(want, fmt.Sprint(255-i/5))
	}
	require.NoError(t, n.Close())

	n = startOn(t, d, Config{})
	assert.Equal(t, want, browse(t, n, orders))
	assert.Equal(t, want, receiveAll(t, consume(t, n, orders, ConsumerConfig{Prefetch: -1})))
}

func TestMovedMessageIsRankedByItsNewQueue(t *testing.T) {
	r := dyingInto(QueueConfig{MaxPriority: -1, MaxLength: -1}, FanoutExchange, Binding{Queue: "fine"}, Binding{Queue: "usual"})
	r.Queues["fine"] = QueueConfig{MaxPriority: 100}
	n := start(t, Config{Resources: r})
	sendRanked(t, n, 1, 20, 50)
	assert.Equal(t, []string{"50", "20", "1"}, browse(t, n, Queue("fine")))
	assert.Equal(t, []string{"20", "50", "1"}, browse(t, n, Queue("usual")))

	post(t, n, Queue("fine"), urgent("posted", 9))
	require.NoError(t, n.Flush(soon(t)))
	assert.Equal(t, []string{"50", "20", "posted", "1"}, browse(t, n, Queue("fine")))
}

func TestStoredMessagesKeepTheirDistanceFromTheTopWhenTheHighestPriorityChanges(t *testing.T) {
	n := start(t, Config{Resources: queues(QueueConfig{MaxPriority: 100}, "orders")})
	sendRanked(t, n, 50, 99)
	require.NoError(t, n.DeclareQueue("orders", QueueConfig{}))
	sendRanked(t, n, 1, 9)
	assert.Equal(t, []string{"9", "99", "1", "50"}, receiveAll(t, consume(t, n, orders, ConsumerConfig{})))
}
