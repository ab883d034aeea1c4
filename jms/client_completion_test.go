package jms

import (
	"context"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

// outcomes collects what callbacks are told.
type outcomes chan Outcome

func newOutcomes() outcomes { return make(outcomes, 1000) }

func (o outcomes) option() SendOption {
	return OnCompletion(func(_ context.Context, outcome Outcome) { o <- outcome })
}

// told returns what has been told since it was last called.
func (o outcomes) told() (all []Outcome) {
	synctest.Wait()
	for len(o) > 0 {
		all = append(all, <-o)
	}
	return all
}

func (o outcomes) only(t *testing.T) Outcome {
	t.Helper()
	all := o.told()
	require.Len(t, all, 1)
	return all[0]
}

func TestCallbackIsToldOfEachKindOfSendInOrder(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders"))
		o := newOutcomes()
		var want []Outcome
		for range 200 {
			r, err := n.SendAsync(soon(t), orders, codec.Text("a"), o.option())
			require.NoError(t, err)
			want = append(want, Outcome{ID: r.ID()})
		}
		require.NoError(t, n.Send(soon(t), orders, named("sent"), o.option()))
		require.NoError(t, n.Post(soon(t), Queue("has-no-home"), named("posted"), o.option()))
		require.NoError(t, newSession(t, n, SessionConfig{}).Send(soon(t), orders, named("session"), o.option()))
		require.NoError(t, n.Send(soon(t), orders, named("none"), OnCompletion(nil)))
		assert.Equal(t, append(want, Outcome{ID: "sent"}, Outcome{ID: "posted"}, Outcome{ID: "session"}), o.told())
	})
}

func TestCallbackIsToldOfAFailureOnlyIfTheMessageWasQueued(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: queues(QueueConfig{}, "orders"), Intercept: func(Access, *codec.Message) error { return assert.AnError }})
		o := newOutcomes()
		_, err := n.SendAsync(soon(t), orders, named("a"), o.option())
		require.NoError(t, err)
		assert.ErrorIs(t, o.only(t).Err, ErrIntercepted)

		require.Error(t, n.Send(within(t, time.Second), invoices, named("b"), o.option()))
		assert.ErrorIs(t, o.only(t).Err, ErrNotFound)

		_, err = n.SendAsync(soon(t), orders, urgent("c", 99), o.option())
		require.ErrorIs(t, err, ErrInvalid)
		_, err = n.SendAsync(within(t, 0), orders, named("d"), o.option())
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Empty(t, o.told())
	})
}

func TestCallbackIsToldWhatSendCouldNotWaitFor(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, sync := startSlow(t, newDisk(), queues(QueueConfig{}, "orders"))
		o := newOutcomes()
		require.ErrorIs(t, home.Send(within(t, time.Second), orders, named("a"), o.option()), ErrOutcomeUnknown)
		require.Empty(t, o.told())
		sync <- nil
		assert.Equal(t, Outcome{ID: "a"}, o.only(t))
	})
}

func TestCallbackInATransactionWaitsForItsEnd(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{MaxMessages: 2}, "orders"))
		s, o := transacted(t, n), newOutcomes()
		hold := func(to Destination, id string) {
			require.NoError(t, s.Send(soon(t), to, named(id), o.option()))
			require.Empty(t, o.told())
		}
		hold(orders, "a")
		hold(orders, "b")
		require.NoError(t, s.Commit(soon(t)))
		assert.Equal(t, []Outcome{{ID: "a"}, {ID: "b"}}, o.told())

		hold(orders, "c")
		require.NoError(t, s.Rollback(soon(t)))
		assert.Equal(t, Outcome{ID: "c", Err: ErrRolledBack}, o.only(t))

		for to, cause := range map[Destination]error{orders: ErrFull, invoices: ErrNotFound} {
			hold(to, "d")
			require.ErrorIs(t, s.Commit(soon(t)), ErrRolledBack)
			err := o.only(t).Err
			assert.ErrorIs(t, err, ErrRolledBack)
			assert.ErrorIs(t, err, cause)
		}

		hold(orders, "e")
		require.NoError(t, s.Close())
		assert.ErrorIs(t, o.only(t).Err, ErrRolledBack)
		require.NoError(t, n.Close())
		assert.Empty(t, o.told())
	})
}

func TestCallbackOfAnUnsureCommitIsToldItsRealOutcome(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, sync := startSlow(t, newDisk(), queues(QueueConfig{}, "orders"))
		s, o := transacted(t, home), newOutcomes()
		require.NoError(t, s.Send(soon(t), orders, named("a"), o.option()))
		require.ErrorIs(t, s.Commit(within(t, time.Second)), ErrOutcomeUnknown)
		require.NoError(t, s.Rollback(soon(t)))
		require.Empty(t, o.told())
		sync <- nil
		assert.Equal(t, Outcome{ID: "a"}, o.only(t))
	})
}

func TestCloseWaitsForTheCallbacksOfAllThatItEnds(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n, o := start(t, Config{}), newOutcomes()
		slow := OnCompletion(func(_ context.Context, outcome Outcome) {
			time.Sleep(gracePeriod * 3 / 4)
			o <- outcome
		})
		for range 2 {
			_, err := n.SendAsync(soon(t), orders, named("waits for a home"), slow)
			require.NoError(t, err)
		}
		s := transacted(t, n)
		require.NoError(t, s.Send(soon(t), orders, named("uncommitted"), slow))
		require.NoError(t, n.Close())
		require.Len(t, o, 3)
		for _, outcome := range o.told() {
			assert.ErrorIs(t, outcome.Err, net.ErrClosed)
		}
		require.NoError(t, s.Close())
		time.Sleep(gracePeriod)
		assert.Empty(t, o.told())
	})
}

func TestCallbackMayCloseItsNode(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n, o := start(t, Config{Resources: queues(QueueConfig{}, "orders")}), newOutcomes()
		closes := OnCompletion(func(_ context.Context, outcome Outcome) {
			assert.NoError(t, n.Close())
			o <- outcome
		})
		for _, to := range []Destination{invoices, invoices, invoices, orders} {
			_, err := n.SendAsync(soon(t), to, named("a"), closes)
			require.NoError(t, err)
		}
		time.Sleep(gracePeriod)
		assert.Len(t, o.told(), 4)
	})
}

func TestCallbackThatPanicsIsLoggedAndStopsNoOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var logged strings.Builder
		logger := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelError}))
		n, o := start(t, Config{Resources: queues(QueueConfig{}, "orders"), Logger: logger}), newOutcomes()
		require.NoError(t, n.Send(soon(t), orders, named("a"), OnCompletion(func(context.Context, Outcome) { panic("on purpose") })))
		require.NoError(t, n.Send(soon(t), orders, named("b"), o.option()))
		assert.Equal(t, "b", o.only(t).ID)
		assert.Contains(t, logged.String(), "on purpose")
	})
}

func TestCallbackThatEndsItsGoroutineStopsNoOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n, o := start(t, Config{Resources: queues(QueueConfig{}, "orders")}), newOutcomes()
		require.NoError(t, n.Send(soon(t), orders, named("a"), OnCompletion(func(context.Context, Outcome) { runtime.Goexit() })))
		require.NoError(t, n.Send(soon(t), orders, named("b"), o.option()))
		assert.Equal(t, "b", o.only(t).ID)
	})
}

func TestSlowCallbackHoldsBackSendersButNotItself(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: queues(QueueConfig{}, "orders")})
		var called atomic.Int64
		count, resume := OnCompletion(func(context.Context, Outcome) { called.Add(1) }), make(chan struct{})
		require.NoError(t, n.Send(soon(t), orders, named("a"), OnCompletion(func(ctx context.Context, _ Outcome) {
			<-resume
			assert.NoError(t, n.Send(ctx, orders, named("from a callback"), count))
		})))
		synctest.Wait()
		for range callbackWindow {
			_, err := n.SendAsync(soon(t), orders, named("b"), count)
			require.NoError(t, err)
		}
		synctest.Wait()
		_, err := n.SendAsync(within(t, time.Second), orders, named("c"), count)
		require.ErrorIs(t, err, ErrFull)
		require.NoError(t, n.Send(soon(t), orders, named("has no callback")))
		require.Zero(t, called.Load())

		time.AfterFunc(time.Second, func() { close(resume) })
		require.NoError(t, n.Send(soon(t), orders, named("d"), count))
		synctest.Wait()
		assert.EqualValues(t, callbackWindow+2, called.Load())
	})
}

func TestCallbackCannotQueueCallbacksWithoutBound(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Resources: queues(QueueConfig{}, "orders")})
		nothing, failed := OnCompletion(func(context.Context, Outcome) {}), make(chan error)
		require.NoError(t, n.Send(soon(t), orders, named("a"), OnCompletion(func(ctx context.Context, _ Outcome) {
			var err error
			s := transacted(t, n)
			for i := 0; i <= maxCallbacks && err == nil; i++ {
				err = s.Send(ctx, orders, named("b"), nothing)
				assert.NoError(t, s.Rollback(ctx))
			}
			failed <- err
		})))
		assert.ErrorIs(t, <-failed, ErrFull)
	})
}

func TestCallbackIsToldOfARepeat(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{DedupWindow: time.Hour}, "orders"))
		o := newOutcomes()
		for range 2 {
			_, err := n.SendAsync(soon(t), orders, named("a"), o.option())
			require.NoError(t, err)
		}
		require.NoError(t, n.Send(soon(t), orders, named("b")))
		s := transacted(t, n)
		for _, id := range []string{"c", "b", "d"} {
			require.NoError(t, s.Send(soon(t), orders, named(id), o.option()))
		}
		require.NoError(t, s.Commit(soon(t)))
		assert.Equal(t, []Outcome{{ID: "a"}, {ID: "a", Repeat: true}, {ID: "c"}, {ID: "b", Repeat: true}, {ID: "d"}}, o.told())
	})
}
