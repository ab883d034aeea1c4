package amqp

import (
	"bufio"
	"bytes"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a node and its listener, on the fake clock and with no port.
type rig struct {
	*Listener
	t *testing.T
}

// withRig runs a test on a node that lets clients do everything, unless nodeConfig has rules.
func withRig(t *testing.T, nodeConfig jms.Config, cfg Config, test func(*testing.T, *rig)) {
	t.Helper()
	testenv.Bubble(t, func(t *testing.T) { test(t, newRig(t, nodeConfig, cfg)) })
}

func newRig(t *testing.T, nodeConfig jms.Config, cfg Config) *rig {
	t.Helper()
	if nodeConfig.Authorize == nil {
		nodeConfig.Authorize = func(jms.Access) error { return nil }
	}
	node, err := jms.Open(nodeConfig)
	require.NoError(t, err)
	return rigAt(t, node, cfg)
}

func rigAt(t *testing.T, node *jms.Node, cfg Config) *rig {
	t.Helper()
	l := newListener(node, cfg)
	l.server = server.New(node.Done(), cfg.server(), l.serve)
	t.Cleanup(func() {
		require.NoError(t, l.Close())
		require.NoError(t, node.Close())
	})
	return &rig{l, t}
}

// withQueue runs a test with a client that has opened channel 1, and declared the queue "q".
func withQueue(t *testing.T, test func(*testing.T, *rig, *rawClient)) {
	t.Helper()
	withRig(t, jms.Config{}, Config{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q")
		test(t, r, c)
	})
}

// A rawClient writes whatever frames it is told to, and reads all that come.
type rawClient struct {
	t       *testing.T
	conn    net.Conn
	frames  chan protocol.Frame // closed at the end of the connection
	channel uint16
	// gate is full while the client does not read.
	gate chan struct{}
}

func (c *rawClient) Read(p []byte) (int, error) {
	select {
	case c.gate <- struct{}{}:
		<-c.gate
	case <-c.t.Context().Done():
	}
	return c.conn.Read(p)
}

// stopReading has the node's next write wait, until resume is called.
func (c *rawClient) stopReading() (resume func()) {
	synctest.Wait()
	c.gate <- struct{}{}
	call[*protocol.ChannelFlowOk](c, &protocol.ChannelFlow{Active: true}) // for the read that is under way
	return func() { <-c.gate }
}

func (r *rig) dial() *rawClient {
	near, far := net.Pipe()
	r.server.Admit(far, nil)
	c := &rawClient{t: r.t, conn: near, frames: make(chan protocol.Frame, 1<<16), gate: make(chan struct{}, 1)}
	r.t.Cleanup(func() { _ = near.Close() })
	c.write([]byte(protocol.Header))
	go func() {
		defer close(c.frames)
		in := protocol.Reader{In: bufio.NewReader(c), MaxSize: maxFrame}
		for f, err := in.Next(); err == nil; f, err = in.Next() {
			f.Payload = bytes.Clone(f.Payload)
			c.frames <- f
		}
	}()
	expect[*protocol.ConnectionStart](c)
	return c
}

func startOk(user, password string) *protocol.ConnectionStartOk {
	capabilities := protocol.Table{{Name: "consumer_cancel_notify", Value: protocol.Bool(true)}, {Name: "connection.blocked", Value: protocol.Bool(true)}}
	return &protocol.ConnectionStartOk{
		ClientProperties: protocol.Table{{Name: "capabilities", Value: protocol.TableValue(capabilities)}},
		Mechanism:        "PLAIN", Response: "\x00" + user + "\x00" + password,
	}
}

func (r *rig) connect() *rawClient {
	return r.connectWith(startOk("ann", "secret"), protocol.ConnectionTuneOk{})
}

// connectWith returns a client that is on channel 1.
func (r *rig) connectWith(login *protocol.ConnectionStartOk, tune protocol.ConnectionTuneOk) *rawClient {
	c := r.dial()
	call[*protocol.ConnectionTune](c, login)
	c.send(&tune)
	call[*protocol.ConnectionOpenOk](c, &protocol.ConnectionOpen{VirtualHost: "/"})
	return c.open(1)
}

// on returns c as it speaks on another channel.
func (c *rawClient) on(channel uint16) *rawClient {
	other := *c
	other.channel = channel
	return &other
}

func (c *rawClient) open(channel uint16) *rawClient {
	c = c.on(channel)
	call[*protocol.ChannelOpenOk](c, &protocol.ChannelOpen{})
	return c
}

func (c *rawClient) write(frames []byte) {
	c.t.Helper()
	_, err := c.conn.Write(frames)
	require.NoError(c.t, err)
}

func (c *rawClient) send(m protocol.Method) { c.write(protocol.AppendMethod(nil, c.channel, m)) }

// next returns the next frame that is no heartbeat.
func (c *rawClient) next() protocol.Frame {
	c.t.Helper()
	for timeout := time.After(time.Minute); ; {
		select {
		case f, open := <-c.frames:
			require.True(c.t, open, "the connection has ended")
			if f.Type != protocol.FrameHeartbeat {
				return f
			}
		case <-timeout:
			require.FailNow(c.t, "no frame has come")
		}
	}
}

// expect returns the next frame's method.
func expect[M protocol.Method](c *rawClient) M {
	c.t.Helper()
	f := c.next()
	require.EqualValues(c.t, protocol.FrameMethod, f.Type)
	m, err := protocol.ParseMethod(f.Payload)
	require.NoError(c.t, err)
	wanted, ok := m.(M)
	require.True(c.t, ok, "got %s %+v in place of %s", m.Name(), m, wanted.Name())
	if class, _ := m.ID(); class != 10 { // that of the connection
		require.Equal(c.t, c.channel, f.Channel)
	}
	return wanted
}

func call[M protocol.Method](c *rawClient, request protocol.Method) M {
	c.t.Helper()
	c.send(request)
	return expect[M](c)
}

// expectNothing fails if the node has more to say than heartbeats.
func (c *rawClient) expectNothing() {
	c.t.Helper()
	time.Sleep(time.Second)
	synctest.Wait()
	for len(c.frames) > 0 {
		f := <-c.frames
		require.EqualValues(c.t, protocol.FrameHeartbeat, f.Type, "% x", f.Payload)
	}
}

// expectEnd waits until the node has hung up.
func (c *rawClient) expectEnd() {
	c.t.Helper()
	for f := range c.frames {
		require.EqualValues(c.t, protocol.FrameHeartbeat, f.Type, "% x", f.Payload)
	}
}

// expectChannelError answers the node's channel.close, and returns its text.
func (c *rawClient) expectChannelError(code protocol.Code) string {
	c.t.Helper()
	closing := expect[*protocol.ChannelClose](c)
	require.EqualValues(c.t, code, closing.ReplyCode, closing.ReplyText)
	c.send(&protocol.ChannelCloseOk{})
	return closing.ReplyText
}

func (c *rawClient) expectConnectionError(code protocol.Code) string {
	c.t.Helper()
	closing := expect[*protocol.ConnectionClose](c)
	require.EqualValues(c.t, code, closing.ReplyCode, closing.ReplyText)
	c.expectEnd()
	return closing.ReplyText
}

func (c *rawClient) declare(queue string, arguments ...protocol.Field) {
	c.t.Helper()
	call[*protocol.QueueDeclareOk](c, &protocol.QueueDeclare{Queue: queue, Arguments: arguments})
}

func (c *rawClient) look(queue string) *protocol.QueueDeclareOk {
	c.t.Helper()
	return call[*protocol.QueueDeclareOk](c, &protocol.QueueDeclare{Queue: queue, Passive: true})
}

func (c *rawClient) ready(queue string) int {
	c.t.Helper()
	return int(c.look(queue).MessageCount)
}

func (c *rawClient) publishWith(m *protocol.BasicPublish, p protocol.Properties, body string) {
	c.write(protocol.AppendContent(protocol.AppendMethod(nil, c.channel, m), c.channel, p.Append(nil), []byte(body), maxFrame))
}

func (c *rawClient) publish(queue string, bodies ...string) {
	for _, body := range bodies {
		c.publishWith(&protocol.BasicPublish{RoutingKey: queue}, protocol.Properties{}, body)
	}
}

// content reads the frames that follow a method with content.
func (c *rawClient) content() (p protocol.Properties, body string) {
	c.t.Helper()
	size, properties, err := protocol.ParseContentHeader(c.next().Payload)
	require.NoError(c.t, err)
	require.NoError(c.t, p.Parse(string(properties)))
	for len(body) < int(size) {
		body += string(c.next().Payload)
	}
	return p, body
}

func (c *rawClient) consume(m protocol.BasicConsume) string {
	c.t.Helper()
	return call[*protocol.BasicConsumeOk](c, &m).ConsumerTag
}

// receive requires deliveries with some bodies, and returns the last.
func (c *rawClient) receive(bodies ...string) (last *protocol.BasicDeliver) {
	c.t.Helper()
	for _, wanted := range bodies {
		last = expect[*protocol.BasicDeliver](c)
		_, body := c.content()
		require.Equal(c.t, wanted, body)
	}
	return last
}

func (c *rawClient) get(queue, wanted string) *protocol.BasicGetOk {
	c.t.Helper()
	got := call[*protocol.BasicGetOk](c, &protocol.BasicGet{Queue: queue})
	_, body := c.content()
	require.Equal(c.t, wanted, body)
	return got
}

// expectConfirms reads acknowledgements up to a tag.
func (c *rawClient) expectConfirms(upTo uint64) {
	c.t.Helper()
	for tag := uint64(0); tag != upTo; {
		tag = expect[*protocol.BasicAck](c).DeliveryTag
		require.LessOrEqual(c.t, tag, upTo)
	}
}
