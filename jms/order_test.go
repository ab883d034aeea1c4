package jms

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

var inOrder = QueueConfig{Ordered: true}

// grouped returns a message whose group is its text up to the first space.
func grouped(text string) *codec.Message {
	m := codec.Text(text)
	group, _, _ := strings.Cut(text, " ")
	m.SetProperty(GroupID, codec.StringValue(group))
	return m
}

func sendGrouped(t *testing.T, n *Node, to Destination, texts ...string) {
	t.Helper()
	for _, text := range texts {
		require.NoError(t, n.Send(soon(t), to, grouped(text)))
	}
}

func series(group string, count int) (texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprint(group, " ", i))
	}
	return texts
}

func requireNothingReady(t *testing.T, c *Consumer) {
	t.Helper()
	_, err := c.TryReceive(soon(t))
	require.ErrorIs(t, err, ErrEmpty)
}

func TestGroupWaitsForItsFirstHoweverThatFails(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, cfg := newDisk(), Config{Resources: queues(inOrder, "orders")}
		n := startOn(t, d, cfg)
		sendGrouped(t, n, orders, "a 1", "a 2", "a 3", "b 1")
		c, other := consume(t, n, orders, ConsumerConfig{Prefetch: -1}), consume(t, n, orders, ConsumerConfig{Prefetch: -1})
		require.NoError(t, receive(t, c, "a 1").Ack(soon(t)))
		require.NoError(t, receive(t, other, "a 2").Reject(soon(t)))
		assert.Equal(t, []string{"b 1"}, receiveAll(t, c), "a group that backs off holds up no other")
		assert.EqualValues(t, 1, queueStats(n, "orders").Waiting)

		receive(t, c, "a 2")
		requireNothingReady(t, other)
		receive(t, other, "a 2") // after its timeout
		require.NoError(t, other.Close())
		receive(t, c, "a 2")
		require.NoError(t, n.Close())

		n = startOn(t, d, cfg)
		c = consume(t, n, orders, ConsumerConfig{})
		first := receive(t, c, "a 2")
		requireNothingReady(t, c)
		require.NoError(t, first.DeadLetter(soon(t), "no"))
		assert.Equal(t, []string{"a 3"}, receiveAll(t, c))
	})
}

func TestOrderOfAGroupComesBeforePriorityDelayAndSelectors(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(inOrder, "orders"))
		rush, lone := grouped("a rush"), grouped("b rush")
		rush.SetPriority(9)
		lone.SetPriority(9)
		sendGrouped(t, n, orders, "a first")
		require.NoError(t, n.Send(soon(t), orders, grouped("a late"), Delay(time.Minute)))
		require.NoError(t, n.Send(soon(t), orders, grouped("a brief"), TimeToLive(time.Second)))
		require.NoError(t, n.Send(soon(t), orders, rush))
		require.NoError(t, n.Send(soon(t), orders, lone))
		send(t, n, orders, "no group", "no group")

		assert.Equal(t, []string{"b rush"}, receiveAll(t, consume(t, n, orders, ConsumerConfig{Selector: "JMSPriority = 9", Prefetch: -1})))
		c := consume(t, n, orders, ConsumerConfig{})
		assert.Equal(t, []string{"a first", "no group", "no group"}, receiveAll(t, c))
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"a late", "a rush"}, receiveAll(t, c))
	})
}

func TestHugeGroupHoldsUpNoOtherAndIsBrowsedWhole(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(inOrder, "orders"))
		huge := series("a", 3000)
		sendGrouped(t, n, orders, append(huge, "b 1")...)
		assert.ElementsMatch(t, append(huge, "b 1"), browse(t, n, orders))

		got := receiveAll(t, consume(t, n, orders, ConsumerConfig{Prefetch: -1}))
		assert.Contains(t, got[:100], "b 1")
		assert.Equal(t, huge, ofGroup("a", got))
	})
}

func ofGroup(group string, texts []string) (members []string) {
	for _, text := range texts {
		if strings.HasPrefix(text, group+" ") {
			members = append(members, text)
		}
	}
	return members
}

func TestDeadLetterFreesItsGroupThoughItsQueueIsFullAndIsRedrivenToTheEnd(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, Resources{Queues: map[string]QueueConfig{"orders": inOrder, "dead-letters": {MaxMessages: 1, Ordered: true}}})
		sendGrouped(t, n, orders, series("a", 4)...)
		c := consume(t, n, orders, ConsumerConfig{})
		require.NoError(t, receive(t, c, "a 0").DeadLetter(soon(t), "no"))
		require.NoError(t, receive(t, c, "a 1").DeadLetter(soon(t), "no"))
		third := receive(t, c, "a 2")
		for range 2 {
			_, _, err := home.Admin(home.ID()).Redrive(soon(t), deadLetters, "")
			require.NoError(t, err)
			time.Sleep(11 * time.Second)
		}
		requireNothingReady(t, c)
		require.NoError(t, third.Ack(soon(t)))
		assert.Equal(t, []string{"a 3", "a 0", "a 1"}, receiveAll(t, c))
	})
}

func TestSharedSubscriptionIsOrderedIfAnyOfItsTopicsIs(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, Resources{Topics: map[string]QueueConfig{"#": {}, "orders.#": inOrder}})
		cfg := ConsumerConfig{Subscription: "s", Shared: true}
		c, other := consume(t, n, Topic("orders.*"), cfg), consume(t, n, Topic("orders.*"), cfg)
		sendGrouped(t, n, Topic("orders.new"), "a 1")
		sendGrouped(t, n, Topic("orders.paid"), "a 2")
		first := receive(t, c, "a 1")
		requireNothingReady(t, other)
		require.NoError(t, first.Ack(soon(t)))
		receive(t, other, "a 2")
	})
}

func TestQueueThatIsMadeOrderedOrdersWhatItHas(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		old := series("a", 2500)
		sendGrouped(t, n, orders, old...)
		c := consume(t, n, orders, ConsumerConfig{Prefetch: -1})
		held := receive(t, c, "a 0")

		require.NoError(t, home.DeclareQueue("orders", inOrder))
		rush := grouped("a rush")
		rush.SetPriority(9)
		require.NoError(t, n.Send(soon(t), orders, rush))
		requireNothingReady(t, c)
		require.NoError(t, held.Reject(soon(t)))
		held = receive(t, c, "a 0")
		assert.Equal(t, 2, held.DeliveryCount)
		requireNothingReady(t, c)
		require.NoError(t, held.Ack(soon(t)))
		assert.Equal(t, append(old[1:], "a rush"), receiveAll(t, c))
	})
}

func TestPostKeepsAGroupsOrderWhileItsHomeIsDown(t *testing.T) {
	for _, own := range []bool{false, true} {
		testenv.Bubble(t, func(t *testing.T) {
			n := start(t, Config{})
			late, rush := grouped("a late"), grouped("a rush")
			late.DeliveryTime = time.Now().Add(time.Minute)
			rush.SetPriority(9)
			post(t, n, orders, grouped("a first"), late, rush, grouped("a last"))
			if own {
				require.NoError(t, n.DeclareQueue("orders", inOrder))
			} else {
				require.NoError(t, n.Connect(start(t, Config{Bind: endpoint(t, "home"), Resources: queues(inOrder, "orders")}).Endpoints()[0]))
			}
			require.NoError(t, n.Flush(soon(t)))
			c := consume(t, n, orders, ConsumerConfig{})
			assert.Equal(t, []string{"a first"}, receiveAll(t, c))
			time.Sleep(time.Minute)
			assert.Equal(t, []string{"a late", "a rush", "a last"}, receiveAll(t, c))
		})
	}
}

func TestQueuesTimeToLiveIsForMessagesWithNoneOfTheirOwn(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, Resources{Queues: map[string]QueueConfig{
			"orders": {TimeToLive: time.Minute, KeepExpired: true}, "dead-letters": {TimeToLive: time.Hour},
		}})
		send(t, n, orders, "sent")
		post(t, home, orders, codec.Text("posted"))
		require.NoError(t, n.Send(soon(t), orders, codec.Text("own"), TimeToLive(24*time.Hour)))
		require.NoError(t, n.Send(soon(t), orders, codec.Text("delayed"), Delay(time.Minute)))
		time.Sleep(time.Minute + time.Second)
		assert.Equal(t, []string{"own", "delayed"}, browse(t, n, orders))
		assert.ElementsMatch(t, []string{"sent", "posted"}, browse(t, n, deadLetters))
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"delayed"}, browse(t, n, deadLetters))
	})
}
