package jms

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// dyingInto returns resources in which the dead letters of "orders" go to the exchange "events".
func dyingInto(cfg QueueConfig, kind ExchangeKind, bindings ...Binding) Resources {
	r := routed(ExchangeConfig{Kind: kind, Internal: true}, bindings...)
	cfg.DeadLetterExchange = "events"
	r.Queues["orders"] = cfg
	return r
}

// buryNext dead-letters the next message of a queue, and returns that.
func buryNext(t *testing.T, n *Node, from Destination, want string) *codec.Message {
	t.Helper()
	c := consume(t, n, from, ConsumerConfig{})
	defer c.Close()
	d := receive(t, c, want)
	require.NoError(t, d.DeadLetter(soon(t), "expired")) // a consumer's words are not the cause
	return d.Message
}

func firstIn(t *testing.T, n *Node, queue Destination) *codec.Message {
	t.Helper()
	for m, err := range n.Browse(soon(t), queue, "") {
		require.NoError(t, err)
		return m
	}
	require.Fail(t, "it is empty", queue)
	return nil
}

// historyOf returns each death's queue and reason, with a mark for each time.
func historyOf(m *codec.Message) (lines []string) {
	for _, d := range wire.DeathsOf(m) {
		lines = append(lines, d.Queue+" "+d.Reason+" "+strings.Repeat("I", int(d.Count)))
	}
	return lines
}

func TestDeadLetterExchangeGivesEachOfItsQueuesTheLetterWithItsHistory(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, r := newDisk(), dyingInto(QueueConfig{}, DirectExchange, Binding{Queue: "a", Key: "orders"}, Binding{Queue: "b", Key: "orders"}, Binding{Queue: "other"})
		n := startOn(t, d, Config{Resources: r})
		require.NoError(t, n.Send(soon(t), orders, codec.Text("tea"), TimeToLive(time.Hour)))
		buryNext(t, n, orders, "tea")
		diedAt := time.Now().UTC()
		require.NoError(t, n.Declare(declaredAt(t, n)), "what is listed can be declared")
		require.NoError(t, n.Close())

		time.Sleep(2 * time.Hour)
		n = startOn(t, d, Config{})
		for _, queue := range []Destination{Queue("a"), Queue("b")} {
			m := firstIn(t, n, queue)
			assert.Equal(t, []string{"exchange:events", "orders", "expired", "queue:orders"}, []string{m.Destination, m.RoutingKey, m.DeadReason, m.DeadOrigin})
			assert.Zero(t, m.Expiration)
			assert.Equal(t, []wire.Death{{Queue: "orders", Reason: wire.DiedRejected, Count: 1, Time: diedAt, Destination: "queue:orders", Keys: []string{"orders"}, First: true}}, wire.DeathsOf(m))
			assert.Equal(t, []string{"tea"}, receiveAll(t, consume(t, n, queue, ConsumerConfig{})))
		}
		assert.Empty(t, browse(t, n, Queue("other")))
		assert.Len(t, n.Stats().Queues, 4, "there is no queue dead-letters")
	})
}

func TestDeadLetterKeepsItsKeysUnlessItsQueueGivesOne(t *testing.T) {
	r := dyingInto(QueueConfig{}, DirectExchange, Binding{Queue: "exact", Key: " k ", ExactKey: true}, Binding{Queue: "clean", Key: "k"}, Binding{Queue: "cc", Key: "cc"})
	r.Queues["exact"] = QueueConfig{DeadLetterExchange: "events", DeadLetterKey: "k"}
	n := start(t, Config{Resources: r})
	require.NoError(t, n.Send(soon(t), orders, keyed(" k ")))
	buryNext(t, n, orders, " k ")
	assert.Len(t, browse(t, n, Queue("clean")), 1, "a Go program's key counts as it does in a send")

	m := keyed(" k ")
	m.SetProperty(wire.AMQPProperty, codec.BytesValue([]byte{0}))
	require.NoError(t, sendAsAMQP(t, n, orders, m, "cc"))
	require.Len(t, receiveAll(t, consume(t, n, Queue("cc"), ConsumerConfig{})), 1)
	buryNext(t, n, orders, " k ")
	assert.Equal(t, []string{"cc"}, wire.KeysOf(buryNext(t, n, Queue("exact"), " k ")))
	assert.Len(t, browse(t, n, Queue("clean")), 2)
	assert.EqualValues(t, 2, queueStats(n, "cc").Enqueued, "the queue's key took the place of both")
}

func TestRejectionKeepsACycleGoingAndIsCounted(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: Resources{Queues: map[string]QueueConfig{
			"orders": {DeadLetterExchange: wire.DefaultExchange, DeadLetterKey: "wait"},
			"wait":   {DeadLetterExchange: wire.DefaultExchange, DeadLetterKey: "orders", TimeToLive: time.Second},
		}}})
		send(t, n, orders, "tea")
		for range 3 {
			buryNext(t, n, orders, "tea")
		}
		assert.Equal(t, []string{"orders rejected III", "wait expired II"}, historyOf(firstIn(t, n, Queue("wait"))))
		time.Sleep(2 * time.Second)
		m := firstIn(t, n, orders)
		assert.Equal(t, []string{"wait expired III", "orders rejected III"}, historyOf(m))
		assert.True(t, wire.DeathsOf(m)[1].First)
		assert.Equal(t, "queue:orders", m.Destination)
	})
}

func TestCycleWithNoRejectionEndsForThatQueueAlone(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		brief := QueueConfig{TimeToLive: time.Second, KeepExpired: true}
		r := dyingInto(brief, FanoutExchange, Binding{Queue: "orders"}, Binding{Queue: "back"}, Binding{Queue: "kept"})
		brief.DeadLetters = "orders"
		r.Queues["back"] = brief
		n := start(t, Config{Resources: r})
		send(t, n, orders, "tea")
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"tea"}, browse(t, n, Queue("kept")))
		assert.Equal(t, Counts{Enqueued: 1, Expired: 1, DeadLettered: 1}, queueStats(n, "orders").Counts)
		assert.Equal(t, Counts{Enqueued: 1, Expired: 1, Dropped: 1}, queueStats(n, "back").Counts)
	})
}

func TestDeadLetterThatNoQueueTakesIsCounted(t *testing.T) {
	for name, cfg := range map[string]QueueConfig{
		"dropped": {DropDeadLetters: true}, "no exchange": {DeadLetterExchange: "missing"}, "no binding": {DeadLetterExchange: "events"},
		"no queue": {DeadLetterExchange: wire.DefaultExchange, DeadLetterKey: "missing"},
	} {
		r := routed(ExchangeConfig{})
		cfg.MaxDeliveries = 1
		r.Queues["orders"] = cfg
		n := start(t, Config{Resources: r})
		send(t, n, orders, "buried", "rejected")
		c := consume(t, n, orders, ConsumerConfig{})
		require.NoError(t, receive(t, c, "buried").DeadLetter(soon(t), "bad"))
		require.NoError(t, receive(t, c, "rejected").Reject(soon(t)))
		require.Len(t, n.Stats().Queues, 1, name)
		assert.Equal(t, Counts{Enqueued: 2, Dropped: 2}, queueStats(n, "orders").Counts, name)
	}
}

func TestDeadLetterWaitsWithItsCauseUntilAllItsQueuesHaveRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, r := newDisk(), dyingInto(QueueConfig{MaxDeliveries: 1}, FanoutExchange, Binding{Queue: "full"}, Binding{Queue: "free"}, Binding{Queue: "dropping"})
		r.Queues["full"], r.Queues["dropping"] = QueueConfig{MaxMessages: 1}, QueueConfig{MaxMessages: 1, DropWhenFull: true}
		n := startOn(t, d, Config{Resources: r})
		for _, queue := range []string{"full", "dropping", "orders"} {
			send(t, n, Queue(queue), queue)
		}
		require.NoError(t, receive(t, consume(t, n, orders, ConsumerConfig{}), "orders").Reject(soon(t)))
		require.NoError(t, n.Close())

		n = startOn(t, d, Config{})
		time.Sleep(time.Minute)
		assert.Empty(t, browse(t, n, Queue("free")))
		c := consume(t, n, Queue("full"), ConsumerConfig{})
		require.NoError(t, receive(t, c, "full").Ack(soon(t)))
		assert.Equal(t, []string{"orders delivery_limit I"}, historyOf(receive(t, c, "orders").Message))
		assert.Equal(t, []string{"orders"}, browse(t, n, Queue("free")))
		assert.EqualValues(t, 1, queueStats(n, "dropping").Dropped)
	})
}

func TestRedriveUndoesTheRouteOfASubscriptionsDeadLetter(t *testing.T) {
	r := routed(ExchangeConfig{Kind: TopicExchange}, Binding{Queue: "failed", Key: "prices.*"})
	r.Topics = map[string]QueueConfig{"prices.#": {DeadLetterExchange: "events"}}
	n := start(t, Config{Resources: r})
	c := consume(t, n, Topic("prices.#"), ConsumerConfig{})
	send(t, n, Topic("prices.oil"), "71")
	for range 2 {
		d := receive(t, c, "71")
		assert.Equal(t, []string{"topic:prices.oil", ""}, []string{d.Destination, d.DeadReason})
		require.NoError(t, d.DeadLetter(soon(t), "bad"))
		moved, _, err := n.Admin(n.ID()).Redrive(soon(t), Queue("failed"), "")
		require.NoError(t, err)
		require.EqualValues(t, 1, moved)
	}
	assert.EqualValues(t, 2, wire.DeathsOf(receive(t, c, "71").Message)[0].Count)
}

func TestDeadLetterExchangeNeedsLeaveAtBothEnds(t *testing.T) {
	home := start(t, Config{Bind: endpoint(t, "home"), Authorize: func(a Access) error {
		if a.Action == ActionDeclare && a.Destination.Name() == "theirs" || a.Action == ActionConsume && a.Destination == orders {
			return errors.New("no")
		}
		return nil
	}})
	admin := join(t, home).Admin(home.ID())
	assert.ErrorIs(t, admin.Declare(soon(t), queues(QueueConfig{DeadLetterExchange: "theirs"}, "mine")), ErrDenied)
	assert.ErrorIs(t, admin.Declare(soon(t), queues(QueueConfig{DeadLetterExchange: wire.DefaultExchange, DeadLetterKey: "theirs"}, "mine")), ErrDenied)
	assert.ErrorIs(t, admin.Declare(soon(t), queues(QueueConfig{DeadLetterExchange: "mine"}, "orders")), ErrDenied)
	assert.NoError(t, admin.Declare(soon(t), queues(QueueConfig{DeadLetterExchange: "mine"}, "mine")))
}
