package manual

import (
	"context"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestMain(m *testing.M) {
	testenv.OverlapWaits()
	goleak.VerifyTestMain(m)
}

func patient(t *testing.T) (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.Context(), time.Minute)
}

func soon(t *testing.T) context.Context {
	ctx, cancel := patient(t)
	t.Cleanup(cancel)
	return ctx
}

// relocator returns a function that moves a sample's addresses to free ports on
// the loopback interface, the same port always to the same one.
func relocator(t *testing.T) (here func(string) string) {
	ports := map[string]string{"*": "*"}
	address := regexp.MustCompile(`(?:127\.0\.0\.1|\*)(:|", )(\d{4,5}|\*)`)
	return func(sample string) string {
		return address.ReplaceAllStringFunc(sample, func(text string) string {
			parts := address.FindStringSubmatch(text)
			if ports[parts[2]] == "" {
				ports[parts[2]] = testenv.ManualPorts.Free(t)
			}
			return "127.0.0.1" + parts[1] + ports[parts[2]]
		})
	}
}

func write(t *testing.T, path, text string) {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

// made returns a default socket that lasts for the test.
func made[S pattern.Socket](t *testing.T, constructor func(socket.Config) S) S {
	return kept(t, constructor(socket.Config{}))
}

func kept[S pattern.Socket](t *testing.T, s S) S {
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func join(t *testing.T, server, client pattern.Socket) { joinOver(t, "tcp", server, client) }

func joinOver(t *testing.T, scheme string, server, client pattern.Socket) {
	endpoint, err := server.Bind(scheme + "://127.0.0.1:*")
	require.NoError(t, err)
	require.NoError(t, client.Connect(endpoint))
	require.NoError(t, client.WaitPeers(soon(t), 1))
}

// heard returns a socket's next message.
func heard(t *testing.T, s interface {
	Recv(context.Context) (socket.Msg, error)
}) socket.Msg {
	msg, err := s.Recv(soon(t))
	require.NoError(t, err)
	return msg
}

func echo(_ context.Context, req socket.Msg) ([][]byte, error) { return req.Frames, nil }

// home returns a node that lasts for the test, with some queues.
func home(t *testing.T, cfg jms.Config, queues ...string) *jms.Node {
	node, err := jms.Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() })
	for _, name := range queues {
		require.NoError(t, node.DeclareQueue(name, jms.QueueConfig{}))
	}
	return node
}

// next returns the first message of a queue.
func next(t *testing.T, node *jms.Node, queue string) *jms.Delivery {
	c, err := node.Consume(soon(t), jms.Queue(queue), jms.ConsumerConfig{})
	require.NoError(t, err)
	d, err := c.Receive(soon(t))
	require.NoError(t, err)
	return d
}

func textOf(t *testing.T, m *codec.Message) string {
	text, err := m.Text()
	require.NoError(t, err)
	return text
}
