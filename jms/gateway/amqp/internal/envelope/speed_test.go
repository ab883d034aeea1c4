package envelope_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

func eachShape(b *testing.B, run func(*testing.B, *envelope.Publication)) {
	bare := protocol.Properties{Flags: protocol.HasDeliveryMode, DeliveryMode: 2}
	flat := withHeaders(field("tenant", text("acme")), field("attempt", protocol.Int(1)), field("urgent", protocol.Bool(true)))
	flat.Flags |= protocol.HasContentType | protocol.HasMessageID | protocol.HasCorrelationID
	flat.ContentType, flat.MessageID, flat.CorrelationID = "application/json", "order-1042", "checkout-77"
	nested := withHeaders(field("limits", protocol.Array(protocol.Value{}, protocol.Int(30))), field("stamps", protocol.TableValue(nil)))
	body := strings.Repeat("x", 1024)
	b.Run("bare", func(b *testing.B) { run(b, publication(bare, body)) })
	b.Run("flat", func(b *testing.B) { run(b, publication(flat, body)) })
	b.Run("nested", func(b *testing.B) { run(b, publication(nested, body)) })
}

func BenchmarkPublish(b *testing.B) {
	eachShape(b, func(b *testing.B, p *envelope.Publication) {
		b.ReportAllocs()
		var m codec.Message
		var err error
		for b.Loop() {
			err = p.Message(&m)
		}
		require.NoError(b, err)
	})
}

func BenchmarkDeliver(b *testing.B) {
	eachShape(b, func(b *testing.B, p *envelope.Publication) { benchmarkDeliver(b, stored(b, p)) })
	b.Run("with JMSXUserID", func(b *testing.B) {
		m := stored(b, publication(protocol.Properties{}, strings.Repeat("x", 1024)))
		m.SetProperty("JMSXUserID", codec.StringValue("ann"))
		benchmarkDeliver(b, m)
	})
	b.Run("from Go", func(b *testing.B) {
		m := codec.Text(strings.Repeat("x", 1024))
		m.ID, m.Destination = "order-1042", "queue:orders"
		m.SetProperty("tenant", codec.StringValue("acme"))
		benchmarkDeliver(b, m)
	})
}

func benchmarkDeliver(b *testing.B, m *codec.Message) {
	b.ReportAllocs()
	var properties []byte
	var err error
	for b.Loop() {
		envelope.Route(m)
		properties, _, err = envelope.AppendProperties(properties[:0], m, false)
	}
	require.NoError(b, err)
}
