package jms

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

var events = Exchange("events")

func keyed(key string) *codec.Message {
	m := codec.Text(key)
	m.RoutingKey = key
	return m
}

// routed returns resources with the exchange "events", and a queue for each binding.
func routed(cfg ExchangeConfig, bindings ...Binding) Resources {
	r := Resources{Queues: map[string]QueueConfig{}, Exchanges: map[string]ExchangeConfig{"events": cfg}}
	for _, b := range bindings {
		b.Exchange, r.Queues[b.Queue] = "events", QueueConfig{}
		r.Bindings = append(r.Bindings, b)
	}
	return r
}

func TestEachKindOfExchangeChoosesItsQueuesOnce(t *testing.T) {
	for kind, want := range map[ExchangeKind][2][]string{
		DirectExchange: {{"eu.oil"}, {"é"}},
		FanoutExchange: {{"eu.oil", "eu.gas", "é"}, {"eu.oil", "eu.gas", "é"}},
		TopicExchange:  {{"eu.oil", "eu.gas"}, {"é"}},
	} {
		t.Run(string(kind), func(t *testing.T) {
			_, n := pair(t, routed(ExchangeConfig{Kind: kind},
				Binding{Queue: "a", Key: "eu.oil"}, Binding{Queue: "a", Key: "eu.*"}, Binding{Queue: "b", Key: " e\u0301"}))
			for _, key := range []string{"eu.oil", "eu.gas", "é"} {
				if err := n.Send(soon(t), events, keyed(key)); kind == DirectExchange && key == "eu.gas" {
					assert.ErrorIs(t, err, ErrUnroutable)
				} else {
					assert.NoError(t, err)
				}
			}
			assert.Equal(t, want, [2][]string{browse(t, n, Queue("a")), browse(t, n, Queue("b"))})
		})
	}
}

func TestHeadersExchangeMatchesByValueTypeOrPresence(t *testing.T) {
	off, number := Condition{Property: "live", Value: codec.BoolValue(false)}, Condition{Property: "size", Type: codec.TypeInt}
	d, r := newDisk(), routed(ExchangeConfig{Kind: HeadersExchange},
		Binding{Queue: "all", Match: []Condition{number, off}},
		Binding{Queue: "any", Match: []Condition{number, off}, Any: true},
		Binding{Queue: "present", Match: []Condition{{Property: "size"}}},
		Binding{Queue: "every"})
	require.NoError(t, startOn(t, d, Config{Resources: r}).Close())
	n := startOn(t, d, Config{})
	for _, c := range []struct {
		text       string
		live, size codec.Value
	}{
		{"both", codec.BoolValue(false), codec.IntValue(1)},
		{"size", codec.StringValue("false"), codec.IntValue(1)},
		{"float", codec.BoolValue(true), codec.FloatValue(1)},
	} {
		m := codec.Text(c.text)
		m.SetProperty("live", c.live)
		m.SetProperty("size", c.size)
		require.NoError(t, n.Send(soon(t), events, m))
	}
	send(t, n, events, "bare")
	assert.Equal(t, []string{"both"}, browse(t, n, Queue("all")))
	assert.Equal(t, []string{"both", "size"}, browse(t, n, Queue("any")))
	assert.Equal(t, []string{"both", "size", "float"}, browse(t, n, Queue("present")))
	assert.Len(t, browse(t, n, Queue("every")), 4)

	assert.NoError(t, n.DeleteBindings(Binding{Exchange: "events", Queue: "all", Match: []Condition{off, number}}), "in any order")
}

func TestTopicExchangePassesTheOutsideCases(t *testing.T) {
	var file struct {
		Cases []struct {
			Pattern, Key string
			Match        bool
		}
	}
	require.NoError(t, json.Unmarshal(testenv.Cases(t, "topic-cases.json"), &file))
	require.NotEmpty(t, file.Cases)
	n := start(t, Config{Resources: queues(QueueConfig{}, "orders")})
	for i, c := range file.Cases {
		name := fmt.Sprint(i)
		require.NoError(t, n.DeclareExchange(name, ExchangeConfig{Kind: TopicExchange}, Binding{Queue: "orders", Key: c.Pattern}))
		assert.Equal(t, c.Match, n.Send(soon(t), Exchange(name), keyed(c.Key)) == nil, "%+v", c)
	}
}

func TestUnroutedMessageGoesToTheAlternateWhichMayLoop(t *testing.T) {
	r := routed(ExchangeConfig{Alternate: "rest"}, Binding{Queue: "a", Key: "a"})
	r.Queues["b"], r.Exchanges["rest"] = QueueConfig{}, ExchangeConfig{Alternate: "events"}
	r.Bindings = append(r.Bindings, Binding{Exchange: "rest", Queue: "b", Key: "a"}, Binding{Exchange: "rest", Queue: "b", Key: "b"})
	_, n := pair(t, r)
	require.NoError(t, n.Send(soon(t), events, keyed("a")))
	require.NoError(t, n.Send(soon(t), events, keyed("b")))
	assert.ErrorIs(t, n.Send(soon(t), events, keyed("c")), ErrUnroutable)
	assert.Equal(t, []string{"b"}, browse(t, n, Queue("b")))

	post(t, n, events, keyed("posted"))
	assert.Contains(t, receive(t, consume(t, n, deadLetters, ConsumerConfig{}), "posted").DeadReason, "no binding")
}

func TestBindingLastsAsLongAsBothItsEnds(t *testing.T) {
	d := newDisk()
	r := routed(ExchangeConfig{AutoDelete: true}, Binding{Queue: "kept"}, Binding{Queue: "deleted"}, Binding{Queue: "transient"})
	r.Queues["transient"], r.Exchanges["passing"] = QueueConfig{Storage: Transient}, ExchangeConfig{Storage: Transient}
	n := startOn(t, d, Config{Resources: r})
	require.NoError(t, n.Delete(Queue("deleted")))
	require.NoError(t, n.Close())

	n = startOn(t, d, Config{Resources: queues(QueueConfig{}, "deleted", "transient")})
	declared, err := n.Admin(n.ID()).Resources(soon(t))
	require.NoError(t, err)
	assert.Equal(t, []Binding{{Exchange: "events", Queue: "kept"}}, declared.Bindings)
	assert.Equal(t, map[string]ExchangeConfig{"events": {Kind: DirectExchange, Storage: Durable, AutoDelete: true}}, declared.Exchanges)
	require.NoError(t, n.Declare(declared), "what is listed can be declared")

	assert.ErrorIs(t, n.DeleteBindings(declared.Bindings[0], Binding{Exchange: "events", Queue: "deleted"}), ErrNotFound)
	require.NoError(t, n.DeleteBindings(declared.Bindings...))
	assert.ErrorIs(t, n.Delete(events), ErrNotFound, "it went with its last binding")
}

func TestQueueCanBeBoundToTopics(t *testing.T) {
	r := topics("prices.#")
	r.Queues, r.Bindings = map[string]QueueConfig{"orders": {}}, []Binding{{Queue: "orders", Topic: "prices.*"}, {Queue: "orders", Topic: "#.eu"}}
	home, n := pair(t, r)
	c := consume(t, n, Topic("prices.#"), ConsumerConfig{})
	send(t, n, Topic("prices.eu"), "a")
	send(t, n, Topic("prices.us.oil"), "b")
	assert.Equal(t, []string{"a"}, browse(t, n, orders))
	assert.Equal(t, []string{"a", "b"}, receiveAll(t, c))

	require.NoError(t, home.Delete(Topic("prices.#")))
	assert.ErrorIs(t, home.DeleteBindings(r.Bindings[0]), ErrNotFound)
}

func TestBadRoutingIsRefusedWhole(t *testing.T) {
	n := start(t, Config{Resources: routed(ExchangeConfig{}, Binding{Queue: "a"})})
	for cause, r := range map[string]Resources{
		"write direct, fanout":   routed(ExchangeConfig{Kind: "fan"}),
		"cannot change its kind": routed(ExchangeConfig{Kind: FanoutExchange}),
		"no directory":           routed(ExchangeConfig{Storage: Durable}),
		"has no exchange:rest":   routed(ExchangeConfig{Alternate: "rest"}),
		"its own alternate":      routed(ExchangeConfig{Alternate: "events"}),
		"only a headers":         routed(ExchangeConfig{}, Binding{Queue: "b", Match: []Condition{{Property: "p"}}}),
		"not both":               routed(ExchangeConfig{}, Binding{Queue: "b", Match: []Condition{{"p", codec.IntValue(1), codec.TypeInt}}}),
		"is a bool, an int":      routed(ExchangeConfig{}, Binding{Queue: "b", Match: []Condition{{Property: "p", Value: codec.NilValue()}}}),
		"routing key":            routed(ExchangeConfig{}, Binding{Queue: "b", Key: strings.Repeat("k", 256)}),
		"has no queue:b":         {Bindings: []Binding{{Exchange: "events", Queue: "b"}}},
		"has no topic:t":         {Bindings: []Binding{{Topic: "t", Queue: "a"}}},
		"either an exchange or":  {Bindings: []Binding{{Queue: "a"}}},
	} {
		assert.ErrorContains(t, n.Declare(r), cause)
	}
	assert.Len(t, n.Stats().Queues, 1)
	assert.ErrorIs(t, n.Send(soon(t), events, keyed("a\nb")), ErrInvalid)
}

func TestUnbindingAFullQueueLetsItsSendersGoOn(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := routed(ExchangeConfig{}, Binding{Queue: "full"}, Binding{Queue: "orders"})
		r.Queues["full"] = QueueConfig{MaxMessages: 1}
		home, n := pair(t, r)
		send(t, n, events, "a")
		waiting, err := n.SendAsync(soon(t), events, codec.Text("b"))
		require.NoError(t, err)
		time.Sleep(time.Second)
		assert.Equal(t, []string{"a"}, browse(t, n, orders), "all its queues take it, or none")

		require.NoError(t, home.DeleteBindings(r.Bindings[0]))
		assert.NoError(t, waiting.Wait(soon(t)))
	})
}

func TestBindingNeedsLeaveToReadItsSource(t *testing.T) {
	home := start(t, Config{Bind: endpoint(t, "home"), Authorize: func(a Access) error {
		if a.Action == ActionConsume && a.Destination == events {
			return errors.New("no")
		}
		return nil
	}})
	assert.ErrorIs(t, join(t, home).Admin(home.ID()).Declare(soon(t), routed(ExchangeConfig{}, Binding{Queue: "mine"})), ErrDenied)
}

func TestInterceptChangesRedirectsAndRejects(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		hook := func(from Access, m *codec.Message) error {
			switch body, _ := m.Text(); body {
			case "bad":
				return errors.New("not that")
			case "worse":
				panic("oh")
			case "invoice":
				m.Destination = string(invoices)
			default:
				m.SetBody(codec.Text(body + " via " + string(from.Destination)))
			}
			return nil
		}
		home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders", "invoices"), Intercept: hook})
		n := join(t, home)
		send(t, n, orders, "a", "invoice")
		post(t, home, orders, codec.Text("b"))
		err := n.Send(soon(t), orders, codec.Text("bad"))
		assert.ErrorIs(t, err, ErrIntercepted)
		assert.ErrorContains(t, err, "not that")
		assert.ErrorIs(t, n.Send(soon(t), orders, codec.Text("worse")), ErrIntercepted)
		synctest.Wait()
		assert.Equal(t, []string{"a via queue:orders", "b via queue:orders"}, browse(t, n, orders))
		assert.Equal(t, []string{"invoice"}, browse(t, n, invoices))
	})
}

func TestAWithdrawnSendDoesNotBlockOtherKeys(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{MaxMessages: 1}, "slow")
		r.Queues["fast"] = QueueConfig{}
		home, n := pair(t, r)
		require.NoError(t, home.DeclareExchange("events", ExchangeConfig{}, Binding{Exchange: "events", Queue: "slow", Key: "s"}, Binding{Exchange: "events", Queue: "fast", Key: "f"}))
		require.NoError(t, n.Send(soon(t), events, &codec.Message{RoutingKey: "s"}))
		require.ErrorIs(t, n.Send(within(t, time.Second), events, &codec.Message{RoutingKey: "s"}), ErrFull)
		assert.NoError(t, n.Send(within(t, time.Hour), events, &codec.Message{RoutingKey: "f"}), "nothing waits for the full queue any more")
	})
}

func TestASendThatEveryHomeRefusesWaitsQuietly(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var seen atomic.Int64
		r := routed(ExchangeConfig{Kind: FanoutExchange}, Binding{Queue: "orders"})
		r.Queues["orders"] = QueueConfig{MaxMessages: 1}
		full := func(name string) *Node {
			home := start(t, Config{Bind: endpoint(t, name), Resources: r, Intercept: func(Access, *codec.Message) error {
				if seen.Add(1) > 10 {
					return errors.New("sent too often")
				}
				return nil
			}})
			send(t, home, orders, "fills it")
			return home
		}
		err := join(t, full("a"), full("b")).Send(soon(t), events, codec.Text("a"))
		assert.ErrorIs(t, err, ErrFull)
		assert.NotErrorIs(t, err, ErrOutcomeUnknown)
	})
}
