package manual

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
)

func TestAFirstQueue(t *testing.T) {
	t.Chdir(t.TempDir())
	here := relocator(t)
	ctx, stop := patient(t)
	process := func(m *codec.Message) error {
		assert.Equal(t, "two teas", textOf(t, m))
		stop()
		return t.Context().Err()
	}

	node, err := jms.Open(jms.Config{Dir: "data", Bind: here("tcp://127.0.0.1:7400")})
	require.NoError(t, err)
	defer node.Close()
	err = node.DeclareQueue("orders", jms.QueueConfig{MaxDeliveries: 5})
	require.NoError(t, err)
	{
		node, err := jms.Open(jms.Config{Peers: []string{here("tcp://127.0.0.1:7400")}})
		require.NoError(t, err)
		defer node.Close()
		err = node.Send(ctx, jms.Queue("orders"), codec.Text("two teas"))
		require.NoError(t, err)
	}
	c, err := node.Consume(ctx, jms.Queue("orders"), jms.ConsumerConfig{Concurrency: 8})
	require.NoError(t, err)
	err = c.Listen(ctx, func(ctx context.Context, d *jms.Delivery) error {
		assert.NoError(t, ctx.Err())
		return process(d.Message)
	})
	assert.ErrorIs(t, err, context.Canceled)
	assert.EqualValues(t, 1, node.Stats().Queues[0].Acknowledged)
}

func TestSendingWithOptionsAndReceivingWithASelector(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		ctx, node, began := t.Context(), home(t, jms.Config{}, "orders"), time.Now()
		var err error

		m := codec.Text("two teas")
		m.SetPriority(9)
		m.SetProperty("region", codec.StringValue("eu"))
		err = node.Send(ctx, jms.Queue("orders"), m, jms.TimeToLive(time.Hour), jms.Delay(time.Minute))
		require.NoError(t, err)

		c, err := node.Consume(ctx, jms.Queue("orders"), jms.ConsumerConfig{Selector: "region = 'eu'"})
		require.NoError(t, err)
		d, err := c.Receive(ctx)
		require.NoError(t, err)
		err = d.Ack(ctx)
		require.NoError(t, err)
		assert.Equal(t, 9, d.Priority())
		assert.WithinDuration(t, began.Add(time.Minute), time.Now(), time.Second)
	})
}

func TestTopics(t *testing.T) {
	ctx, node := soon(t), home(t, jms.Config{Dir: t.TempDir()})

	err := node.DeclareTopic("prices.#", jms.QueueConfig{})
	require.NoError(t, err)
	c, err := node.Consume(ctx, jms.Topic("prices.*.oil"), jms.ConsumerConfig{Subscription: "audit", Durable: true})
	require.NoError(t, err)
	err = node.Send(ctx, jms.Topic("prices.eu.oil"), codec.Text("71.20"))
	require.NoError(t, err)

	d, err := c.Receive(ctx)
	require.NoError(t, err)
	assert.Equal(t, "71.20", textOf(t, d.Message))
}

func TestATransaction(t *testing.T) {
	ctx, node := soon(t), home(t, jms.Config{}, "orders", "invoices")
	require.NoError(t, node.Send(ctx, jms.Queue("orders"), &codec.Message{ID: "7"}))

	s, err := node.NewSession(jms.SessionConfig{Mode: jms.Transacted})
	require.NoError(t, err)
	c, err := s.Consume(ctx, jms.Queue("orders"), jms.ConsumerConfig{})
	require.NoError(t, err)
	d, err := c.Receive(ctx)
	require.NoError(t, err)
	err = s.Send(ctx, jms.Queue("invoices"), codec.Text("for "+d.ID))
	require.NoError(t, err)
	err = s.Commit(ctx)
	require.NoError(t, err)
	assert.Equal(t, "for 7", textOf(t, next(t, node, "invoices").Message))
}

func TestRequestAndReplyThroughAQueue(t *testing.T) {
	ctx, node := soon(t), home(t, jms.Config{}, "quotes")
	replies := make(chan *codec.Message, 1)
	go func() {
		reply, err := node.Request(ctx, jms.Queue("quotes"), codec.Text("tea"))
		assert.NoError(t, err)
		replies <- reply
	}()
	d := next(t, node, "quotes")
	var err error
	require.NoError(t, d.Ack(ctx))
	err = node.Reply(ctx, d.Message, codec.Text("2.10"))
	require.NoError(t, err)
	assert.Equal(t, "2.10", textOf(t, <-replies))
}
