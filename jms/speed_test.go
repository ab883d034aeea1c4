package jms

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
)

func benchmarkPair(b *testing.B) (client *Node, m *codec.Message) {
	home, err := Open(Config{Dir: b.TempDir(), Bind: "tcp://127.0.0.1:*", Resources: queues(QueueConfig{}, "orders")})
	require.NoError(b, err)
	client, err = Open(Config{Peers: home.Endpoints()})
	require.NoError(b, err)
	b.Cleanup(func() {
		require.NoError(b, client.Close())
		require.NoError(b, home.Close())
	})
	body := make([]byte, 1024)
	_, _ = rand.Read(body)
	b.SetBytes(int64(len(body)))
	return client, codec.Bytes(body)
}

// fill sends m count times, with so many unconfirmed at once.
func fill(ctx context.Context, n *Node, m *codec.Message, count, inFlight int) (err error) {
	receipts := make([]*Receipt, inFlight)
	for i := 0; i < count+inFlight && err == nil; i++ {
		r := &receipts[i%inFlight]
		if *r != nil {
			err = (*r).Wait(ctx)
		}
		if i < count && err == nil {
			*r, err = n.SendAsync(ctx, orders, m)
		}
	}
	return err
}

func BenchmarkSend(b *testing.B) {
	for _, inFlight := range []int{1, 256} {
		b.Run(fmt.Sprint(inFlight, " in flight"), func(b *testing.B) {
			n, m := benchmarkPair(b)
			b.ResetTimer()
			require.NoError(b, fill(b.Context(), n, m, b.N, inFlight))
			b.StopTimer()
		})
	}
}

func BenchmarkReceive(b *testing.B) {
	n, m := benchmarkPair(b)
	require.NoError(b, fill(b.Context(), n, m, b.N, 1024))
	s, err := n.NewSession(SessionConfig{Mode: DupsOK})
	require.NoError(b, err)
	c, err := s.Consume(b.Context(), orders, ConsumerConfig{})
	require.NoError(b, err)
	b.ResetTimer()
	for range b.N {
		if _, err := c.Receive(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
	b.StopTimer()
}
