package home

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestNewSettingsKeepWhatOnlyAListenersClientCanDeclare(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p := connect(t, openHome(t, newDisk()), wire.Greeting{Node: "a"})
		describe := func(destination string) *wire.Description {
			return only(t, wire.Reply, p.send(wire.Op{Kind: wire.Describe, ID: 1, Destination: destination})).Description
		}
		p.declare(wire.Resources{
			Queues:    []wire.Queue{{Name: "orders", DeadLetterExchange: "x", EmptyDeadLetterKey: true, Arguments: "the queue's"}},
			Exchanges: []wire.Exchange{{Name: "x", Arguments: "the exchange's"}},
		})
		p.declare(wire.Resources{
			Queues:    []wire.Queue{{Name: "orders", DeadLetterExchange: "x", MaxDeliveries: 5}},
			Exchanges: []wire.Exchange{{Name: "x", Internal: true}},
		})
		assert.Equal(t, "the exchange's", describe("exchange:x").Exchange.Arguments)
		assert.Equal(t, "the queue's", describe(orders).Queue.Arguments)
		assert.True(t, describe(orders).Queue.EmptyDeadLetterKey)

		for _, changed := range []wire.Queue{{Name: "orders", DeadLetterExchange: "x", DeadLetterKey: "k"}, {Name: "orders", DeadLetterExchange: "y"}, {Name: "orders"}} {
			p.declare(wire.Resources{Queues: []wire.Queue{{Name: "orders", DeadLetterExchange: "x", EmptyDeadLetterKey: true}}})
			p.declare(wire.Resources{Queues: []wire.Queue{changed}})
			assert.False(t, describe(orders).Queue.EmptyDeadLetterKey, "%+v", changed)
		}
	})
}

func TestSubscribersStopStandingByWhenTheirTopicIsNoLongerSingleActive(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p := connect(t, openHome(t, newDisk()), wire.Greeting{Node: "a"})
		p.declare(wire.Resources{Topics: []wire.Queue{{Name: "news", SingleActive: true, AckTimeout: -1}}})
		for consumer := range uint64(2) {
			p.send(wire.Op{Kind: wire.Attach, Consumer: 1 + consumer, Destination: "topic:news", Credit: 1, Subscription: &wire.Subscription{Name: "s", Shared: true}})
		}
		toNews := func(m *codec.Message) { m.Destination = "topic:news" }
		assert.Equal(t, []string{"a"}, texts(t, p.send(wire.Op{Kind: wire.Send, Stream: "s", Seq: 1, Payloads: [][]byte{envelope(t, "a", toNews), envelope(t, "b", toNews)}})...))
		assert.Equal(t, []string{"b"}, texts(t, p.send(wire.Op{Kind: wire.Declare, Resources: &wire.Resources{Topics: []wire.Queue{{Name: "news", AckTimeout: -1}}}})...))
	})
}
