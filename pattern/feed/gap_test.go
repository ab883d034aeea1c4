package feed_test

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/feed"
	"github.com/skeinmq/skein/socket"
)

// flood sets so many topics one after another, often enough to fill every queue and pipe on the way
// to a cramped subscriber. It returns the state that it leaves.
func flood(t *testing.T, p *feed.Publisher[int], topics int) map[string]int {
	state := map[string]int{}
	for i := range floodSize {
		state[topicOf(i%topics)] = i
		require.NoError(t, p.Set(t.Context(), topicOf(i%topics), i))
	}
	return state
}

const floodSize = 50_000

func TestASubscriberThatFallsBehindIsToldWhatItMissed(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := cramped
		cfg.Socket.Overflow = socket.KeepLatest // which is only for plain subscribers
		p, addr := publish(t, cfg, nil)
		s := follow(t, numbers, addr, cfg, "")
		expect(t, s, synced)
		state := flood(t, p, 100)
		// The very last updates are held back too, and so is all of one topic's life.
		require.NoError(t, p.Set(t.Context(), "brief", 1))
		require.NoError(t, p.Delete(t.Context(), "brief"))
		require.NoError(t, p.Delete(t.Context(), topicOf(7)))
		delete(state, topicOf(7))
		stats := p.Stats().Out
		assert.Equal(t, stats.Accepted, stats.Delivered+stats.Queued+stats.Dropped.Total())

		r := newReplica().receiveAll(t, s)
		assert.True(t, r.synced)
		assert.Equal(t, state, r.state)
		require.NotEmpty(t, r.gaps)
		assert.ErrorIs(t, r.gaps[0], feed.ErrBehind)
		assert.NotZero(t, r.missed)
		assert.Equal(t, uint64(floodSize+3), r.received+r.missed)
		assert.Equal(t, socket.Drops{Replaced: r.missed}, p.Stats().Out.Dropped)
	})
}

func TestMaxLagKeepsASlowSubscribersValuesFresh(t *testing.T) {
	for _, lag := range []int{1, 7, 100} {
		testenv.Bubble(t, func(t *testing.T) {
			const topics, updates = 5, 20_000
			p, addr := publish(t, defaults, nil)
			s := follow(t, numbers, addr, feed.Config{MaxLag: lag}, "")
			expect(t, s, synced)
			r := newReplica()
			for i := range updates {
				require.NoError(t, p.Set(t.Context(), topicOf(i%topics), i))
				if i%10 == 9 { // the subscriber is ten times slower
					synctest.Wait()
					u := recv(t, s)
					r.apply(u)
					require.True(t, u.Kind != feed.Set || i-u.Value <= 10*(lag+1), "at %d, with a lag of %d, came %+v", i, lag, u)
				}
			}
			r.receiveAll(t, s)
			assert.True(t, r.synced)
			assert.Equal(t, uint64(updates), r.received+r.missed)
		})
	}
}

func TestUnderWaitMaxLagHoldsThePublisherBack(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p, addr := publish(t, feed.Config{Socket: lossless}, numbered(1000))
		s := follow(t, numbers, addr, feed.Config{MaxLag: 10}, "")
		require.NoError(t, p.WaitSubscriber(t.Context(), "a"))
		var sent atomic.Int32
		done := make(chan error)
		go func() {
			for i := range 1000 {
				assert.NoError(t, p.Set(t.Context(), "a", i))
				sent.Add(1)
			}
			done <- p.Shutdown(t.Context())
		}()
		time.Sleep(time.Minute)
		assert.LessOrEqual(t, sent.Load(), int32(10))

		r := newReplica().receiveAll(t, s)
		require.NoError(t, <-done)
		assert.Len(t, r.state, 1001)
		assert.Equal(t, 999, r.state["a"])
		assert.Zero(t, r.missed)
	})
}

func TestNoUpdateOvertakesThoseThatAreDeferred(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		slow := new(cable)
		p, addr := publish(t, slow.over(cramped), nil)
		s := follow(t, numbers, addr, defaults, "")
		expect(t, s, synced)
		slow.perWrite.Store(int64(time.Millisecond))
		for i := range 200 {
			require.NoError(t, p.Set(t.Context(), topicOf(i), i))
			if i >= 100 {
				time.Sleep(time.Millisecond / 2)
			}
		}
		for next := 0; next < 200; {
			if u := recv(t, s); u.Kind == feed.Set {
				require.Equal(t, next, u.Value)
				next++
			}
		}
	})
}

func TestEveryCallerOfRecvGetsOneOfManyDeletions(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p, addr := publish(t, defaults, numbered(8))
		s := follow(t, numbers, addr, defaults, "")
		newReplica().sync(t, s)
		require.NoError(t, p.Close())
		_ = expectGap(t, s, feed.ErrDisconnected)

		var receiving sync.WaitGroup
		for range 10 { // for a gap, the deletions and a Synced
			receiving.Go(func() {
				_, err := s.Recv(within(t, time.Second))
				assert.NoError(t, err)
			})
		}
		slow, start := new(cable), time.Now()
		slow.perWrite.Store(int64(time.Millisecond))
		publishAt(t, numbers, addr, slow.over(defaults), nil)
		receiving.Wait()
		assert.Less(t, time.Since(start), time.Second)
	})
}

func TestUnderWaitNoSubscriberFallsBehind(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p, addr := publish(t, feed.Config{Socket: socket.Config{Overflow: socket.Wait, QueueMessages: 16}}, nil)
		s := follow(t, numbers, addr, cramped, "")
		expect(t, s, synced)
		ctx, accepted := within(t, time.Minute), 0
		for p.Set(ctx, "a", accepted) == nil {
			accepted++
		}
		require.ErrorIs(t, ctx.Err(), context.DeadlineExceeded)

		want := map[string]int{"a": accepted - 1} // the Set that failed changed nothing
		assert.Equal(t, &replica{state: want, received: uint64(accepted)}, newReplica().receiveAll(t, s))
		assert.Equal(t, want, newReplica().sync(t, follow(t, numbers, addr, defaults, "")).state)
	})
}

func TestAfterALostConnectionOnlyTheChangesCome(t *testing.T) {
	for name, silent := range map[string]bool{"closed": false, "silent": true} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				ctx, c := t.Context(), new(cable)
				p, addr := publish(t, defaults, map[string]int{"changed": 1, "gone": 2, "same": 3})
				s := follow(t, numbers, addr, c.over(defaults), "")
				newReplica().sync(t, s)

				c.cut(silent)
				for i := range 3 {
					require.NoError(t, p.Set(ctx, "changed", 10+i))
					require.NoError(t, p.Set(ctx, "new", 20+i))
				}
				require.NoError(t, p.Delete(ctx, "gone"))

				if cause := expectGap(t, s, feed.ErrDisconnected); silent {
					assert.ErrorIs(t, cause, socket.ErrTimeout)
				}
				expect(t, s,
					update{Kind: feed.Set, Topic: "changed", Value: 12, Missed: 2},
					update{Kind: feed.Set, Topic: "new", Value: 22, Missed: 2},
					deleted("gone"), synced)
				expectSilence(t, s)
			})
		})
	}
}

func TestASubscriberOutlivesItsPublisher(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p, addr := publish(t, defaults, map[string]int{"gone": 1})
		s := follow(t, numbers, addr, defaults, "")
		expect(t, s, set("gone", 1), synced)
		require.NoError(t, p.Set(t.Context(), "kept", 2))
		require.NoError(t, p.Shutdown(t.Context()))
		publishAt(t, numbers, addr, defaults, map[string]int{"kept": 3})
		time.Sleep(time.Minute) // the old publisher's updates still come first

		expect(t, s, set("kept", 2))
		_ = expectGap(t, s, feed.ErrDisconnected)
		_ = expectGap(t, s, feed.ErrRestarted)
		expect(t, s, set("kept", 3), deleted("gone"), synced)
	})
}

func TestASubscriberMovesToAnotherPublisher(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, first := publish(t, defaults, map[string]int{"a": 1})
		_, second := publish(t, defaults, map[string]int{"a": 2})
		s := follow(t, numbers, first, defaults, "")
		expect(t, s, set("a", 1), synced)
		require.ErrorContains(t, s.Connect(second), "a subscriber has one publisher")
		require.NoError(t, s.Connect(" "+first))

		require.NoError(t, s.Disconnect(first))
		require.NoError(t, s.Connect(second))
		_ = expectGap(t, s, net.ErrClosed)
		_ = expectGap(t, s, feed.ErrRestarted)
		expect(t, s, set("a", 2), synced)
	})
}

func TestShutdownWaitsUntilASlowSubscriberHasTheLastValues(t *testing.T) {
	for _, cfg := range []feed.Config{cramped, {MaxLag: 10}} {
		testenv.Bubble(t, func(t *testing.T) {
			p, addr := publish(t, cramped, nil)
			s := follow(t, numbers, addr, cfg, "")
			expect(t, s, synced)
			state := flood(t, p, 10_000)
			done := make(chan error, 1)
			go func() { done <- p.Shutdown(t.Context()) }()
			time.Sleep(time.Minute)
			require.Empty(t, done)
			require.ErrorIs(t, p.Set(t.Context(), "late", 1), net.ErrClosed)

			assert.Equal(t, state, newReplica().receiveAll(t, s).state)
			assert.NoError(t, <-done)
		})
	}
}

func TestAShutdownThatEndsEarlyCountsWhatWasDeferred(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p, addr := publish(t, cramped, nil)
		expect(t, follow(t, numbers, addr, cramped, ""), synced)
		flood(t, p, floodSize)
		synctest.Wait()
		queued := p.Stats().Out.Queued
		require.Greater(t, queued, uint64(1000))

		var unfinished *socket.ShutdownError
		require.ErrorAs(t, p.Shutdown(within(t, time.Second)), &unfinished)
		assert.InDelta(t, queued, unfinished.Unwritten, 16, "but for the batch that was written in part")
	})
}

func TestASubscriberWithTooMuchDeferredStartsAgain(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var ended error
		cfg := cramped
		cfg.Socket.MaxMessageSize, cfg.Socket.MaxMemory = 1<<10, 1<<20
		cfg.Socket.OnEvent = func(e socket.Event) { ended = cmp.Or(ended, e.Err) }
		p, addr := publish(t, cfg, nil)
		s := follow(t, numbers, addr, cramped, "")
		expect(t, s, synced)
		state := flood(t, p, floodSize)
		synctest.Wait()
		assert.ErrorIs(t, ended, socket.ErrLimit)

		r := newReplica().receiveAll(t, s)
		assert.True(t, r.synced)
		assert.Equal(t, state, r.state)
	})
}

func TestWhatASubscriberHasCaughtUpOnNoLongerCounts(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := cramped
		cfg.Socket.MaxMessageSize, cfg.Socket.MaxMemory = 1<<10, 1<<20
		p, addr := publish(t, cfg, nil)
		// The deferred updates of each take over half of the memory, but never at the same time.
		for range 2 {
			s := follow(t, numbers, addr, cramped, "")
			newReplica().sync(t, s)
			flood(t, p, 4000)
			require.NotErrorIs(t, errors.Join(newReplica().receiveAll(t, s).gaps...), feed.ErrDisconnected)
			require.NoError(t, s.Unsubscribe(""))
			synctest.Wait()
		}
		assert.Len(t, p.Stats().Peers, 2)
		assert.Zero(t, p.Stats().Out.Dropped.Disconnected)
	})
}
