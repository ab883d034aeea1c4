package jms

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

// sendTogether sends some texts without waiting between them, and returns their outcomes.
func sendTogether(t *testing.T, n *Node, to Destination, texts ...string) (outcomes []error) {
	var receipts []*Receipt
	for _, text := range texts {
		r, err := n.SendAsync(soon(t), to, codec.Text(text))
		require.NoError(t, err)
		receipts = append(receipts, r)
	}
	for _, r := range receipts {
		outcomes = append(outcomes, r.Wait(soon(t)))
	}
	return outcomes
}

func TestQueueOverItsLengthDeadLettersItsOldestInOrder(t *testing.T) {
	n := start(t, Config{Resources: queues(QueueConfig{MaxLength: 3}, "orders")})
	texts := series("a", 3000)
	assert.Equal(t, make([]error, 3000), sendTogether(t, n, orders, texts...))
	assert.Equal(t, texts[2997:], browse(t, n, orders))
	assert.Equal(t, texts[:2997], browse(t, n, deadLetters))
	assert.Equal(t, []string{"orders maxlen I"}, historyOf(firstIn(t, n, deadLetters)))

	moved, left, err := n.Admin(n.ID()).Redrive(soon(t), deadLetters, "")
	require.NoError(t, err)
	assert.Equal(t, []int64{0, 2997}, []int64{moved, left}, "they would only push others out")
}

func TestOnlyTheBodiesOfReadyMessagesCount(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		n := startOn(t, d, Config{Resources: queues(QueueConfig{MaxLengthBytes: 6, DropDeadLetters: true}, "orders")})
		send(t, n, orders, "held!")
		c := consume(t, n, orders, ConsumerConfig{})
		held := receive(t, c, "held!")
		time.Sleep(time.Second) // for the consumer to give back its credit
		require.NoError(t, n.Send(soon(t), orders, codec.Text("later"), Delay(time.Hour)))
		require.NoError(t, n.Send(soon(t), orders, with("aaa", strings.Repeat("p", 100), 1)))
		send(t, n, orders, "bb", "c", "")
		time.Sleep(time.Second)
		assert.Equal(t, []string{"held!", "aaa", "bb", "c", ""}, browse(t, n, orders))
		require.NoError(t, held.Return(soon(t)))
		assert.Equal(t, []string{"aaa", "bb", "c", ""}, browse(t, n, orders), "what comes back is the oldest")
		require.NoError(t, n.Close())

		n = startOn(t, d, Config{})
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"c", "", "later"}, browse(t, n, orders))
		send(t, n, orders, "too large")
		assert.Empty(t, browse(t, n, orders))
	})
}

func TestLimitAppliesToWhatAQueueHoldsAlready(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: queues(QueueConfig{}, "orders")})
		texts := series("a", 12_000)
		sendTogether(t, n, orders, texts...)
		for _, c := range []struct {
			QueueConfig
			left int
		}{
			{QueueConfig{MaxLength: 5, Overflow: RejectNew}, 12_000},
			{QueueConfig{MaxLengthBytes: int64(10 * len(texts[11_999]))}, 10},
			{QueueConfig{MaxLength: 2}, 2},
		} {
			c.DropDeadLetters = true
			require.NoError(t, n.DeclareQueue("orders", c.QueueConfig))
			time.Sleep(time.Second)
			assert.Equal(t, texts[12_000-c.left:], browse(t, n, orders))
		}
	})
}

func TestGroupLosesItsOldestFirst(t *testing.T) {
	n := start(t, Config{Resources: queues(QueueConfig{MaxLength: 100, Ordered: true}, "orders")})
	texts := series("g", 300)
	sendGrouped(t, n, orders, texts...)
	assert.Equal(t, texts[:200], browse(t, n, deadLetters))
	assert.Equal(t, texts[200:], browse(t, n, orders))
}

func TestQueuesThatOverflowIntoEachOtherComeToRest(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		for _, overflow := range []Overflow{DropOldest, DeadLetterNew} {
			n := start(t, Config{Resources: Resources{Queues: map[string]QueueConfig{
				"orders": {MaxLength: 2, Overflow: overflow, DeadLetters: "other"}, "other": {MaxLength: 2, Overflow: overflow, DeadLetters: "orders"},
				"dead-letters": {MaxLength: 2, Overflow: overflow},
			}}})
			sendTogether(t, n, orders, series("a", 10)...)
			sendTogether(t, n, deadLetters, series("a", 10)...)
			time.Sleep(time.Second)
			for _, q := range n.Stats().Queues {
				assert.EqualValues(t, 2, q.Messages, "%s of %s", overflow, q.Name)
			}
		}
	})
}

func TestRejectedMessageIsInNoQueueUnlessItsSenderSpeaksAMQP(t *testing.T) {
	r := routed(ExchangeConfig{Kind: FanoutExchange}, Binding{Queue: "short"}, Binding{Queue: "orders"})
	r.Queues["short"] = QueueConfig{MaxLength: 1, Overflow: RejectNew, DedupWindow: time.Hour}
	home, n := pair(t, r)
	outcomes := sendTogether(t, n, events, "a", "b")
	assert.NoError(t, outcomes[0])
	assert.ErrorIs(t, outcomes[1], ErrOverflow)
	assert.ErrorIs(t, sendAsAMQP(t, home, events, named("c")), ErrOverflow)
	assert.Equal(t, []string{"a", "c"}, browse(t, n, orders))
	assert.EqualValues(t, 1, queueStats(home, "short").Dropped)

	for _, sender := range []*Node{home, n} {
		post(t, sender, events, codec.Text("posted"))
		require.NoError(t, sender.Flush(soon(t)))
		assert.EqualValues(t, 1, queueStats(sender, "dead-letters").Messages)
	}
	_, err := home.Admin(home.ID()).Purge(soon(t), Queue("short"))
	require.NoError(t, err)
	assert.False(t, sentAsRepeat(t, n, Queue("short"), named("c")), "the queue never had it")
}

func TestRefusedMessageIsDeadLetteredIfItsQueueSaysSo(t *testing.T) {
	n := start(t, Config{Resources: dyingInto(QueueConfig{MaxLengthBytes: 3, Overflow: DeadLetterNew}, FanoutExchange, Binding{Queue: "failed"})})
	outcomes := sendTogether(t, n, orders, "aa", "bb", "c")
	assert.ErrorIs(t, outcomes[1], ErrOverflow)
	assert.Equal(t, []string{"aa", "c"}, browse(t, n, orders))
	assert.Equal(t, []string{"bb"}, browse(t, n, Queue("failed")))
	assert.Equal(t, []string{"orders maxlen I"}, historyOf(firstIn(t, n, Queue("failed"))))
}

func TestTransactionMustFitAsAWhole(t *testing.T) {
	n := start(t, Config{Resources: queues(QueueConfig{MaxLength: 2, Overflow: DeadLetterNew}, "orders")})
	s := newSession(t, n, SessionConfig{Mode: Transacted})
	commit := func(texts ...string) error {
		for _, text := range texts {
			require.NoError(t, s.Send(soon(t), orders, codec.Text(text)))
		}
		return s.Commit(soon(t))
	}
	assert.ErrorIs(t, commit("a", "b", "c"), ErrOverflow)
	assert.NoError(t, commit("d", "e"))
	assert.Equal(t, []string{"d", "e"}, browse(t, n, orders))
	assert.Len(t, n.Stats().Queues, 1, "what is rolled back leaves no dead letter")
}

func TestDeadLetterWaitsOnlyIfEveryQueueRejectsIt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := dyingInto(QueueConfig{}, FanoutExchange, Binding{Queue: "one"}, Binding{Queue: "two"})
		r.Queues["one"], r.Queues["two"] = QueueConfig{MaxLength: 1, Overflow: RejectNew}, QueueConfig{MaxLength: 2, Overflow: RejectNew}
		n := start(t, Config{Resources: r})
		for _, text := range []string{"a", "b", "c"} {
			send(t, n, orders, text)
			buryNext(t, n, orders, text)
		}
		assert.EqualValues(t, 1, queueStats(n, "orders").Delayed)
		assert.Equal(t, []string{"a", "b"}, browse(t, n, Queue("two")))
		assert.Equal(t, []string{"a"}, receiveAll(t, consume(t, n, Queue("one"), ConsumerConfig{})))
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"c"}, browse(t, n, Queue("one")))
	})
}

func TestEachSubscriptionHasItsTopicsLimit(t *testing.T) {
	r := Resources{Topics: map[string]QueueConfig{"news": {MaxLength: 1, DropDeadLetters: true}}, Subscriptions: []Subscription{{Name: "late", Topic: "news"}}}
	_, n := pair(t, r)
	send(t, n, Topic("news"), "a", "b", "c")
	assert.Equal(t, []string{"c"}, receiveAll(t, consume(t, n, Topic("news"), ConsumerConfig{Subscription: "late", Durable: true})))
}

func TestMessageExpiresAtItsOwnTimeOrItsQueuesWhicheverIsFirst(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		n := startOn(t, d, Config{Resources: dyingInto(QueueConfig{MaxAge: time.Minute, KeepExpired: true}, FanoutExchange, Binding{Queue: "a"}, Binding{Queue: "b"})})
		texts := series("a", 2500)
		sendTogether(t, n, orders, texts...)
		require.NoError(t, n.Send(soon(t), orders, codec.Text("long"), TimeToLive(time.Hour)))
		require.NoError(t, n.Send(soon(t), orders, codec.Text("short"), TimeToLive(time.Second)))
		require.NoError(t, n.Close())

		n = startOn(t, d, Config{})
		time.Sleep(59 * time.Second)
		assert.Equal(t, []string{"short"}, browse(t, n, Queue("a")))
		time.Sleep(2 * time.Second)
		assert.Equal(t, append(append([]string{"short"}, texts...), "long"), browse(t, n, Queue("b")))
	})
}

func TestContradictorySettingsAreRefused(t *testing.T) {
	n := start(t, Config{})
	for cause, cfg := range map[string]QueueConfig{
		"write drop-oldest, reject-new or dead-letter-new": {MaxLength: 1, Overflow: "drop-head"},
		"at most 255":                         {MaxPriority: 256},
		"at least 1 ms":                       {DeleteUnusedAfter: -time.Second},
		"not both":                            {DeadLetters: "a", DeadLetterExchange: "b"},
		"drops its dead letters":              {DropDeadLetters: true, DeadLetterExchange: "b"},
		"needs a dead-letter exchange":        {DeadLetterKey: "k"},
		"dead-letter exchange: write":         {DeadLetterExchange: "exchange:b"},
		"letters' routing key: it is not UTF": {DeadLetterExchange: "b", DeadLetterKey: "\xff"},
	} {
		err := n.DeclareQueue("orders", cfg)
		assert.ErrorIs(t, err, ErrInvalid)
		assert.ErrorContains(t, err, cause)
	}
	assert.ErrorContains(t, n.DeclareTopic("news", QueueConfig{DeleteUnusedAfter: time.Hour}), "only a queue")
}
