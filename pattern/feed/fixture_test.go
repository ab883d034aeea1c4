package feed_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/feed"
	"github.com/skeinmq/skein/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	anyTCP    = "tcp://127.0.0.1:*"
	anyInproc = "inproc://*"
)

type update = feed.Update[int]

var (
	numbers = feed.Feed[int]{Name: "numbers"}
	synced  = update{Kind: feed.Synced}

	defaults = feed.Config{}
	// cramped has queues that a test soon fills.
	cramped = feed.Config{Socket: socket.Config{QueueMessages: 16}}
)

func set(topic string, value int) update { return update{Kind: feed.Set, Topic: topic, Value: value} }
func deleted(topic string) update        { return update{Kind: feed.Deleted, Topic: topic} }

// patient returns a context that ends only if the test is stuck.
func patient(t testing.TB) context.Context { return within(t, 2*time.Minute) }

var within = testenv.Within

// keep closes s with the test, and checks that its counters add up.
func keep[S interface {
	Close() error
	Stats() socket.Stats
}](t testing.TB, s S) S {
	t.Cleanup(func() {
		assert.NoError(t, s.Close())
		for _, f := range []socket.Flow{s.Stats().In, s.Stats().Out} {
			assert.Equal(t, f.Accepted, f.Delivered+f.Dropped.Total(), "%+v", f)
		}
	})
	return s
}

// publishAt returns a publisher that had its first state before it was bound.
func publishAt[T any](t testing.TB, f feed.Feed[T], endpoint string, cfg feed.Config, state map[string]T) (_ *feed.Publisher[T], addr string) {
	t.Helper()
	p := keep(t, f.NewPublisher(cfg))
	for topic, value := range state {
		require.NoError(t, p.Set(t.Context(), topic, value))
	}
	addr, err := p.Bind(endpoint)
	require.NoError(t, err)
	return p, addr
}

func publish(t testing.TB, cfg feed.Config, state map[string]int) (_ *feed.Publisher[int], addr string) {
	t.Helper()
	return publishAt(t, numbers, anyInproc, cfg, state)
}

func follow[T any](t testing.TB, f feed.Feed[T], addr string, cfg feed.Config, prefixes ...string) *feed.Subscriber[T] {
	t.Helper()
	s := keep(t, f.NewSubscriber(cfg))
	for _, prefix := range prefixes {
		require.NoError(t, s.Subscribe(prefix))
	}
	require.NoError(t, s.Connect(addr))
	return s
}

// numbered returns a state of n topics, each with its number as its value.
func numbered(n int) map[string]int {
	state := make(map[string]int, n)
	for i := range n {
		state[topicOf(i)] = i
	}
	return state
}

func topicOf(i int) string { return fmt.Sprintf("t.%07d", i) }

func recv[T any](t testing.TB, s *feed.Subscriber[T]) feed.Update[T] {
	t.Helper()
	u, err := s.Recv(patient(t))
	require.NoError(t, err)
	return u
}

func expect[T any](t testing.TB, s *feed.Subscriber[T], want ...feed.Update[T]) {
	t.Helper()
	for _, u := range want {
		require.Equal(t, u, recv(t, s))
	}
}

// expectGap returns the cause of the next update, which must be a gap for that reason.
func expectGap(t testing.TB, s *feed.Subscriber[int], reason error) error {
	t.Helper()
	u := recv(t, s)
	require.Equal(t, feed.Gap, u.Kind, "%+v", u)
	require.ErrorIs(t, u.Cause, reason)
	return u.Cause
}

// expectSilence is for a bubble, in which the wait takes no time.
func expectSilence(t testing.TB, s *feed.Subscriber[int]) {
	t.Helper()
	u, err := s.Recv(within(t, time.Minute))
	require.ErrorIs(t, err, context.DeadlineExceeded, "%+v", u)
}

// A replica is the copy that an application keeps.
type replica struct {
	state            map[string]int
	synced           bool
	received, missed uint64
	gaps             []error
}

func newReplica() *replica { return &replica{state: map[string]int{}} }

func (r *replica) apply(u update) {
	switch u.Kind {
	case feed.Set:
		r.state[u.Topic] = u.Value
	case feed.Deleted:
		delete(r.state, u.Topic)
	case feed.Gap:
		r.synced, r.gaps = false, append(r.gaps, u.Cause)
		return
	case feed.Synced:
		r.synced = true
		return
	}
	r.received++
	r.missed += u.Missed
}

// sync applies updates up to the next Synced.
func (r *replica) sync(t testing.TB, s *feed.Subscriber[int]) *replica {
	t.Helper()
	for u, err := range s.Updates(patient(t)) {
		require.NoError(t, err)
		r.apply(u)
		if u.Kind == feed.Synced {
			break
		}
	}
	return r
}

// receiveAll applies updates until there have been none for a minute. It is for a bubble.
func (r *replica) receiveAll(t testing.TB, s *feed.Subscriber[int]) *replica {
	t.Helper()
	for u, err := range s.Updates(within(t, time.Minute)) {
		if !errors.Is(err, context.DeadlineExceeded) {
			require.NoError(t, err)
			r.apply(u)
		}
	}
	return r
}
