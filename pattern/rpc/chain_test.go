package rpc_test

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
)

type nextFunc = func(context.Context) error

func retryOnce(ctx context.Context, _ *rpc.Call, next nextFunc) error {
	if next(ctx) == nil {
		return nil
	}
	return next(ctx)
}

// onEitherSide runs a test with the interceptors on a client, and then on a server.
func onEitherSide(t *testing.T, interceptors []rpc.Interceptor, test func(*testing.T, server, *rpc.Client)) {
	t.Run("client", func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{})
		test(t, s, dial(t, rpc.ClientConfig{Interceptors: interceptors}, s))
	})
	t.Run("server", func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{Interceptors: interceptors})
		test(t, s, dial(t, rpc.ClientConfig{}, s))
	})
}

func TestAnInterceptorCanRetryAUnaryCallAndHooksRunOnceInEach(t *testing.T) {
	var seen diary
	onEitherSide(t, []rpc.Interceptor{retryOnce, seen.values}, func(t *testing.T, s server, c *rpc.Client) {
		tries := 0
		whoAreYou.Handle(s.Server, func(context.Context, struct{}) (int, error) {
			tries++
			if tries == 1 {
				return 0, rpc.Errorf(rpc.Aborted, "again")
			}
			return tries, nil
		})
		assert.Equal(t, 2, who(t, c))
		assert.Len(t, seen.take(), 3, "two requests and a reply")
	})
}

func TestAStreamThatHasBegunIsNotRetried(t *testing.T) {
	onEitherSide(t, []rpc.Interceptor{retryOnce}, func(t *testing.T, s server, c *rpc.Client) {
		var runs atomic.Int32
		down, up := rpc.ServerStream[int, int]{Name: "down"}, rpc.ClientStream[int, int]{Name: "up"}
		down.Handle(s.Server, func(_ context.Context, _ int, send func(int) error) error {
			runs.Add(1)
			assert.NoError(t, send(1))
			return rpc.Errorf(rpc.Aborted, "again")
		})
		up.Handle(s.Server, func(context.Context, iter.Seq2[int, error]) (int, error) {
			runs.Add(1)
			return 0, rpc.Errorf(rpc.Aborted, "again")
		})
		got, err := collect(down.Call(patient(t), c, 0))
		assert.Equal(t, []int{1}, got)
		assertFailure(t, err, rpc.Aborted, "again", false)
		assertFailure(t, errorOnly(up.Call(patient(t), c, rpc.Items(below(3)))), rpc.Aborted, "again", false)
		assert.EqualValues(t, 2, runs.Load())
	})
}

func TestAnInterceptorCannotMakeUpASuccess(t *testing.T) {
	careless := func(ctx context.Context, call *rpc.Call, next nextFunc) error {
		if call.Method != echo.Name && call.Method != count.Name {
			_ = next(ctx)
		}
		return nil
	}
	onEitherSide(t, []rpc.Interceptor{careless}, func(t *testing.T, s server, c *rpc.Client) {
		whoAreYou.Handle(s.Server, func(context.Context, struct{}) (int, error) { return 0, rpc.Errorf(rpc.NotFound, "nobody") })
		assertFailure(t, errorOnly(whoAreYou.Call(patient(t), c, struct{}{})), rpc.NotFound, "nobody", false)
		assert.ErrorContains(t, errorOnly(echo.Call(patient(t), c, "a")), "had not called next")
		assert.ErrorContains(t, errorOnly(collect(count.Call(patient(t), c, 1))), "had not called next")
	})
}

// The memory of a call goes to the next one, so a handler that ran on would answer that.
func TestNextNeverOutlivesItsInterceptor(t *testing.T) {
	started, kept := make(chan struct{}), make(chan nextFunc, 1)
	impatient := func(ctx context.Context, _ *rpc.Call, next nextFunc) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		kept <- next
		go func() { _ = next(ctx) }()
		<-started
		return rpc.Errorf(rpc.Aborted, "too slow")
	}
	s := serve(t, rpc.ServerConfig{Interceptors: []rpc.Interceptor{impatient}})
	var returned atomic.Bool
	whoAreYou.Handle(s.Server, func(ctx context.Context, _ struct{}) (int, error) {
		defer returned.Store(true)
		close(started)
		<-ctx.Done()
		time.Sleep(20 * time.Millisecond) // a bubble's clock would not move while the call waits
		return 1, nil
	})
	assertFailure(t, errorOnly(whoAreYou.Call(patient(t), dial(t, rpc.ClientConfig{}, s), struct{}{})), rpc.Aborted, "too slow", false)
	assert.True(t, returned.Load())
	assert.ErrorContains(t, (<-kept)(t.Context()), "after its interceptor had returned")
}

func TestACallThatHasRunOnceIsNeverSaidToBeUnhandled(t *testing.T) {
	for name, idempotent := range map[string]bool{"retried by an interceptor": false, "retried by the client": true} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				cfg, method := rpc.ClientConfig{}, rpc.Method[int, int]{Name: "crash", Idempotent: idempotent}
				if !idempotent {
					cfg.Interceptors = []rpc.Interceptor{retryOnce}
				}
				crashing, lacking := serve(t, rpc.ServerConfig{}), serve(t, rpc.ServerConfig{})
				method.Handle(crashing.Server, func(ctx context.Context, _ int) (int, error) {
					go crashing.Close()
					return 0, pause(ctx, time.Hour)
				})
				_, err := method.Call(patient(t), dial(t, cfg, crashing, lacking), 0)
				require.EqualValues(t, 1, crashing.Stats().In.Delivered)
				assertFailure(t, err, rpc.Unimplemented, "no method", false)
			})
		})
	}
}

func TestAnotherCallsErrorDoesNotMakeOneThatHasRunLookUnhandled(t *testing.T) {
	s, other := pair(t)
	unhandled := errorOnly(whoAreYou.Call(patient(t), other, struct{}{}))
	for _, interceptor := range []rpc.Interceptor{
		func(ctx context.Context, _ *rpc.Call, next nextFunc) error { return errors.Join(next(ctx), unhandled) },
		func(ctx context.Context, call *rpc.Call, next nextFunc) error {
			call.OnReceive(func(any) error { return unhandled })
			return next(ctx)
		},
	} {
		c := dial(t, rpc.ClientConfig{Interceptors: []rpc.Interceptor{interceptor}}, s)
		for _, err := range []error{errorOnly(echo.Call(patient(t), c, "a")), errorOnly(collect(count.Call(patient(t), c, 1)))} {
			assertFailure(t, err, rpc.Unimplemented, "no method", false)
			assert.ErrorIs(t, err, unhandled)
		}
	}
	assert.ErrorIs(t, unhandled, rpc.ErrNotHandled)
}
