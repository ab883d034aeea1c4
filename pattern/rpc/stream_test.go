package rpc_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

func TestStreamsOfManyWindowsArriveWholeAndInOrder(t *testing.T) {
	const n = 30_000
	for name, cfg := range map[string]socket.Config{"default": {}, "short queues": {QueueMessages: 4, QueueBytes: 64}} {
		t.Run(name, func(t *testing.T) {
			c := dial(t, rpc.ClientConfig{Socket: cfg}, serveAt(t, anyTCP, rpc.ServerConfig{Socket: cfg}))
			var calling sync.WaitGroup
			for _, n := range []int{0, 1, n} {
				calling.Go(func() {
					got, err := collect(count.Call(patient(t), c, n))
					assert.NoError(t, err)
					assert.True(t, slices.Equal(slices.Collect(below(n)), got))
				})
				calling.Go(func() {
					total, err := sum.Call(patient(t), c, rpc.Items(below(n)))
					assert.NoError(t, err)
					assert.Equal(t, n*(n-1)/2, total)
				})
			}
			calling.Wait()
		})
	}
}

func TestItemsAroundThePartSizeKeepTheirBytes(t *testing.T) {
	_, c := pair(t)
	var items [][]byte
	for _, parts := range []int{1, 2, 5} {
		for size := parts<<16 - 20; size < parts<<16; size++ {
			items = append(items, slices.Repeat([]byte{byte(size)}, size))
		}
	}
	got, err := collect(relay.Call(patient(t), c, rpc.Items(slices.Values(items))))
	require.NoError(t, err)
	assert.True(t, slices.EqualFunc(items, got, slices.Equal))
}

func fromChannel[T any](items <-chan T) rpc.Source[T] {
	return func(ctx context.Context, send func(T) error) error {
		for {
			select {
			case item, ok := <-items:
				if !ok {
					return nil
				}
				if err := send(item); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

func TestABidiStreamCanWaitForEachAnswer(t *testing.T) {
	c := dial(t, rpc.ClientConfig{}, serveAt(t, anyTCP, rpc.ServerConfig{}))
	next := make(chan []byte, 1)
	next <- []byte{0}
	for item, err := range relay.Call(patient(t), c, fromChannel(next)) {
		require.NoError(t, err)
		if item[0] == 200 {
			return
		}
		next <- []byte{item[0] + 1}
	}
	t.Fatal("the stream ended early")
}

func TestAStreamThatIsNotReadStopsItsSenderAndNoOtherCall(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		var sent, taken atomic.Int64
		down, up := rpc.ServerStream[int, []byte]{Name: "down"}, rpc.ClientStream[[]byte, int]{Name: "up"}
		down.Handle(s.Server, func(_ context.Context, _ int, send func([]byte) error) error {
			for send(make([]byte, 1000)) == nil {
				sent.Add(1000)
			}
			return nil
		})
		up.Handle(s.Server, func(ctx context.Context, _ iter.Seq2[[]byte, error]) (int, error) { return 0, pause(ctx, time.Hour) })
		const streams = 40 // together they have more credit than a peer's queue has room
		for range streams {
			spawn(t, func() {
				for range down.Call(t.Context(), c, 0) {
					<-t.Context().Done()
				}
			})
			spawn(t, func() {
				_, _ = up.Call(t.Context(), c, func(_ context.Context, send func([]byte) error) error {
					for send(make([]byte, 1000)) == nil {
						taken.Add(1000)
					}
					return nil
				})
			})
		}
		synctest.Wait()
		assert.InEpsilon(t, streams*256<<10, sent.Load(), 0.05)
		assert.InEpsilon(t, streams*256<<10, taken.Load(), 0.05)

		start := time.Now()
		mustEcho(t, c)
		assert.NoError(t, errorOnly(collect(count.Call(patient(t), c, 20_000))))
		assert.Zero(t, time.Since(start))
	})
}

func TestAReplyOvertakesAHugeItem(t *testing.T) {
	s, c := pair(t)
	const size = 32 << 20
	huge := rpc.ServerStream[int, []byte]{Name: "huge"}
	huge.Handle(s.Server, func(_ context.Context, _ int, send func([]byte) error) error {
		return errors.Join(send(nil), send(make([]byte, size)))
	})
	for item, err := range huge.Call(patient(t), c, 0) {
		require.NoError(t, err)
		if len(item) == 0 {
			for ctx := patient(t); s.Stats().Out.Accepted < 3; { // until the huge item is on its way
				require.NoError(t, pause(ctx, time.Millisecond))
			}
			mustEcho(t, c)
			assert.Less(t, c.Stats().In.DeliveredBytes, uint64(size/32))
		}
	}
}

func TestItemsComeBeforeTheErrorThatEndsTheirStream(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		method := rpc.ServerStream[string, any]{Name: "fail", Idempotent: true}
		var runs atomic.Int32
		method.Handle(s.Server, func(ctx context.Context, how string, send func(any) error) error {
			runs.Add(1)
			assert.NoError(t, send("a"))
			switch how {
			case "error":
				return rpc.Errorf(rpc.DataLoss, "torn")
			case "bad item":
				_, _ = send(func() {}), send("after the gap")
				return nil
			}
			return pause(ctx, time.Hour)
		})
		time.AfterFunc(time.Minute, func() { _ = s.Close() })
		for _, want := range []struct {
			how  string
			ctx  context.Context
			code rpc.Code
		}{{"error", patient(t), rpc.DataLoss}, {"bad item", patient(t), rpc.Internal}, {"wait", within(t, time.Second), rpc.DeadlineExceeded}, {"wait", patient(t), rpc.Unavailable}} {
			got, err := collect(method.Call(want.ctx, c, want.how))
			assert.Equal(t, []any{"a"}, got)
			assertFailure(t, err, want.code, "fail: ", false)
		}
		assert.EqualValues(t, 4, runs.Load(), "a stream that has begun is not retried")
	})
}

func TestAHandlerIsToldAtOnceThatItsCallerHasStopped(t *testing.T) {
	for _, how := range []string{"break", "cancel while busy", "panic"} {
		testenv.Bubble(t, func(t *testing.T) {
			s, c := pair(t)
			method, ended := rpc.ServerStream[int, int]{Name: "endless"}, make(chan error, 1)
			method.Handle(s.Server, func(_ context.Context, _ int, send func(int) error) (err error) {
				for err == nil {
					err = send(0)
				}
				ended <- err
				return err
			})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			func() {
				defer func() { assert.Equal(t, how == "panic", recover() != nil) }()
				for range method.Call(ctx, c, 0) {
					if how == "panic" {
						panic(how)
					} else if how != "break" {
						cancel()
						ended <- <-ended
					}
					break
				}
			}()
			assert.ErrorIs(t, <-ended, context.Canceled)
			assert.NoError(t, c.Shutdown(patient(t)), "no call is left open")
		})
	}
}

func TestAnUploadThatStopsShortNeverLooksWhole(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		method, ended := rpc.ClientStream[any, int]{Name: "upload"}, make(chan error)
		method.Handle(s.Server, func(_ context.Context, items iter.Seq2[any, error]) (int, error) {
			_, err := collect(items)
			ended <- err
			return 0, nil
		})
		ctx, cancel := context.WithCancel(t.Context())
		_, err := method.Call(ctx, c, func(_ context.Context, send func(any) error) error {
			defer cancel()
			return send(1)
		})
		assertFailure(t, err, rpc.Canceled, "upload", false)
		assert.ErrorIs(t, <-ended, context.Canceled)

		_, err = method.Call(t.Context(), c, func(_ context.Context, send func(any) error) error {
			return errors.Join(send(1), io.ErrUnexpectedEOF)
		})
		assertFailure(t, err, rpc.Unknown, "upload", false)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.ErrorIs(t, <-ended, context.Canceled)

		_, err = method.Call(t.Context(), c, func(ctx context.Context, _ func(any) error) error {
			return errorOnly(whoAreYou.Call(ctx, c, struct{}{})) // which is not handled
		})
		assertFailure(t, err, rpc.Unknown, "no method", false)
		assert.ErrorIs(t, <-ended, context.Canceled)

		assert.Panics(t, func() {
			_, _ = method.Call(t.Context(), c, func(context.Context, func(any) error) error { panic("source") })
		})
		assert.ErrorIs(t, <-ended, context.Canceled)

		_, err = method.Call(t.Context(), c, rpc.Items(slices.Values([]any{1, func() {}, 3})))
		assertFailure(t, err, rpc.InvalidArgument, "upload: invalid_argument: bad item", false)
		assert.ErrorIs(t, <-ended, context.Canceled)
	})
}

func TestAHandlerCanAnswerBeforeTheLastItem(t *testing.T) {
	s, c := pair(t)
	first := rpc.ClientStream[int, int]{Name: "second"}
	first.Handle(s.Server, func(_ context.Context, items iter.Seq2[int, error]) (n int, err error) {
		for range 2 {
			for n, err = range items {
				break
			}
		}
		return n, err
	})
	got, err := first.Call(patient(t), c, rpc.Items(below(-1)))
	require.NoError(t, err)
	assert.Equal(t, 1, got)
}

func TestASourceThatWaitsIsStoppedWhenItsCallEnds(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		early := rpc.ClientStream[int, int]{Name: "early"}
		early.Handle(s.Server, func(context.Context, iter.Seq2[int, error]) (int, error) { return 0, rpc.Errorf(rpc.Aborted, "no") })
		start, never := time.Now(), fromChannel[int](nil)
		assertFailure(t, errorOnly(early.Call(patient(t), c, never)), rpc.Aborted, "no", false)
		assertFailure(t, errorOnly(sum.Call(within(t, time.Second), c, never)), rpc.DeadlineExceeded, "test.Sum", false)
		time.AfterFunc(time.Second, func() { _ = s.Close() })
		assertFailure(t, errorOnly(sum.Call(patient(t), c, never)), rpc.Unavailable, "test.Sum", false)
		assert.Equal(t, 2*time.Second, time.Since(start))
	})
}

func TestABidiCallThatHasEndedTakesNoItemFromTheNext(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, c := pair(t)
		items := make(chan []byte)
		require.Error(t, errorOnly(collect(relay.Call(within(t, time.Second), c, fromChannel(items)))))
		time.AfterFunc(time.Second, func() {
			items <- []byte{1}
			close(items)
		})
		got, err := collect(relay.Call(patient(t), c, fromChannel(items)))
		require.NoError(t, err)
		assert.Equal(t, [][]byte{{1}}, got)
	})
}

func TestACallThatLostAnItemFailsWhateverItsHandlerReturns(t *testing.T) {
	s, c := pair(t)
	careless := rpc.BidiStream[int, any]{Name: "careless"}
	careless.Handle(s.Server, func(_ context.Context, items iter.Seq2[int, error], send func(any) error) error {
		for n := range items {
			if n == 1 {
				_ = send(func() {})
			}
		}
		return nil
	})
	call := func(item any) error {
		return errorOnly(collect(rpc.BidiStream[any, any]{Name: careless.Name}.Call(patient(t), c, rpc.Items(slices.Values([]any{item})))))
	}
	assertFailure(t, call("one"), rpc.InvalidArgument, "bad item", false)
	assert.Zero(t, s.Stats().HandlerFailures)
	assertFailure(t, call(1), rpc.Internal, "bad item", false)
	assert.EqualValues(t, 1, s.Stats().HandlerFailures)
}

func TestAHandlerCanReturnWhileItsGoroutineWaitsToSend(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		method := rpc.ServerStream[int, int]{Name: "leak"}
		method.Handle(s.Server, func(_ context.Context, _ int, send func(int) error) error {
			go func() {
				for err := send(0); err == nil; {
					err = send(0)
				}
			}()
			time.Sleep(time.Second)
			return nil
		})
		for range method.Call(patient(t), c, 0) {
			time.Sleep(2 * time.Second)
			assert.NoError(t, s.Shutdown(within(t, time.Second)), "the call has ended")
			break
		}
	})
}

func TestAnItemOfTheWrongTypeEndsItsCall(t *testing.T) {
	_, c := pair(t)
	_, err := rpc.ClientStream[string, int]{Name: sum.Name}.Call(patient(t), c, rpc.Items(slices.Values([]string{"one"})))
	assertFailure(t, err, rpc.InvalidArgument, "bad item", false)
	_, err = collect(rpc.ServerStream[int, string]{Name: count.Name}.Call(patient(t), c, -1))
	assertFailure(t, err, rpc.Internal, "bad item", false)
}

func TestSendFailsOnceItsHandlerHasReturned(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		method, kept := rpc.ServerStream[int, int]{Name: "leak"}, make(chan func(int) error, 1)
		method.Handle(s.Server, func(_ context.Context, _ int, send func(int) error) error {
			kept <- send
			return nil
		})
		require.NoError(t, errorOnly(collect(method.Call(patient(t), c, 0))))
		assert.ErrorIs(t, (<-kept)(1), context.Canceled)
	})
}

func TestASourceCanFailWhileItsGoroutineWaitsToSend(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		deaf := rpc.ClientStream[[]byte, int]{Name: "deaf"}
		deaf.Handle(s.Server, func(ctx context.Context, _ iter.Seq2[[]byte, error]) (int, error) { return 0, pause(ctx, time.Hour) })
		_, err := deaf.Call(patient(t), c, func(_ context.Context, send func([]byte) error) error {
			go func() { assert.Error(t, send(make([]byte, 1<<20))) }()
			synctest.Wait()
			return io.ErrUnexpectedEOF
		})
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		synctest.Wait()
	})
}

func TestAStreamEndsAtItsDeadlineWhateverItsHandlersContext(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{Interceptors: []rpc.Interceptor{func(ctx context.Context, _ *rpc.Call, next nextFunc) error {
			return next(context.WithoutCancel(ctx))
		}}})
		_, err := sum.Call(within(t, time.Second), dial(t, rpc.ClientConfig{}, s), fromChannel[int](nil))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NoError(t, s.Shutdown(within(t, time.Second)))
	})
}

func TestAServerThatIsTooSmallForCreditHasNoStreams(t *testing.T) {
	c := dial(t, rpc.ClientConfig{}, serve(t, rpc.ServerConfig{Socket: socket.Config{MaxMessageSize: 90}}))
	assertFailure(t, errorOnly(collect(count.Call(patient(t), c, 1))), rpc.Unimplemented, "has streams", true)
}
