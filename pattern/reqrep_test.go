package pattern_test

import (
	"context"
	"errors"
	"net"
	"runtime"
	"strconv"
	"sync"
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

// ask checks the reply to a request. It may run on any goroutine.
func ask(t testing.TB, req *pattern.Req, question, want string) {
	reply, err := req.Request(patient(t), []byte(question))
	if assert.NoError(t, err) {
		assert.Equal(t, []string{want}, texts(reply))
	}
}

// answer sends m back through router with its body replaced.
func answer(t testing.TB, router *pattern.Router, m socket.Msg, body string) error {
	m.Frames[len(m.Frames)-1] = []byte(body)
	return router.Send(patient(t), m.Frames...)
}

func TestLockStepRepliesReachOnlyTheirOwnRequester(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		rep, a, b := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults), open(t, pattern.NewReq, defaults)
		addr := bind(t, rep, endpoint)
		var asking sync.WaitGroup
		for name, req := range map[string]*pattern.Req{"a": a, "b": b} {
			require.NoError(t, req.Connect(addr))
			asking.Go(func() {
				var m socket.Msg
				for i := range 100 {
					body := []string{"", name, "", strconv.Itoa(i)}
					assert.NoError(t, req.Send(patient(t), frames(body...)...))
					assert.NoError(t, req.RecvInto(patient(t), &m))
					assert.Equal(t, body, texts(m))
				}
			})
		}
		for range 200 {
			require.NoError(t, rep.Send(t.Context(), recv(t, rep).Frames...))
		}
		asking.Wait()
	})
}

func TestLockStepOutOfTurnIsAnError(t *testing.T) {
	rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults)
	link(t, anyInproc, rep, req)
	_, err := req.Recv(t.Context())
	assert.ErrorIs(t, err, socket.ErrOutOfTurn)
	assert.ErrorIs(t, rep.Send(t.Context(), nil), socket.ErrOutOfTurn)
	send(t, req, "q")
	expect(t, rep, "q")
	_, err = rep.Recv(t.Context())
	assert.ErrorIs(t, err, socket.ErrOutOfTurn)
}

func TestALateLockStepReplyNeverPassesForTheNext(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, rep, req)
		timeOut := func() {
			_, err := req.Recv(within(t, time.Second))
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		send(t, req, "first")
		timeOut()
		send(t, rep, "answer to "+texts(recv(t, rep))[0])
		expect(t, req, "answer to first")

		send(t, req, "second")
		timeOut()
		send(t, req, "third")
		for range 2 {
			send(t, rep, "answer to "+texts(recv(t, rep))[0])
		}
		expect(t, req, "answer to third")
	})
}

func TestALateReplyToRequestIsDroppedAndCounted(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		router, req := open(t, pattern.NewRouter, defaults), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, router, req)
		_, err := req.Request(within(t, time.Second), []byte("first"))
		require.ErrorIs(t, err, context.DeadlineExceeded)

		asked := spawn(t, func() { ask(t, req, "second", "on time") })
		first, second := recv(t, router), recv(t, router)
		assert.Len(t, first.Frames[1], 4, "libzmq's correlating form")
		require.NoError(t, answer(t, router, first, "late"))
		require.NoError(t, answer(t, router, second, "on time"))
		<-asked
		assert.Equal(t, socket.Drops{Unwanted: 1}, req.Stats().In.Dropped)
	})
}

func TestRequestTakesTheReplyOnlyFromThePeerAsked(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		req := open(t, pattern.NewReq, socket.Config{Identity: "req"})
		asked, other := open(t, pattern.NewRouter, defaults), open(t, pattern.NewRouter, defaults)
		link(t, anyInproc, req, asked, other)
		done := spawn(t, func() { ask(t, req, "q", "right") })
		m := recv(t, asked)
		require.NoError(t, answer(t, other, m, "forged"))
		synctest.Wait()
		require.NoError(t, answer(t, asked, m, "right"))
		<-done
	})
}

func TestRequestWithoutIDsKeepsOneRequestPerConnection(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		router, req := open(t, pattern.NewRouter, defaults), open(t, pattern.NewReq, socket.Config{Identity: "r", OmitRequestID: true})
		link(t, anyInproc, router, req)
		var asking sync.WaitGroup
		for range 2 {
			asking.Go(func() { ask(t, req, "q", "a") })
		}
		for range 2 {
			assert.Equal(t, []string{"r||q"}, waiting(router))
			send(t, router, "r", "", "a")
		}
		asking.Wait()
	})
}

func TestConcurrentRequestsEachGetTheirOwnReply(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults)
		link(t, endpoint, rep, req)
		serve(t, rep, echo)
		var asking sync.WaitGroup
		for g := range 8 {
			asking.Go(func() {
				for i := range 50 * g {
					text := strconv.Itoa(g*1000 + i)
					ask(t, req, text, text)
				}
			})
		}
		asking.Wait()
	})
}

func TestServeRunsASecondHandlerWhileTheFirstWaitsForIt(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults)
		link(t, endpoint, rep, req)
		waits, releases := make(chan struct{}), make(chan struct{})
		serve(t, rep, func(_ context.Context, m socket.Msg) ([][]byte, error) {
			switch string(m.Frames[0]) {
			case "wait":
				close(waits)
				<-releases
			case "release":
				close(releases)
			}
			return m.Frames, nil
		})
		for range 200 {
			ask(t, req, "quick", "quick") // so that Serve expects the next to be
		}
		waited := spawn(t, func() { ask(t, req, "wait", "wait") })
		<-waits
		ask(t, req, "release", "release")
		<-waited
	})
}

// burst answers enough quick requests for Serve to expect more, and then times
// n requests that come at once and take a second each.
func burst(t *testing.T, dealer *pattern.Dealer, n int) time.Duration {
	for range 200 {
		send(t, dealer, "", "quick")
		expect(t, dealer, "", "quick")
	}
	start := time.Now()
	for range n {
		send(t, dealer, "", "slow")
	}
	for range n {
		expect(t, dealer, "", "slow")
	}
	return time.Since(start)
}

func sleepIfSlow(_ context.Context, m socket.Msg) ([][]byte, error) {
	if string(m.Frames[0]) == "slow" {
		time.Sleep(time.Second)
	}
	return m.Frames, nil
}

func TestOnlyTheFirstHandlerToBlockDelaysTheOthers(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, dealer := open(t, pattern.NewRep, defaults), open(t, pattern.NewDealer, defaults)
		link(t, anyInproc, rep, dealer)
		serve(t, rep, sleepIfSlow)
		assert.LessOrEqual(t, burst(t, dealer, 100), time.Second+20*time.Millisecond)
	})
}

func TestServeExpectsQuickHandlersAgainLongAfterASlowOne(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, dealer := open(t, pattern.NewRep, defaults), open(t, pattern.NewDealer, defaults)
		link(t, anyInproc, rep, dealer)
		serve(t, rep, sleepIfSlow)
		assert.Greater(t, burst(t, dealer, 2), time.Second, "one after another")
		assert.Equal(t, time.Second, burst(t, dealer, 2), "side by side")
		time.Sleep(time.Minute)
		assert.Greater(t, burst(t, dealer, 2), time.Second, "one after another again")
	})
}

func TestServeBoundsItsHandlers(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req := open(t, pattern.NewRep, socket.Config{MaxHandlers: 3}), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, rep, req)
		serve(t, rep, func(context.Context, socket.Msg) ([][]byte, error) {
			time.Sleep(time.Second)
			return nil, nil
		})
		start := time.Now()
		var asking sync.WaitGroup
		for range 12 {
			asking.Go(func() { ask(t, req, "q", "") })
		}
		asking.Wait()
		assert.Equal(t, 4*time.Second, time.Since(start))
	})
}

func TestServeSurvivesAndCountsFailedHandlers(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req := open(t, pattern.NewRep, socket.Config{MaxHandlers: 1, MaxMessageSize: 100}), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, rep, req)
		serve(t, rep, func(_ context.Context, m socket.Msg) ([][]byte, error) {
			switch string(m.Frames[0]) {
			case "error":
				return m.Frames, errors.New("no")
			case "panic":
				panic("no")
			case "exit":
				runtime.Goexit()
			case "large":
				return [][]byte{make([]byte, 101)}, nil
			}
			return m.Frames, nil
		})
		for _, how := range []string{"error", "panic", "exit", "large"} {
			_, err := req.Request(within(t, time.Second), []byte(how))
			assert.ErrorIs(t, err, context.DeadlineExceeded, how)
			ask(t, req, "fine", "fine")
		}
		assert.EqualValues(t, 4, rep.Stats().HandlerFailures)
	})
}

func TestServeSetsAsideAPeerThatDoesNotReadItsReplies(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := socket.Config{QueueMessages: 4, MaxHandlers: 1}
		rep, deaf, req := open(t, pattern.NewRep, cfg), open(t, pattern.NewDealer, cfg), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, rep, deaf, req)
		serve(t, rep, echo)
		sent := fill(deaf, 50_000, nil)
		ask(t, req, "others go on", "others go on")
		assert.Equal(t, series(0, sent), receiveAll(deaf))
	})
}

func TestRepDropsARequestWithNoDelimiter(t *testing.T) {
	rep, dealer := open(t, pattern.NewRep, defaults), open(t, pattern.NewDealer, defaults)
	link(t, anyTCP, rep, dealer)
	send(t, dealer, "no delimiter")
	send(t, dealer, "hop", "", "body")
	expect(t, rep, "body")
	send(t, rep, "reply")
	expect(t, dealer, "hop", "", "reply")
	assert.Equal(t, socket.Drops{Unwanted: 1}, rep.Stats().In.Dropped)
}

func TestShutdownLetsServeAnswerWhatItHasRead(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req := open(t, pattern.NewRep, socket.Config{MaxHandlers: 2}), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, rep, req)
		spawn(t, func() {
			assert.ErrorIs(t, rep.Serve(t.Context(), func(ctx context.Context, m socket.Msg) ([][]byte, error) {
				time.Sleep(time.Second)
				return m.Frames, ctx.Err()
			}), net.ErrClosed)
		})
		var asking sync.WaitGroup
		for range 5 {
			asking.Go(func() { ask(t, req, "q", "q") })
		}
		synctest.Wait()
		require.NoError(t, rep.Shutdown(patient(t)))
		asking.Wait()
	})
}

func TestRequestFailsOverOnlyIfItMayBeRetried(t *testing.T) {
	for _, idempotent := range []bool{false, true} {
		testenv.Bubble(t, func(t *testing.T) {
			req, dying, rep := open(t, pattern.NewReq, defaults), open(t, pattern.NewRouter, defaults), open(t, pattern.NewRep, defaults)
			link(t, anyInproc, req, dying, rep)
			serve(t, rep, echo)
			spawn(t, func() {
				recv(t, dying)
				assert.NoError(t, dying.Close())
			})
			start := time.Now()
			if idempotent {
				ask(t, req.Idempotent(), "q", "q")
			} else {
				_, err := req.Request(patient(t), []byte("q"))
				assert.ErrorIs(t, err, socket.ErrPeerLost)
			}
			assert.Zero(t, time.Since(start))
		})
	}
}

func TestRequestsDoNotWaitOnAPeerThatHasHalfClosed(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		req := open(t, pattern.NewReq, defaults)
		leaving := dialAs(t, bind(t, req, anyInproc), "REP")
		spawn(t, func() {
			synctest.Wait()
			assert.NoError(t, leaving.CloseWrite())
		})
		_, err := req.Request(within(t, time.Millisecond), make([]byte, 2<<20))
		assert.ErrorIs(t, err, socket.ErrPeerLost)
		assert.NotErrorIs(t, err, net.ErrClosed)
	})
}

func TestAnUntakenLockStepReplyIsCounted(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, rep, req)
		serve(t, rep, echo)
		for range 2 {
			send(t, req, "q")
			<-req.Readable()
		}
		require.NoError(t, req.Close())
		assert.Equal(t, socket.Drops{Unwanted: 1, Closed: 1}, req.Stats().In.Dropped)
	})
}

func TestUnwrittenRequestsGoToAnotherPeer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		req, rep := open(t, pattern.NewReq, defaults), open(t, pattern.NewRep, defaults)
		addr := bind(t, req, anyInproc)
		stalled := dialAs(t, addr, "REP")
		spawn(t, func() {
			_, err := req.Request(patient(t), make([]byte, 2<<20))
			assert.ErrorIs(t, err, socket.ErrPeerLost, "it was written in part")
		})
		synctest.Wait()
		behind := spawn(t, func() { ask(t, req, "behind", "behind") })
		send(t, req, "lock-step")
		synctest.Wait()
		require.NoError(t, stalled.Close())

		serve(t, rep, echo)
		require.NoError(t, rep.Connect(addr))
		<-behind
		expect(t, req, "lock-step")
		assert.Equal(t, socket.Drops{Partial: 1}, req.Stats().Out.Dropped)
	})
}

func TestRequestPrefersThePeerWithFewestInFlight(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		req, stuck, rep := open(t, pattern.NewReq, defaults), open(t, pattern.NewRouter, defaults), open(t, pattern.NewRep, defaults)
		link(t, anyInproc, req, stuck, rep)
		var served atomic.Int32
		serve(t, rep, func(ctx context.Context, m socket.Msg) ([][]byte, error) {
			served.Add(1)
			return echo(ctx, m)
		})
		for range 10 {
			spawn(t, func() { _, _ = req.Request(t.Context(), nil) })
			synctest.Wait()
		}
		assert.EqualValues(t, 9, served.Load())
	})
}
