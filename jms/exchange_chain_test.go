package jms

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// sendAsAMQP sends m as an AMQP client would, with some further keys, and returns the outcome.
func sendAsAMQP(t *testing.T, n *Node, to Destination, m *codec.Message, further ...string) error {
	s := n.NewListenerSession(session.Config{AMQP: true})
	defer s.Close()
	m.Destination = string(to)
	if len(further) > 0 {
		list, err := json.Marshal(further)
		require.NoError(t, err)
		m.SetProperty(wire.KeysProperty, codec.StringValue(string(list)))
	}
	r, err := s.Send(soon(t), m)
	if err != nil {
		return err
	}
	return r.Wait(soon(t))
}

func declaredAt(t *testing.T, n *Node) Resources {
	declared, err := n.Admin(n.ID()).Resources(soon(t))
	require.NoError(t, err)
	return declared
}

func TestExactKeyIsMatchedOnlyByAnAMQPClient(t *testing.T) {
	d, long := newDisk(), strings.Repeat("\x00", wire.MaxExactKey)
	n := startOn(t, d, Config{Resources: routed(ExchangeConfig{},
		Binding{Queue: "exact", Key: " k ", ExactKey: true}, Binding{Queue: "exact", Key: long, ExactKey: true},
		Binding{Queue: "clean", Key: "k", ExactKey: true}, Binding{Queue: "clean", Key: " k "})})
	require.NoError(t, n.Close())
	n = startOn(t, d, Config{})
	require.NoError(t, n.Send(soon(t), events, keyed(" k ")))
	for _, key := range []string{" k ", "k", long} {
		require.NoError(t, sendAsAMQP(t, n, events, keyed(key)))
	}
	assert.ErrorIs(t, sendAsAMQP(t, n, events, keyed("k ")), ErrUnroutable)
	assert.Equal(t, []string{" k ", long}, browse(t, n, Queue("exact")))
	assert.Equal(t, []string{" k ", "k"}, browse(t, n, Queue("clean")))

	bindings := declaredAt(t, n).Bindings
	require.Len(t, bindings, 3)
	assert.Equal(t, Binding{Exchange: "events", Queue: "clean", Key: "k"}, bindings[0])
	require.NoError(t, n.DeleteBindings(bindings...))
	assert.ErrorContains(t, n.Declare(routed(ExchangeConfig{}, Binding{Queue: "q", Key: long + " ", ExactKey: true})), "the limit is 1020")
	assert.ErrorContains(t, n.Declare(routed(ExchangeConfig{}, Binding{Queue: "q", Key: "\xff", ExactKey: true})), "UTF-8")
}

func TestFurtherKeysCountOnlyFromAnAMQPClient(t *testing.T) {
	n := start(t, Config{
		Resources: routed(ExchangeConfig{}, Binding{Queue: "a", Key: "a"}, Binding{Queue: "a", Key: "b"}, Binding{Queue: "b", Key: "b"}, Binding{Queue: "secret", Key: "s"}),
		Authorize: func(a Access) error {
			if a.Destination == Queue("secret") {
				return errors.New("no")
			}
			return nil
		},
	})
	m := keyed("a")
	require.NoError(t, sendAsAMQP(t, n, events, m, "none", "b", "b", "b", "b", "b", "a"))
	require.NoError(t, n.Send(soon(t), events, m))
	require.NoError(t, sendAsAMQP(t, n, Queue("a"), codec.Text("named"), "missing", "b", "a"))
	assert.ErrorIs(t, sendAsAMQP(t, n, Queue("a"), codec.Text("denied"), "secret"), ErrDenied)
	assert.Equal(t, []string{"a", "a", "named"}, browse(t, n, Queue("a")))
	assert.Equal(t, []string{"a", "named"}, browse(t, n, Queue("b")))
}

// Nobody has asked whether the client may send to the queues that its routing keys name.
func TestMessageThatInterceptDivertsToAQueueGoesToNoOther(t *testing.T) {
	n := start(t, Config{
		Resources: routed(ExchangeConfig{}, Binding{Queue: "a"}, Binding{Queue: "held"}, Binding{Queue: "secret"}),
		Intercept: func(_ Access, m *codec.Message) error {
			m.Destination = "queue:held"
			return nil
		},
	})
	require.NoError(t, sendAsAMQP(t, n, events, codec.Text("from an exchange"), "secret"))
	require.NoError(t, sendAsAMQP(t, n, Queue("a"), codec.Text("from a queue"), "secret"))
	require.NoError(t, sendAsAMQP(t, n, Queue("held"), codec.Text("not diverted"), "a"))
	assert.Empty(t, browse(t, n, Queue("secret")))
	assert.Equal(t, []string{"not diverted"}, browse(t, n, Queue("a")))
	assert.Len(t, browse(t, n, Queue("held")), 3)
}

func TestExchangesPassAMessageOnAndEachUsesItsOwnAlternate(t *testing.T) {
	r := queues(QueueConfig{}, "a", "inner rest", "outer rest")
	r.Exchanges = map[string]ExchangeConfig{
		"events": {Kind: TopicExchange, Alternate: "outer rest"}, "inner": {Internal: true, Alternate: "inner rest"}, "dead end": {},
		"inner rest": {Kind: FanoutExchange, Internal: true}, "outer rest": {Kind: FanoutExchange},
	}
	r.Bindings = []Binding{
		{Exchange: "events", ToExchange: "inner", Key: "in.*"}, {Exchange: "events", ToExchange: "dead end", Key: "lost"},
		{Exchange: "events", Queue: "a", Key: "in.a"}, {Exchange: "events", ToExchange: "events", Key: "in.*"},
		{Exchange: "inner", Queue: "a", Key: "in.a"}, {Exchange: "inner", ToExchange: "events", Key: "in.a"},
		{Exchange: "inner rest", Queue: "inner rest"}, {Exchange: "outer rest", Queue: "outer rest"},
	}
	_, n := pair(t, r)
	for _, key := range []string{"in.a", "in.b", "out"} {
		require.NoError(t, n.Send(soon(t), events, keyed(key)))
	}
	assert.ErrorIs(t, n.Send(soon(t), events, keyed("lost")), ErrUnroutable, "a binding took it, so the alternate does not")
	assert.ErrorIs(t, n.Send(soon(t), Exchange("inner"), keyed("in.a")), ErrDenied)
	assert.Equal(t, []string{"in.a"}, browse(t, n, Queue("a")))
	assert.Equal(t, []string{"in.b"}, browse(t, n, Queue("inner rest")))
	assert.Equal(t, []string{"out"}, browse(t, n, Queue("outer rest")))
}

func TestBindingBetweenExchangesLastsAsLongAsBothItsEnds(t *testing.T) {
	d, r := newDisk(), routed(ExchangeConfig{}, Binding{Queue: "kept"})
	for name, storage := range map[string]Storage{"kept": Durable, "deleted": Durable, "transient": Transient} {
		r.Exchanges[name] = ExchangeConfig{Storage: storage}
		r.Bindings = append(r.Bindings, Binding{Exchange: "events", ToExchange: name}, Binding{Exchange: name, ToExchange: "events"})
	}
	n := startOn(t, d, Config{Resources: r})
	require.NoError(t, n.Delete(Exchange("deleted")))
	require.NoError(t, n.Close())

	n = startOn(t, d, Config{Resources: Resources{Exchanges: r.Exchanges}})
	assert.ElementsMatch(t, []Binding{{Exchange: "events", Queue: "kept"}, {Exchange: "events", ToExchange: "kept"}, {Exchange: "kept", ToExchange: "events"}}, declaredAt(t, n).Bindings)
	assert.ErrorIs(t, n.Declare(Resources{Bindings: []Binding{{Exchange: "events", ToExchange: "missing"}}}), ErrNotFound)
	assert.ErrorContains(t, n.Declare(Resources{Bindings: []Binding{{Exchange: "events", ToExchange: "kept", Queue: "kept"}}}), "either a queue or an exchange")
}

func TestLongChainRoutesAndIsDeletedFromItsEnd(t *testing.T) {
	const length = 5000
	r := queues(inOrder, "orders")
	r.Topics, r.Exchanges = topics("news").Topics, map[string]ExchangeConfig{}
	for i := range length {
		r.Exchanges[fmt.Sprint(i)] = ExchangeConfig{Kind: FanoutExchange, AutoDelete: true}
		r.Bindings = append(r.Bindings, Binding{Exchange: fmt.Sprint(i), ToExchange: fmt.Sprint(i + 1)})
	}
	r.Bindings[length-1] = Binding{Exchange: fmt.Sprint(length - 1), Queue: "orders"}
	r.Bindings = append(r.Bindings, Binding{Topic: "news", ToExchange: "0"})
	n := start(t, Config{Resources: r})
	send(t, n, Topic("news"), "a")
	assert.Equal(t, []string{"a"}, browse(t, n, orders))

	require.NoError(t, n.Delete(orders))
	assert.Empty(t, declaredAt(t, n).Exchanges)
	assert.Empty(t, declaredAt(t, n).Bindings)
}

func TestCuttingAChainToAFullQueueLetsItsSendersGoOn(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := routed(ExchangeConfig{}, Binding{Queue: "orders"})
		r.Queues["full"], r.Exchanges["inner"] = QueueConfig{MaxMessages: 1}, ExchangeConfig{}
		r.Bindings = append(r.Bindings, Binding{Exchange: "events", ToExchange: "inner"}, Binding{Exchange: "inner", Queue: "full"})
		home, n := pair(t, r)
		send(t, n, events, "a")
		waiting, err := n.SendAsync(soon(t), events, codec.Text("b"))
		require.NoError(t, err)
		time.Sleep(time.Second)
		require.NoError(t, home.DeleteBindings(r.Bindings[1]))
		assert.NoError(t, waiting.Wait(soon(t)))
	})
}

func TestBindingToAnExchangeNeedsLeaveToDeclareThat(t *testing.T) {
	r := Resources{Exchanges: map[string]ExchangeConfig{"events": {}, "mine": {}}}
	home := start(t, Config{Bind: endpoint(t, "home"), Resources: r, Authorize: func(a Access) error {
		if a.Action == ActionDeclare && a.Destination == events {
			return errors.New("no")
		}
		return nil
	}})
	assert.ErrorIs(t, join(t, home).Admin(home.ID()).Declare(soon(t), Resources{Bindings: []Binding{{Exchange: "mine", ToExchange: "events"}}}), ErrDenied)
}

func TestExchangeHasPartitionsExactlyWhileAChainLeadsToAnOrderedQueue(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		names, d, r := []string{"a", "b", "c", "d", "e"}, newDisk(), queues(inOrder, "orders")
		r.Exchanges = map[string]ExchangeConfig{}
		for _, name := range names {
			r.Exchanges[name] = ExchangeConfig{}
		}
		n := startOn(t, d, Config{Resources: r})
		sendGrouped(t, n, orders, "g 1")

		random, bound := rand.New(rand.NewPCG(1, 2)), []Binding{}
		for step := range 400 {
			switch b := (Binding{Exchange: names[random.IntN(5)], ToExchange: names[random.IntN(5)]}); {
			case step%50 == 49:
				require.NoError(t, n.Close())
				n = startOn(t, d, Config{})
			case random.IntN(14) < len(bound):
				i := random.IntN(len(bound))
				require.NoError(t, n.DeleteBindings(bound[i]))
				bound = slices.Delete(bound, i, i+1)
			default:
				b.Key = fmt.Sprint(step)
				if random.IntN(6) == 0 {
					b.ToExchange, b.Queue = "", "orders"
				}
				require.NoError(t, n.Declare(Resources{Bindings: []Binding{b}}))
				bound = append(bound, b)
			}

			leads := map[string]bool{"": true}
			for range names {
				for _, b := range bound {
					leads[b.Exchange] = leads[b.Exchange] || leads[b.ToExchange]
				}
			}
			for _, name := range names {
				homes, err := n.Admin(n.ID()).Partitions(soon(t), Exchange(name))
				if leads[name] {
					require.Equal(t, []string{n.ID()}, homes, "step %d: %s in %v", step, name, bound)
				} else {
					require.ErrorIs(t, err, ErrNotFound, "step %d: %s in %v", step, name, bound)
				}
			}
		}
	})
}
