package pattern_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// mayDrop is the Config of a ROUTER that, like libzmq's, does not promise to keep every reply.
var mayDrop = socket.Config{Overflow: socket.DropNewest}

func TestRequestsInFlightAreBoundedUnlessThePeerDropsNoReply(t *testing.T) {
	for _, c := range []struct {
		router, req socket.Config
		inFlight    int
	}{{mayDrop, defaults, 400}, {mayDrop, socket.Config{MaxRequests: 450}, 450}, {defaults, defaults, 500}, {defaults, socket.Config{MaxRequests: 7}, 7}} {
		testenv.Bubble(t, func(t *testing.T) {
			router, req := open(t, pattern.NewRouter, c.router), open(t, pattern.NewReq, c.req)
			link(t, anyInproc, router, req)
			var asking sync.WaitGroup
			for range 500 {
				asking.Go(func() { ask(t, req, "q", "a") })
			}
			synctest.Wait()
			assert.EqualValues(t, c.inFlight, router.Stats().In.Accepted)
			for range 500 {
				require.NoError(t, answer(t, router, recv(t, router), "a"))
			}
			asking.Wait()
		})
	}
}

func TestAbandonedRequestsCountUntilAStrangerAnswersOrPassesThem(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := socket.Config{MaxRequests: 3}
		router, req := open(t, pattern.NewRouter, mayDrop), open(t, pattern.NewReq, cfg)
		link(t, anyInproc, router, req)
		var abandoned []socket.Msg
		for range 3 {
			_, err := req.Request(within(t, time.Second), []byte("q"))
			require.ErrorIs(t, err, context.DeadlineExceeded)
			abandoned = append(abandoned, recv(t, router))
		}
		for range 6 {
			spawn(t, func() { _, _ = req.Request(t.Context(), []byte("q")) })
		}
		queued := func() uint64 {
			synctest.Wait()
			return router.Stats().In.Queued
		}
		assert.EqualValues(t, 1, queued(), "there is always room for one")
		require.NoError(t, answer(t, router, abandoned[0], "late"))
		require.NoError(t, answer(t, router, abandoned[1], "late"))
		assert.EqualValues(t, 2, queued())
		require.NoError(t, answer(t, router, recv(t, router), "a"))
		assert.EqualValues(t, 3, queued())
	})
}

func TestARequestOverASkeinPeersLimitsIsNotSent(t *testing.T) {
	cfg, seen := watch(socket.Config{MaxMessageSize: 100, MaxFrames: 3})
	rep, req := open(t, pattern.NewRep, cfg), open(t, pattern.NewReq, defaults)
	link(t, anyInproc, rep, req)
	serve(t, rep, echo)
	for want, request := range map[string][][]byte{"MaxMessageSize of inproc": {make([]byte, 97)}, "MaxFrames of inproc": {nil, nil}} {
		_, err := req.Idempotent().Request(patient(t), request...)
		assert.ErrorIs(t, err, socket.ErrLimit)
		assert.ErrorContains(t, err, want)
	}
	ask(t, req, string(make([]byte, 96)), string(make([]byte, 96)))
	assert.Zero(t, seen.disconnects())
}

func TestATypedCallerIsToldOfAReplyThatIsTooLargeForEitherSide(t *testing.T) {
	limited := socket.Config{MaxMessageSize: 1000}
	for _, cfgs := range [][2]socket.Config{{limited, defaults}, {defaults, limited}} {
		rep, req := open(t, pattern.NewRep, cfgs[0]), open(t, pattern.NewReq, cfgs[1])
		link(t, anyInproc, rep, req)
		inner := pattern.HandleMessage(func(context.Context, *codec.Message) (*codec.Message, error) {
			return codec.Bytes(make([]byte, 1000)), nil
		})
		serve(t, rep, func(ctx context.Context, m socket.Msg) ([][]byte, error) {
			return inner(context.WithoutCancel(ctx), m)
		})
		_, err := req.RequestMessage(patient(t), codec.Text("q"))
		var remote *pattern.RemoteError
		require.ErrorAs(t, err, &remote)
		assert.Equal(t, "resource_exhausted", remote.Code)
		assert.EqualValues(t, 1, rep.Stats().HandlerFailures)
	}
}

func TestARequestThatExpiresWhileItWaitsForAHandlerIsNotRun(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req := open(t, pattern.NewRep, socket.Config{MaxHandlers: 1}), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, rep, req)
		var runs atomic.Int32
		start := time.Now()
		serve(t, rep, pattern.HandleMessage(func(ctx context.Context, _ *codec.Message) (*codec.Message, error) {
			deadline, _ := ctx.Deadline()
			assert.Equal(t, 2500*time.Millisecond, deadline.Sub(start))
			runs.Add(1)
			time.Sleep(time.Second)
			return nil, nil
		}))
		var asking sync.WaitGroup
		for range 10 {
			// The caller waits on, so only the header tells the server.
			asking.Go(func() { _, _ = req.RequestMessage(patient(t), &codec.Message{Timeout: 2500 * time.Millisecond}) })
		}
		asking.Wait()
		assert.EqualValues(t, 3, runs.Load())
	})
}

func TestEachAttemptSendsTheTimeThatIsLeft(t *testing.T) {
	for _, size := range []int{1, 1 << 20} {
		testenv.Bubble(t, func(t *testing.T) {
			req := open(t, pattern.NewReq, defaults)
			addr := bind(t, req, anyInproc)
			spawn(t, func() {
				_, _ = req.Idempotent().RequestMessage(within(t, time.Minute), codec.Bytes(make([]byte, size)))
			})
			for _, want := range []time.Duration{50 * time.Second, 40 * time.Second} {
				time.Sleep(10 * time.Second)
				rep := open(t, pattern.NewRep, defaults)
				require.NoError(t, rep.Connect(addr))
				m, err := rep.RecvMessage(patient(t))
				require.NoError(t, err)
				assert.Equal(t, want, m.Timeout)
				require.NoError(t, rep.Close())
			}
		})
	}
}

func TestARequestThatIsAbandonedBeforeItIsWrittenNeverIs(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		req := open(t, pattern.NewReq, defaults)
		addr := bind(t, req, anyInproc)
		stalled := dialAsSkeinRep(t, addr)
		spawn(t, func() { _, _ = req.Request(t.Context(), make([]byte, 2<<20)) })
		synctest.Wait()
		for range 3 {
			_, err := pattern.Call[int](within(t, time.Second), req, 0)
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		kept := spawn(t, func() { ask(t, req, "kept", "a") })
		synctest.Wait()
		for range 3 {
			stalled.frame()
		}
		id := stalled.frame()
		assert.Equal(t, []string{"", "kept"}, []string{stalled.frame(), stalled.frame()})
		assert.Equal(t, socket.Drops{Unwanted: 3}, req.Stats().Out.Dropped)

		stalled.goAway(2) // which has moved up to be the second
		stalled.send(id, "", "a")
		<-kept
	})
}

func TestRequestAvoidsAPeerThatTimesOut(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		req, hung, rep := open(t, pattern.NewReq, defaults), open(t, pattern.NewRouter, defaults), open(t, pattern.NewRep, defaults)
		link(t, anyInproc, req, hung, rep)
		serve(t, rep, echo)
		for range 100 {
			_, _ = req.Request(within(t, time.Second), []byte("q"))
		}
		assert.EqualValues(t, 3, hung.Stats().In.Accepted)
	})
}

func TestRequestsThatAStrangerHasLostLeaveRoomBesideALongOne(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		router, req := open(t, pattern.NewRouter, mayDrop), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, router, req)
		spawn(t, func() { _, _ = req.Request(t.Context(), []byte("long")) })
		recv(t, router)
		for range 500 {
			_, err := req.Request(within(t, time.Second), []byte("lost"))
			require.ErrorIs(t, err, context.DeadlineExceeded)
			recv(t, router)
		}
	})
}

func TestALockStepRequestTakesTheRoomOfOneThatIsAbandoned(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, socket.Config{MaxRequests: 1})
		link(t, anyInproc, rep, req)
		spawn(t, func() { _, _ = req.Request(within(t, time.Second), []byte("unanswered")) })
		recv(t, rep)
		send(t, req, "step")
		time.Sleep(2 * time.Second)
		assert.EqualValues(t, 2, rep.Stats().In.Accepted)
	})
}

func TestAGoAwayIsNotSentToAReqWhoseLimitItWouldPass(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, socket.Config{MaxMessageSize: 16})
		link(t, anyInproc, rep, req)
		serve(t, rep, func(_ context.Context, m socket.Msg) ([][]byte, error) {
			spawn(t, func() { assert.NoError(t, rep.Shutdown(patient(t))) })
			time.Sleep(time.Second)
			return m.Frames, nil
		})
		ask(t, req, "q", "q")
		synctest.Wait()
	})
}
