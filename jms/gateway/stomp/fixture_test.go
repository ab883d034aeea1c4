package stomp

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
)

func TestMain(m *testing.M) {
	testenv.OverlapWaits()
	goleak.VerifyTestMain(m)
}

func soon(t *testing.T) context.Context { return testenv.Within(t, time.Minute) }

// listen serves a node that has the queues a and b, and the topics under news.
func listen(t testing.TB, settings jms.Config, cfg Config) *Listener {
	quick := jms.QueueConfig{RetryDelay: -1, AckTimeout: 10 * time.Second}
	settings.Resources = jms.Resources{Queues: map[string]jms.QueueConfig{"a": quick, "b": quick}, Topics: map[string]jms.QueueConfig{"news.#": quick}}
	node, err := jms.Open(settings)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	if cfg.Bind == nil {
		cfg.Bind = []string{"127.0.0.1:0"}
	}
	l, err := Listen(node, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	return l
}

func address(l *Listener) string {
	_, address, _ := strings.Cut(l.Endpoints()[0], "://")
	return strings.TrimSuffix(address, "/")
}

func depth(l *Listener, queue string) (messages int64, unacknowledged int) {
	for _, q := range l.node.Stats().Queues {
		if q.Name == queue {
			return q.Messages, q.Unacknowledged
		}
	}
	return 0, 0
}

// A typist writes frames by hand.
type typist struct {
	t testing.TB
	*frameConn
}

func typeOn(t testing.TB, conn net.Conn) *typist {
	t.Cleanup(func() { _ = conn.Close() })
	c := &typist{t, newFrameConn(&server.TimeoutConn{Conn: conn}, 1<<20)}
	c.Version = frame.V12
	return c
}

func dial(t testing.TB, l *Listener) *typist {
	conn, err := net.Dial("tcp", address(l))
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return typeOn(t, conn)
}

// pipe is dial for the fake clock.
func pipe(t *testing.T, l *Listener) *typist {
	near, far := net.Pipe()
	l.server.Admit(far, nil)
	return typeOn(t, near)
}

// say writes frames, each as "COMMAND header:value ...|body", with + for a space.
func (c *typist) say(frames ...string) *typist {
	var all strings.Builder
	for _, text := range frames {
		head, body, _ := strings.Cut(text, "|")
		all.WriteString(strings.NewReplacer(" ", "\n", "+", " ").Replace(strings.TrimSpace(head)) + "\n\n" + body + "\x00")
	}
	require.NoError(c.t, c.write([]byte(all.String())))
	return c
}

func (c *typist) expect(command string) *frame.Frame {
	c.t.Helper()
	f, err := c.Read()
	require.NoError(c.t, err)
	require.Equal(c.t, command, f.Command, "%v", f)
	return f
}

// do says a frame, and waits for its receipt.
func (c *typist) do(text string) {
	c.t.Helper()
	command, rest, _ := strings.Cut(text, " ")
	c.say(command + " receipt:r " + rest).expect("RECEIPT")
}

func (c *typist) login(headers string) *typist {
	c.t.Helper()
	c.say("CONNECT " + strings.TrimSpace(headers+" accept-version:1.2")).expect("CONNECTED")
	return c
}

// refused expects an ERROR, and then the end of the connection.
func (c *typist) refused(want string) *frame.Frame {
	c.t.Helper()
	f := c.expect("ERROR")
	require.Contains(c.t, f.Get("message"), want)
	_, err := c.Read()
	require.Error(c.t, err)
	require.NoError(c.t, c.raw.Close())
	return f
}
