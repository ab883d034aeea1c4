package envelope_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// shorts gives short strings, many of which mean something to the mapping.
var shorts = rapid.OneOf(
	rapid.SampledFrom([]string{
		"", "a", "b", " a ", "e\u0301", "~x", "queue:a", "\xff", "\U0010FEFF", "amq.escaped.%20a", "amq.escaped.", strings.Repeat("\xfe", 255),
		"skein_kind", "skein_amqp", "skein_keys", "skein_deaths", "skein_property_skein_amqp", "skein_property_a", "skein_error", "skein_routing_key",
		"skein_dead_origin", "skein_" + strings.Repeat("x", 249), "timestamp_in_ms", "content-type", "app-id", "user-id", "x-death",
		"map", "stream", "object", "none", "text", "text/plain", "application/json", "application/octet-stream", "text/plain;charset=utf-8",
	}),
	rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 20), func(b []byte) string { return string(b) }),
)

var bodies = rapid.OneOf(shorts, rapid.SampledFrom([]string{`{"b": 1.0, "a":[ ]}`, `{"a":1}`, ` [1, "x"]`, `{`, `7`, strings.Repeat("[", 200) + strings.Repeat("]", 200)}))

// drawFields returns the bytes of a table's fields or, without names, of an array's.
func drawFields(t *rapid.T, named bool, depth int) (data []byte) {
	for range rapid.IntRange(0, 16>>(2*depth)).Draw(t, "fields") {
		if named {
			name := shorts.Draw(t, "name")
			data = append(append(data, byte(len(name))), name...)
		}
		kind := rapid.SampledFrom([]byte("tbBsuIilLfdDTSSSSxAFV")).Draw(t, "kind")
		data = append(data, kind)
		var value []byte
		switch kind {
		case 'S', 'x':
			value = []byte(shorts.Draw(t, "text"))
		case 'A', 'F':
			value = drawFields(t, kind == 'F', depth+1)
		default:
			size := map[byte]int{'t': 1, 'b': 1, 'B': 1, 's': 2, 'u': 2, 'I': 4, 'i': 4, 'f': 4, 'D': 5, 'l': 8, 'L': 8, 'd': 8, 'T': 8}[kind]
			octet := rapid.OneOf(rapid.Byte(), rapid.Just[byte](0xFF)) // which makes NaNs
			data = append(data, rapid.SliceOfN(octet, size, size).Draw(t, "number")...)
			continue
		}
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(value))), value...)
	}
	return data
}

func drawPublication(t *rapid.T) *envelope.Publication {
	var p protocol.Properties
	table := drawFields(t, true, 0)
	require.NoError(t, p.Parse(string(append(binary.BigEndian.AppendUint32([]byte{0x20, 0}, uint32(len(table))), table...))))
	for _, s := range []*string{&p.ContentType, &p.ContentEncoding, &p.CorrelationID, &p.ReplyTo, &p.MessageID, &p.Type, &p.UserID, &p.AppID, &p.ClusterID} {
		*s = shorts.Draw(t, "property")
	}
	p.Flags = protocol.Flags(rapid.Uint16().Draw(t, "flags")^rapid.SampledFrom([]uint16{0, 0xFFFF}).Draw(t, "flip")) &^ 3
	p.DeliveryMode, p.Priority, p.Timestamp = rapid.Byte().Draw(t, "mode"), rapid.Byte().Draw(t, "priority"), rapid.Uint64().Draw(t, "time")
	p.Expiration = rapid.SampledFrom([]string{"0", "+5", "060000", "315360000000"}).Draw(t, "expiration")
	return &envelope.Publication{
		Exchange: shorts.Draw(t, "exchange"), Key: shorts.Draw(t, "key"), Properties: p.Append(nil), Body: []byte(bodies.Draw(t, "body")), User: p.UserID,
	}
}

func requireExact(t require.TestingT, p *envelope.Publication, m *codec.Message) {
	properties, body, err := envelope.AppendProperties([]byte("before"), m, false)
	require.NoError(t, err)
	require.Equal(t, "before"+string(p.Properties), string(properties))
	require.Equal(t, string(p.Body), string(body))
	exchange, key := envelope.Route(m)
	require.Equal(t, []string{p.Exchange, p.Key}, []string{exchange, key})
	clean, err := wire.CleanTarget(m.Destination)
	require.NoError(t, err)
	require.Equal(t, clean, m.Destination)
	require.Nil(t, wire.DeathsOf(m))
}

func TestAPublicationArrivesExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawPublication(t)
		m := stored(t, p)
		requireExact(t, p, m)
		require.Nil(t, wire.KeysOf(m))
	})
}

func TestAllButAChangedHeaderStaysExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := stored(t, drawPublication(t))
		want := deliver(t, m, false)
		name := rapid.SampledFrom([]string{"a", "b", "new"}).Draw(t, "changed")
		want.headers = slices.DeleteFunc(want.headers, func(f protocol.Field) bool { return strings.TrimPrefix(f.Name, "skein_property_") == name })
		want.headers = append(want.headers, field(name, text("changed by Intercept")))
		want.Flags, want.Headers = want.Flags|protocol.HasHeaders, protocol.TableValue(want.headers)
		m.SetProperty(name, codec.StringValue("changed by Intercept"))
		require.Equal(t, want, deliver(t, m, false))
	})
}

func FuzzPublication(f *testing.F) {
	full := withHeaders(field("skein_kind", text("map")), field("n", protocol.Array(protocol.Float(1), protocol.TableValue(protocol.Table{field("", protocol.Timestamp(1))}))))
	full.Flags, full.Expiration, full.ContentType = 0xFFFC, "5", "text/plain"
	f.Add("", "q", full.Append(nil), []byte(`{"a": 1}`))
	copied := withHeaders(field("CC", protocol.Array(text("a"))), field("BCC", protocol.Array(text("b"))))
	f.Add("x", "\xff", copied.Append(nil), []byte(nil))
	f.Fuzz(func(t *testing.T, exchange, key string, properties, body []byte) {
		p := &envelope.Publication{Exchange: exchange, Key: key, Properties: properties, Body: body}
		if len(exchange) > protocol.MaxShort || len(key) > protocol.MaxShort || exchange == wire.DefaultExchange {
			return
		}
		var m codec.Message
		if err := p.Message(&m); err != nil {
			require.ErrorAs(t, err, new(*protocol.Error))
			return
		}
		var want protocol.Properties
		require.NoError(t, want.Parse(string(properties)))
		headers, _ := want.Headers.AsTable()
		if strings.Contains(string(properties), wire.UserProperty) {
			return
		}
		want.Headers = protocol.TableValue(slices.DeleteFunc(headers, func(f protocol.Field) bool { return f.Name == "BCC" }))
		p.Properties = want.Append(nil)
		requireExact(t, p, passed(t, &m))
	})
}

// A Go program can put anything in the properties that the listener reads.
func FuzzDelivery(f *testing.F) {
	origin, err := stored(f, publication(withHeaders(field("skein_kind", text("map"))), `{ }`)).Property(wire.AMQPProperty).AsBytes()
	require.NoError(f, err)
	f.Add(origin, `[{"queue":"a","count":1,"destination":"exchange:x","keys":["k","c"]}]`, "exchange:amq.escaped.%-00")
	f.Fuzz(func(t *testing.T, origin []byte, deaths, destination string) {
		m := codec.Map(nil)
		m.Destination = destination
		m.SetProperty(wire.AMQPProperty, codec.BytesValue(origin))
		m.SetProperty(wire.DeathsProperty, codec.StringValue(deaths))
		if _, err := codec.Marshal(m); err != nil {
			return
		}
		envelope.Route(m)
		properties, _, err := envelope.AppendProperties(nil, m, true)
		require.NoError(t, err)
		require.NoError(t, new(protocol.Properties).Parse(string(properties)))
	})
}
