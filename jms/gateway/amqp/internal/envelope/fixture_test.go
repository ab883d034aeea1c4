package envelope_test

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

var text = protocol.String

func field(name string, v protocol.Value) protocol.Field { return protocol.Field{Name: name, Value: v} }

func withHeaders(fields ...protocol.Field) protocol.Properties {
	return protocol.Properties{Flags: protocol.HasHeaders, Headers: protocol.TableValue(fields)}
}

func publication(p protocol.Properties, body string) *envelope.Publication {
	return &envelope.Publication{Exchange: "shop", Key: "orders.eu", Properties: p.Append(nil), Body: []byte(body), User: "ann"}
}

// stored returns the message of a publication, as it comes back from a home.
func stored(t require.TestingT, p *envelope.Publication) *codec.Message {
	m := codec.Text("left from the last publication")
	m.SetProperty("left", codec.BoolValue(true))
	m.DeliveryTime = time.Now()
	require.NoError(t, p.Message(m))
	return passed(t, m)
}

func passed(t require.TestingT, m *codec.Message) *codec.Message {
	data, err := codec.Marshal(m)
	require.NoError(t, err)
	m, err = codec.Unmarshal(data)
	require.NoError(t, err)
	return m
}

// A delivery is what an AMQP consumer gets.
type delivery struct {
	protocol.Properties
	headers protocol.Table
	body    string
}

func deliver(t require.TestingT, m *codec.Message, counted bool) (d delivery) {
	properties, body, err := envelope.AppendProperties(nil, m, counted)
	require.NoError(t, err)
	require.NoError(t, d.Parse(string(properties)))
	d.headers, _ = d.Headers.AsTable()
	d.body = string(body)
	return d
}
