package amqp

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// BenchmarkPublishAndConsume passes messages of 1 KiB from one connection to another, with
// clients that cost little, so that a profile shows the node.
func BenchmarkPublishAndConsume(b *testing.B) {
	b.Run("transient", func(b *testing.B) { benchmarkPair(b, false) })
	b.Run("persistent", func(b *testing.B) { benchmarkPair(b, true) })
}

func benchmarkPair(b *testing.B, persistent bool) {
	const batch = 64
	node, err := jms.Open(jms.Config{Dir: b.TempDir(), Authorize: func(jms.Access) error { return nil }})
	require.NoError(b, err)
	defer node.Close()
	l, err := Listen(node, Config{Bind: []string{"127.0.0.1:0"}})
	require.NoError(b, err)
	defer l.Close()
	// open returns a connection whose handshake has been written, and not read.
	open := func(last protocol.Method) net.Conn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(l.Endpoints()[0], "tcp://"))
		require.NoError(b, err)
		_, err = conn.Write(slices.Concat([]byte(protocol.Header),
			methodFrame(0, startOk("", "")), methodFrame(0, &protocol.ConnectionTuneOk{}), methodFrame(0, &protocol.ConnectionOpen{}),
			methodFrame(1, &protocol.ChannelOpen{}), methodFrame(1, &protocol.QueueDeclare{Queue: "q", Durable: persistent}),
			methodFrame(1, &protocol.BasicQos{PrefetchCount: 4 * batch}), methodFrame(1, last)))
		require.NoError(b, err)
		return conn
	}
	publisher, consumer := open(&protocol.ConfirmSelect{}), open(&protocol.BasicConsume{Queue: "q"})
	defer publisher.Close()
	defer consumer.Close()

	properties := protocol.Properties{Flags: protocol.HasDeliveryMode, DeliveryMode: 1}
	if persistent {
		properties.DeliveryMode = 2
	}
	body := make([]byte, 1024)
	_, _ = rand.Read(body) // it cannot fail
	message := protocol.AppendContent(methodFrame(1, &protocol.BasicPublish{RoutingKey: "q"}), 1, properties.Append(nil), body, maxFrame)
	room := make(chan struct{}, 16) // in batches, so that the queue stays short
	go func() { _, _ = io.Copy(io.Discard, publisher) }()
	go func() {
		messages := bytes.Repeat(message, batch)
		for range b.N/batch + 1 {
			room <- struct{}{}
			_, _ = publisher.Write(messages) // the consumer would not get them
		}
	}()

	b.ReportAllocs()
	b.ResetTimer()
	in := protocol.Reader{In: bufio.NewReaderSize(consumer, maxFrame), MaxSize: maxFrame}
	for received := 0; received < b.N; {
		f, err := in.Next()
		require.NoError(b, err)
		if f.Type != protocol.FrameBody {
			continue
		}
		received++
		if received%batch == 0 {
			_, _ = consumer.Write(methodFrame(1, &protocol.BasicAck{DeliveryTag: uint64(received), Multiple: true})) // if this fails, so does the next read
			<-room
		}
	}
}
