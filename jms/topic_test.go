package jms

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

var (
	prices  = Topic("prices.#")
	eu      = Topic("prices.eu")
	durable = ConsumerConfig{ClientID: "shop", Subscription: "audit", Durable: true}
)

func TestTopicReachesEachMatchingSubscription(t *testing.T) {
	home, n := pair(t, topics("prices.#"))
	send(t, n, eu, "before")
	all := consume(t, n, Topic("#"), ConsumerConfig{})
	one := consume(t, n, Topic("prices.*"), ConsumerConfig{})
	picky := consume(t, n, prices, ConsumerConfig{Selector: "n = 1"})
	foreign := consume(t, n, prices, ConsumerConfig{NoLocal: true})
	send(t, n, eu, "a")
	require.NoError(t, home.Send(soon(t), Topic("prices.eu.oil"), with("b", "n", 1)))

	assert.Equal(t, []string{"a", "b"}, receiveAll(t, all))
	assert.Equal(t, []string{"a"}, receiveAll(t, one))
	assert.Equal(t, []string{"b"}, receiveAll(t, picky))
	assert.Equal(t, []string{"b"}, receiveAll(t, foreign))
	assert.EqualValues(t, 1, home.Stats().Unrouted)
}

func TestTheFourKindsOfSubscription(t *testing.T) {
	for name, cfg := range map[string]ConsumerConfig{
		"plain":          {},
		"durable":        {Subscription: "s", Durable: true},
		"shared":         {Subscription: "s", Shared: true},
		"shared durable": {Subscription: "s", Shared: true, Durable: true},
	} {
		t.Run(name, func(t *testing.T) {
			cfg.Prefetch = -1
			home, n := pair(t, topics("prices.#"))
			first := consume(t, n, eu, cfg)
			second, err := home.Consume(soon(t), eu, cfg)
			send(t, n, eu, "a", "b")
			require.NoError(t, receive(t, first, "a").Ack(soon(t)))
			switch {
			case cfg.Shared:
				assert.Equal(t, []string{"b"}, receiveAll(t, second))
			case cfg.Durable:
				require.ErrorIs(t, err, ErrInUse)
				second = first
				assert.Equal(t, []string{"b"}, receiveAll(t, first))
			default:
				assert.Equal(t, []string{"a", "b"}, receiveAll(t, second))
			}
			require.NoError(t, first.Close())
			require.NoError(t, second.Close())

			send(t, n, eu, "while away")
			assert.Equal(t, cfg.Durable, len(receiveAll(t, consume(t, n, eu, cfg))) == 1)
		})
	}
}

func TestDurableSubscriptionStartsAfreshWithAnotherSelector(t *testing.T) {
	_, n := pair(t, topics("prices.#"))
	c := consume(t, n, prices, durable)
	send(t, n, eu, "a")
	changed := durable
	changed.Selector = "TRUE"
	_, err := n.Consume(soon(t), prices, changed)
	assert.ErrorIs(t, err, ErrInUse)
	assert.ErrorIs(t, n.Unsubscribe(soon(t), "shop", "audit"), ErrInUse)

	require.NoError(t, c.Close())
	assert.Empty(t, receiveAll(t, consume(t, n, prices, changed)))
}

func TestDurableSubscriptionNeedsADirectory(t *testing.T) {
	_, err := start(t, Config{Resources: topics("#")}).Consume(soon(t), prices, durable)
	assert.ErrorContains(t, err, "has no directory")
}

func TestNewHomeServesASubscriptionFromItsDeclarationOrTellsSinceWhen(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		began := time.Now().UTC()
		r := topics("prices.#")
		late := startOn(t, newDisk(), Config{Bind: endpoint(t, "late"), Resources: r})
		r.Subscriptions = []Subscription{{ClientID: "shop", Name: "audit", Topic: "prices.#"}}
		declared := startOn(t, newDisk(), Config{Bind: endpoint(t, "declared"), Resources: r})
		send(t, late, eu, "missed")
		send(t, declared, eu, "kept")
		time.Sleep(time.Hour)

		c := consume(t, join(t, late, declared), prices, durable)
		assert.Equal(t, []string{"kept"}, receiveAll(t, c))
		assert.ElementsMatch(t, []Home{{Node: declared.ID(), Since: began}, {Node: late.ID(), Since: began.Add(time.Hour)}}, c.Homes())
	})
}

func TestUnsubscribeReachesAHomeThatWasDownAfterBothRestart(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		homeDisk, ownDisk := newDisk(), newDisk()
		homeCfg, ownCfg := Config{Bind: endpoint(t, "home"), Resources: topics("#")}, Config{Peers: []string{endpoint(t, "home")}}
		home, n := startOn(t, homeDisk, homeCfg), startOn(t, ownDisk, ownCfg)
		require.NoError(t, consume(t, n, prices, durable).Close())
		require.NoError(t, home.Close())
		assert.ErrorIs(t, n.Unsubscribe(soon(t), "shop", "audit"), ErrOutcomeUnknown)
		require.NoError(t, n.Close())

		home = startOn(t, homeDisk, homeCfg)
		require.Len(t, home.Stats().Queues, 1)
		n = startOn(t, ownDisk, ownCfg)
		synctest.Wait()
		assert.Empty(t, home.Stats().Queues)
		assert.ErrorIs(t, n.Unsubscribe(soon(t), "shop", "audit"), ErrNotFound)
	})
}

func TestFullSubscriptionHoldsTheTopicBackForAll(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, Resources{Topics: map[string]QueueConfig{"#": {MaxMessages: 1}}})
		slow, fast := consume(t, n, eu, ConsumerConfig{}), consume(t, n, eu, ConsumerConfig{})
		send(t, n, eu, "a")
		assert.Equal(t, []string{"a"}, receiveAll(t, fast))
		r, err := n.SendAsync(soon(t), eu, urgent("b", 4))
		require.NoError(t, err)
		assert.Empty(t, receiveAll(t, fast))

		require.NoError(t, slow.Close())
		require.NoError(t, r.Wait(soon(t)))
		assert.Equal(t, []string{"b"}, receiveAll(t, fast))
	})
}

func TestLargeMessageReachesEveryWaitingSubscriber(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: topics("#")})
		errs := make(chan error)
		for range 12 {
			c := consume(t, n, eu, ConsumerConfig{})
			go func() {
				_, err := c.Receive(within(t, time.Second))
				errs <- err
			}()
		}
		synctest.Wait()
		require.NoError(t, n.Send(soon(t), eu, codec.Bytes(make([]byte, 1<<20))))
		for range 12 {
			assert.NoError(t, <-errs)
		}
	})
}

func TestMessageWhoseCopiesPassTheLimitIsRefused(t *testing.T) {
	n := start(t, Config{Resources: topics("#")})
	for range 130 {
		consume(t, n, eu, ConsumerConfig{})
	}
	assert.ErrorIs(t, n.Send(soon(t), eu, codec.Bytes(make([]byte, 4<<20))), ErrInvalid)
	send(t, n, eu, "the node goes on")
}

func TestConsumerCannotReplaceOrDeleteADeclaredSubscription(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, r := newDisk(), topics("audit.#")
		r.Subscriptions = []Subscription{{Name: "archive", Topic: "audit.#"}}
		archive := ConsumerConfig{Subscription: "archive", Durable: true}
		home := startOn(t, d, Config{Resources: r})
		send(t, home, Topic("audit.paid"), "a")
		require.NoError(t, consume(t, home, Topic("audit.#"), archive).Close())
		require.NoError(t, home.Close())

		home = startOn(t, d, Config{Bind: endpoint(t, "home")})
		n := join(t, home)
		for _, node := range []*Node{n, home} {
			_, err := node.Consume(soon(t), Topic("audit.paid"), archive)
			assert.ErrorIs(t, err, ErrInUse)
			assert.ErrorContains(t, err, `topic "audit.#"`)
			_, err = node.Consume(soon(t), Topic("audit.#"), ConsumerConfig{Subscription: "archive", Durable: true, Selector: "a = 1"})
			assert.ErrorIs(t, err, ErrInUse)
		}
		assert.ErrorIs(t, n.Unsubscribe(soon(t), "", "archive"), ErrDenied)
		assert.EqualValues(t, 1, queueStats(home, "~durable//archive").Messages)
		assert.NoError(t, home.Declare(r))
		assert.NoError(t, home.Unsubscribe(soon(t), "", "archive"))
	})
}
