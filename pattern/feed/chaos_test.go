package feed_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/feed"
	"github.com/skeinmq/skein/socket"
)

var seeds = flag.Int("seeds", testenv.Rounds(3, 10), "how many seeds TestEverySubscriberEndsWithThePublishersState runs")

// A market is a publisher that can restart, and its subscribers.
type market struct {
	t      *testing.T
	random *rand.Rand
	addr   string

	publisher *feed.Publisher[int]
	state     map[string]int
	values    int // each is used once, and greater than the last

	watchers []*watcher
	watching sync.WaitGroup
}

// A watcher is a subscriber's application.
type watcher struct {
	*replica
	subscriber *feed.Subscriber[int]
	prefixes   []string
	cable      cable
	stall      atomic.Int64 // how long to sleep before the next Recv
}

func (m *market) config() feed.Config {
	return feed.Config{Socket: socket.Config{QueueMessages: 1 << m.random.IntN(8)}, MaxLag: m.random.IntN(2) << m.random.IntN(10)}
}

func (m *market) topic() string {
	return fmt.Sprintf("%c.%d", 'a'+m.random.IntN(3), m.random.IntN(300))
}

func (m *market) trade(updates int) {
	for range updates {
		topic := m.topic()
		if m.random.IntN(4) == 0 {
			delete(m.state, topic)
			require.NoError(m.t, m.publisher.Delete(m.t.Context(), topic))
			continue
		}
		m.values++
		m.state[topic] = m.values
		require.NoError(m.t, m.publisher.Set(m.t.Context(), topic, m.values))
	}
}

// restart replaces the publisher with one that has some other state.
func (m *market) restart() {
	if m.publisher != nil {
		require.NoError(m.t, m.publisher.Close())
	}
	m.publisher, m.state = keep(m.t, numbers.NewPublisher(m.config())), map[string]int{}
	m.trade(m.random.IntN(500))
	var err error
	m.addr, err = m.publisher.Bind(m.addr)
	require.NoError(m.t, err)
}

func (m *market) join(ctx context.Context) {
	w := &watcher{replica: newReplica()}
	for range 1 + m.random.IntN(3) {
		w.prefixes = append(w.prefixes, m.topic()[:m.random.IntN(4)])
	}
	w.subscriber = follow(m.t, numbers, m.addr, w.cable.over(m.config()), w.prefixes...)
	m.watchers = append(m.watchers, w)
	m.watching.Go(func() { assert.ErrorIs(m.t, w.watch(ctx), context.Canceled) })
}

func (w *watcher) watch(ctx context.Context) error {
	for {
		time.Sleep(time.Duration(w.stall.Swap(0)))
		u, err := w.subscriber.Recv(ctx)
		switch {
		case err != nil:
			return err
		case u.Kind == feed.Set && u.Value <= w.state[u.Topic]:
			return fmt.Errorf("%+v came after the value %d", u, w.state[u.Topic])
		case u.Missed > 0 && w.synced:
			return fmt.Errorf("%+v came with no gap before it", u)
		}
		w.apply(u)
	}
}

func (w *watcher) wanted(state map[string]int) map[string]int {
	state = maps.Clone(state)
	maps.DeleteFunc(state, func(topic string, _ int) bool {
		return !slices.ContainsFunc(w.prefixes, func(prefix string) bool { return strings.HasPrefix(topic, prefix) })
	})
	return state
}

func (m *market) step(ctx context.Context) {
	w := m.watchers[m.random.IntN(len(m.watchers))]
	switch n := m.random.IntN(100); {
	case n < 5:
		m.join(ctx)
	case n < 15:
		w.stall.Store(m.random.Int64N(int64(10 * time.Second)))
	case n < 25:
		w.cable.cut(n%2 == 0)
	case n < 27:
		m.restart()
	case n < 55:
		time.Sleep(time.Duration(m.random.Int64N(1 << m.random.IntN(33))))
	default:
		m.trade(m.random.IntN(1 << m.random.IntN(14)))
	}
}

func TestEverySubscriberEndsWithThePublishersState(t *testing.T) {
	var gaps []error
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				m := &market{t: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), addr: anyInproc}
				m.restart()
				m.join(ctx)
				for range 200 {
					m.step(ctx)
				}
				time.Sleep(time.Minute)
				stop()
				m.watching.Wait()
				for i, w := range m.watchers {
					assert.True(t, w.synced, "subscriber %d", i)
					assert.Equal(t, w.wanted(m.state), w.state, "subscriber %d", i)
					gaps = append(gaps, w.gaps...)
				}
			})
		})
	}
	for _, cause := range []error{feed.ErrBehind, feed.ErrDisconnected, feed.ErrRestarted, socket.ErrTimeout} {
		assert.True(t, errors.Is(errors.Join(gaps...), cause), "no gap had the cause %q", cause) //nolint:testifylint // it would print them all
	}
}
