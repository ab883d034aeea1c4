package pattern_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// takes returns a handler that answers with name, after a while if it is asked "slow".
func takes(d time.Duration, name string) pattern.Handler {
	return func(_ context.Context, m socket.Msg) ([][]byte, error) {
		if string(m.Frames[0]) == "slow" {
			time.Sleep(d)
		}
		return frames(name), nil
	}
}

func TestALeavingPeerFinishesItsRequestsAndIsGivenNoMore(t *testing.T) {
	for name, leave := range map[string]func(context.Context, *pattern.Rep, *pattern.Req, string) error{
		"Rep.Shutdown": func(ctx context.Context, rep *pattern.Rep, _ *pattern.Req, _ string) error { return rep.Shutdown(ctx) },
		"Rep.Unbind":   func(_ context.Context, rep *pattern.Rep, _ *pattern.Req, addr string) error { return rep.Unbind(addr) },
		"Req.Disconnect": func(_ context.Context, _ *pattern.Rep, req *pattern.Req, addr string) error {
			return req.Disconnect(addr)
		},
	} {
		for _, cfg := range []socket.Config{{}, {OmitRequestID: true}} {
			t.Run(name, func(t *testing.T) {
				testenv.Bubble(t, func(t *testing.T) {
					leaving, staying, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, cfg)
					addr := link(t, anyInproc, leaving, req)
					link(t, anyInproc, staying, req)
					serve(t, leaving, takes(time.Minute, "leaving"))
					serve(t, staying, takes(0, "staying"))
					slow := spawn(t, func() { ask(t, req, "slow", "leaving") })
					synctest.Wait()
					left := spawn(t, func() { assert.NoError(t, leave(patient(t), leaving, req, addr)) })
					synctest.Wait()

					start := time.Now()
					for range 4 {
						ask(t, req, "q", "staying")
						send(t, req, "lock-step")
						expect(t, req, "staying")
					}
					assert.Zero(t, time.Since(start))
					<-slow
					<-left
					synctest.Wait()
					assert.Len(t, req.Stats().Peers, 1)
				})
			})
		}
	}
}

func TestRequestsAfterThoseThatAGoAwayAcceptsGoToAnotherPeer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		req, rep := open(t, pattern.NewReq, defaults), open(t, pattern.NewRep, defaults)
		addr := bind(t, req, anyInproc)
		leaving := dialAsSkeinRep(t, addr)
		accepted := spawn(t, func() { ask(t, req, "first", "kept") })
		id := leaving.frame()
		late := spawn(t, func() { ask(t, req, "second", "second") })
		send(t, req, "lock-step")
		synctest.Wait()
		serve(t, rep, echo)
		require.NoError(t, rep.Connect(addr))

		leaving.goAway(1)
		<-late
		expect(t, req, "lock-step")
		leaving.send(id, "", "kept")
		<-accepted
	})
}

func TestALockStepReplyOutlivesUnbindAndDisconnect(t *testing.T) {
	for _, unbind := range []bool{true, false} {
		testenv.Bubble(t, func(t *testing.T) {
			rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults)
			addr := link(t, anyInproc, rep, req)
			send(t, req, "q")
			synctest.Wait()
			if unbind {
				require.NoError(t, rep.Unbind(addr))
			} else {
				require.NoError(t, req.Disconnect(addr))
			}
			time.Sleep(time.Second)
			expect(t, rep, "q")
			time.Sleep(time.Second)
			send(t, rep, "a")
			expect(t, req, "a")
			synctest.Wait()
			assert.Empty(t, rep.Stats().Peers)
		})
	}
}

func TestLeavingDoesNotWaitForWhatWillNeverCome(t *testing.T) {
	for name, start := range map[string]func(t *testing.T, req *pattern.Req) (context.Context, func() error){
		"a REP that nobody reads": func(t *testing.T, req *pattern.Req) (context.Context, func() error) {
			rep := open(t, pattern.NewRep, defaults)
			addr := link(t, anyInproc, rep, req)
			return patient(t), func() error { return rep.Unbind(addr) }
		},
		"a request with no deadline": func(t *testing.T, req *pattern.Req) (context.Context, func() error) {
			addr := link(t, anyInproc, open(t, pattern.NewRouter, defaults), req)
			return t.Context(), func() error { return req.Disconnect(addr) }
		},
		"a peer that answers no ping": func(t *testing.T, req *pattern.Req) (context.Context, func() error) {
			addr := bind(t, req, anyInproc)
			dialAs(t, addr, "REP")
			return patient(t), func() error { return req.Unbind(addr) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				req := open(t, pattern.NewReq, defaults)
				ctx, leave := start(t, req)
				began := time.Now()
				time.AfterFunc(time.Second, func() { assert.NoError(t, leave()) })
				_, err := req.Request(ctx, []byte("q"))
				assert.ErrorIs(t, err, socket.ErrPeerLost)
				assert.Equal(t, 6*time.Second, time.Since(began))
			})
		})
	}
}

func TestAShuttingDownRepEndsAnIdleStrangersConnectionAtOnce(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req, dealer := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults), open(t, pattern.NewDealer, defaults)
		link(t, anyInproc, rep, req, dealer)
		serve(t, rep, takes(time.Minute, "a"))
		slow := spawn(t, func() { ask(t, req, "slow", "a") })
		synctest.Wait()
		stopped := spawn(t, func() { assert.NoError(t, rep.Shutdown(patient(t))) })
		time.Sleep(time.Second)
		assert.Empty(t, dealer.Stats().Peers)
		<-slow
		<-stopped
	})
}

func TestAnIdempotentRequestThatEndsConnectionsIsRetriedWithinALimit(t *testing.T) {
	var runs atomic.Int32
	req, rep := open(t, pattern.NewReq, socket.Config{MaxMessageSize: 100}), open(t, pattern.NewRep, defaults)
	link(t, anyInproc, rep, req)
	serve(t, rep, func(context.Context, socket.Msg) ([][]byte, error) {
		runs.Add(1)
		return [][]byte{make([]byte, 200)}, nil
	})
	_, err := req.Idempotent().Request(patient(t), []byte("q"))
	assert.ErrorIs(t, err, socket.ErrPeerLost)
	assert.NotErrorIs(t, err, net.ErrClosed)
	assert.EqualValues(t, 4, runs.Load())
}
