package pattern_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// memoryInUse returns the bytes of the live heap and of the stacks.
func memoryInUse() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&m)
	return int64(m.HeapInuse + m.StackInuse)
}

func topicName(i int) string { return fmt.Sprintf("t%03d", i) }

// Subscribers share the publisher's copy of a message. Neither CURVE's sealing nor
// WebSocket's masking may change that copy, and no block may be reused too early.
func TestSubscribersThatShareMessagesEachGetTheirOwnWhole(t *testing.T) {
	serverKey := security.GenerateKey()
	curve := security.CurveClient{Server: serverKey.Public(), Secret: security.GenerateKey()}
	for name, c := range map[string]struct {
		endpoint string
		pub, sub socket.Config
	}{
		"tcp":       {endpoint: anyTCP},
		"inproc":    {endpoint: anyInproc},
		"WebSocket": {endpoint: "ws://127.0.0.1:*"},
		"CURVE":     {anyTCP, socket.Config{Security: security.CurveServer{Secret: serverKey}, Authorize: security.AllowAnyKey()}, socket.Config{Security: curve}},
	} {
		t.Run(name, func(t *testing.T) {
			const count = 3000
			topicOf := func(i int) string { return []string{"a1", "a2", "b", "a1", "c"}[i*i/7%5] }
			bodyOf := func(i int) []byte {
				if i%100 == 0 {
					return bytes.Repeat(numbered(i, 0), i*7) // up to one that has a block to itself
				}
				return bytes.Repeat(numbered(i, 0), 1+i%200)
			}
			c.pub.Overflow, c.pub.QueueBytes = socket.Wait, 1<<20
			pub, ctx := open(t, pattern.NewPub, c.pub), patient(t)
			var received []<-chan struct{}
			for i, prefix := range []string{"", "", "a", "a1", "b"} {
				// The publisher dials, since only a WebSocket client masks what it sends.
				sub := subscribed(t, c.sub, prefix)
				link(t, c.endpoint, sub, pub)
				waitUntil(t, func() bool { return pub.Stats().Peers[i].Subscriptions == 1 })
				received = append(received, spawn(t, func() {
					for i := range count {
						if !strings.HasPrefix(topicOf(i), prefix) {
							continue
						}
						m, err := sub.Recv(ctx)
						if !assert.NoError(t, err) || !assert.True(t, bytes.Equal(bodyOf(i), m.Frames[1]), "message %d for %q", i, prefix) {
							return
						}
					}
					assert.Zero(t, sub.Stats().In.Dropped.Total(), "the publisher sent other topics too")
				}))
			}
			for i := range count {
				require.NoError(t, pub.Send(ctx, []byte(topicOf(i)), bodyOf(i)))
			}
			for _, done := range received {
				<-done
			}
		})
	}
}

// BenchmarkFrozenSubscriberMemory reports the heap and stack that a PUB with the default
// limits holds for 300 subscribers that never read, once all their queues are full. It
// also reports the bytes that those queues count, which is what separate copies would take.
func BenchmarkFrozenSubscriberMemory(b *testing.B) {
	const subscribers, topics = 300, 100
	everything := func(int) []string { return []string{""} }
	scenarios := []struct {
		name     string
		prefixes func(subscriber int) []string
		stagger  int // the bytes that are published between one subscriber's start and the next's
	}{
		{"together", everything, 0},
		{"staggered", everything, 128 << 10},
		{"one_topic_in_ten", func(i int) []string { return []string{topicName(i % 10 * 10)[:3]} }, 0},
		{"random_half", func(i int) (prefixes []string) {
			for _, topic := range rand.New(rand.NewPCG(1, uint64(i))).Perm(topics)[:topics/2] {
				prefixes = append(prefixes, topicName(topic))
			}
			return prefixes
		}, 0},
	}
	for _, scenario := range scenarios {
		for _, size := range []int{64, 16 << 10, 1 << 20} {
			b.Run(fmt.Sprint(scenario.name, "/", size), func(b *testing.B) {
				before := memoryInUse()
				pub := open(b, pattern.NewPub, defaults)
				addr, body, random := bind(b, pub, "ipc://*"), make([]byte, size), rand.New(rand.NewPCG(2, 0))
				publish := func(bytes int) {
					for ; bytes > 0; bytes -= size {
						require.NoError(b, pub.Send(b.Context(), []byte(topicName(random.IntN(topics))), body))
					}
				}
				for i := range subscribers {
					w, prefixes := dialAs(b, addr, "SUB"), scenario.prefixes(i)
					for _, prefix := range prefixes {
						w.put(zmtp.AppendSubscription(nil, prefix, true, false))
					}
					waitUntil(b, func() bool {
						peers := pub.Stats().Peers
						return len(peers) > i && peers[i].Subscriptions == len(prefixes)
					})
					if i%max(1, size/(128<<10)) == 0 { // a large message stands for several intervals
						publish(scenario.stagger)
					}
				}
				for slices.ContainsFunc(pub.Stats().Peers, func(p socket.PeerStats) bool { return p.Out.Dropped.Full == 0 }) {
					publish(1 << 20)
				}
				var after int64
				for b.Loop() {
					after = memoryInUse()
				}
				b.ReportMetric(float64(after-before)/(1<<20), "MiB")
				b.ReportMetric(float64(pub.Stats().Out.QueuedBytes)/(1<<20), "queued-MiB")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// BenchmarkFanOut times a PUB that loses nothing. Each subscriber takes either every
// message, or only those of its own topic.
func BenchmarkFanOut(b *testing.B) {
	for _, c := range []struct{ subscribers, topics, size int }{
		{1, 1, 64}, {1, 1, 1 << 10}, {8, 1, 64}, {8, 1, 1 << 10}, {8, 2, 64}, {8, 8, 64},
	} {
		b.Run(fmt.Sprintf("subscribers=%d/topics=%d/size=%d", c.subscribers, c.topics, c.size), func(b *testing.B) {
			pub := open(b, pattern.NewPub, socket.Config{Overflow: socket.Wait})
			addr, ctx, body := bind(b, pub, anyTCP), b.Context(), make([]byte, c.size)
			var topics [][]byte
			for i := range c.topics {
				topics = append(topics, []byte(topicName(i)))
			}
			var received []<-chan struct{}
			for i := range c.subscribers {
				own := fmt.Sprint("subscriber ", i)
				sub := subscribed(b, defaults, topicName(i%c.topics))
				join(b, addr, pub, sub)
				require.NoError(b, sub.Subscribe(own))
				require.NoError(b, pub.WaitSubscriber(ctx, own))
				received = append(received, spawn(b, func() {
					var m socket.Msg
					for n := i % c.topics; n < b.N; n += c.topics {
						if err := sub.RecvInto(ctx, &m); err != nil {
							b.Error(err)
							return
						}
					}
				}))
			}
			b.ResetTimer()
			for i := range b.N {
				if err := pub.Send(ctx, topics[i%c.topics], body); err != nil {
					b.Fatal(err)
				}
			}
			for _, done := range received {
				<-done
			}
			b.StopTimer()
		})
	}
}
