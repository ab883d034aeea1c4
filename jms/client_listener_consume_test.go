package jms

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestASessionsConsumerWaitsForAHome(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), everywhere, func(t *testing.T, s *site) {
		g, late := s.open(), Queue("late")
		assert.ErrorIs(t, failureOf(g.Consume(within(t, time.Second), string(late), session.ConsumerConfig{})), ErrNotFound)
		time.AfterFunc(3*time.Second, func() { assert.NoError(t, s.home.DeclareQueue("late", QueueConfig{MaxMessages: 7})) })
		c := g.consume(late, session.ConsumerConfig{Selector: "n = 2"})
		assert.EqualValues(t, 7, c.Queue().MaxMessages)
		g.sendAsync(late, with("a", "n", 1))
		g.sendAsync(late, with("b", "n", 2))
		g.take(c, "b")
	})
}

func TestMessagesBeyondAWindowStayInTheirQueue(t *testing.T) {
	atSites(t, forClients(QueueConfig{AckTimeout: time.Second}), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		g.put(orders, "a", "b", "c", "d", "e", "f", "g")
		c := g.consume(orders, session.ConsumerConfig{Window: 2})
		held := g.take(c, "ab")
		assert.Equal(t, []uint64{1, 2}, []uint64{held[0].Number, held[1].Number})
		time.Sleep(time.Minute) // no deadline applies

		g.take(g.consume(orders, session.ConsumerConfig{Window: 1}), "c")
		require.NoError(t, g.sendAsync(orders, urgent("U", 9)).Wait(soon(t)))
		g.Settle(settlement(wire.Ack, held[0]))
		held = append(held[1:], g.take(c, "U")...)

		c.SetLimit(1)
		require.NoError(t, g.confirm(wire.Ack, held[0]))
		g.take(c, "")
		c.SetLimit(2)
		g.take(c, "d")
		c.SetLimit(0)
		g.take(c, "efg")
	})
}

func TestConsumersShareAWindow(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), everywhere, func(_ *testing.T, s *site) {
		g := s.open()
		shared := g.NewWindow()
		shared.SetLimit(3)
		g.put(orders, "a", "b", "c")
		g.put(Queue("other"), "x", "y", "z")
		first := g.consume(orders, session.ConsumerConfig{Window: 2, Shared: shared})
		held := g.take(first, "ab")
		second := g.consume(Queue("other"), session.ConsumerConfig{Shared: shared})
		g.take(second, "x")

		first.Cancel()
		g.take(second, "") // what a cancelled consumer has delivered still counts
		g.Settle(settlement(wire.Ack, held[0]))
		g.take(second, "y")
		shared.SetLimit(0)
		g.take(second, "z")
	})
}

func TestAConsumerThatIsNotReadLeavesItsMessagesToOthers(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		idle := g.consume(orders, session.ConsumerConfig{})
		g.put(orders, "a", "b")
		time.Sleep(time.Second)
		busy := g.consume(orders, session.ConsumerConfig{Window: 1})
		assert.False(t, g.take(busy, "a")[0].Redelivered)
		g.take(idle, "b")
	})
}

func TestASessionSettlesInEachWay(t *testing.T) {
	atSites(t, forClients(QueueConfig{RetryDelay: time.Minute, MaxRetryDelay: time.Minute}), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		g.put(orders, "a", "b", "c", "d", "e")
		c := g.consume(orders, session.ConsumerConfig{})
		held := g.take(c, "abcde")
		for i, kind := range []wire.Kind{wire.Ack, wire.Reject, wire.Recover, wire.Return, wire.Bury} {
			how := settlement(kind, held[i])
			how.Reason = "no tea"
			g.Settle(how)
		}
		again := g.take(c, "cd")
		assert.Equal(t, []int{2, 1}, []int{again[0].DeliveryCount, again[1].DeliveryCount})
		g.Settle(settlement(wire.Return, held...)) // they are over
		assert.ErrorIs(t, g.confirm(wire.Ack, held[0], again[0]), ErrStale)
		time.Sleep(2 * time.Minute)
		g.take(c, "b")
		assert.Equal(t, []string{"b", "d"}, slices.Sorted(slices.Values(browse(t, s.node, orders))), "a stale number does not spare the others")
		assert.Equal(t, "no tea", receive(t, consume(t, s.home, deadLetters, ConsumerConfig{}), "e").DeadReason)
	})
}

func TestDeliveriesAreSettledAfterTheirConsumerIsCancelled(t *testing.T) {
	atSites(t, forClients(QueueConfig{Exclusive: true}), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		g.put(orders, "a", "b", "c")
		c := g.consume(orders, session.ConsumerConfig{Window: 2})
		held := g.take(c, "ab")
		c.Cancel()
		c.Cancel()
		next := g.consume(orders, session.ConsumerConfig{}) // the first no longer counts
		g.take(next, "c")
		require.NoError(t, g.confirm(wire.Ack, held[0]))
		require.NoError(t, g.confirm(wire.Return, held[1]))
		g.take(next, "b")
	})
}

func TestOnlyAnAMQPConsumerEndsWithItsQueue(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), everywhere, func(t *testing.T, s *site) {
		amqp, other := s.openAMQP(), s.open()
		amqp.put(orders, "a")
		ending := amqp.consume(orders, session.ConsumerConfig{})
		held := amqp.take(ending, "a")
		lasting := other.consume(orders, session.ConsumerConfig{})
		require.NoError(t, s.home.Delete(orders))
		require.NoError(t, s.home.DeclareQueue("orders", QueueConfig{}))
		assert.ErrorIs(t, failureOf(ending.Receive(soon(t), nil)), ErrNotFound)
		assert.NoError(t, amqp.confirm(wire.Ack, held...), "its message has gone with the queue")
		send(t, s.home, orders, "b")
		time.Sleep(2 * attachRetry)
		other.take(lasting, "b")
	})
}

func TestAnExclusiveConsumerIsItsQueuesOnlyOne(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), everywhere, func(t *testing.T, s *site) {
		g, alone := s.open(), session.ConsumerConfig{Exclusive: true}
		c := g.consume(orders, session.ConsumerConfig{})
		assert.ErrorIs(t, failureOf(g.Consume(soon(t), string(orders), alone)), ErrInUse)
		c.Cancel()
		c = g.consume(orders, alone)
		assert.ErrorIs(t, failureOf(g.Consume(soon(t), string(orders), session.ConsumerConfig{})), ErrInUse)
		assert.ErrorIs(t, failureOf(s.home.Consume(soon(t), orders, ConsumerConfig{})), ErrInUse)
		c.Cancel()
		consume(t, s.home, orders, ConsumerConfig{})
	})
}

// keepTaking receives in the background, and returns what gives the texts so far.
func (g guest) keepTaking(c session.Consumer) (soFar func() string) {
	texts, all := make(chan string, 100), ""
	go func() {
		for {
			batch, err := c.Receive(g.t.Context(), nil)
			if err != nil {
				return
			}
			for _, d := range batch {
				text, _ := d.Text()
				texts <- text
			}
		}
	}()
	return func() string {
		time.Sleep(time.Second)
		for len(texts) > 0 {
			all += <-texts
		}
		return all
	}
}

func TestAConsumerOfHigherPriorityIsServedWhileItHasRoom(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		low := g.keepTaking(g.consume(orders, session.ConsumerConfig{Priority: -1}))
		middle := g.keepTaking(g.consume(orders, session.ConsumerConfig{Window: 2}))
		high := g.keepTaking(g.consume(orders, session.ConsumerConfig{Priority: 5, Window: 3}))
		g.put(orders, "a", "b", "c", "d", "e", "f")
		assert.Equal(t, []string{"abc", "de", "f"}, []string{high(), middle(), low()})
	})
}

func TestTheNextConsumerInLineBecomesTheSingleActiveOne(t *testing.T) {
	atSites(t, forClients(QueueConfig{SingleActive: true}), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		first := g.consume(orders, session.ConsumerConfig{Window: 1})
		second, third := g.keepTaking(g.consume(orders, session.ConsumerConfig{})), g.keepTaking(g.consume(orders, session.ConsumerConfig{}))
		g.put(orders, "a", "b", "c")
		g.take(first, "a")
		assert.Empty(t, second()+third(), "although the active one has no room")
		first.Cancel()
		assert.Equal(t, []string{"bc", ""}, []string{second(), third()})
	})
}

func TestGetTakesAMessageWithoutBeingAConsumer(t *testing.T) {
	atSites(t, forClients(QueueConfig{AutoDelete: true}), everywhere, func(t *testing.T, s *site) {
		g := s.openAMQP()
		get := func() session.Got {
			got, err := g.Get(soon(t), string(orders))
			require.NoError(t, err)
			return got
		}
		assert.Nil(t, get().Message)
		g.put(orders, "a", "b", "c")
		got := get()
		assert.Equal(t, []any{"a", int64(2), "orders"}, []any{text(t, got.Message), got.Left, got.Queue.Name})
		d, err := g.Describe(soon(t), string(orders))
		require.NoError(t, err)
		assert.Equal(t, []any{0, int64(2)}, []any{d.Consumers, d.Ready}, "nothing is fetched ahead")
		require.NoError(t, g.confirm(wire.Return, got.Delivery))
		assert.Equal(t, "a", text(t, get().Message))

		g.Close()
		assert.NoError(t, s.open().find(orders), "no consumer has left it")
		assert.ErrorIs(t, failureOf(s.openAMQP().Get(within(t, time.Second), "queue:typo")), ErrNotFound)
	})
}

func TestAMessageThatIsPutBackGoesToTheConsumerWithTheHighestPriority(t *testing.T) {
	atSites(t, forClients(QueueConfig{MaxDeliveries: -1}), everywhere, func(t *testing.T, s *site) {
		g := s.openAMQP()
		low, high := g.keepTaking(g.consume(orders, session.ConsumerConfig{})), g.consume(orders, session.ConsumerConfig{Priority: 1})
		g.put(orders, "a")
		for range 2000 {
			got, err := high.Receive(soon(t), nil)
			require.NoError(t, err)
			g.Settle(settlement(wire.Recover, got...))
		}
		g.take(high, "a")
		assert.Empty(t, low())
	})
}

func TestACancelledConsumerCountsUntilItsMessagesAreSettled(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), []string{atNode}, func(t *testing.T, s *site) {
		g := s.openAMQP()
		g.put(orders, "a")
		cancelled := g.consume(orders, session.ConsumerConfig{})
		held := g.take(cancelled, "a")
		cancelled.Cancel()
		for range session.MaxConsumers - 1 {
			g.consume(Queue("other"), session.ConsumerConfig{})
		}
		assert.ErrorIs(t, failureOf(g.Consume(soon(t), string(orders), session.ConsumerConfig{})), ErrFull)
		require.NoError(t, g.confirm(wire.Ack, held...))
		g.consume(orders, session.ConsumerConfig{})
	})
}

func TestSyncWaitsForWhatHasBeenSettled(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := &slowDisk{Store: newDisk()}
		g := (&site{t: t, node: startOn(t, d, forClients(QueueConfig{}))}).open()
		g.put(orders, "a")
		c := g.consume(orders, session.ConsumerConfig{})
		held := g.take(c, "a")
		sync := d.stall(t)
		g.Settle(settlement(wire.Ack, held...))
		synced := c.Sync()
		assert.ErrorIs(t, synced.Wait(soon(t)), ErrOutcomeUnknown)
		d.gate.Store(nil)
		sync <- nil
		assert.NoError(t, synced.Wait(soon(t)))
	})
}
