package jms

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

var hourOfIDs = QueueConfig{DedupWindow: time.Hour}

// sentAsRepeat sends m, and reports whether it was a repeat.
func sentAsRepeat(t *testing.T, n *Node, to Destination, m *codec.Message, options ...SendOption) bool {
	t.Helper()
	r, err := n.SendAsync(soon(t), to, m, options...)
	require.NoError(t, err)
	require.NoError(t, r.Wait(soon(t)))
	return r.Repeat()
}

func TestIDIsStoredOnceWithinItsWindowThoughConsumedAndRestarted(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, cfg := newDisk(), Config{Resources: queues(hourOfIDs, "orders")}
		n := startOn(t, d, cfg)
		assert.False(t, sentAsRepeat(t, n, orders, named("a")))
		assert.Equal(t, []string{"a"}, receiveAll(t, consume(t, n, orders, ConsumerConfig{})))
		require.NoError(t, n.Close())

		time.Sleep(time.Hour - time.Millisecond)
		n = startOn(t, d, Config{})
		assert.True(t, sentAsRepeat(t, n, orders, named("a")))
		assert.Equal(t, Counts{Repeats: 1}, queueStats(n, "orders").Counts)
		assert.Equal(t, Stats{Repeats: 1}, Stats{Repeats: n.Stats().Repeats, Unrouted: n.Stats().Unrouted})
		time.Sleep(time.Millisecond)
		assert.False(t, sentAsRepeat(t, n, orders, named("a")), "a repeat does not extend the window")
	})
}

func TestIDsOutlastAPurgeAndEndWithTheirQueueOrWindow(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := startOn(t, newDisk(), Config{Resources: queues(hourOfIDs, "orders")})
		sentAsRepeat(t, n, orders, named("a"))
		_, err := n.Admin(n.ID()).Purge(soon(t), orders)
		require.NoError(t, err)
		require.NoError(t, n.DeclareQueue("orders", QueueConfig{DedupWindow: time.Minute}))
		assert.True(t, sentAsRepeat(t, n, orders, named("a")))

		for _, forget := range []func() error{
			func() error { return n.Delete(orders) },
			func() error { return n.DeclareQueue("orders", QueueConfig{}) },
		} {
			require.NoError(t, forget())
			require.NoError(t, n.DeclareQueue("orders", hourOfIDs))
			assert.False(t, sentAsRepeat(t, n, orders, named("a")))
		}
	})
}

func TestRepeatSucceedsAtAFullQueueAndADroppedMessageIsNoneLater(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{DedupWindow: time.Hour, MaxMessages: 1}, "orders"))
		assert.False(t, sentAsRepeat(t, n, orders, named("a")))
		assert.True(t, sentAsRepeat(t, n, orders, named("a")))

		require.NoError(t, home.DeclareQueue("orders", QueueConfig{DedupWindow: time.Hour, MaxMessages: 1, DropWhenFull: true}))
		assert.False(t, sentAsRepeat(t, n, orders, named("b")))
		assert.Equal(t, []string{"a"}, receiveAll(t, consume(t, n, orders, ConsumerConfig{})))
		assert.False(t, sentAsRepeat(t, n, orders, named("b")))
	})
}

func TestTransactionWithRepeatsCommitsTheRest(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(hourOfIDs, "orders", "invoices"))
		sentAsRepeat(t, n, invoices, named("old"))
		send(t, n, orders, "order")
		s, err := n.NewSession(SessionConfig{Mode: Transacted})
		require.NoError(t, err)
		require.NoError(t, s.Send(soon(t), invoices, named("new")))
		require.NoError(t, s.Rollback(soon(t)))

		receive(t, consume(t, s, orders, ConsumerConfig{}), "order")
		for _, id := range []string{"new", "old", "other", "new"} {
			require.NoError(t, s.Send(soon(t), invoices, named(id)))
		}
		require.NoError(t, s.Commit(soon(t)))
		assert.Equal(t, []string{"old", "new"}, s.Repeats())
		assert.Equal(t, []string{"old", "new", "other"}, browse(t, n, invoices))
		assert.Empty(t, browse(t, n, orders))
	})
}

func TestPostedRepeatIsCountedAtBothEnds(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(hourOfIDs, "orders"))
		for _, sender := range []*Node{n, home} {
			post(t, sender, orders, named("a"), named("a"), named("b"))
			require.NoError(t, sender.Flush(soon(t)))
		}
		assert.Equal(t, []string{"a", "b"}, browse(t, home, orders))
		assert.EqualValues(t, 4, queueStats(home, "orders").Repeats)
		assert.EqualValues(t, 1, queueStats(n, "~outbox/queue:orders").Repeats)
		assert.EqualValues(t, 3, queueStats(home, "~outbox/queue:orders").Repeats)
	})
}

func TestMessageThatGoesBackOnPurposeIsNoRepeat(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(hourOfIDs, "orders", "invoices", "dead-letters"))
		sentAsRepeat(t, n, orders, named("a"))
		c := consume(t, n, orders, ConsumerConfig{})
		require.NoError(t, receive(t, c, "a").Reject(soon(t)))
		require.NoError(t, receive(t, c, "a").DeadLetter(soon(t), "no"))
		moved, _, err := home.Admin(home.ID()).Redrive(soon(t), deadLetters, "")
		require.NoError(t, err)
		assert.EqualValues(t, 1, moved)

		d := receive(t, c, "a")
		assert.False(t, sentAsRepeat(t, n, invoices, d.Message))
		assert.True(t, sentAsRepeat(t, n, invoices, d.Message), "passing it on twice is a repeat")
		assert.False(t, sentAsRepeat(t, n, orders, d.Message), "a retry by hand")
		require.NoError(t, d.DeadLetter(soon(t), "no"))
		again := receive(t, c, "a")
		assert.False(t, again.Redelivered, "the mark is not for consumers")
		require.NoError(t, again.Ack(soon(t)))

		post(t, n, orders, receive(t, consume(t, n, deadLetters, ConsumerConfig{}), "a").Message) // a redrive by hand
		require.NoError(t, receive(t, c, "a").Ack(soon(t)))
		assert.False(t, sentAsRepeat(t, n, orders, named("a"), AllowRepeat()))
		assert.True(t, sentAsRepeat(t, n, orders, named("a")))
	})
}

func TestTopicComparesIDsForEachNameAndAQueueWhateverTheirWay(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, Resources{
			Topics:    map[string]QueueConfig{"#": {}, "prices.#": hourOfIDs},
			Queues:    map[string]QueueConfig{"orders": hourOfIDs, "invoices": {}},
			Exchanges: map[string]ExchangeConfig{"all": {Kind: FanoutExchange}},
			Bindings:  []Binding{{Exchange: "all", Queue: "orders"}, {Exchange: "all", Queue: "invoices"}},
		})
		c := consume(t, n, Topic("#"), ConsumerConfig{})
		for _, step := range []struct {
			to     Destination
			repeat bool
		}{
			{Topic("prices.eu"), false}, {Topic("prices.eu"), true}, {Topic("prices.us"), false},
			{Topic("news"), false}, {Topic("news"), false},
			{orders, false}, {Exchange("all"), true},
		} {
			assert.Equal(t, step.repeat, sentAsRepeat(t, n, step.to, named("a")), step.to)
		}
		assert.Len(t, receiveAll(t, c), 4)
		assert.Len(t, browse(t, n, orders), 1)
		assert.Len(t, browse(t, n, invoices), 1)
		assert.Zero(t, home.Stats().Unrouted)
	})
}

func TestSenderThatMissedTheAnswerIsStillToldOfARepeat(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, cfg := newDisk(), Config{Bind: endpoint(t, "home"), Resources: queues(hourOfIDs, "orders")}
		op := wire.Op{Kind: wire.Send, Stream: "s", Seq: 1}
		for _, id := range []string{"a", "a", "b"} {
			m := named(id)
			m.Destination = string(orders)
			payload, err := codec.Marshal(m)
			require.NoError(t, err)
			op.Payloads = append(op.Payloads, payload)
		}
		for range 2 {
			home := startOn(t, d, cfg)
			sender := dialRaw(t, home, wire.Greeting{Node: "sender", Durable: true})
			sendRaw(t, sender, op)
			assert.Equal(t, []wire.Repeat{{Seq: 2}}, awaitRaw(t, sender, wire.Confirm).Repeats)
			require.NoError(t, errors.Join(sender.Close(), home.Close()))
			synctest.Wait()
		}
	})
}

func TestPersistentRepeatWaitsForItsOriginalToBeSynced(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		slow := &slowDisk{Store: newDisk()}
		n := startOn(t, slow, Config{Resources: queues(hourOfIDs, "orders")})
		sentAsRepeat(t, n, orders, named("first"))
		slow.stall(t)
		sentAsRepeat(t, n, orders, named("a"), NonPersistent())
		assert.ErrorIs(t, n.Send(soon(t), orders, named("a")), ErrOutcomeUnknown)
	})
}

func TestSettingsThatAnOldHomeWouldIgnoreAreRefused(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Bind: endpoint(t, "new")})
		dialRaw(t, n, wire.Greeting{Node: "old"})
		synctest.Wait()
		for feature, cfg := range map[string]QueueConfig{"dedup": hourOfIDs, "groups": {Ordered: true}, "ttl": {TimeToLive: time.Hour}} {
			err := n.Admin("old").Declare(soon(t), queues(cfg, "orders"))
			assert.ErrorIs(t, err, errors.ErrUnsupported)
			assert.ErrorContains(t, err, feature)
		}
		assert.ErrorIs(t, n.DeclareQueue("orders", QueueConfig{DedupWindow: -1}), ErrInvalid)
		assert.ErrorIs(t, n.DeclareQueue("orders", QueueConfig{DedupWindow: 600}), ErrInvalid, "it has no unit")
		assert.ErrorIs(t, n.DeclareQueue("orders", QueueConfig{TimeToLive: -1}), ErrInvalid)
	})
}

func TestIDOfAMessageThatATopicDroppedIsFree(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, Resources{Topics: map[string]QueueConfig{"t": {DedupWindow: time.Hour, DropWhenFull: true, MaxMessages: 1}}})
		c := consume(t, n, Topic("t"), ConsumerConfig{})
		sentAsRepeat(t, n, Topic("t"), named("a"))
		sentAsRepeat(t, n, Topic("t"), named("b"))
		require.Equal(t, []string{"a"}, receiveAll(t, c))
		assert.False(t, sentAsRepeat(t, n, Topic("t"), named("b")))
	})
}

func TestRequestThatIsARepeatFailsAtOnce(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(hourOfIDs, "orders"))
		sentAsRepeat(t, n, orders, named("a"))
		_, err := n.Request(soon(t), orders, named("a"))
		assert.ErrorIs(t, err, ErrInUse)
	})
}
