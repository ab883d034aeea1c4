package amqp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/topology"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/socket/security"
)

// What the node offers in connection.tune, as RabbitMQ does.
const (
	maxChannels      = 2047
	maxFrame         = 128 << 10
	defaultHeartbeat = 60 // seconds

	// maxLogin bounds the frames of a client that has yet to be admitted.
	maxLogin = 8 << 10
	// minWriteTimeout is the least time for which a client may read nothing before it is
	// disconnected.
	minWriteTimeout = 30 * time.Second
)

// A peer is what a client has said of itself, and agreed to.
type peer struct {
	// login is the name that the client gave, and user is the name that it was admitted as.
	login, user string
	virtualHost string

	maxChannel uint16
	maxFrame   int

	wantsCancels, wantsBlocked bool
}

var serverProperties = func() protocol.Table {
	var capabilities protocol.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = append(capabilities, protocol.Field{Name: name, Value: protocol.Bool(true)})
	}
	return protocol.Table{
		{Name: "capabilities", Value: protocol.TableValue(capabilities)},
		// Clients choose a dialect by the product and the version, and the node speaks
		// RabbitMQ's dialect. For example, Celery sends basic.qos with another meaning to any
		// other product.
		{Name: "product", Value: protocol.String("RabbitMQ")},
		{Name: "version", Value: protocol.String("4.2.0")},
		{Name: "platform", Value: protocol.String("Skein")},
		{Name: "information", Value: protocol.String("This is a Skein node, which speaks RabbitMQ's dialect of AMQP.")},
	}
}()

// greet runs the handshake, and reports whether the client has been admitted.
func (c *conn) greet(serving context.Context) bool {
	ctx, done := c.raw.Login(serving)
	defer done()
	stream, client, err := c.raw.Handshake(ctx)
	c.in, c.out.writer = protocol.Reader{In: bufio.NewReaderSize(stream, readBuffer), MaxSize: maxLogin}, stream
	if err == nil {
		err = c.readHeader()
	}
	if err == nil {
		err = c.start(ctx, client)
	}
	if err == nil {
		err = c.tune()
	}
	if err == nil {
		err = c.open(ctx, client.Address)
	}
	if _, refused := errors.AsType[*protocol.Error](err); refused {
		c.fail(faultOf(err, nil))
	} else if err != nil && !errors.Is(err, io.EOF) { // as after a check that the port is open
		c.raw.Refused(err)
	}
	return err == nil
}

func (c *conn) readHeader() error {
	header := make([]byte, len(protocol.Header))
	if _, err := io.ReadFull(c.in.In, header); err != nil {
		return err
	}
	// RabbitMQ also takes this header, which some clients of 0-9-1 send.
	const older = "AMQP\x01\x01\x00\x09"
	if string(header) != protocol.Header && string(header) != older {
		_, _ = io.WriteString(c.out.writer, protocol.Header) // this tells the client which protocol to speak
		return fmt.Errorf("the client does not speak AMQP 0-9-1: it began with %q", header)
	}
	return nil
}

// ask sends a method of the handshake, unless question is nil, and returns the client's next
// method.
func ask[Answer protocol.Method](c *conn, question protocol.Method) (answer Answer, _ error) {
	if question != nil {
		if err := c.out.send(question); err != nil {
			return answer, err
		}
	}
	f, err := c.in.Next()
	for err == nil && f.Type == protocol.FrameHeartbeat {
		f, err = c.in.Next()
	}
	if err != nil {
		return answer, err
	}
	if f.Type != protocol.FrameMethod || f.Channel != 0 {
		return answer, protocol.UnexpectedFrame.Errorf("expected %s, and got a frame of type %d on channel %d", answer.Name(), f.Type, f.Channel)
	}
	m, err := protocol.ParseMethod(f.Payload)
	if err != nil {
		return answer, err
	}
	switch m := m.(type) {
	case *protocol.ConnectionClose:
		c.out.finish(&protocol.ConnectionCloseOk{})
		return answer, io.EOF
	case Answer:
		return m, nil
	}
	return answer, protocol.CommandInvalid.Errorf("expected %s, and got %s", answer.Name(), m.Name())
}

func (c *conn) start(ctx context.Context, client security.Client) error {
	mechanisms := "PLAIN AMQPLAIN"
	if len(client.Certificates) > 0 {
		mechanisms += " EXTERNAL"
	}
	ok, err := ask[*protocol.ConnectionStartOk](c, &protocol.ConnectionStart{
		VersionMinor: 9, ServerProperties: serverProperties, Mechanisms: mechanisms, Locales: "en_US",
	})
	if err != nil {
		return err
	}
	c.readCapabilities(ok.ClientProperties)
	if err := readCredentials(&client, ok); err != nil {
		return protocol.AccessRefused.Errorf("%v: this connection can log in by %s", err, mechanisms)
	}
	c.login = client.User
	c.user, err = c.raw.Authorize(ctx, client)
	if err != nil {
		c.raw.Server.Warn("refused an AMQP login", "address", client.Address, "login", fmt.Sprintf("%.80s", client.User), "cause", err)
		return protocol.AccessRefused.Errorf("Login was refused using authentication mechanism %s. For details see the node's log.", ok.Mechanism)
	}
	return nil
}

func (p *peer) readCapabilities(properties protocol.Table) {
	value, _ := properties.Get("capabilities")
	capabilities, _ := value.AsTable()
	has := func(name string) bool {
		value, _ := capabilities.Get(name)
		on, _ := value.AsBool()
		return on
	}
	p.wantsCancels, p.wantsBlocked = has("consumer_cancel_notify"), has("connection.blocked")
}

// readCredentials fills in what a client claims.
func readCredentials(client *security.Client, ok *protocol.ConnectionStartOk) error {
	switch ok.Mechanism {
	case "PLAIN":
		parts := strings.SplitN(ok.Response, "\x00", 3)
		if len(parts) != 3 {
			return errors.New("a PLAIN response has a zero byte before the user, and another before the password")
		}
		client.User, client.Password = parts[1], parts[2]
	case "AMQPLAIN":
		fields, err := protocol.ParseFields(ok.Response)
		if err != nil {
			return errors.New("an AMQPLAIN response is a table with LOGIN and PASSWORD")
		}
		user, _ := fields.Get("LOGIN")
		password, _ := fields.Get("PASSWORD")
		client.User, _ = user.AsString()
		client.Password, _ = password.AsString()
	case "EXTERNAL":
		if len(client.Certificates) == 0 || client.Certificates[0].Subject.CommonName == "" {
			return errors.New("EXTERNAL needs a client certificate with a common name")
		}
		client.Mechanism, client.User = ok.Mechanism, client.Certificates[0].Subject.CommonName
	default:
		return fmt.Errorf("unknown mechanism %.40q", ok.Mechanism)
	}
	return nil
}

func (c *conn) tune() error {
	ok, err := ask[*protocol.ConnectionTuneOk](c, &protocol.ConnectionTune{ChannelMax: maxChannels, FrameMax: maxFrame, Heartbeat: defaultHeartbeat})
	if err != nil {
		return err
	}
	channels, frame := cmp.Or(ok.ChannelMax, maxChannels), cmp.Or(ok.FrameMax, maxFrame)
	switch {
	case channels > maxChannels:
		return protocol.NotAllowed.Errorf("negotiated channel_max = %d is higher than the maximum allowed value (%d)", channels, maxChannels)
	case frame < protocol.FrameMinSize || frame > maxFrame:
		return protocol.NotAllowed.Errorf("negotiated frame_max = %d is not from %d to %d", frame, protocol.FrameMinSize, maxFrame)
	}
	c.maxChannel, c.maxFrame, c.in.MaxSize = channels, int(frame), int(frame)
	if timeout := time.Duration(ok.Heartbeat) * time.Second; timeout > 0 {
		c.raw.SetReadTimeout(timeout * 5 / 2)
		// Writes need a timeout too: the reading goroutine may be stuck in a write, and would
		// then not notice that heartbeats are missing.
		c.raw.SetWriteTimeout(max(timeout*5/2, minWriteTimeout))
		c.out.beatEvery(timeout / 3) // a third, because the heartbeat after a write is skipped
	}
	return nil
}

func (c *conn) open(ctx context.Context, address string) error {
	open, err := ask[*protocol.ConnectionOpen](c, nil)
	if err != nil {
		return err
	}
	if c.raw.OverLimit != nil {
		return protocol.NotAllowed.Errorf("%v", c.raw.OverLimit)
	}
	c.virtualHost = open.VirtualHost
	c.session = c.listener.node.NewListenerSession(session.Config{User: c.user, Address: address, AMQP: true})
	// There must be time left to say why a replica set does not answer.
	ctx, cancel := context.WithTimeout(ctx, server.LoginTimeout/2)
	defer cancel()
	if err := topology.Provide(ctx, c.session); err != nil {
		c.session.Close()
		return protocol.ConnectionForced.Errorf("%v", session.Plain(err))
	}
	_ = c.out.send(&protocol.ConnectionOpenOk{}) // the first read fails too
	return nil
}
