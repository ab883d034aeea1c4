package jms

import (
	"context"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	orders      = Queue("orders")
	deadLetters = Queue("dead-letters")
)

// within returns a context that ends with the test, or if that hangs.
var within = testenv.Within

func soon(t *testing.T) context.Context { return within(t, 20*time.Second) }

func start(t *testing.T, cfg Config) *Node {
	t.Helper()
	return startOn(t, nil, cfg)
}

// A disk outlasts the nodes that are started on it, and works on the fake clock.
type disk struct{ store.Store }

func newDisk() *disk { return &disk{store.Memory()} }

func (*disk) Close() error { return nil }

func startOn(t *testing.T, s store.Store, cfg Config) *Node {
	t.Helper()
	n, err := open(cfg, s)
	require.NoError(t, err)
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func pebbleOn(t *testing.T, fs vfs.FS) store.Store {
	t.Helper()
	s, err := store.Open("data", store.Options{FS: fs})
	require.NoError(t, err)
	return s
}

func queues(cfg QueueConfig, names ...string) Resources {
	r := Resources{Queues: map[string]QueueConfig{}}
	for _, name := range names {
		r.Queues[name] = cfg
	}
	return r
}

func topics(pattern string) Resources { return Resources{Topics: map[string]QueueConfig{pattern: {}}} }

// endpoint names a place that only this test uses.
func endpoint(t *testing.T, name string) string { return "inproc://" + t.Name() + "/" + name }

// pair starts a home of resources, and a node that is linked to it.
func pair(t *testing.T, r Resources) (home, client *Node) {
	t.Helper()
	home = startOn(t, newDisk(), Config{Bind: endpoint(t, "home"), Resources: r})
	return home, join(t, home)
}

func join(t *testing.T, homes ...*Node) *Node {
	t.Helper()
	n := start(t, Config{})
	for _, home := range homes {
		require.NoError(t, n.Connect(home.Endpoints()[0]))
		_, err := n.WaitPeer(soon(t), home.Endpoints()[0])
		require.NoError(t, err)
	}
	return n
}

func send(t *testing.T, n *Node, to Destination, texts ...string) {
	t.Helper()
	for _, text := range texts {
		require.NoError(t, n.Send(soon(t), to, codec.Text(text)))
	}
}

func consume(t *testing.T, n interface {
	Consume(context.Context, Destination, ConsumerConfig) (*Consumer, error)
}, from Destination, cfg ConsumerConfig) *Consumer {
	t.Helper()
	c, err := n.Consume(soon(t), from, cfg)
	require.NoError(t, err)
	return c
}

func text(t *testing.T, m *codec.Message) string {
	t.Helper()
	s, err := m.Text()
	require.NoError(t, err)
	return s
}

func receive(t *testing.T, c *Consumer, want string) *Delivery {
	t.Helper()
	d, err := c.Receive(within(t, 5*time.Minute))
	require.NoError(t, err)
	require.Equal(t, want, text(t, d.Message))
	return d
}

// receiveAll receives and acknowledges every message that c can have now, and returns their texts.
func receiveAll(t *testing.T, c *Consumer) (texts []string) {
	t.Helper()
	for {
		d, err := c.TryReceive(soon(t))
		if err != nil {
			require.ErrorIs(t, err, ErrEmpty)
			return texts
		}
		require.NoError(t, d.Ack(soon(t)))
		texts = append(texts, text(t, d.Message))
	}
}

func browse(t *testing.T, n *Node, queue Destination) (texts []string) {
	t.Helper()
	for m, err := range n.Browse(soon(t), queue, "") {
		require.NoError(t, err)
		texts = append(texts, text(t, m))
	}
	return texts
}

func queueStats(n *Node, name string) QueueStats {
	for _, q := range n.Stats().Queues {
		if q.Name == name {
			return q
		}
	}
	return QueueStats{}
}

func with(text, property string, value int64) *codec.Message {
	m := codec.Text(text)
	m.SetProperty(property, codec.IntValue(value))
	return m
}

func urgent(text string, priority int) *codec.Message {
	m := codec.Text(text)
	m.SetPriority(priority)
	return m
}

// named returns a message whose id is its text.
func named(id string) *codec.Message {
	m := codec.Text(id)
	m.ID = id
	return m
}
