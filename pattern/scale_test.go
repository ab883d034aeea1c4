package pattern_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// BenchmarkIdlePeerMemory reports the heap and stack that a ROUTER holds for
// each peer that has exchanged a message and gone quiet. The figure includes
// the bare connections of the peers themselves.
func BenchmarkIdlePeerMemory(b *testing.B) {
	const peers = 5000
	before := memoryInUse()
	router := open(b, pattern.NewRouter, defaults)
	addr, body := bind(b, router, anyTCP), string(make([]byte, 10_000))
	for range peers {
		w := dialAs(b, addr, "DEALER")
		w.send(body)
		m, err := router.Recv(b.Context())
		require.NoError(b, err)
		require.NoError(b, router.Send(b.Context(), m.Frames...))
		w.frame()
	}
	var after int64
	for b.Loop() {
		after = memoryInUse()
	}
	b.ReportMetric(float64(after-before)/peers/1024, "KiB/peer")
	b.ReportMetric(0, "ns/op")
}

// benchmarkStream times the messages that next sends to a receiver.
func benchmarkStream(b *testing.B, next func(i int) error, to interface {
	RecvInto(context.Context, *socket.Msg) error
},
) {
	b.ResetTimer()
	sent := spawn(b, func() {
		for i := range b.N {
			if err := next(i); err != nil {
				b.Error(err)
				return
			}
		}
	})
	var m socket.Msg
	for range b.N {
		if err := to.RecvInto(b.Context(), &m); err != nil {
			b.Fatal(err)
		}
	}
	<-sent
	b.StopTimer()
}

func BenchmarkStream(b *testing.B) {
	for name, endpoint := range map[string]string{"tcp": anyTCP, "inproc": anyInproc} {
		push, pull := open(b, pattern.NewPush, defaults), open(b, pattern.NewPull, defaults)
		link(b, endpoint, pull, push)
		ctx, body := b.Context(), make([]byte, 64)
		b.Run(name, func(b *testing.B) {
			benchmarkStream(b, func(int) error { return push.Send(ctx, body) }, pull)
		})
	}
}

func BenchmarkRouterAmongIdlePeers(b *testing.B) {
	for _, idle := range []int{10, 1000} {
		router, dealer := open(b, pattern.NewRouter, defaults), open(b, pattern.NewDealer, socket.Config{Identity: "busy"})
		addr, ctx, name, body := link(b, anyTCP, router, dealer), b.Context(), []byte("busy"), make([]byte, 64)
		for range idle {
			dialAs(b, addr, "DEALER")
		}
		b.Run(fmt.Sprint("in/", idle), func(b *testing.B) {
			benchmarkStream(b, func(int) error { return dealer.Send(ctx, body) }, router)
		})
		b.Run(fmt.Sprint("out/", idle), func(b *testing.B) {
			benchmarkStream(b, func(int) error { return router.Send(ctx, name, body) }, dealer)
		})
	}
}

// BenchmarkPubAmongSubscriptions publishes on 100 of the subscribed topics,
// and then on all of them in a scattered order, which defeats the CPU's caches.
func BenchmarkPubAmongSubscriptions(b *testing.B) {
	for _, count := range []int{100, 100_000} {
		pub, sub := open(b, pattern.NewPub, socket.Config{Overflow: socket.Wait}), open(b, pattern.NewSub, defaults)
		link(b, anyTCP, pub, sub)
		topics := make([][]byte, count)
		for i := range topics {
			topics[i] = fmt.Appendf(nil, "prices.%06d.", i*7919%count)
			require.NoError(b, sub.Subscribe(string(topics[i])))
		}
		ctx, body := b.Context(), make([]byte, 64)
		require.NoError(b, pub.WaitSubscriber(ctx, string(topics[count-1])))
		for name, used := range map[string]int{"hundred": 100, "all": count} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				benchmarkStream(b, func(i int) error { return pub.Send(ctx, topics[i%used], body) }, sub)
			})
		}
	}
}
