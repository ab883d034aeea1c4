package topology_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/topology"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// worker is the user who may only send and consume.
const worker = "worker"

func open(t *testing.T, cfg jms.Config) *jms.Node {
	t.Helper()
	cfg.Authorize = func(a jms.Access) error {
		if a.User == worker && a.Action != jms.ActionSend && a.Action != jms.ActionConsume {
			return errors.New("workers do not")
		}
		return nil
	}
	node, err := jms.Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { node.Close() })
	return node
}

// A client is a connection with one channel.
type client struct {
	*topology.Channel
	t *testing.T
}

func connect(t *testing.T, node *jms.Node, user string) client {
	t.Helper()
	s := node.NewListenerSession(session.Config{User: user, AMQP: true})
	t.Cleanup(s.Close)
	require.NoError(t, topology.Provide(t.Context(), s))
	return client{&topology.Channel{Session: s, VirtualHost: "/"}, t}
}

// newClient returns a client with every right, at a node of its own that has a directory.
func newClient(t *testing.T) client {
	t.Helper()
	return connect(t, open(t, jms.Config{Dir: t.TempDir()}), "")
}

// do makes some requests, and returns the answer to the last.
func (c client) do(requests ...protocol.Method) (answer protocol.Method) {
	c.t.Helper()
	for _, m := range requests {
		var err error
		answer, err = c.Handle(c.t.Context(), m)
		require.NoError(c.t, err, "%s %+v", m.Name(), m)
	}
	return answer
}

// refused checks that a request gets an error whose text starts with text.
func (c client) refused(m protocol.Method, text string) {
	c.t.Helper()
	answer, err := c.Handle(c.t.Context(), m)
	require.Nil(c.t, answer)
	var refusal *protocol.Error
	require.ErrorAs(c.t, err, &refusal, "%s %+v", m.Name(), m)
	require.Equal(c.t, text, refusal.Text[:min(len(text), len(refusal.Text))])
}

func (c client) queue(name string) wire.Queue {
	c.t.Helper()
	d, err := c.Session.Describe(c.t.Context(), envelope.Queue(name))
	require.NoError(c.t, err)
	return d.Queue
}

func (c client) send(exchange, key string, headers protocol.Table) error {
	c.t.Helper()
	properties := protocol.Properties{Flags: protocol.HasHeaders, Headers: protocol.TableValue(headers)}
	publication := envelope.Publication{Exchange: exchange, Key: key, Properties: properties.Append(nil)}
	var m codec.Message
	require.NoError(c.t, publication.Message(&m))
	receipt, err := c.Session.Send(c.t.Context(), &m)
	if err != nil {
		return err
	}
	return receipt.Wait(c.t.Context())
}

// routes reports whether some queue takes a message.
func (c client) routes(exchange, key string, headers protocol.Table) bool {
	c.t.Helper()
	err := c.send(exchange, key, headers)
	if !errors.Is(err, wire.Unroutable) {
		require.NoError(c.t, err)
	}
	return err == nil
}

func (c client) consume(queue string) session.Consumer {
	c.t.Helper()
	consumer, err := c.Session.Consume(c.t.Context(), envelope.Queue(queue), session.ConsumerConfig{Window: 1})
	require.NoError(c.t, err)
	return consumer
}

// table takes names and values, alternating.
func table(pairs ...any) (t protocol.Table) {
	for pair := range slices.Chunk(pairs, 2) {
		f := protocol.Field{Name: pair[0].(string)}
		switch v := pair[1].(type) {
		case int:
			f.Value = protocol.Int(int64(v))
		case bool:
			f.Value = protocol.Bool(v)
		case string:
			f.Value = protocol.String(v)
		case protocol.Value:
			f.Value = v
		}
		t = append(t, f)
	}
	return t
}

// durable returns the declaration of the durable queue q, with some arguments.
func durable(pairs ...any) *protocol.QueueDeclare {
	return &protocol.QueueDeclare{Queue: "q", Durable: true, Arguments: table(pairs...)}
}
