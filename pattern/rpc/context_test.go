package rpc_test

import (
	"context"
	"net"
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

// await has whoAreYou wait for its context to end, and returns the contexts of its calls.
func await(s server) <-chan context.Context {
	started := make(chan context.Context, 100)
	whoAreYou.Handle(s.Server, func(ctx context.Context, _ struct{}) (int, error) {
		started <- ctx
		<-ctx.Done()
		return 0, ctx.Err()
	})
	return started
}

func TestAHandlersContextEndsWithItsCall(t *testing.T) {
	for name, c := range map[string]struct {
		end            func(cancel func(), s server, c *rpc.Client)
		caller, inside error
		cause          string
	}{
		"deadline":      {func(func(), server, *rpc.Client) {}, context.DeadlineExceeded, context.DeadlineExceeded, "deadline"},
		"cancellation":  {func(cancel func(), _ server, _ *rpc.Client) { cancel() }, context.Canceled, context.Canceled, "by the caller"},
		"lost caller":   {func(_ func(), _ server, c *rpc.Client) { _ = c.Close() }, net.ErrClosed, context.Canceled, "connection ended"},
		"closed server": {func(_ func(), s server, _ *rpc.Client) { _ = s.Close() }, socket.ErrPeerLost, context.Canceled, "closed"},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				s, client := pair(t)
				started, start := await(s), time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				spawn(t, func() {
					_, err := whoAreYou.Call(ctx, client, struct{}{})
					assert.ErrorIs(t, err, c.caller)
					assert.NotErrorIs(t, err, rpc.ErrNotHandled)
				})
				inside := <-started
				derived, stop := context.WithCancel(inside)
				defer stop()
				deadline, _ := inside.Deadline()
				assert.Equal(t, time.Minute, deadline.Sub(start))

				c.end(cancel, s, client)
				<-derived.Done()
				assert.Equal(t, c.inside, inside.Err())
				assert.ErrorContains(t, context.Cause(derived), c.cause)
				assert.Equal(t, name == "deadline", time.Since(start) > 0)
				synctest.Wait()
			})
		})
	}
}

func TestAHandlerSeesTheDeadlineThoughItsCallersCancelComesFirst(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		started := await(s)
		_, err := whoAreYou.Call(within(t, time.Second+time.Microsecond), c, struct{}{}) // the server rounds that up
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		inside := <-started
		<-inside.Done()
		assert.Equal(t, context.DeadlineExceeded, inside.Err())
	})
}

func TestAContextThatIsNeverWaitedOnStillEnds(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		seen := make(chan error, 2)
		var kept context.Context
		method := rpc.Method[time.Duration, int]{Name: "poll"}
		method.Handle(s.Server, func(ctx context.Context, d time.Duration) (int, error) {
			time.Sleep(d)
			if d == 0 {
				kept = ctx
			}
			seen <- context.Cause(ctx)
			return 0, nil
		})
		_, err := method.Call(within(t, time.Second), c, 0)
		require.NoError(t, err)
		assert.NoError(t, <-seen)
		assert.Equal(t, context.Canceled, kept.Err(), "once the handler has returned")
		_, err = method.Call(within(t, time.Second), c, 2*time.Second)
		require.Error(t, err)
		assert.Equal(t, context.DeadlineExceeded, <-seen)
	})
}

func TestACallThatEndsWhileItWaitsForAHandlerIsNotRun(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var ran atomic.Int32
		servers, c := cluster(t, 1, rpc.ServerConfig{Socket: socket.Config{MaxHandlers: 1}}, func(context.Context, int) error { ran.Add(1); return nil })
		leaving, stock := dial(t, rpc.ClientConfig{}, servers[0]), dialDealer(t, servers[0])
		busy := spawn(t, func() { assert.NoError(t, errorOnly(sleep.Call(patient(t), c, time.Minute))) })
		synctest.Wait()

		expiring := requestFor(t, whoAreYou.Name, rpc.KindUnary, struct{}{})
		expiring.Timeout = time.Second
		stock.send(expiring, "")
		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		assert.ErrorIs(t, errorOnly(whoAreYou.Call(cancelled, c, struct{}{})), context.Canceled)
		time.AfterFunc(time.Second, func() { _ = leaving.Close() })
		assert.ErrorIs(t, errorOnly(whoAreYou.Call(t.Context(), leaving, struct{}{})), net.ErrClosed)
		<-busy

		reply := stock.recv()
		assert.Equal(t, codec.StringValue("deadline_exceeded"), reply.Property("error_code"))
		synctest.Wait()
		assert.Zero(t, ran.Load())
		assert.EqualValues(t, 2, servers[0].Stats().In.Dropped.Unwanted)
		who(t, c)
		assert.EqualValues(t, 1, ran.Load())
	})
}

func TestTimeSpentWaitingOnEitherSideComesOffTheDeadline(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		ctx, c := within(t, time.Minute), dial(t, rpc.ClientConfig{})
		want, _ := ctx.Deadline()
		s := serve(t, rpc.ServerConfig{Socket: socket.Config{MaxHandlers: 1}})
		whoAreYou.Handle(s.Server, func(ctx context.Context, _ struct{}) (int, error) {
			got, _ := ctx.Deadline()
			assert.WithinDuration(t, want, got, time.Millisecond)
			return int(time.Until(got).Round(time.Second).Seconds()), nil
		})
		other := dial(t, rpc.ClientConfig{}, s)
		slept := spawn(t, func() { assert.NoError(t, errorOnly(sleep.Call(patient(t), other, 30*time.Second))) })
		time.AfterFunc(10*time.Second, func() { assert.NoError(t, c.Connect(s.addr)) })
		left, err := whoAreYou.Call(ctx, c, struct{}{})
		require.NoError(t, err)
		assert.Equal(t, 30, left)
		<-slept
	})
}
