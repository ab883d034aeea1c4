package gateway_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/config"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
)

// nodeFile names, in its environment, the file that a child process is to serve.
const nodeFile = "SKEIN_TEST_NODE_FILE"

func TestMain(m *testing.M) {
	if path := os.Getenv(nodeFile); path != "" {
		fmt.Println(serve(path))
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

func serve(path string) error {
	file, err := config.Load(path)
	if err != nil {
		return err
	}
	service, err := file.Open(config.Options{Node: jms.Config{Logger: slog.Default()}})
	if err != nil {
		return err
	}
	<-service.Done()
	return service.Err()
}

const timeout = time.Minute

func soon(t *testing.T) context.Context { return testenv.Within(t, timeout) }

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// openNode returns a node with the queues a, b and c, and the topics under news.
func openNode(t *testing.T, cfg jms.Config) *jms.Node {
	cfg.Resources.Queues = map[string]jms.QueueConfig{"a": {MaxDeliveries: 1}, "b": {}, "c": {}}
	cfg.Resources.Topics = map[string]jms.QueueConfig{"news.#": {}}
	node, err := jms.Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	return node
}

type bridge interface {
	Stats() gateway.Stats
	Close() error
}

// connect opens a bridge, and waits until it is up.
func connect[B bridge](t *testing.T, open func(context.Context, *jms.Node, gateway.Config) (B, error), node *jms.Node, cfg gateway.Config) B {
	t.Helper()
	b := begin(t, open, node, cfg)
	await(t, b, func(s gateway.Stats) bool { return s.Err == nil })
	return b
}

func begin[B bridge](t *testing.T, open func(context.Context, *jms.Node, gateway.Config) (B, error), node *jms.Node, cfg gateway.Config) B {
	cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	if cfg.Name == "" {
		cfg.Name = "test"
	}
	b, err := open(soon(t), node, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

func await(t *testing.T, b bridge, holds func(gateway.Stats) bool) {
	t.Helper()
	require.Eventually(t, func() bool { return holds(b.Stats()) }, timeout, 5*time.Millisecond)
}

func queueStats(node *jms.Node, queue jms.Destination) jms.QueueStats {
	queues := node.Stats().Queues
	return queues[slices.IndexFunc(queues, func(q jms.QueueStats) bool { return q.Name == queue.Name() })]
}

func consume(t *testing.T, node *jms.Node, from jms.Destination) *jms.Consumer {
	s, err := node.NewSession(jms.SessionConfig{Mode: jms.DupsOK})
	require.NoError(t, err)
	c, err := s.Consume(soon(t), from, jms.ConsumerConfig{})
	require.NoError(t, err)
	return c
}

func next(t *testing.T, c *jms.Consumer) *codec.Message {
	t.Helper()
	d, err := c.Receive(soon(t))
	require.NoError(t, err)
	return d.Message
}

func send(t *testing.T, node *jms.Node, to jms.Destination, messages ...*codec.Message) {
	t.Helper()
	for _, m := range messages {
		require.NoError(t, node.Send(soon(t), to, m))
	}
}

func text(t *testing.T, m *codec.Message) string {
	t.Helper()
	body, err := m.Text()
	require.NoError(t, err)
	return body
}

func with(m *codec.Message, name, value string) *codec.Message {
	m.SetProperty(name, codec.StringValue(value))
	return m
}

var a, b, c, dead = jms.Queue("a"), jms.Queue("b"), jms.Queue("c"), jms.Queue("dead-letters")
