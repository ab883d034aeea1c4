package amqp_test

import (
	"bufio"
	"fmt"
	"net"
	"reflect"
	"time"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

const (
	diffFrameMax = 8192
	// diffSilence is how long a server may take over an answer.
	diffSilence = time.Minute
)

// A diffConn is a connection that speaks in frames, since a client library would refuse
// to send what is invalid, and hide some of what comes back.
type diffConn struct {
	server   *diffServer
	number   int
	socket   net.Conn
	in       protocol.Reader
	open     bool
	version  string
	channels map[uint16]*diffChannel
}

func dialDiff(s *diffServer, number int) *diffConn {
	c := &diffConn{server: s, number: number, channels: map[uint16]*diffChannel{}}
	socket, err := net.DialTimeout("tcp", s.address, diffSilence)
	if err != nil {
		s.fail(err)
		return c
	}
	c.socket, c.open, c.in = socket, true, protocol.Reader{In: bufio.NewReader(socket), MaxSize: diffFrameMax}
	c.channel(0).waiting = true
	c.write([]byte(protocol.Header))
	c.await()
	if start, ok := c.channel(0).answer.(*protocol.ConnectionStart); ok {
		version, _ := start.ServerProperties.Get("version")
		c.version = version.String()
	}
	capabilities := protocol.TableValue(protocol.Table{{Name: "consumer_cancel_notify", Value: protocol.Bool(true)}})
	c.request(0, &protocol.ConnectionStartOk{
		ClientProperties: protocol.Table{{Name: "capabilities", Value: capabilities}},
		Mechanism:        "PLAIN", Response: "\x00guest\x00guest", Locale: "en_US",
	}, nil, nil)
	c.write(protocol.AppendMethod(nil, 0, &protocol.ConnectionTuneOk{ChannelMax: 255, FrameMax: diffFrameMax}))
	if answer, ok := c.request(0, &protocol.ConnectionOpen{VirtualHost: "/"}, nil, nil).(*protocol.ConnectionOpenOk); !ok {
		s.fail(fmt.Errorf("connection.open was answered with %v", answer))
	}
	return c
}

func (c *diffConn) channel(number uint16) *diffChannel {
	if c.channels[number] == nil {
		c.channels[number] = new(diffChannel)
	}
	return c.channels[number]
}

// request sends a method and, if that has an answer, waits for it. It returns nil for a
// refusal, which is recorded as it arrives.
func (c *diffConn) request(number uint16, m protocol.Method, properties, body []byte) protocol.Method {
	ch := c.channel(number)
	ch.sent(m)
	if hasAnswer(m) {
		c.ask(number, m)
		c.await()
		if _, refused := ch.answer.(*protocol.ChannelClose); refused {
			return nil
		}
		return ch.answer
	}
	frames := protocol.AppendMethod(nil, number, m)
	if properties != nil {
		frames = protocol.AppendContent(frames, number, properties, body, diffFrameMax)
	}
	c.write(frames)
	return nil
}

func hasAnswer(m protocol.Method) bool {
	switch m.(type) {
	case *protocol.BasicPublish, *protocol.BasicAck, *protocol.BasicNack, *protocol.BasicReject, *protocol.BasicRecoverAsync:
		return false
	}
	noWait := reflect.ValueOf(m).Elem().FieldByName("NoWait")
	return !noWait.IsValid() || !noWait.Bool()
}

func (c *diffConn) ask(number uint16, m protocol.Method) {
	ch := c.channel(number)
	ch.waiting, ch.answer = true, nil
	c.write(protocol.AppendMethod(nil, number, m))
}

// ping makes a request that changes nothing. The answer comes after all that the channel had
// to send.
func (c *diffConn) ping(number uint16) {
	c.ask(number, &protocol.ExchangeDeclare{Exchange: "amq.direct", Passive: true})
}

// write leaves a failure to the next read: the server may have closed the connection, and
// its reason is then still to be read.
func (c *diffConn) write(frames []byte) {
	if c.open {
		_ = c.socket.SetDeadline(time.Now().Add(diffSilence))
		_, _ = c.socket.Write(c.server.withOwnNames(frames))
	}
}

// await reads until every request has been answered.
func (c *diffConn) await() {
	for c.open && c.waiting() {
		if err := c.read(); err != nil {
			c.server.fail(err)
			c.end()
		}
	}
}

func (c *diffConn) waiting() bool {
	for _, ch := range c.channels {
		if ch.waiting || ch.content != nil {
			return true
		}
	}
	return false
}

func (c *diffConn) read() error {
	f, err := c.in.Next()
	if err != nil {
		return err
	}
	payload, ch := c.server.withStandIns(f.Payload), c.channel(f.Channel)
	if f.Type != protocol.FrameMethod {
		text, err := ch.addContent(f.Type, payload)
		if text != "" {
			c.server.record(c.number, f.Channel, ch.contentStream, text)
		}
		return err
	}
	m, err := protocol.ParseMethod(payload)
	if err != nil {
		return err
	}
	record := func(stream, event string) { c.server.record(c.number, f.Channel, stream, event) }
	switch m := m.(type) {
	case *protocol.ConnectionClose:
		record("closed", describeMethod(m))
		c.write(protocol.AppendMethod(nil, 0, &protocol.ConnectionCloseOk{}))
		c.end()
	case *protocol.ChannelClose:
		if f.Channel < firstProbe {
			record("closed", describeMethod(m))
		}
		c.write(protocol.AppendMethod(nil, f.Channel, &protocol.ChannelCloseOk{}))
		*ch = diffChannel{answer: m}
	case *protocol.QueueDeclareOk:
		m.Queue = c.server.addStandIn(m.Queue)
		if c.server.hidesConsumers {
			m.ConsumerCount = 0
		}
		ch.received(m, record)
	default:
		ch.received(m, record)
	}
	return nil
}

func (c *diffConn) close() {
	c.request(0, &protocol.ConnectionClose{ReplyCode: 200}, nil, nil)
	c.end()
}

func (c *diffConn) end() {
	if c.open {
		c.socket.Close()
	}
	c.open = false
	for _, ch := range c.channels {
		*ch = diffChannel{}
	}
}
