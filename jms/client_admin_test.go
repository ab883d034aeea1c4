package jms

import (
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/linking"
	"github.com/skeinmq/skein/internal/testenv"
)

func allowAll(Access) error { return nil }

// administered starts a home on d, and a node that may manage it.
func administered(t *testing.T, d *disk, r Resources) (home, client *Node, admin *Admin) {
	t.Helper()
	home = startOn(t, d, Config{Bind: endpoint(t, "home"), Resources: r, Authorize: allowAll})
	client = join(t, home)
	return home, client, client.Admin(home.ID())
}

func TestAdministrationIsDeniedByDefault(t *testing.T) {
	home, n := pair(t, routed(ExchangeConfig{}, Binding{Queue: "orders"}))
	a, ctx := n.Admin(home.ID()), soon(t)
	_, stats := a.Stats(ctx)
	_, list := a.Resources(ctx)
	_, purge := a.Purge(ctx, orders)
	_, _, redrive := a.Redrive(ctx, orders, "")
	_, release := a.Release(ctx, "gone")
	for _, err := range []error{stats, list, purge, redrive, release, a.DeleteBindings(ctx, Binding{Exchange: "events", Queue: "orders"})} {
		assert.ErrorIs(t, err, ErrDenied)
	}
}

func TestPurgeKeepsOnlyWhatConsumersHold(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		home, n, admin := administered(t, d, queues(QueueConfig{}, "orders"))
		send(t, n, orders, "tried", "held", "dropped")
		require.NoError(t, n.Send(soon(t), orders, urgent("lowly", 0), TimeToLive(time.Second)))
		require.NoError(t, n.Send(soon(t), orders, codec.Text("delayed"), Delay(time.Second)))
		c := consume(t, n, orders, ConsumerConfig{Prefetch: -1})
		tried := receive(t, c, "tried")
		receive(t, c, "held")
		require.NoError(t, tried.RejectFor(soon(t), 0))

		dropped, err := admin.Purge(soon(t), orders)
		require.NoError(t, err)
		assert.EqualValues(t, 4, dropped)
		stats, err := admin.Stats(soon(t))
		require.NoError(t, err)
		assert.Equal(t, home.Stats().Queues, stats.Queues)
		assert.EqualValues(t, 4, stats.Queues[0].Dropped)
		send(t, n, orders, "new")
		require.NoError(t, home.Close())

		home = startOn(t, d, Config{})
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"held", "new"}, receiveAll(t, consume(t, home, orders, ConsumerConfig{})))
		left := queueStats(home, "orders")
		assert.Zero(t, [3]int64{left.Messages, left.Bytes, left.Delayed})
	})
}

func TestPurgeEmptiesTheOutboxForADestination(t *testing.T) {
	n := start(t, Config{})
	post(t, n, orders, codec.Text("a"))
	_, err := n.Admin(n.ID()).Purge(soon(t), Queue(n.Stats().Queues[0].Name))
	require.NoError(t, err)
	assert.NoError(t, n.Flush(soon(t)))
}

func TestRedriveMovesDeadLettersBackOnceThoughTheyDieAgain(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const count = 1500 // more than a page
		_, n, admin := administered(t, newDisk(), queues(QueueConfig{}, "orders"))
		for i := range count {
			require.NoError(t, n.Send(soon(t), orders, with(strconv.Itoa(i), "index", int64(i))))
		}
		c, seen := consume(t, n, orders, ConsumerConfig{}), 0
		go func() {
			for d, err := c.Receive(t.Context()); err == nil; d, err = c.Receive(t.Context()) {
				seen++
				assert.Empty(t, d.DeadReason)
				assert.Equal(t, 1, d.DeliveryCount)
				assert.NoError(t, d.DeadLetter(t.Context(), "no"))
			}
		}()
		synctest.Wait()
		send(t, n, deadLetters, "of no origin")

		moved, left, err := admin.Redrive(soon(t), deadLetters, "index IS NULL OR index >= 100")
		require.NoError(t, err)
		synctest.Wait()
		assert.Equal(t, [3]int64{count - 100, 1, 2*count - 100}, [3]int64{moved, left, int64(seen)})
	})
}

func TestRedriveReachesOneSubscriptionAndTheOutbox(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: topics("#")})
		failing, other := consume(t, n, eu, ConsumerConfig{}), consume(t, n, eu, ConsumerConfig{})
		send(t, n, eu, "a")
		require.NoError(t, receive(t, failing, "a").DeadLetter(soon(t), "no"))
		require.NoError(t, n.Post(soon(t), orders, codec.Text("b"), TimeToLive(time.Second)))
		time.Sleep(2 * time.Second)

		moved, _, err := n.Admin(n.ID()).Redrive(soon(t), deadLetters, "")
		require.NoError(t, err)
		assert.EqualValues(t, 2, moved)
		assert.Equal(t, []string{"a"}, receiveAll(t, failing))
		assert.Equal(t, []string{"a"}, receiveAll(t, other))
		require.NoError(t, n.DeclareQueue("orders", QueueConfig{}))
		receive(t, consume(t, n, orders, ConsumerConfig{}), "b")
	})
}

func TestReleaseFreesWhatWaitsForAHomeThatIsGone(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := &slowDisk{Store: newDisk()}
		r := queues(QueueConfig{}, "orders")
		r.Topics = topics("#").Topics
		gone := startOn(t, d, Config{Bind: endpoint(t, "home"), Resources: r})
		n := join(t, gone)
		admin := n.Admin(n.ID())
		require.NoError(t, consume(t, n, eu, durable).Close())
		sync := d.stall(t)
		post(t, n, orders, codec.Text("bound"))
		synctest.Wait()
		_, err := admin.Release(soon(t), gone.ID())
		assert.ErrorIs(t, err, ErrInUse)
		sync <- assert.AnError
		<-gone.Done()
		require.Error(t, gone.Close())
		require.NoError(t, n.DeclareQueue("orders", QueueConfig{}))
		assert.Error(t, n.Flush(within(t, time.Hour)))
		interest, _ := linkerOf(t, n).Interest(time.Minute)
		assert.Equal(t, []string{gone.ID()}, interest.Nodes)

		released, err := admin.Release(soon(t), gone.ID())
		require.NoError(t, err)
		assert.EqualValues(t, 1, released)
		require.NoError(t, n.Flush(soon(t)))
		assert.Equal(t, []string{"bound"}, browse(t, n, orders))
		assert.ErrorIs(t, n.Unsubscribe(soon(t), durable.ClientID, durable.Subscription), ErrNotFound)
	})
}

func TestInterestShowsWhatANodeHasAndWants(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{})
		l := linkerOf(t, n)
		for _, step := range []func(){
			func() { require.NoError(t, n.DeclareTopic("news.#", QueueConfig{})) },
			func() { consume(t, n, orders, ConsumerConfig{}) },
			func() { post(t, n, invoices, codec.Text("a")) },
			func() { _, _ = n.Request(soon(t), events, codec.Text("a")) },
		} {
			_, changed := l.Interest(time.Hour)
			step()
			<-changed
		}
		interest, _ := l.Interest(time.Hour)
		assert.Equal(t, linking.Interest{Homes: []string{"topic:news.#"}, Uses: []string{"exchange:events", "queue:invoices", "queue:orders"}, Consumes: []string{"queue:orders"}}, interest)

		time.Sleep(2 * time.Hour)
		interest, _ = l.Interest(time.Hour)
		assert.Equal(t, []string{"queue:invoices", "queue:orders"}, interest.Uses, "the outbox and the consumer still need theirs")
	})
}

func TestACallThatWaitsForAHomeKeepsItsInterest(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: topics("#")})
		go func() { _, _ = n.Request(t.Context(), orders, codec.Text("a")) }()
		synctest.Wait()
		for i := range minRoutes + 1 {
			send(t, n, Topic(fmt.Sprint(i)), "a")
		}
		interest, _ := linkerOf(t, n).Interest(0)
		assert.Contains(t, interest.Uses, "queue:orders")
	})
}

func linkerOf(t *testing.T, n *Node) linking.Linker {
	l := n.NewLinker(linking.Config{})
	require.NoError(t, l.Start())
	return l
}

func TestRedriveIgnoresTheOriginThatASenderWrote(t *testing.T) {
	_, n, admin := administered(t, newDisk(), queues(QueueConfig{}, "orders", "dead-letters"))
	forged := codec.Text("forged")
	forged.DeadOrigin = string(orders)
	require.NoError(t, n.Send(soon(t), deadLetters, forged))
	moved, left, err := admin.Redrive(soon(t), deadLetters, "")
	require.NoError(t, err)
	assert.Equal(t, [2]int64{0, 1}, [2]int64{moved, left})
}

func TestRedriveAsksInterceptAboutWhatItRejected(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: queues(QueueConfig{}, "orders"), Intercept: func(Access, *codec.Message) error { return assert.AnError }})
		post(t, n, orders, codec.Text("a"))
		synctest.Wait()
		moved, _, err := n.Admin(n.ID()).Redrive(soon(t), deadLetters, "")
		require.NoError(t, err)
		synctest.Wait()
		assert.EqualValues(t, 1, moved)
		assert.Empty(t, browse(t, n, orders))
		assert.Equal(t, []string{"a"}, browse(t, n, deadLetters))
	})
}

func TestRedriveLeavesWhatCameFromAQueueOrSubscriptionThatIsGone(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{}, "orders")
		r.Topics = topics("#").Topics
		n := startOn(t, newDisk(), Config{Resources: r})
		subscriber := consume(t, n, eu, durable)
		send(t, n, eu, "a")
		send(t, n, orders, "b")
		require.NoError(t, receive(t, subscriber, "a").DeadLetter(soon(t), "no"))
		require.NoError(t, receive(t, consume(t, n, orders, ConsumerConfig{}), "b").DeadLetter(soon(t), "no"))
		require.NoError(t, subscriber.Close())
		require.NoError(t, n.Delete(orders))
		time.Sleep(time.Second)
		consume(t, n, Topic("other"), durable)

		moved, left, err := n.Admin(n.ID()).Redrive(soon(t), deadLetters, "")
		require.NoError(t, err)
		assert.Equal(t, [2]int64{0, 2}, [2]int64{moved, left})
	})
}

func TestRedriveToTheOutboxIsOfInterest(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{})
		require.NoError(t, n.Post(soon(t), orders, codec.Text("a"), TimeToLive(time.Second)))
		time.Sleep(time.Hour)
		_, changed := linkerOf(t, n).Interest(time.Minute)
		_, _, err := n.Admin(n.ID()).Redrive(soon(t), deadLetters, "")
		require.NoError(t, err)
		<-changed
	})
}

func TestWaysToReadADestinationNeedLeaveToConsumeIt(t *testing.T) {
	home := start(t, Config{Bind: endpoint(t, "home"), Authorize: func(a Access) error {
		if a.Action == ActionConsume {
			return assert.AnError
		}
		return nil
	}})
	admin := join(t, home).Admin(home.ID())
	assert.NoError(t, admin.Declare(soon(t), queues(QueueConfig{}, "orders")))
	assert.ErrorIs(t, admin.Declare(soon(t), queues(QueueConfig{DeadLetters: "mine"}, "orders")), ErrDenied)
	assert.ErrorIs(t, admin.Declare(soon(t), Resources{Exchanges: map[string]ExchangeConfig{"events": {Alternate: "mine"}, "mine": {}}}), ErrDenied)
}

func TestAConditionThatIsNotUTF8IsRefused(t *testing.T) {
	home, _, admin := administered(t, newDisk(), routed(ExchangeConfig{Kind: HeadersExchange}, Binding{Queue: "a"}))
	for _, c := range []Condition{{Property: "\xff"}, {Property: "p", Value: codec.StringValue("\xff")}} {
		r := routed(ExchangeConfig{Kind: HeadersExchange}, Binding{Queue: "a", Match: []Condition{c}})
		assert.ErrorIs(t, home.Declare(r), ErrInvalid)
		assert.ErrorIs(t, admin.Declare(soon(t), r), ErrInvalid)
	}
	assert.NoError(t, home.Err())
}

func TestASenderGoesOnOnceItsFullQueueDrops(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{MaxMessages: 1}, "orders"))
		send(t, n, orders, "fills it")
		r, err := n.SendAsync(soon(t), orders, codec.Text("waits"))
		require.NoError(t, err)
		synctest.Wait()
		require.NoError(t, home.DeclareQueue("orders", QueueConfig{MaxMessages: 1, DropWhenFull: true}))
		assert.NoError(t, r.Wait(soon(t)))
	})
}
