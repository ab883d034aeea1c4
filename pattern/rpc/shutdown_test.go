package rpc_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

// ticks sends a number each second.
var ticks = rpc.ServerStream[int, int]{Name: "test.Ticks"}

func tick(ctx context.Context, n int, send func(int) error) (err error) {
	for i := 0; i < n && err == nil; i++ {
		if err = pause(ctx, time.Second); err == nil {
			err = send(i)
		}
	}
	return err
}

func TestEveryWayOfLeavingFinishesTheCallsInProgress(t *testing.T) {
	for name, leave := range map[string]func(context.Context, server, *rpc.Client) error{
		"Server.Shutdown":   func(ctx context.Context, s server, _ *rpc.Client) error { return s.Shutdown(ctx) },
		"Server.Unbind":     func(_ context.Context, s server, _ *rpc.Client) error { return s.Unbind(s.addr) },
		"Client.Disconnect": func(_ context.Context, s server, c *rpc.Client) error { return c.Disconnect(s.addr) },
		"Client.Shutdown":   func(ctx context.Context, _ server, c *rpc.Client) error { return c.Shutdown(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				servers, c := cluster(t, 2, rpc.ServerConfig{}, nil)
				var calling sync.WaitGroup
				for _, s := range servers {
					ticks.Handle(s.Server, tick)
				}
				for _, call := range []func(){
					func() { assert.NoError(t, errorOnly(sleep.Call(t.Context(), c, 30*time.Second))) },
					func() {
						got, err := collect(ticks.Call(t.Context(), c, 30))
						assert.NoError(t, err)
						assert.Len(t, got, 30)
					},
				} {
					for range servers {
						calling.Go(call)
						synctest.Wait()
					}
				}
				calling.Go(func() { assert.NoError(t, leave(patient(t), servers[0], c)) })
				synctest.Wait()
				if name == "Client.Shutdown" {
					assert.ErrorIs(t, errorOnly(echo.Call(patient(t), c, "")), net.ErrClosed)
				} else {
					assert.Equal(t, []int{1, 1, 1}, []int{who(t, c), who(t, c), who(t, c)})
				}
				calling.Wait()
				synctest.Wait()
				assert.Empty(t, servers[0].Stats().Peers)
			})
		})
	}
}

// A valve is a connection whose reads can be held up, as if the bytes were still on
// their way.
type valve struct {
	net.Conn
	open chan struct{} // reads wait for it once shut is set
	shut *atomic.Bool
}

func (v valve) Read(b []byte) (int, error) {
	n, err := v.Conn.Read(b)
	if v.shut.Load() {
		<-v.open
	}
	return n, err
}

// valveBefore returns a Dial whose connections to s are read through the valve.
func valveBefore(s server) (valve, func(ctx context.Context, network, address string) (net.Conn, error)) {
	held := valve{open: make(chan struct{}), shut: new(atomic.Bool)}
	return held, func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil || "tcp://"+address != s.addr {
			return conn, err
		}
		return valve{conn, held.open, held.shut}, nil
	}
}

func TestARequestThatCrossesTheGoAwayRunsOnceOnAnotherServer(t *testing.T) {
	var runs [2]atomic.Int32
	var servers [2]server
	for i := range servers {
		servers[i] = serveAt(t, anyTCP, rpc.ServerConfig{})
		whoAreYou.Handle(servers[i].Server, func(context.Context, struct{}) (int, error) { runs[i].Add(1); return i, nil })
	}
	held, dialer := valveBefore(servers[0])
	c := dial(t, rpc.ClientConfig{Socket: socket.Config{Probe: true, Dial: dialer}}, servers[:]...)
	assert.Equal(t, []int{0, 1}, []int{who(t, c), who(t, c)})

	held.shut.Store(true)
	stopped := spawn(t, func() { assert.NoError(t, servers[0].Shutdown(patient(t))) })
	<-servers[0].Draining()
	answered := spawn(t, func() { assert.Equal(t, 1, who(t, c)) })
	assert.Eventually(t, func() bool { return servers[0].Stats().In.Dropped.Closed == 1 }, time.Minute, time.Millisecond)
	close(held.open)
	<-answered
	<-stopped
	assert.Equal(t, []int32{1, 2}, []int32{runs[0].Load(), runs[1].Load()})
}

func TestASuccessorOnTheSameEndpointGetsCallsWhileTheOldServerFinishes(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		old, c := pair(t)
		slow := spawn(t, func() { assert.NoError(t, errorOnly(sleep.Call(patient(t), c, time.Minute))) })
		synctest.Wait()
		spawn(t, func() { assert.NoError(t, old.Shutdown(patient(t))) })
		synctest.Wait()
		start := time.Now()
		successor := serveAt(t, old.addr, rpc.ServerConfig{})
		mustEcho(t, c)
		assert.Less(t, time.Since(start), time.Second)
		<-slow
		time.Sleep(10 * time.Second)
		assert.Len(t, successor.Stats().Peers, 1)
	})
}

func TestACallerThatKnowsNoSignalsIsAnsweredNotHandled(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{})
		d := dialDealer(t, s)
		d.send(requestFor(t, sleep.Name, rpc.KindUnary, time.Second), "")
		synctest.Wait()
		stopped := spawn(t, func() { assert.NoError(t, s.Shutdown(patient(t))) })
		synctest.Wait()
		d.send(requestFor(t, echo.Name, rpc.KindUnary, ""), "")
		refusal := d.recv()
		assert.Equal(t, codec.StringValue("unavailable"), refusal.Property("error_code"))
		assert.Equal(t, codec.BoolValue(true), refusal.Property("rpc.unhandled"))
		assert.Empty(t, d.recv().Error)
		<-stopped
	})
}

func TestAnEndlessStreamEndsWithDrainingOrWithShutdownsContext(t *testing.T) {
	for _, watches := range []bool{true, false} {
		testenv.Bubble(t, func(t *testing.T) {
			s, c := pair(t)
			ticks.Handle(s.Server, func(ctx context.Context, _ int, _ func(int) error) error {
				if watches {
					<-s.Draining()
					return rpc.Errorf(rpc.Unavailable, "call again")
				}
				return pause(ctx, time.Hour)
			})
			ended := spawn(t, func() {
				assert.Equal(t, rpc.Unavailable, rpc.CodeOf(errorOnly(collect(ticks.Call(t.Context(), c, 0)))))
			})
			synctest.Wait()
			if err := s.Shutdown(within(t, time.Second)); watches {
				assert.NoError(t, err)
			} else {
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.ErrorContains(t, err, "cut off 1 of the calls")
			}
			<-ended
		})
	}
}

func TestCloseSaysSoIfAHandlerIgnoresItsContext(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		servers, c := cluster(t, 1, rpc.ServerConfig{}, func(context.Context, int) error { time.Sleep(7 * time.Second); return nil })
		require.Error(t, errorOnly(whoAreYou.Call(within(t, time.Second), c, struct{}{})))
		assert.ErrorContains(t, servers[0].Close(), "a handler is still running")
	})
}

func TestTheUnwrittenItemsOfALostCallerAreNoLoss(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{})
		d := slowDealer(t, s)
		for i := range 16 {
			d.send(requestFor(t, count.Name, rpc.KindServerStream, -1), idOf(i), "")
		}
		synctest.Wait()
		require.NoError(t, d.Close())
		synctest.Wait()
		assert.NotZero(t, s.Stats().Out.Dropped.Unwanted)
		assert.Zero(t, s.Stats().Out.Dropped.Disconnected)
	})
}

func TestAStreamThatIsRefusedAndThenSentAwayEndsWithTheRefusal(t *testing.T) {
	busy := serveAt(t, anyTCP, rpc.ServerConfig{Interceptors: []rpc.Interceptor{func(context.Context, *rpc.Call, nextFunc) error {
		return rpc.Errorf(rpc.ResourceExhausted, "busy")
	}}})
	leaving := serveAt(t, anyTCP, rpc.ServerConfig{})
	held, dialer := valveBefore(leaving)
	c := dial(t, rpc.ClientConfig{Socket: socket.Config{Dial: dialer}}, busy, leaving)
	require.NoError(t, leaving.WaitPeers(patient(t), 1))
	held.shut.Store(true)
	stopped := spawn(t, func() { assert.NoError(t, leaving.Shutdown(patient(t))) })
	<-leaving.Draining()
	ended := spawn(t, func() {
		assertFailure(t, errorOnly(collect(count.Call(patient(t), c, 1))), rpc.ResourceExhausted, "busy", true)
	})
	assert.Eventually(t, func() bool { return c.Stats().Out.Delivered == 2 }, time.Minute, time.Millisecond)
	close(held.open)
	<-ended
	<-stopped
}
