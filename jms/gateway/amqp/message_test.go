package amqp

import (
	"maps"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestTheBridgeAndTheListenerReadAMessageAlike(t *testing.T) {
	theirs := amqp091.Table{
		"b": true, "f": 0.5, "n": int64(1), "s": "<é>", "raw": "\xff", "t": time.Unix(2, 0).UTC(), "v": nil, "x": []byte{1}, "skein_amqp": "forged",
	}
	ours := protocol.Table{
		{Name: "b", Value: protocol.Bool(true)}, {Name: "f", Value: protocol.Float(0.5)}, {Name: "n", Value: protocol.Int(1)},
		{Name: "s", Value: protocol.String("<é>")}, {Name: "raw", Value: protocol.String("\xff")}, {Name: "t", Value: protocol.Timestamp(2)},
		{Name: "v"}, {Name: "x", Value: protocol.Bytes([]byte{1})}, {Name: "skein_amqp", Value: protocol.String("forged")},
	}
	theirs["nested"], theirs["timestamp_in_ms"] = []any{maps.Clone(theirs)}, int64(1500)
	ours = append(ours, protocol.Field{Name: "nested", Value: protocol.Array(protocol.TableValue(ours))}, protocol.Field{Name: "timestamp_in_ms", Value: protocol.Int(1500)})
	want, err := message(&amqp091.Delivery{
		Headers: theirs, ContentType: "text/html", MessageId: "m", AppId: "a", ReplyTo: "r", Priority: 200, DeliveryMode: 2, RoutingKey: "k", Body: []byte("tea"),
	})
	require.NoError(t, err)

	p := protocol.Properties{
		Flags:   protocol.HasHeaders | protocol.HasContentType | protocol.HasMessageID | protocol.HasAppID | protocol.HasReplyTo | protocol.HasPriority | protocol.HasDeliveryMode,
		Headers: protocol.TableValue(ours), ContentType: "text/html", MessageID: "m", AppID: "a", ReplyTo: "r", Priority: 200, DeliveryMode: 2,
	}
	got := new(codec.Message)
	require.NoError(t, (&envelope.Publication{Key: "k", Properties: p.Append(nil), Body: []byte("tea")}).Message(got))
	got.Destination = ""
	got.DeleteProperty(wire.AMQPProperty)
	assert.Equal(t, want, got)
}

func TestTheBridgeAndTheListenerWriteAMessageAlike(t *testing.T) {
	m := codec.Map(map[string]codec.Value{"cups": codec.IntValue(2)})
	m.Destination, m.RoutingKey, m.ID, m.ReplyTo, m.Error, m.Timestamp = "queue:q", "k", "m", "queue:r", "no tea", time.UnixMilli(1500)
	for _, name := range []string{"n", "CC", "app-id", "user-id", "skein_x", wire.KeysProperty, wire.AMQPProperty} {
		m.SetProperty(name, codec.IntValue(1))
	}
	want, err := publishing(m, "q", protocol.FrameMinSize)
	require.NoError(t, err)
	assert.Equal(t, amqp091.Table{
		"timestamp_in_ms": int64(1500), "skein_error": "no tea", "skein_kind": "map", "skein_routing_key": "k",
		"n": int64(1), "skein_property_CC": int64(1), "user-id": int64(1), "skein_property_skein_x": int64(1),
	}, want.Headers)

	properties, body, err := envelope.AppendProperties(nil, m, false)
	require.NoError(t, err)
	var p protocol.Properties
	require.NoError(t, p.Parse(string(properties)))
	got := amqp091.Publishing{
		Headers: amqp091.Table{}, ContentType: p.ContentType, DeliveryMode: p.DeliveryMode, Priority: p.Priority, ReplyTo: p.ReplyTo,
		MessageId: p.MessageID, Timestamp: time.Unix(int64(p.Timestamp), 0), AppId: p.AppID, Body: body,
	}
	for f := range p.Headers.Fields() {
		_, value := envelope.Property(f)
		got.Headers[f.Name], err = value.Any()
		require.NoError(t, err)
	}
	want.Timestamp = want.Timestamp.Truncate(time.Second)
	assert.Equal(t, want, got)
}
