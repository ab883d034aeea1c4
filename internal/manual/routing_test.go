package manual

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func TestATopicExchange(t *testing.T) {
	ctx, node := soon(t), home(t, jms.Config{})

	err := node.DeclareQueue("eu", jms.QueueConfig{})
	require.NoError(t, err)
	err = node.DeclareExchange("events", jms.ExchangeConfig{Kind: jms.TopicExchange},
		jms.Binding{Queue: "eu", Key: "order.*.eu"})
	require.NoError(t, err)
	m := codec.Text("two teas")
	m.RoutingKey = "order.placed.eu"
	err = node.Send(ctx, jms.Exchange("events"), m)
	require.NoError(t, err)
	assert.Equal(t, "two teas", textOf(t, next(t, node, "eu").Message))
}

func TestAHeadersExchange(t *testing.T) {
	node := home(t, jms.Config{})

	err := node.Declare(jms.Resources{
		Queues:    map[string]jms.QueueConfig{"review": {}},
		Exchanges: map[string]jms.ExchangeConfig{"scans": {Kind: jms.HeadersExchange}},
		Bindings: []jms.Binding{{Exchange: "scans", Queue: "review", Match: []jms.Condition{
			{Property: "format", Value: codec.StringValue("pdf")},
			{Property: "pages", Type: codec.TypeInt},
			{Property: "signature"},
		}}},
	})
	require.NoError(t, err)

	m := new(codec.Message)
	m.SetProperty("format", codec.StringValue("pdf"))
	m.SetProperty("pages", codec.IntValue(3))
	assert.ErrorIs(t, node.Send(soon(t), jms.Exchange("scans"), m), jms.ErrUnroutable)
	m.SetProperty("signature", codec.BoolValue(false))
	assert.NoError(t, node.Send(soon(t), jms.Exchange("scans"), m))
}

func TestIntercept(t *testing.T) {
	node, err := jms.Open(jms.Config{Intercept: func(from jms.Access, m *codec.Message) error {
		if m.Type == "" {
			return errors.New("give the message a type")
		}
		m.SetProperty("sender", codec.StringValue(from.User))
		return nil
	}})
	require.NoError(t, err)
	defer node.Close()

	require.NoError(t, node.DeclareQueue("orders", jms.QueueConfig{}))
	assert.ErrorIs(t, node.Send(soon(t), jms.Queue("orders"), &codec.Message{}), jms.ErrIntercepted)
	require.NoError(t, node.Send(soon(t), jms.Queue("orders"), &codec.Message{Type: "order"}))
	assert.Equal(t, codec.TypeString, next(t, node, "orders").Property("sender").Type())
}
