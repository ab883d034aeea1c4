package jms

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/internal/testenv"
)

func TestQueueDeliversByPriorityThenInOrder(t *testing.T) {
	_, n := pair(t, queues(QueueConfig{}, "orders"))
	for i, priority := range []int{4, 0, 9, 4, 9} {
		require.NoError(t, n.Send(soon(t), orders, urgent(strconv.Itoa(i), priority)))
	}
	want := []string{"2", "4", "0", "3", "1"}
	assert.Equal(t, want, browse(t, n, orders))
	assert.Equal(t, want, receiveAll(t, consume(t, n, orders, ConsumerConfig{})))
	assert.Empty(t, browse(t, n, orders))
}

func TestSelectorLeavesOtherMessagesInTheQueue(t *testing.T) {
	_, n := pair(t, queues(QueueConfig{}, "orders"))
	const backlog = 3000 // more than one turn reads
	var last *Receipt
	for i := range int64(backlog) {
		var err error
		last, err = n.SendAsync(soon(t), orders, with(strconv.Itoa(int(i)), "n", i))
		require.NoError(t, err)
	}
	require.NoError(t, last.Wait(soon(t)))
	assert.Equal(t, []string{"7", "2999"}, receiveAll(t, consume(t, n, orders, ConsumerConfig{Selector: "n = 7 OR n > 2998"})))
	assert.Len(t, browse(t, n, orders), backlog-2)

	_, err := n.Consume(soon(t), orders, ConsumerConfig{Selector: "n >"})
	syntax, ok := errors.AsType[*selector.SyntaxError](err)
	require.True(t, ok)
	assert.Equal(t, 4, syntax.Column)
}

func TestExpiredMessagesLeaveWithNoConsumer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{KeepExpired: true}, "orders"))
		require.NoError(t, home.DeclareQueue("plain", QueueConfig{}))
		for _, to := range []Destination{orders, Queue("plain")} {
			require.NoError(t, n.Send(soon(t), to, codec.Text("a"), TimeToLive(time.Hour)))
		}
		time.Sleep(time.Hour + time.Second)
		assert.Equal(t, Counts{Enqueued: 1, Expired: 1}, queueStats(home, "plain").Counts)
		d := receive(t, consume(t, n, deadLetters, ConsumerConfig{}), "a")
		assert.Equal(t, []string{"expired", "queue:orders"}, []string{d.DeadReason, d.DeadOrigin})
	})
}

func TestFailingMessageBacksOffAndIsDeadLetteredWhileOthersFlow(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{MaxDeliveries: 4, MaxRetryDelay: 3 * time.Second}, "orders"))
		send(t, n, orders, "poison", "good")
		began, seen := time.Now(), make(chan string, 10)
		worker := consume(t, n, orders, ConsumerConfig{})
		go func() {
			_ = worker.Listen(t.Context(), func(_ context.Context, d *Delivery) error {
				body, _ := d.Text()
				seen <- body + " " + strconv.Itoa(d.DeliveryCount) + " " + time.Since(began).String()
				if body == "poison" {
					panic("no good")
				}
				return nil
			})
		}()
		d := receive(t, consume(t, n, deadLetters, ConsumerConfig{}), "poison")
		assert.Equal(t, "delivered 4 times: panic: no good", d.DeadReason)
		for _, want := range []string{"poison 1 0s", "good 1 0s", "poison 2 1s", "poison 3 3s", "poison 4 6s"} {
			assert.Equal(t, want, <-seen)
		}
	})
}

func TestDeadLetterWaitsWhileItsQueueIsFull(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{DeadLetters: "grave"}, "orders"))
		require.NoError(t, home.DeclareQueue("grave", QueueConfig{MaxMessages: 1}))
		send(t, n, orders, "a", "b")
		c := consume(t, n, orders, ConsumerConfig{})
		require.NoError(t, receive(t, c, "a").DeadLetter(soon(t), "first"))
		require.NoError(t, receive(t, c, "b").DeadLetter(soon(t), "second"))
		assert.EqualValues(t, 1, queueStats(home, "orders").Delayed)

		grave := consume(t, n, Queue("grave"), ConsumerConfig{})
		require.NoError(t, receive(t, grave, "a").Ack(soon(t)))
		assert.Equal(t, "second", receive(t, grave, "b").DeadReason)
		assert.Empty(t, receiveAll(t, c))
	})
}

func TestAcknowledgementNamesOneAttempt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{AckTimeout: 10 * time.Second}, "orders"))
		send(t, n, orders, "a")
		c, began := consume(t, n, orders, ConsumerConfig{}), time.Now()
		first := receive(t, c, "a")
		require.NoError(t, first.Extend(soon(t), time.Minute))
		second := receive(t, c, "a")
		assert.Equal(t, time.Minute, time.Since(began))
		assert.True(t, second.Redelivered)
		assert.ErrorIs(t, first.Ack(soon(t)), ErrStale)

		require.NoError(t, second.RejectFor(soon(t), time.Minute))
		third := receive(t, c, "a")
		assert.Equal(t, 2*time.Minute, time.Since(began))
		require.NoError(t, third.Ack(soon(t)))
		assert.ErrorIs(t, third.Ack(soon(t)), ErrStale)
	})
}

func TestHungConsumerGivesBackWhatItFetchedUncounted(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		for i := range 200 {
			send(t, n, orders, strconv.Itoa(i))
		}
		hung := consume(t, n, orders, ConsumerConfig{})
		for i := range 50 {
			require.NoError(t, receive(t, hung, strconv.Itoa(i)).Ack(soon(t)))
		}
		synctest.Wait()
		require.Equal(t, 150, queueStats(home, "orders").Unacknowledged, "a fast consumer fetches ahead")

		began := time.Now()
		d := receive(t, consume(t, join(t, home), orders, ConsumerConfig{}), "50")
		assert.LessOrEqual(t, time.Since(began), maxFetchedWait)
		assert.Equal(t, 1, d.DeliveryCount)
		assert.False(t, d.Redelivered)
	})
}

func TestWorkGoesToTheIdleWorker(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		var done [2]atomic.Int64
		for i, pause := range []time.Duration{20 * time.Second, 10 * time.Millisecond} {
			c := consume(t, join(t, home), orders, ConsumerConfig{})
			go func() {
				_ = c.Listen(t.Context(), func(context.Context, *Delivery) error {
					done[i].Add(1)
					<-within(t, pause).Done()
					return nil
				})
			}()
		}
		synctest.Wait()
		for range 100 {
			send(t, n, orders, "a")
		}
		time.Sleep(time.Second + time.Millisecond)
		assert.Equal(t, []int64{1, 99}, []int64{done[0].Load(), done[1].Load()})
	})
}

func TestListenBoundsItsHandlersAndWaitsForThem(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		send(t, n, orders, "1", "2", "3", "4", "5")
		var running atomic.Int64
		err := consume(t, n, orders, ConsumerConfig{Concurrency: 3}).Listen(within(t, time.Second), func(ctx context.Context, _ *Delivery) error {
			running.Add(1)
			<-ctx.Done()
			return nil
		})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.EqualValues(t, 3, running.Load())
		assert.EqualValues(t, 3, queueStats(home, "orders").Acknowledged)
	})
}

func TestExclusiveQueueTakesOneConsumerAtATime(t *testing.T) {
	home, n := pair(t, queues(QueueConfig{Exclusive: true}, "orders"))
	first := consume(t, home, orders, ConsumerConfig{})
	_, err := n.Consume(soon(t), orders, ConsumerConfig{})
	assert.ErrorIs(t, err, ErrInUse)
	require.NoError(t, first.Close())
	assert.Len(t, consume(t, n, orders, ConsumerConfig{}).Homes(), 1)
	_, err = first.Receive(soon(t))
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestAutoDeleteQueueGoesWithItsLastConsumer(t *testing.T) {
	home, n := pair(t, queues(QueueConfig{AutoDelete: true}, "orders"))
	send(t, n, orders, "a")
	a, b := consume(t, n, orders, ConsumerConfig{}), consume(t, n, orders, ConsumerConfig{})
	require.NoError(t, a.Close())
	assert.Len(t, home.Stats().Queues, 1)
	require.NoError(t, b.Close())
	assert.Empty(t, home.Stats().Queues)
	assert.EqualValues(t, 1, home.Stats().Dropped)
}

func TestConsumerFollowsHomesAsTheyComeAndGo(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Peers: []string{endpoint(t, "home")}})
		c, d := consume(t, n, orders, ConsumerConfig{}), newDisk()
		assert.ErrorIs(t, c.WaitHomes(within(t, time.Second), 1), ErrNotFound)

		_, err := c.TryReceive(soon(t))
		assert.ErrorIs(t, err, ErrEmpty)
		assert.ErrorContains(t, err, "no linked node has queue:orders ("+endpoint(t, "home"))

		cfg := Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders")}
		home := startOn(t, d, cfg)
		send(t, home, orders, "a")
		before := receive(t, c, "a")
		synctest.Wait()
		require.NoError(t, home.Close())

		home = startOn(t, d, cfg)
		assert.Equal(t, 2, receive(t, c, "a").DeliveryCount)
		assert.ErrorIs(t, before.Ack(soon(t)), ErrStale)

		require.NoError(t, home.Delete(orders))
		require.NoError(t, home.DeclareQueue("orders", QueueConfig{}))
		send(t, home, orders, "b")
		receive(t, c, "b")
	})
}

func TestLargeMessagesPassInBothDirections(t *testing.T) {
	_, n := pair(t, queues(QueueConfig{}, "orders"))
	body := make([]byte, 5<<20)
	for i := range 6 {
		body[len(body)-1] = byte(i)
		_, err := n.SendAsync(soon(t), orders, codec.Bytes(body))
		require.NoError(t, err)
	}
	c := consume(t, n, orders, ConsumerConfig{})
	for i := range 6 {
		d, err := c.Receive(soon(t))
		require.NoError(t, err)
		got, err := d.Bytes()
		require.NoError(t, err)
		assert.Equal(t, byte(i), got[len(body)-1])
	}
}

func TestDeclareChangesAllOrNothing(t *testing.T) {
	n := start(t, Config{})
	for name, r := range map[string]Resources{
		"durable with no directory": {Queues: map[string]QueueConfig{"a": {}, "b": {Storage: Durable}}},
		"reserved name":             queues(QueueConfig{}, "a", "~b"),
		"the same name twice":       queues(QueueConfig{}, "a", " a"),
		"negative limit":            queues(QueueConfig{MaxBytes: -1}, "a"),
		"shrinking back-off":        queues(QueueConfig{RetryBackoff: 0.5}, "a"),
		"exclusive topic":           {Topics: map[string]QueueConfig{"a": {Exclusive: true}}},
	} {
		assert.ErrorIs(t, n.Declare(r), ErrInvalid, name)
	}
	assert.Empty(t, n.Stats().Queues)

	require.NoError(t, n.DeclareQueue("cafe\u0301", QueueConfig{MaxMessages: 1}))
	send(t, n, Queue("caf\u00e9"), "a")
	require.NoError(t, n.DeclareQueue("caf\u00e9", QueueConfig{}))
	send(t, n, Queue("caf\u00e9"), "b")
	assert.Equal(t, []string{"a", "b"}, browse(t, n, Queue("caf\u00e9")))
}

func TestDeadLettersThatComeBeforeTheirTransientQueueIsDeclaredDoNotStopAStart(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, failed := newDisk(), Queue("failed")
		cfg := Config{Resources: queues(QueueConfig{KeepExpired: true, DeadLetters: "failed"}, "orders")}
		cfg.Resources.Queues["failed"] = QueueConfig{Storage: Transient}
		n := startOn(t, d, cfg)
		require.NoError(t, n.Send(soon(t), orders, codec.Text("a"), TimeToLive(time.Second)))
		require.NoError(t, n.Close())
		time.Sleep(time.Minute)
		require.NoError(t, startOn(t, d, cfg).Close())

		n = startOn(t, d, cfg)
		assert.Equal(t, []string{"a"}, receiveAll(t, consume(t, n, failed, ConsumerConfig{})))
		require.NoError(t, n.Close())
		assert.False(t, queueStats(startOn(t, d, cfg), "failed").Durable, "once empty, it is as declared")
	})
}

func TestTryReceiveFindsTheNextOfAGroupWhoseFirstItDeadLetters(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, client := pair(t, queues(QueueConfig{Ordered: true}, "orders"))
		for i, name := range []string{"first", "second"} {
			m := codec.Text(name)
			m.SetProperty(GroupID, codec.StringValue("ada"))
			require.NoError(t, client.Send(soon(t), orders, m, Delay(time.Duration(i)*time.Second)))
		}
		c := consume(t, client, orders, ConsumerConfig{Prefetch: -1})
		require.NoError(t, receive(t, c, "first").RejectFor(soon(t), 0))
		time.Sleep(2 * time.Second)

		require.NoError(t, home.DeclareQueue("orders", QueueConfig{Ordered: true, MaxDeliveries: 1}))
		assert.Equal(t, []string{"second"}, receiveAll(t, c))
	})
}
