package rpc_test

import (
	"context"
	"encoding/binary"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

var small = rpc.ServerConfig{Socket: socket.Config{MaxHandlers: 2}, MaxWaiting: 3}

// burst makes n calls at once that each take a second, and counts their codes.
func burst(t *testing.T, c *rpc.Client, n int) map[rpc.Code]int {
	var mu sync.Mutex
	var calling sync.WaitGroup
	codes, start := map[rpc.Code]int{}, time.Now()
	for range n {
		calling.Go(func() {
			_, err := sleep.Call(patient(t), c, time.Second)
			if err != nil {
				assertFailure(t, err, rpc.ResourceExhausted, "overloaded", true)
				assert.Zero(t, time.Since(start))
			}
			mu.Lock()
			defer mu.Unlock()
			codes[rpc.CodeOf(err)]++
		})
	}
	calling.Wait()
	return codes
}

func TestAnOverloadedServerRefusesAtOnce(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := serve(t, small)
		assert.Equal(t, map[rpc.Code]int{rpc.OK: 5, rpc.ResourceExhausted: 95}, burst(t, dial(t, rpc.ClientConfig{}, s), 100))
		assert.Equal(t, socket.Drops{Full: 95}, s.Stats().In.Dropped)
	})
}

func TestARefusedCallGoesToAnotherServer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		full := serve(t, small)
		c := dial(t, rpc.ClientConfig{}, full, serve(t, rpc.ServerConfig{}))
		assert.Equal(t, map[rpc.Code]int{rpc.OK: 100}, burst(t, c, 100))
		assert.NotZero(t, full.Stats().In.Dropped.Full)
	})
}

func TestARefusedStreamHasLostNoItem(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		refusing := serve(t, rpc.ServerConfig{Interceptors: []rpc.Interceptor{func(context.Context, *rpc.Call, func(context.Context) error) error {
			return rpc.Errorf(rpc.ResourceExhausted, "rate limit")
		}}})
		once := func(_ context.Context, send func(int) error) error {
			assert.NotZero(t, refusing.Stats().In.Delivered)
			return send(5)
		}
		total, err := sum.Call(patient(t), dial(t, rpc.ClientConfig{}, refusing, serve(t, rpc.ServerConfig{})), once)
		require.NoError(t, err)
		assert.Equal(t, 5, total)
		_, err = sum.Call(patient(t), dial(t, rpc.ClientConfig{}, refusing), rpc.Items(func(func(int) bool) { t.Error("an item was asked for") }))
		assertFailure(t, err, rpc.ResourceExhausted, "rate limit", true)
	})
}

func TestAClientKeepsToItsShareAndADealerIsHeldToIt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{MaxCallsPerPeer: 4})
		start := time.Now()
		assert.Equal(t, map[rpc.Code]int{rpc.OK: 12}, burst(t, dial(t, rpc.ClientConfig{}, s), 12))
		assert.Equal(t, 3*time.Second, time.Since(start))

		d := dialDealer(t, s)
		for range 5 {
			d.send(requestFor(t, sleep.Name, rpc.KindUnary, time.Second), "")
		}
		assert.Contains(t, d.recv().Error, "MaxCallsPerPeer")
		mustEcho(t, dial(t, rpc.ClientConfig{}, s))
		assert.Empty(t, d.recv().Error)
	})
}

func TestAPeersStreamsAndBytesAreBounded(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{MaxStreamsPerPeer: 1, MaxBytesPerPeer: 200_000})
		c, hold := dial(t, rpc.ClientConfig{}, s), rpc.Method[[]byte, int]{Name: "hold"}
		hold.Handle(s.Server, func(ctx context.Context, _ []byte) (int, error) { return 0, pause(ctx, time.Second) })
		for range count.Call(patient(t), c, -1) {
			assertFailure(t, errorOnly(collect(count.Call(patient(t), c, 1))), rpc.ResourceExhausted, "MaxStreamsPerPeer", true)
			break
		}
		synctest.Wait()
		large := make([]byte, 300_000)
		assert.NoError(t, errorOnly(collect(relay.Call(patient(t), c, rpc.Items(slices.Values([][]byte{large, large}))))), "each is alone")

		held := spawn(t, func() { assert.NoError(t, errorOnly(hold.Call(patient(t), c, large[:150_000]))) })
		synctest.Wait()
		assertFailure(t, errorOnly(hold.Call(patient(t), c, large[:150_000])), rpc.ResourceExhausted, "MaxBytesPerPeer", true)
		assertFailure(t, errorOnly(collect(relay.Call(patient(t), c, rpc.Items(slices.Values([][]byte{large}))))), rpc.ResourceExhausted, "MaxBytesPerPeer", false)
		mustEcho(t, c)
		<-held
		assert.NoError(t, errorOnly(hold.Call(patient(t), c, large)))
	})
}

func TestAMessageOverThePeersLimitFailsAndEndsNoConnection(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var ended atomic.Int32
		s := serve(t, rpc.ServerConfig{Socket: socket.Config{MaxMessageSize: 1000, OnEvent: func(e socket.Event) {
			if e.Kind == socket.Disconnected {
				ended.Add(1)
			}
		}}})
		c, large := dial(t, rpc.ClientConfig{}, s), strings.Repeat("x", 1000)
		assertFailure(t, errorOnly(echo.Call(patient(t), c, large)), rpc.ResourceExhausted, "MaxMessageSize of inproc", true)
		assertFailure(t, errorOnly(collect(relay.Call(patient(t), c, rpc.Items(slices.Values([][]byte{[]byte(large)}))))), rpc.ResourceExhausted, "MaxMessageSize", false)
		mustEcho(t, c)
		assert.Zero(t, ended.Load())

		require.NoError(t, c.Connect(serve(t, rpc.ServerConfig{}).addr))
		for range 4 {
			assert.NoError(t, errorOnly(echo.Call(patient(t), c, large)), "another server takes it")
		}
	})
}

func TestAFullServerStillReadsTheStreamsThatFillIt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{Socket: socket.Config{MaxHandlers: 1, QueueBytes: 10_000}})
		c := dial(t, rpc.ClientConfig{}, s)
		total, err := sum.Call(patient(t), c, func(_ context.Context, send func(int) error) error {
			for range 20 {
				spawn(t, func() { _, _ = echo.Call(t.Context(), c, strings.Repeat("x", 3000)) })
				synctest.Wait()
			}
			return send(7)
		})
		require.NoError(t, err)
		assert.Equal(t, 7, total)
	})
}

func TestAPeerThatSendsWithoutCreditIsDisconnected(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		causes := make(chan error, 10)
		s := serve(t, rpc.ServerConfig{Socket: socket.Config{OnEvent: func(e socket.Event) { causes <- e.Err }}})
		deaf := rpc.ClientStream[int, int]{Name: "deaf"}
		deaf.Handle(s.Server, func(ctx context.Context, _ iter.Seq2[int, error]) (int, error) { return 0, pause(ctx, time.Hour) })
		d := dialDealer(t, s)
		require.NoError(t, <-causes)
		d.send(requestFor(t, deaf.Name, rpc.KindClientStream, nil), "id-0", "")
		assert.Contains(t, d.recv().Error, "said hello")

		d.hello()
		d.send(requestFor(t, deaf.Name, rpc.KindClientStream, nil), "id-1", "")
		assert.Equal(t, codec.IntValue(256<<10), d.recv().Property("bytes"))
		for range 4 {
			d.send(nil, "id-1", string(make([]byte, 64<<10)), "+")
		}
		synctest.Wait()
		assert.Empty(t, causes)
		d.send(nil, "id-1", "x")
		assert.ErrorIs(t, <-causes, socket.ErrProtocol)
	})
}

// FuzzServerInput sends a server the messages in data, which ";" parts, and whose
// frames "|" parts.
func FuzzServerInput(f *testing.F) {
	envelope := func(m *codec.Message) string {
		data, err := codec.Marshal(m)
		require.NoError(f, err)
		return string(data)
	}
	cancel := &codec.Message{Type: "cancel"}
	cancel.SetProperty("call", codec.BytesValue([]byte("id-1")))
	open := "id-1||" + envelope(requestFor(f, relay.Name, rpc.KindBidiStream, nil))
	f.Add("id-1||" + envelope(requestFor(f, echo.Name, rpc.KindUnary, "a")) + ";" + envelope(cancel))
	f.Add(open + ";id-1|" + envelope(requestFor(f, "", "", []byte("a"))) + ";id-1|" + envelope(&codec.Message{Type: "end"}))
	f.Add(open + ";" + open + ";id-1|part|+;id-1|rest;|;")
	f.Fuzz(func(t *testing.T, data string) {
		testenv.Bubble(t, func(t *testing.T) {
			s := serve(t, rpc.ServerConfig{})
			d := dialDealer(t, s)
			d.hello()
			for message := range strings.SplitSeq(data, ";") {
				d.send(nil, strings.Split(message, "|")...)
				synctest.Wait()
			}
			mustEcho(t, dial(t, rpc.ClientConfig{}, s))
		})
	})
}

func TestAClientThatKeepsToMaxCallsPerPeerIsNeverRefused(t *testing.T) {
	s := serveAt(t, anyTCP, rpc.ServerConfig{MaxCallsPerPeer: 1, MaxBytesPerPeer: 1})
	c := dial(t, rpc.ClientConfig{}, s)
	var calling sync.WaitGroup
	for range 2 {
		calling.Go(func() {
			for range 2000 {
				assert.NoError(t, errorOnly(sleep.Call(t.Context(), c, time.Microsecond)))
			}
		})
	}
	calling.Wait()
}

func TestAbandonedCallsGiveUpTheirRoomWithinALimitOfTheirOwn(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{MaxCallsPerPeer: 1})
		deaf := rpc.ServerStream[int, int]{Name: "deaf"}
		deaf.Handle(s.Server, func(_ context.Context, _ int, send func(int) error) error {
			defer time.Sleep(time.Second)
			return send(0)
		})
		c := dial(t, rpc.ClientConfig{}, s)
		abandon := func() {
			for _, err := range deaf.Call(patient(t), c, 0) {
				assert.NoError(t, err)
				break
			}
		}
		abandon()
		mustEcho(t, c)
		abandon()
		assertFailure(t, errorOnly(echo.Call(patient(t), c, "")), rpc.ResourceExhausted, "MaxCallsPerPeer", true)
		time.Sleep(2 * time.Second)
		abandon()
	})
}

func TestMetadataIsBoundedOnBothSides(t *testing.T) {
	s, c := pair(t)
	md, request := rpc.Metadata{}, requestFor(t, echo.Name, rpc.KindUnary, "a")
	for i := range 129 {
		assert.NoError(t, errorOnly(echo.Call(patient(t), c, "a", rpc.WithMetadata(md))))
		md.Set(strconv.Itoa(i), "")
		request.SetProperty(strconv.Itoa(i), codec.BoolValue(true))
	}
	assertFailure(t, errorOnly(echo.Call(patient(t), c, "a", rpc.WithMetadata(md))), rpc.InvalidArgument, "more than 128 entries", true)
	d := dialDealer(t, s)
	d.send(request, "")
	assert.Contains(t, d.recv().Error, "more than 128 entries")
}

// slowDealer returns a dealer that reads only a little until it receives.
func slowDealer(t *testing.T, s server) dealer {
	d := dialDealerWith(t, socket.Config{QueueMessages: 2, RedialMin: time.Hour}, s)
	d.hello()
	return d
}

func idOf(n int) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(n))) }

func cancelOf(n int) string {
	return string(callwire.Signal{Type: callwire.TypeCancel, Call: uint32(n)}.Marshal())
}

func TestACallerThatReadsNoSignalsIsDisconnected(t *testing.T) {
	lost := make(chan error, 1)
	s := serve(t, rpc.ServerConfig{Socket: socket.Config{OnEvent: func(e socket.Event) {
		if e.Kind == socket.Disconnected {
			lost <- e.Err
		}
	}}})
	began, up := make(chan struct{}, 1), rpc.ClientStream[int, int]{Name: "up"}
	up.Handle(s.Server, func(ctx context.Context, _ iter.Seq2[int, error]) (int, error) {
		began <- struct{}{}
		<-ctx.Done()
		return 0, nil
	})
	d, ctx := slowDealer(t, s), patient(t)
	request, err := codec.Marshal(requestFor(t, up.Name, rpc.KindClientStream, 0))
	require.NoError(t, err)
	for i := range 200_000 { // each leaves a credit to be written, and no reply
		_ = d.Send(ctx, []byte(idOf(i)), nil, request)
		select {
		case err := <-lost:
			assert.ErrorIs(t, err, socket.ErrLimit)
			return
		case <-began:
			_ = d.Send(ctx, []byte(cancelOf(i)))
		}
	}
	t.Error("the signals have no bound")
}

func TestABusyServerReadsAgainOnceItsRepliesHaveBeenRead(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{MaxWaiting: 2, Socket: socket.Config{MaxHandlers: 1, QueueMessages: 50}})
		started, d := await(s), slowDealer(t, s)
		d.send(requestFor(t, whoAreYou.Name, rpc.KindUnary, struct{}{}), idOf(0), "")
		running := <-started
		for i := 1; s.Stats().In.Queued < 50; i++ {
			require.Less(t, i, 100_000, "the server's queue never filled")
			d.send(requestFor(t, echo.Name, rpc.KindUnary, "a"), idOf(i), "")
			synctest.Wait()
		}
		for err := error(nil); err == nil; {
			_, err = d.Recv(within(t, time.Second))
		}
		d.send(nil, cancelOf(0))
		synctest.Wait()
		assert.Error(t, running.Err())
	})
}

func TestOnlyTheFirstCallOfAQuickMethodThatBlocksDelaysOthers(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		poll := rpc.Method[bool, int]{Name: "poll"}
		poll.Handle(s.Server, func(ctx context.Context, block bool) (int, error) {
			if block {
				<-ctx.Done()
			}
			return 0, nil
		})
		var delays []time.Duration
		for range 5 {
			for range 100 {
				require.NoError(t, errorOnly(poll.Call(t.Context(), c, false)))
			}
			spawn(t, func() { _, _ = poll.Call(t.Context(), c, true) })
			synctest.Wait()
			start := time.Now()
			mustEcho(t, c)
			delays = append(delays, time.Since(start))
		}
		assert.Equal(t, []time.Duration{20 * time.Millisecond, 0, 0, 0, 0}, delays)
	})
}
