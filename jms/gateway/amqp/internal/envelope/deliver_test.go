package envelope_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestAChangeShowsAndTheRestStaysExact(t *testing.T) {
	nested := field("nested", protocol.Array(protocol.Value{}))
	published := withHeaders(field("n", protocol.Int(1)), nested)
	published.Flags |= protocol.HasAppID | protocol.HasType | protocol.HasExpiration | protocol.HasUserID
	published.AppID, published.Type, published.Expiration, published.UserID = "till", "order", "060000", "ann"
	add := func(d *delivery, name string, v protocol.Value) { d.headers = append(d.headers, field(name, v)) }
	for name, change := range map[string]func(*codec.Message, *delivery){
		"destination": func(m *codec.Message, _ *delivery) { m.Destination, m.DeliveryCount = "queue:next", 2 },
		"id": func(m *codec.Message, d *delivery) {
			m.ID, d.MessageID, d.Flags = "m", "m", d.Flags|protocol.HasMessageID
		},
		"type": func(m *codec.Message, d *delivery) { m.Type, d.Type, d.Flags = "", "", d.Flags&^protocol.HasType },
		"correlation": func(m *codec.Message, d *delivery) {
			m.CorrelationID, d.CorrelationID, d.Flags = "c", "c", d.Flags|protocol.HasCorrelationID
		},
		"reply": func(m *codec.Message, d *delivery) {
			m.ReplyTo, d.ReplyTo, d.Flags = "Queue: r", "r", d.Flags|protocol.HasReplyTo
		},
		"mode": func(m *codec.Message, d *delivery) {
			m.Persistent, d.DeliveryMode, d.Flags = true, 2, d.Flags|protocol.HasDeliveryMode
		},
		"priority": func(m *codec.Message, d *delivery) {
			m.SetPriority(0)
			d.Flags |= protocol.HasPriority
		},
		"expiration": func(m *codec.Message, d *delivery) { m.Expiration, d.Expiration = time.UnixMilli(1), "0" },
		"timestamp": func(m *codec.Message, d *delivery) {
			m.Timestamp, d.Timestamp, d.Flags = time.UnixMilli(2500), 2, d.Flags|protocol.HasTimestamp
			add(d, "timestamp_in_ms", protocol.Int(2500))
		},
		"key": func(m *codec.Message, d *delivery) {
			m.Destination, m.RoutingKey = "queue:next", "new"
			add(d, "skein_routing_key", text("new"))
		},
		"dead": func(m *codec.Message, d *delivery) {
			m.DeadReason = "bad"
			add(d, "skein_dead_reason", text("bad"))
		},
		"property": func(m *codec.Message, d *delivery) {
			m.SetProperty("n", codec.FloatValue(2))
			d.headers = protocol.Table{nested, field("n", protocol.Float(2))}
		},
		"no properties": func(m *codec.Message, d *delivery) {
			for _, name := range []string{"n", "nested", "app-id"} {
				m.DeleteProperty(name)
			}
			d.headers, d.AppID, d.Flags = nil, "", d.Flags&^protocol.HasAppID
		},
		"content type": func(m *codec.Message, d *delivery) {
			m.SetProperty("content-type", codec.StringValue("image/png"))
			d.ContentType, d.Flags = "image/png", d.Flags|protocol.HasContentType
		},
		"body": func(m *codec.Message, d *delivery) {
			m.SetBody(codec.Bytes([]byte("coffee")))
			d.body = "coffee"
		},
		"kind": func(m *codec.Message, d *delivery) {
			m.SetBody(codec.Stream(codec.IntValue(1)))
			d.body, d.ContentType, d.Flags = "[1]", "application/json", d.Flags|protocol.HasContentType
			add(d, "skein_kind", text("stream"))
		},
		"the same user": func(m *codec.Message, d *delivery) {
			wire.SetUser(m, "ann")
			add(d, "JMSXUserID", text("ann"))
		},
		"another user": func(m *codec.Message, d *delivery) {
			wire.SetUser(m, "forwarder")
			d.UserID, d.Flags = "", d.Flags&^protocol.HasUserID
			add(d, "JMSXUserID", text("forwarder"))
		},
	} {
		m := stored(t, publication(published, "tea"))
		want := deliver(t, m, false)
		change(m, &want)
		want.Headers = protocol.TableValue(want.headers)
		assert.Equal(t, want, deliver(t, passed(t, m), false), name)
	}
}

func TestAChangedMapIsNotDeliveredInItsPublishersWords(t *testing.T) {
	m := stored(t, publication(withHeaders(field("skein_kind", text("map"))), `{ "a": 1 }`))
	m.SetBody(codec.Map(map[string]codec.Value{"a": codec.IntValue(2)}))
	assert.JSONEq(t, `{"a":2}`, deliver(t, m, false).body)
}

func TestAConsumerSeesNoUserButTheTrueOne(t *testing.T) {
	ann, root := field("JMSXUserID", text("ann")), field("JMSXUserID", text("root"))
	for _, forged := range []protocol.Table{{root}, {root, ann}, {ann, root}, {field("skein_property_JMSXUserID", text("ann"))}} {
		m := stored(t, publication(withHeaders(forged...), ""))
		wire.SetUser(m, "ann")
		assert.Equal(t, protocol.Table{ann}, deliver(t, m, false).headers)
		wire.SetUser(m, "")
		assert.Empty(t, deliver(t, m, false).headers)
	}
}

func TestOnlyACountedRedeliveryHasItsCount(t *testing.T) {
	m := stored(t, publication(withHeaders(field("x-delivery-count", protocol.Int(7))), ""))
	for deliveries, want := range map[int]int64{1: 7, 2: 1, 3: 2} {
		m.DeliveryCount = deliveries
		assert.Equal(t, protocol.Table{field("x-delivery-count", protocol.Int(want))}, deliver(t, m, true).headers)
		assert.Equal(t, protocol.Table{field("x-delivery-count", protocol.Int(7))}, deliver(t, m, false).headers)
	}
}

func TestAMessageFromGoHasARoute(t *testing.T) {
	for destination, want := range map[string][2]string{"queue:a": {"", "a"}, "exchange:x": {"x", "k"}, "topic:a.b": {"amq.topic", "a.b"}, "exchange:amq.default": {"", "k"}} {
		exchange, key := envelope.Route(&codec.Message{Destination: destination, RoutingKey: "k"})
		assert.Equal(t, want, [2]string{exchange, key})
	}
	_, key := envelope.Route(&codec.Message{Destination: "exchange:x", RoutingKey: strings.Repeat(" ", 300) + "k"})
	assert.Equal(t, "k", key)
}

func TestAReplyFromGoHasTheRequestsBytesForItsCorrelationID(t *testing.T) {
	request := stored(t, publication(protocol.Properties{Flags: protocol.HasCorrelationID, CorrelationID: "\x00\xff\xf4"}, ""))
	assert.Equal(t, "\x00\xff\xf4", deliver(t, passed(t, &codec.Message{CorrelationID: request.CorrelationID}), false).CorrelationID)
}

func TestWhatAMQPCannotCarryIsAnError(t *testing.T) {
	long := strings.Repeat("x", 256)
	named := stored(t, publication(protocol.Properties{}, ""))
	named.SetProperty(long, codec.BoolValue(true))
	for want, m := range map[string]*codec.Message{"its id has 256 bytes": {ID: long}, "its reply-to has": {ReplyTo: long}, "the name of the property": named} {
		_, _, err := envelope.AppendProperties(nil, m, false)
		assert.ErrorContains(t, err, want)
	}
}

// This is what RabbitMQ 4.2.5 delivers, down to the types and the order of the fields.
func TestADeadLetterHasRabbitMQsHeaders(t *testing.T) {
	copies := field("CC", protocol.Array(text("copy")))
	p := withHeaders(copies, field("BCC", protocol.Array(text("secret"))), field("x-death", text("the client's own")))
	p.Flags, p.Expiration = p.Flags|protocol.HasExpiration, "060000"
	m := stored(t, publication(p, "tea"))
	deaths, err := json.Marshal([]wire.Death{
		{Queue: "amq.escaped.%20wait", Reason: wire.DiedExpired, Count: 1, Time: time.Unix(20, 0), Destination: "queue:amq.escaped.%20wait", Keys: []string{"k"}},
		{Queue: "work", Reason: wire.DiedRejected, Count: 2, Time: time.Unix(10, 0), Destination: "exchange:shop", Keys: []string{"orders.eu", "copy", "secret"}, First: true},
	})
	require.NoError(t, err)
	m.SetProperty(wire.DeathsProperty, codec.StringValue(string(deaths)))
	m.Destination, m.RoutingKey, m.Expiration, m.DeadReason, m.DeadOrigin = "exchange:retry", "again", time.Time{}, "expired", "queue:wait"

	entry := func(count int64, reason, queue string, at uint64, exchange string, keys ...protocol.Value) protocol.Table {
		return protocol.Table{
			field("count", protocol.Int(count)), field("reason", text(reason)), field("queue", text(queue)), field("time", protocol.Timestamp(at)),
			field("exchange", text(exchange)), field("routing-keys", protocol.Array(keys...)),
		}
	}
	first := append(protocol.Table{field("original-expiration", text("60000"))}, entry(2, "rejected", "work", 10, "shop", text("orders.eu"), text("copy"))...)
	got := deliver(t, m, false)
	assert.Equal(t, protocol.HasHeaders, got.Flags)
	assert.Equal(t, protocol.Table{
		copies, field("x-death", protocol.Array(protocol.TableValue(entry(1, "expired", " wait", 20, "", text(" wait"))), protocol.TableValue(first))),
		field("x-first-death-exchange", text("shop")), field("x-first-death-queue", text("work")), field("x-first-death-reason", text("rejected")),
		field("x-last-death-exchange", text("")), field("x-last-death-queue", text(" wait")), field("x-last-death-reason", text("expired")),
	}, got.headers)
}

// A Go program can put anything in these properties.
func TestAForgedHistoryGivesHeadersOfBoundedSize(t *testing.T) {
	copies := make([]protocol.Value, 400)
	for i := range copies {
		copies[i] = text(strings.Repeat("k", 255))
	}
	for _, entries := range []int{256, 2000, 100_000} {
		m := stored(t, publication(withHeaders(field("CC", protocol.Array(copies...))), "tea"))
		if entries > 2000 {
			m.DeleteProperty(wire.AMQPProperty)
		}
		m.SetProperty(wire.DeathsProperty, codec.StringValue("["+strings.Repeat(`{"keys":["a","b"]},`, entries-1)+"{}]"))
		properties, _, err := envelope.AppendProperties(nil, m, false)
		require.NoError(t, err)
		assert.Less(t, len(properties), 2<<20, "%d entries", entries)
	}
}
