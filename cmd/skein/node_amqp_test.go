package main

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// channelTo opens a channel to a node's AMQP listener, with a login that nothing knows.
func channelTo(t *testing.T, node *job) *amqp091.Channel {
	conn, err := amqp091.Dial("amqp://anyone:anything@" + node.stderr.await(t, `amqp at (\S+)\n`))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	require.NoError(t, err)
	return channel
}

func TestOnlyAdminLetsAMQPClientsDeclarePurgeAndDelete(t *testing.T) {
	for name, act := range map[string]func(*amqp091.Channel) error{
		"declare": func(c *amqp091.Channel) error {
			_, err := c.QueueDeclare("new", true, false, false, false, nil)
			return err
		},
		"purge":  func(c *amqp091.Channel) error { _, err := c.QueuePurge("q", false); return err },
		"delete": func(c *amqp091.Channel) error { _, err := c.QueueDelete("q", false, false, false); return err },
	} {
		flags := []string{"node", "--amqp", "127.0.0.1:0", "--queue", "q"}
		assert.ErrorContains(t, act(channelTo(t, start(t, nil, flags...))), "ACCESS_REFUSED", name)
		assert.NoError(t, act(channelTo(t, start(t, nil, append(flags, "--admin", "--dir", t.TempDir())...))), name)
	}
}

func TestAMQPIsClosedByDefault(t *testing.T) {
	fails(t, feed(t, "", "node", "--amqp", "*:0"), "nothing authenticates them")
	fails(t, feed(t, "", "node", "--amqp", "5672"), "such as 127.0.0.1:5672")
	fails(t, feed(t, "", "node", "--amqp", "amqps://127.0.0.1:0"), "needs a TLS certificate")
}

func TestEachReplicaServesAMQP(t *testing.T) {
	t.Parallel()
	const set = "a=inproc://amqp-a,b=inproc://amqp-b,c=inproc://amqp-c"
	var replicas []*job
	for _, name := range []string{"a", "b", "c"} {
		replicas = append(replicas, start(t, nil, "node", "--dir", t.TempDir(), "--replica", name, "--replicas", set, "--amqp", "127.0.0.1:0", "--admin"))
	}
	_, err := channelTo(t, replicas[0]).QueueDeclare("q", true, false, false, false, nil)
	require.NoError(t, err)
	deliveries, err := channelTo(t, replicas[1]).Consume("q", "", true, false, false, false, nil)
	require.NoError(t, err)
	require.NoError(t, channelTo(t, replicas[2]).Publish("", "q", false, false, amqp091.Publishing{Body: []byte("tea")}))
	assert.Equal(t, "tea", string((<-deliveries).Body))
}
