package jms

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/storetest"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// withPicky adds to cfg the exchange picky, which routes the key "yes" to orders.
func withPicky(cfg Config) Config {
	cfg.Resources.Exchanges = map[string]ExchangeConfig{"picky": {}}
	cfg.Resources.Bindings = []Binding{{Exchange: "picky", Queue: "orders", Key: "yes"}}
	return cfg
}

func forPicky(key, text string) *codec.Message {
	m := addressed(Exchange("picky"), codec.Text(text))
	m.RoutingKey = key
	return m
}

func TestASessionsSendFailsAtOnceWithNoHome(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), everywhere, func(t *testing.T, s *site) {
		g, began := s.open(), time.Now()
		assert.True(t, g.Reaches(string(orders)))
		assert.False(t, g.Reaches("queue:typo"))
		assert.ErrorIs(t, failureOf(g.Send(soon(t), addressed(Queue("typo"), codec.Text("a")))), ErrNotFound)
		assert.Zero(t, time.Since(began))

		require.NoError(t, s.home.Delete(orders))
		time.Sleep(time.Second)
		assert.False(t, g.Reaches(string(orders)))
	})
}

func TestARefusalOfASessionsMessageDoesNotHoldUpTheNext(t *testing.T) {
	atSites(t, withPicky(forClients(QueueConfig{})), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		var receipts []session.Receipt
		for i, key := range []string{"no", "yes", "no", "no", "yes"} {
			receipts = append(receipts, g.sendAsync(Exchange("picky"), forPicky(key, strconv.Itoa(i))))
		}
		for i, want := range []error{ErrUnroutable, nil, ErrUnroutable, ErrUnroutable, nil} {
			assert.ErrorIs(t, receipts[i].Wait(soon(t)), want, i)
		}
		assert.Equal(t, []string{"1", "4"}, browse(t, s.node, orders))
	})
}

func TestASessionsSendsToItsOwnHomeKeepTheirOrder(t *testing.T) {
	atSites(t, withPicky(forClients(QueueConfig{MaxMessages: 5})), ownHomes, func(t *testing.T, s *site) {
		g, m := s.open(), new(codec.Message)
		for i := range 20 { // by two ways to a queue that fills, in one message that is used again
			*m = *forPicky("yes", strconv.Itoa(i))
			g.sendAsync([]Destination{orders, Exchange("picky")}[i%2], m)
		}
		c := consume(t, s.node, orders, ConsumerConfig{})
		for i := range 20 {
			require.NoError(t, receive(t, c, strconv.Itoa(i)).Ack(soon(t)))
		}
	})
}

func TestASessionsMessageSaysWhetherItIsPersistentOrMayRepeat(t *testing.T) {
	atSites(t, forClients(QueueConfig{DedupWindow: time.Hour}), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		for i, step := range []struct{ persistent, again, repeat bool }{{true, false, false}, {true, false, true}, {false, true, false}} {
			m := addressed(orders, named("a"))
			m.Persistent, m.Redelivered = step.persistent, step.again
			r, err := g.Send(soon(t), m)
			require.NoError(t, err)
			<-r.Done()
			assert.Equal(t, []any{nil, "a", step.repeat}, []any{r.Wait(soon(t)), r.ID(), r.Repeat()}, i)
		}
		got := g.take(g.consume(orders, session.ConsumerConfig{}), "aa")
		assert.Equal(t, []bool{true, false}, []bool{got[0].Persistent, got[1].Persistent})
	})
}

// awaitBlocked waits, by Blocked's channel alone, until the cause is want.
func (g guest) awaitBlocked(want error) {
	g.t.Helper()
	for ctx := soon(g.t); ; {
		cause, changed := g.Blocked()
		if (cause == nil) == (want == nil) {
			require.ErrorIs(g.t, cause, want)
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			g.t.Fatalf("the cause is still %v, not %v", cause, want)
		}
	}
}

func TestAFullQueueBlocksASession(t *testing.T) {
	atSites(t, forClients(QueueConfig{MaxMessages: 1}), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		g.put(orders, "a")
		g.awaitBlocked(nil)
		waiting := g.sendAsync(orders, codec.Text("b"))
		g.awaitBlocked(ErrFull)
		s.open().awaitBlocked(nil)

		require.NoError(t, receive(t, consume(t, s.node, orders, ConsumerConfig{}), "a").Ack(soon(t)))
		g.awaitBlocked(nil)
		assert.NoError(t, waiting.Wait(soon(t)))
	})
}

func TestASessionIsNotBlockedByASendThatIsOver(t *testing.T) {
	atSites(t, forClients(QueueConfig{MaxMessages: 1}), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		g.put(orders, "a")
		assert.ErrorIs(t, g.sendAsync(orders, codec.Text("withdrawn")).Wait(within(t, time.Second)), ErrFull)
		g.awaitBlocked(nil)
		g.put(Queue("other"), "it has room")
		second := g.sendAsync(orders, codec.Text("withdrawn too"))
		g.awaitBlocked(ErrFull)
		assert.ErrorIs(t, second.Wait(within(t, time.Second)), ErrFull)

		ctx, m := within(t, time.Second), addressed(orders, codec.Text("rolled back"))
		assert.ErrorIs(t, failureOf(g.Commit(ctx, []*codec.Message{m}, nil)), ErrFull)
		g.awaitBlocked(nil)
	})
}

func TestASessionIsNotBlockedByARequesterThatHasGone(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), []string{atPeer}, func(t *testing.T, s *site) {
		name, err := (&site{t: t, node: s.home}).open().Temporary(wire.QueuePrefix, wire.Queue{MaxMessages: 1})
		require.NoError(t, err)
		time.Sleep(time.Second)
		g := s.openAMQP()
		g.put(Destination(name), "a")
		waiting := g.sendAsync(Destination(name), codec.Text("b"))
		g.awaitBlocked(ErrFull)
		require.NoError(t, s.home.Close())
		assert.ErrorIs(t, waiting.Wait(within(t, 5*time.Minute)), ErrNotFound)
		g.awaitBlocked(nil)
	})
}

func TestDeletingAFullQueueUnblocksASession(t *testing.T) {
	atSites(t, forClients(QueueConfig{MaxMessages: 1}), ownHomes, func(t *testing.T, s *site) {
		g := s.openAMQP()
		g.put(orders, "a")
		waiting := g.sendAsync(orders, codec.Text("b"))
		g.awaitBlocked(ErrFull)
		require.NoError(t, s.home.Delete(orders))
		g.awaitBlocked(nil)
		assert.ErrorIs(t, waiting.Wait(soon(t)), ErrNotFound)
	})
}

func TestASessionsSendWaitsOnlyWhileTooManyAreUnconfirmed(t *testing.T) {
	atSites(t, forClients(QueueConfig{MaxMessages: 1}), []string{atNode, atPeer}, func(t *testing.T, s *site) {
		g, ctx, queued := s.open(), within(t, time.Second), 0
		var err error
		for ; err == nil && queued < 4*windowMessages; queued++ {
			_, err = g.Send(ctx, addressed(orders, codec.Text("a")))
		}
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Greater(t, queued, windowMessages)
	})
}

func TestAFullDiskBlocksAnAMQPSessionAndRefusesAnyOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := &site{t: t, node: startOn(t, pebbleOn(t, storetest.NewSmallFS(smallDisk)), forClients(QueueConfig{}))}
		count := fillDisk(t, s.node.Send, orders)
		amqp, other, bulky := s.openAMQP(), s.open(), codec.Bytes(make([]byte, bulkySize))
		assert.ErrorIs(t, other.sendAsync(Queue("other"), bulky).Wait(soon(t)), ErrDiskFull)
		other.awaitBlocked(nil)

		waiting := amqp.sendAsync(Queue("other"), bulky)
		time.Sleep(10 * time.Second)
		amqp.awaitBlocked(ErrDiskFull)
		acknowledgeAll(t, s.node, orders, count)
		require.NoError(t, waiting.Wait(within(t, 5*time.Minute)))
		amqp.awaitBlocked(nil)
		assert.EqualValues(t, 1, queueStats(s.node, "other").Messages)
	})
}

func TestASessionsCommitIsAllOrNothing(t *testing.T) {
	atSites(t, withPicky(forClients(QueueConfig{DedupWindow: time.Hour})), everywhere, func(t *testing.T, s *site) {
		g, other := s.open(), Queue("other")
		g.put(orders, "a")
		c := g.consume(orders, session.ConsumerConfig{Window: 1})
		first := g.take(c, "a")[0]
		_, err := g.Commit(soon(t), []*codec.Message{addressed(other, named("x")), forPicky("no", "y")}, []uint64{first.Number})
		assert.ErrorIs(t, err, ErrUnroutable)
		again := g.take(c, "a")[0]
		_, err = g.Commit(soon(t), []*codec.Message{addressed(other, named("x"))}, []uint64{first.Number, again.Number})
		assert.ErrorIs(t, err, ErrStale)
		assert.Empty(t, browse(t, s.node, other))

		outcomes, err := g.Commit(soon(t), []*codec.Message{addressed(other, named("x")), addressed(other, named("x"))}, []uint64{g.take(c, "a")[0].Number})
		require.NoError(t, err)
		assert.Equal(t, []session.Outcome{{ID: "x"}, {ID: "x", Repeat: true}}, outcomes)
		assert.Equal(t, []string{"x"}, browse(t, s.node, other))
		g.put(orders, "b")
		g.take(c, "b")
	})
}

func TestAnAMQPSessionsCommitLeavesOutWhatNoQueueTakes(t *testing.T) {
	atSites(t, withPicky(forClients(QueueConfig{})), ownHomes, func(t *testing.T, s *site) {
		outcomes, err := s.openAMQP().Commit(soon(t), []*codec.Message{addressed(Queue("typo"), codec.Text("a")), forPicky("yes", "b"), forPicky("no", "c")}, nil)
		require.NoError(t, err)
		assert.Equal(t, []bool{true, false, true}, []bool{outcomes[0].Unrouted, outcomes[1].Unrouted, outcomes[2].Unrouted})
		assert.Equal(t, []string{"b"}, browse(t, s.node, orders))
	})
}

func TestASessionsCommitHasOneHome(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), []string{atPeer}, func(t *testing.T, s *site) {
		g := s.open()
		g.create(wire.Queue{Name: "near"})
		_, err := g.Commit(soon(t), []*codec.Message{addressed(orders, codec.Text("a")), addressed(Queue("near"), codec.Text("b"))}, nil)
		assert.ErrorIs(t, err, ErrSpansHomes)
	})
}
