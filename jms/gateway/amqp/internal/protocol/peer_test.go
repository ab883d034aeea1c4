package protocol

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A script plays a server's part to amqp091-go.
type script struct {
	*testing.T
	conn net.Conn
	in   Reader
}

func (s *script) send(channel uint16, m Method) {
	_, err := s.conn.Write(AppendMethod(nil, channel, m))
	require.NoError(s, err)
}

func (s *script) next() []byte {
	for {
		f, err := s.in.Next()
		require.NoError(s, err)
		if f.Type != FrameHeartbeat {
			return bytes.Clone(f.Payload)
		}
	}
}

// expect checks both that the library's bytes are read as want, and that want is written so.
func (s *script) expect(want Method) {
	payload := s.next()
	got, err := ParseMethod(payload)
	require.NoError(s, err)
	require.Equal(s, want, got)
	require.Equal(s, payload, payloadOf(want))
}

func TestTheBytesAreThoseOfAnotherImplementation(t *testing.T) {
	theirs := []any{
		true, int8(-1), uint8(2), int16(-3), uint16(4), int32(-5), uint32(6), int64(-7), float32(0.5), 0.25, amqp091.Decimal{Scale: 2, Value: 125},
		time.Unix(8, 0), "s", []byte{9}, nil, amqp091.Table{"in": []any{true}},
	}
	ours := Table{{"all", Array(
		Bool(true), Value{'b', "\xff"}, Value{'B', "\x02"}, Value{'s', "\xff\xfd"}, Value{'u', "\x00\x04"}, Value{'I', "\xff\xff\xff\xfb"},
		Value{'i', "\x00\x00\x00\x06"}, Int(-7), Value{'f', "\x3f\x00\x00\x00"}, Float(0.25), Value{'D', "\x02\x00\x00\x00\x7d"},
		Timestamp(8), String("s"), Bytes([]byte{9}), Value{}, TableValue(Table{{"in", Array(Bool(true))}}),
	)}}
	publishing := amqp091.Publishing{
		ContentType: "a", ContentEncoding: "b", Headers: amqp091.Table{"all": theirs}, DeliveryMode: 2, Priority: 3, CorrelationId: "c", ReplyTo: "d",
		Expiration: "4", MessageId: "e", Timestamp: time.Unix(5, 0), Type: "f", UserId: "g", AppId: "h", Body: bytes.Repeat([]byte("x"), 5000),
	}
	properties := Properties{0xFFF8, "a", "b", TableValue(ours), 2, 3, "c", "d", "4", "e", 5, "f", "g", "h", ""}

	client, server := net.Pipe()
	require.NoError(t, server.SetDeadline(time.Now().Add(time.Minute)))
	var delivery amqp091.Delivery
	done := make(chan struct{})
	go func() {
		defer close(done)
		conn, err := amqp091.Open(client, amqp091.Config{SASL: []amqp091.Authentication{&amqp091.PlainAuth{}}, Vhost: "v", Locale: "en_US"})
		if !assert.NoError(t, err) {
			return
		}
		defer conn.Close()
		ch, err := conn.Channel()
		if !assert.NoError(t, err) {
			return
		}
		queue, err := ch.QueueDeclare("q", true, false, true, false, publishing.Headers)
		assert.NoError(t, err)
		assert.Equal(t, amqp091.Queue{Name: "q", Messages: 1, Consumers: 2}, queue)
		assert.NoError(t, ch.ExchangeBind("to", "k", "from", true, nil))
		assert.NoError(t, ch.Publish("x", "k", true, false, publishing))
		delivery, _, err = ch.Get("q", false)
		assert.NoError(t, err)
		assert.NoError(t, delivery.Nack(false, true))
	}()
	defer func() {
		server.Close()
		<-done
	}()

	s := &script{t, server, Reader{In: bufio.NewReader(server)}}
	header, err := io.ReadAll(io.LimitReader(s.in.In, int64(len(Header))))
	require.NoError(t, err)
	require.Equal(t, Header, string(header))
	s.send(0, &ConnectionStart{VersionMinor: 9, Mechanisms: "PLAIN", Locales: "en_US"})
	startOk, err := ParseMethod(s.next())
	require.NoError(t, err)
	require.Equal(t, "\x00\x00", startOk.(*ConnectionStartOk).Response)
	s.send(0, &ConnectionTune{ChannelMax: 9, FrameMax: FrameMinSize})
	s.expect(&ConnectionTuneOk{ChannelMax: 9, FrameMax: FrameMinSize})
	s.expect(&ConnectionOpen{VirtualHost: "v"})
	s.send(0, &ConnectionOpenOk{})
	s.expect(&ChannelOpen{})
	s.send(1, &ChannelOpenOk{})
	s.expect(&QueueDeclare{Queue: "q", Durable: true, Exclusive: true, Arguments: ours})
	s.send(1, &QueueDeclareOk{Queue: "q", MessageCount: 1, ConsumerCount: 2})
	s.expect(&ExchangeBind{Destination: "to", Source: "from", RoutingKey: "k", NoWait: true})
	s.expect(&BasicPublish{Exchange: "x", RoutingKey: "k", Mandatory: true})
	content := AppendContent(nil, 1, properties.Append(nil), publishing.Body, FrameMinSize)
	sent := make([]byte, len(content))
	_, err = io.ReadFull(s.in.In, sent)
	require.NoError(t, err)
	require.Equal(t, sent, content)
	s.expect(&BasicGet{Queue: "q"})
	s.send(1, &BasicGetOk{DeliveryTag: 7, Redelivered: true, Exchange: "x", RoutingKey: "k"})
	_, err = server.Write(content)
	require.NoError(t, err)
	s.expect(&BasicNack{DeliveryTag: 7, Requeue: true})
	s.expect(&ConnectionClose{ReplyCode: uint16(ReplySuccess), ReplyText: "kthxbai"})
	s.send(0, &ConnectionCloseOk{})
	<-done
	assert.Equal(t, []any{publishing.Headers, publishing.Body, "h", true}, []any{delivery.Headers, delivery.Body, delivery.AppId, delivery.Redelivered})
}
