package feed_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/pattern/feed"
	"github.com/skeinmq/skein/socket"
)

type quote struct {
	Bid, Ask float64
	Size     int
	Time     int64
}

var (
	quotes   = feed.Feed[quote]{Name: "quotes"}
	lossless = socket.Config{Overflow: socket.Wait}
)

// A stream is one way to move values from a publisher to a subscriber.
type stream struct {
	send func(i int) error
	recv func() error
}

// time returns how long n values take.
func (s stream) time(b *testing.B, n int) time.Duration {
	start := time.Now()
	var receiving sync.WaitGroup
	receiving.Go(func() {
		for range n {
			if err := s.recv(); err != nil {
				b.Error(err)
				return
			}
		}
	})
	for i := range n {
		if err := s.send(i); err != nil {
			b.Fatal(err)
		}
	}
	receiving.Wait()
	return time.Since(start)
}

func feedStream[T any](b *testing.B, topics []string, value T) stream {
	ctx, f := b.Context(), feed.Feed[T]{Name: "speed"}
	p, addr := publishAt(b, f, anyTCP, feed.Config{Socket: lossless}, nil)
	s := follow(b, f, addr, defaults, "")
	require.Equal(b, feed.Synced, recv(b, s).Kind)
	return stream{
		send: func(i int) error { return p.Set(ctx, topics[i%len(topics)], value) },
		recv: func() error {
			u, err := s.Recv(ctx)
			if err == nil && (u.Kind != feed.Set || u.Missed > 0) {
				err = fmt.Errorf("%v, with %d missed", u.Kind, u.Missed)
			}
			return err
		},
	}
}

func pubSub(b *testing.B) (*pattern.Pub, *pattern.Sub) {
	pub, sub := keep(b, pattern.NewPub(lossless)), keep(b, pattern.NewSub(socket.Config{}))
	addr, err := pub.Bind(anyTCP)
	require.NoError(b, err)
	require.NoError(b, sub.Subscribe(""))
	require.NoError(b, sub.Connect(addr))
	require.NoError(b, pub.WaitSubscriber(b.Context(), ""))
	return pub, sub
}

// envelopeStream does less than a feed: it encodes the value once, and never decodes it.
func envelopeStream(b *testing.B, topics []string, value any) stream {
	pub, sub := pubSub(b)
	out, err := codec.Object(value)
	require.NoError(b, err)
	ctx, in := b.Context(), new(codec.Message)
	return stream{
		send: func(i int) error {
			out.Destination = topics[i%len(topics)]
			return pub.SendMessage(ctx, out)
		},
		recv: func() error { return sub.RecvMessageInto(ctx, in) },
	}
}

// objectStream encodes and decodes each value, as a feed does, and reuses what it can.
func objectStream[T any](b *testing.B, topics []string, value T) stream {
	pub, sub := pubSub(b)
	ctx := b.Context()
	var head, in codec.Message
	var topic, envelope []byte
	var msg socket.Msg
	return stream{
		send: func(i int) (err error) {
			if envelope, err = codec.AppendObject(envelope[:0], &head, &value); err != nil {
				return err
			}
			topic = append(topic[:0], topics[i%len(topics)]...)
			return pub.Send(ctx, topic, envelope)
		},
		recv: func() error {
			err := sub.RecvInto(ctx, &msg)
			if err == nil {
				err = codec.UnmarshalInPlace(msg.Frames[1], &in)
			}
			if err == nil {
				_, err = codec.DecodeObject[T](&in)
			}
			return err
		},
	}
}

// BenchmarkUpdates reports a feed's rate over tcp, and that as a part of two rates of PUB
// and SUB with the same topics and values. The three take turns.
func BenchmarkUpdates(b *testing.B) {
	for _, count := range []int{1, 1000, 100_000} {
		topics := make([]string, count)
		for i := range topics {
			topics[i] = topicOf(i * 7919 % count)
		}
		b.Run(fmt.Sprint("quote/", count), func(b *testing.B) { compare(b, topics, quote{2200.5, 2201.25, 300, 1 << 60}) })
		if count == 1000 {
			b.Run(fmt.Sprint("64B/", count), func(b *testing.B) { compare(b, topics, make([]byte, 64)) })
			b.Run(fmt.Sprint("1KiB/", count), func(b *testing.B) { compare(b, topics, make([]byte, 1<<10)) })
		}
	}
}

func compare[T any](b *testing.B, topics []string, value T) {
	const batch = 500_000
	updates, envelopes, objects := feedStream(b, topics, value), envelopeStream(b, topics, value), objectStream(b, topics, value)
	updates.time(b, len(topics))
	var rates, ofEnvelopes, ofObjects []float64
	for b.Loop() {
		took := updates.time(b, batch).Seconds()
		rates = append(rates, batch/took)
		ofEnvelopes = append(ofEnvelopes, envelopes.time(b, batch).Seconds()/took)
		ofObjects = append(ofObjects, objects.time(b, batch).Seconds()/took)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(quantile(rates, 0.5), "updates/s")
	b.ReportMetric(quantile(ofEnvelopes, 0.5), "of-envelopes")
	b.ReportMetric(quantile(ofObjects, 0.5), "of-objects")
}

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(q*float64(len(values)-1))]
}

// BenchmarkSnapshot times the snapshot of a million topics. Meanwhile it sets another topic
// every millisecond, and reports how long that takes to reach another subscriber. As a
// control it does the same with that topic on another publisher, which shares only the
// process's cores and collector with the snapshot.
func BenchmarkSnapshot(b *testing.B) {
	ctx, before := b.Context(), heapSize()
	p, addr := publishAt(b, quotes, anyTCP, defaults, nil)
	for i := range millionTopics {
		require.NoError(b, p.Set(ctx, topicOf(i*7919%millionTopics), quote{2200.5, 2201.25, i, 1 << 60}))
	}
	stored := heapSize() - before
	b.Run("same-publisher", func(b *testing.B) {
		timeLiveUpdates(b, p, addr, addr)
		b.ReportMetric(float64(stored)/millionTopics, "B/topic")
	})
	b.Run("control", func(b *testing.B) {
		live, liveAddr := publishAt(b, quotes, anyTCP, defaults, nil)
		timeLiveUpdates(b, live, liveAddr, addr)
	})
}

const millionTopics = 1_000_000

func timeLiveUpdates(b *testing.B, p *feed.Publisher[quote], addr, snapshotAddr string) {
	ctx, other := b.Context(), follow(b, quotes, addr, defaults, "live")
	for recv(b, other).Kind != feed.Synced {
		continue // the topic may be left from the last run
	}
	var delays []float64
	for b.Loop() {
		joining, joined := context.WithCancel(ctx)
		go func() {
			defer joined()
			assert.Equal(b, millionTopics, countSnapshot(ctx, snapshotAddr))
		}()
		for joining.Err() == nil {
			start := time.Now()
			require.NoError(b, p.Set(ctx, "live", quote{}))
			_, err := other.Recv(ctx)
			require.NoError(b, err)
			delays = append(delays, float64(time.Since(start))/float64(time.Microsecond))
			time.Sleep(time.Millisecond)
		}
	}
	b.ReportMetric(quantile(delays, 0.5), "p50-µs")
	b.ReportMetric(quantile(delays, 0.99), "p99-µs")
	b.ReportMetric(quantile(delays, 1), "max-µs")
}

// countSnapshot joins a feed of quotes, and counts the updates before it is synced.
func countSnapshot(ctx context.Context, addr string) (n int) {
	s := quotes.NewSubscriber(defaults)
	defer s.Close()
	if s.Subscribe("t.") != nil || s.Connect(addr) != nil {
		return 0
	}
	for u := range s.Updates(ctx) {
		if u.Kind != feed.Set {
			break
		}
		n++
	}
	return n
}

func heapSize() uint64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return m.HeapAlloc
}
