package feed_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/pattern/feed"
	"github.com/skeinmq/skein/socket"
)

func TestALateSubscriberGetsCurrentValuesAndThenUpdates(t *testing.T) {
	cfg := feed.Config{Socket: socket.Config{TLS: testenv.NewCertificate(t).TLS}}
	for _, endpoint := range []string{anyTCP, anyInproc, "ipc://*", "tls://127.0.0.1:*", "ws://127.0.0.1:*", "wss://127.0.0.1:*"} {
		t.Run(endpoint, func(t *testing.T) {
			ctx := patient(t)
			p, addr := publishAt(t, numbers, endpoint, cfg, map[string]int{"a.1": 1, "a.2": 2, "a.gone": 3, "b.1": 4})
			require.NoError(t, p.Set(ctx, "a.1", 5))
			require.NoError(t, p.Delete(ctx, "a.gone"))

			s := follow(t, numbers, addr, cfg, "a.")
			expect(t, s, set("a.1", 5), set("a.2", 2), synced)
			require.NoError(t, p.Set(ctx, "b.1", 6))
			require.NoError(t, p.Delete(ctx, "a.never"))
			require.NoError(t, p.Set(ctx, "a.2", 7))
			require.NoError(t, p.Delete(ctx, "a.2"))
			require.NoError(t, p.Set(ctx, "a.2", 7))
			expect(t, s, set("a.2", 7), deleted("a.2"), set("a.2", 7))
		})
	}
}

func TestNothingIsMissedOrDuplicatedBetweenSnapshotAndUpdates(t *testing.T) {
	const topics, rounds = 5000, 20
	p, addr := publishAt(t, numbers, anyTCP, feed.Config{Socket: socket.Config{Overflow: socket.Wait, QueueMessages: 100}}, nil)
	var following sync.WaitGroup
	defer following.Wait()
	for round := range rounds {
		if round%4 == 1 {
			s := follow(t, numbers, addr, defaults, "", "t.0001") // they overlap
			following.Go(func() { assert.NoError(t, checkEachTopicCounts(patient(t), s, topics, rounds-1)) })
			require.NoError(t, p.WaitSubscriber(patient(t), topicOf(0)))
		}
		for i := range topics {
			require.NoError(t, p.Set(t.Context(), topicOf(i), round))
		}
	}
}

// checkEachTopicCounts receives until so many topics have the last value. Each value of a
// topic must be one more than the one before.
func checkEachTopicCounts(ctx context.Context, s *feed.Subscriber[int], topics, last int) error {
	seen := map[string]int{}
	for topics > 0 {
		u, err := s.Recv(ctx)
		before, known := seen[u.Topic]
		switch {
		case err != nil:
			return err
		case u.Kind == feed.Synced:
			continue
		case u.Kind != feed.Set, u.Missed > 0, known && u.Value != before+1:
			return fmt.Errorf("%+v came after the value %d", u, before)
		case u.Value == last:
			topics--
		}
		seen[u.Topic] = u.Value
	}
	return nil
}

func TestOtherSubscribersSeeNothingOfASnapshot(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p, addr := publish(t, defaults, numbered(1000))
		first := follow(t, numbers, addr, defaults, "")
		newReplica().sync(t, first)
		plain := keep(t, pattern.NewSub(socket.Config{}))
		require.NoError(t, plain.Subscribe(""))
		require.NoError(t, plain.Connect(addr))
		synctest.Wait()
		before := first.Stats().In.Accepted

		assert.Equal(t, numbered(1000), newReplica().sync(t, follow(t, numbers, addr, defaults, "")).state)
		synctest.Wait()
		assert.Equal(t, before, first.Stats().In.Accepted)
		assert.Zero(t, plain.Stats().In.Accepted)
		assert.Len(t, p.Stats().Peers, 3)
	})
}

func TestASnapshotThatNobodyReadsHoldsUpNoOtherSubscriber(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const topics = 100_000
		p, addr := publish(t, defaults, numbered(topics))
		live := follow(t, numbers, addr, defaults, topicOf(topics-1))
		expect(t, live, set(topicOf(topics-1), topics-1), synced)
		stalled := follow(t, numbers, addr, cramped, "")
		synctest.Wait()
		assert.Less(t, p.Stats().Out.Accepted, uint64(topics/2), "the snapshot is made only as it is read")

		require.NoError(t, p.Set(t.Context(), topicOf(topics-1), -1))
		expect(t, live, set(topicOf(topics-1), -1))
		r := newReplica().sync(t, stalled)
		assert.Equal(t, -1, r.state[topicOf(topics-1)])
		assert.Equal(t, uint64(topics), r.received)
		assert.Empty(t, r.gaps)
	})
}

func TestASnapshotEndsHoweverFullLiveUpdatesKeepTheQueue(t *testing.T) {
	for name, c := range map[string]struct {
		overflow socket.Overflow
		pause    time.Duration
	}{
		"over half full":      {socket.DefaultOverflow, time.Millisecond},
		"full, and behind":    {socket.DefaultOverflow, 100 * time.Microsecond},
		"full, with Set held": {socket.Wait, 100 * time.Microsecond},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				slow, cfg := new(cable), cramped
				cfg.Socket.Overflow = c.overflow
				p, addr := publish(t, slow.over(cfg), numbered(100))
				s := follow(t, numbers, addr, defaults, "busy")
				expect(t, s, synced)
				slow.perWrite.Store(int64(10 * time.Millisecond))
				ctx := within(t, 2*time.Second)
				var publishing sync.WaitGroup
				defer publishing.Wait()
				publishing.Go(func() {
					for p.Set(ctx, "busy", 0) == nil {
						time.Sleep(c.pause)
					}
				})

				time.Sleep(100 * time.Millisecond)
				require.NoError(t, s.Subscribe("t."))
				for r := newReplica(); len(r.state) <= 100; {
					u, err := s.Recv(ctx)
					require.NoError(t, err, "only %d topics came", len(r.state))
					r.apply(u)
				}
			})
		})
	}
}

func TestPrefixesComeAndGo(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		ctx := t.Context()
		p, addr := publish(t, defaults, map[string]int{"a": 1, "ab": 2, "b": 3})
		s := follow(t, numbers, addr, defaults)
		expectSilence(t, s)

		require.NoError(t, s.Subscribe("ab"))
		require.NoError(t, s.Subscribe("ab"))
		expect(t, s, set("ab", 2), synced)
		require.NoError(t, s.Subscribe("a"))
		expect(t, s, set("a", 1), synced)

		require.NoError(t, p.Set(ctx, "a", 4))
		require.NoError(t, p.Set(ctx, "ab", 5))
		synctest.Wait()
		require.NoError(t, s.Unsubscribe("a"))
		expect(t, s, set("ab", 5))
		require.NoError(t, s.Unsubscribe("ab"))
		require.NoError(t, s.Unsubscribe("ab"))
		require.NoError(t, p.Set(ctx, "ab", 6))
		expectSilence(t, s)
		assert.Zero(t, p.Stats().Peers[0].Subscriptions)

		require.NoError(t, s.Subscribe("a"))
		expect(t, s, set("a", 4), set("ab", 6), synced)
	})
}

func TestAnUnreadSnapshotDoesNotAnswerALaterSubscription(t *testing.T) {
	for name, cut := range map[string]bool{"connected": false, "disconnected": true} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				c := new(cable)
				p, addr := publish(t, defaults, map[string]int{"a": 1})
				s := follow(t, numbers, addr, c.over(defaults), "a")
				synctest.Wait()
				if cut {
					c.cut(false)
				}
				require.NoError(t, s.Unsubscribe("a"))
				synctest.Wait()
				require.NoError(t, p.Set(t.Context(), "a", 2))
				require.NoError(t, s.Subscribe("a"))
				if cut {
					_ = expectGap(t, s, feed.ErrDisconnected)
				}
				expect(t, s, set("a", 2), synced)
			})
		})
	}
}

func TestAnUnwrittenRequestDoesNotStandForALaterSubscription(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		slow := new(cable)
		p, addr := publish(t, defaults, map[string]int{"a": 0})
		s := follow(t, numbers, addr, slow.over(defaults), "x")
		expect(t, s, synced)
		slow.perByte.Store(int64(time.Millisecond))
		require.NoError(t, s.Subscribe("y")) // keeps the writer busy
		synctest.Wait()
		require.NoError(t, errors.Join(s.Subscribe("a"), s.Unsubscribe("a"), s.Subscribe("a")))
		for i := 1; i <= 100; i++ {
			time.Sleep(time.Millisecond)
			require.NoError(t, p.Set(t.Context(), "a", i))
		}
		r := newReplica().receiveAll(t, s)
		assert.Equal(t, &replica{state: map[string]int{"a": 100}, synced: true, received: r.received}, r)
		slow.perByte.Store(0)
	})
}

func TestRequestsThatAreMergedAreStillAnswered(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		slow := new(cable)
		_, addr := publish(t, defaults, map[string]int{"a": 1})
		s := follow(t, numbers, addr, slow.over(defaults), "x")
		expect(t, s, synced)
		slow.perWrite.Store(int64(time.Millisecond))
		require.NoError(t, s.Subscribe("y")) // keeps the writer busy
		synctest.Wait()
		for i := range 40_000 {
			require.NoError(t, errors.Join(s.Subscribe("b"), s.Unsubscribe("b")))
			if i == 30_000 {
				require.NoError(t, s.Subscribe("a"))
			}
		}
		expect(t, s, set("a", 1), synced)
	})
}

func TestAPlainSubReadsLiveUpdates(t *testing.T) {
	ctx := patient(t)
	p, addr := publish(t, defaults, map[string]int{"gold": 1})
	sub := keep(t, pattern.NewSub(socket.Config{}))
	require.NoError(t, sub.Subscribe("gold"))
	require.NoError(t, sub.Connect(addr))
	require.NoError(t, p.WaitSubscriber(ctx, "gold"))
	require.NoError(t, p.Set(ctx, "silver", 2))
	require.NoError(t, p.Set(ctx, "gold", 3))
	require.NoError(t, p.Delete(ctx, "gold"))

	m, err := sub.RecvMessage(ctx)
	require.NoError(t, err)
	value, err := codec.DecodeObject[int](m)
	require.NoError(t, err)
	assert.Equal(t, "topic:gold", m.Destination)
	assert.Equal(t, 3, value)
	m, err = sub.RecvMessage(ctx)
	require.NoError(t, err)
	assert.Equal(t, &codec.Message{Destination: "topic:gold", Type: "deleted"}, m)
}

func TestValuesOfAnySizeArriveWhole(t *testing.T) {
	texts := feed.Feed[string]{Name: "texts"}
	p, addr := publishAt(t, texts, anyTCP, defaults, nil)
	live := follow(t, texts, addr, defaults, "")
	expect(t, live, feed.Update[string]{Kind: feed.Synced})
	for i, size := range []int{0, 300, 10, 200 << 10, 190 << 10, 5 << 20, 128<<10 - 50, 128 << 10, 1} {
		want := feed.Update[string]{Kind: feed.Set, Topic: "\x00\xff", Value: strings.Repeat(string(rune('a'+i)), size)}
		require.NoError(t, p.Set(t.Context(), want.Topic, want.Value))
		late := follow(t, texts, addr, defaults, "")
		assert.True(t, want == recv(t, live), "%d bytes, live", size) //nolint:testifylint // a diff would be huge
		assert.True(t, want == recv(t, late), "%d bytes, late", size) //nolint:testifylint // likewise
		require.NoError(t, late.Close())
	}
}

func TestAQueuedValueOutlastsTheNext(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		texts, slow := feed.Feed[string]{Name: "texts"}, new(cable)
		p, addr := publishAt(t, texts, anyInproc, slow.over(defaults), nil)
		s := follow(t, texts, addr, defaults, "")
		expect(t, s, feed.Update[string]{Kind: feed.Synced})
		slow.perWrite.Store(int64(time.Millisecond))
		for _, size := range []int{10, 100 << 10, 200 << 10} {
			values := []string{strings.Repeat("a", size), strings.Repeat("b", size), strings.Repeat("c", size)}
			for _, value := range values {
				require.NoError(t, p.Set(t.Context(), "topic", value))
			}
			for _, value := range values {
				assert.Equal(t, size, strings.Count(recv(t, s).Value, value[:1]))
			}
		}
	})
}

func TestAFeedMayHaveACodec(t *testing.T) {
	type quote struct{ Bid, Ask int }
	quotes := feed.Feed[*quote]{Name: "quotes", Codec: &feed.Codec{Name: "json", Marshal: json.Marshal, Unmarshal: json.Unmarshal}}
	_, addr := publishAt(t, quotes, anyInproc, defaults, map[string]*quote{"gold": {1, 2}})
	assert.Equal(t, &quote{1, 2}, recv(t, follow(t, quotes, addr, defaults, "")).Value)
}

func TestAPublisherTakesAListenerOrAnHTTPServer(t *testing.T) {
	p, _ := publish(t, defaults, map[string]int{"a": 1})
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	addr, err := p.BindListener(l)
	require.NoError(t, err)
	s := follow(t, numbers, addr, defaults, "")
	expect(t, s, set("a", 1), synced)
	require.NoError(t, p.Unbind(addr))
	_ = expectGap(t, s, feed.ErrDisconnected)

	handler, err := p.WebSocketHandler()
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	defer server.Close()
	expect(t, follow(t, numbers, "ws://"+server.Listener.Addr().String(), defaults, ""), set("a", 1), synced)
}
