package rpc_test

import (
	"context"
	"iter"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

func TestMain(m *testing.M) {
	if endpoint := os.Getenv(serverEnv); endpoint != "" {
		serveUntilInputEnds(endpoint)
		return
	}
	testenv.OverlapWaits()
	goleak.VerifyTestMain(m)
}

const (
	anyTCP    = "tcp://127.0.0.1:*"
	anyInproc = "inproc://*"
)

// The methods that every server from serve has.
var (
	echo  = rpc.Method[string, string]{Name: "test.Echo"}
	sleep = rpc.Method[time.Duration, struct{}]{Name: "test.Sleep"}
	// count sends the numbers below its argument, or has no end for a negative one.
	count = rpc.ServerStream[int, int]{Name: "test.Count"}
	sum   = rpc.ClientStream[int, int]{Name: "test.Sum"}
	relay = rpc.BidiStream[[]byte, []byte]{Name: "test.Relay"}
)

func handleAll(s *rpc.Server) {
	echo.Handle(s, func(_ context.Context, text string) (string, error) { return text, nil })
	sleep.Handle(s, func(ctx context.Context, d time.Duration) (struct{}, error) { return struct{}{}, pause(ctx, d) })
	count.Handle(s, func(_ context.Context, n int, send func(int) error) (err error) {
		for i := 0; i != n && err == nil; i++ {
			err = send(i)
		}
		return err
	})
	sum.Handle(s, func(_ context.Context, items iter.Seq2[int, error]) (total int, _ error) {
		for n, err := range items {
			if err != nil {
				return 0, err
			}
			total += n
		}
		return total, nil
	})
	relay.Handle(s, func(_ context.Context, items iter.Seq2[[]byte, error], send func([]byte) error) error {
		for item, err := range items {
			if err == nil {
				err = send(item)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// patient returns a context that ends only if the test is stuck.
func patient(t testing.TB) context.Context { return within(t, 2*time.Minute) }

var within = testenv.Within

// keep closes s with the test, and checks that its counters add up.
func keep[S interface {
	Close() error
	Stats() socket.Stats
}](t testing.TB, s S) S {
	t.Cleanup(func() {
		assert.NoError(t, s.Close())
		for _, f := range []socket.Flow{s.Stats().In, s.Stats().Out} {
			assert.Equal(t, f.Accepted, f.Delivered+f.Dropped.Total(), "%+v", f)
		}
	})
	return s
}

type server struct {
	*rpc.Server
	addr string
}

func serveAt(t testing.TB, endpoint string, cfg rpc.ServerConfig) server {
	t.Helper()
	s := keep(t, rpc.NewServer(cfg))
	handleAll(s)
	addr, err := s.Bind(endpoint)
	require.NoError(t, err)
	return server{s, addr}
}

func serve(t testing.TB, cfg rpc.ServerConfig) server { return serveAt(t, anyInproc, cfg) }

// dial returns a client that has connected to the servers, in their order.
func dial(t testing.TB, cfg rpc.ClientConfig, servers ...server) *rpc.Client {
	t.Helper()
	c := keep(t, rpc.NewClient(cfg))
	for i, s := range servers {
		require.NoError(t, c.Connect(s.addr))
		require.NoError(t, c.WaitPeers(patient(t), i+1))
	}
	return c
}

func pair(t testing.TB) (server, *rpc.Client) {
	s := serve(t, rpc.ServerConfig{})
	return s, dial(t, rpc.ClientConfig{}, s)
}

// whoAreYou is answered with the number of a server from cluster.
var whoAreYou = rpc.Method[struct{}, int]{Name: "test.Who"}

// cluster returns n servers and a client of them. Each server calls before, if that
// is not nil, as it handles whoAreYou.
func cluster(t testing.TB, n int, cfg rpc.ServerConfig, before func(ctx context.Context, i int) error) ([]server, *rpc.Client) {
	servers := make([]server, n)
	for i := range servers {
		servers[i] = serve(t, cfg)
		whoAreYou.Handle(servers[i].Server, func(ctx context.Context, _ struct{}) (int, error) {
			if before == nil {
				return i, nil
			}
			return i, before(ctx, i)
		})
	}
	return servers, dial(t, rpc.ClientConfig{}, servers...)
}

func who(t testing.TB, c *rpc.Client, options ...rpc.Option) int {
	t.Helper()
	i, err := whoAreYou.Call(patient(t), c, struct{}{}, options...)
	require.NoError(t, err)
	return i
}

func mustEcho(t testing.TB, c *rpc.Client) {
	t.Helper()
	got, err := echo.Call(patient(t), c, "hello")
	assert.NoError(t, err)
	assert.Equal(t, "hello", got)
}

// spawn runs f on a goroutine that the test waits for.
func spawn(t testing.TB, f func()) (done <-chan struct{}) {
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		f()
	}()
	t.Cleanup(func() { <-finished })
	return finished
}

func collect[T any](items iter.Seq2[T, error]) (all []T, last error) {
	for item, err := range items {
		last = err
		if err == nil {
			all = append(all, item)
		}
	}
	return all, last
}

func below(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i != n && yield(i); {
			i++
		}
	}
}

func errorOnly[T any](_ T, err error) error { return err }

// assertFailure checks an error's code, a part of its text, and whether it says that no
// handler has run.
func assertFailure(t testing.TB, err error, code rpc.Code, text string, unhandled bool) {
	t.Helper()
	assert.Equal(t, code, rpc.CodeOf(err), "%v", err)
	assert.ErrorContains(t, err, text)
	if unhandled {
		assert.ErrorIs(t, err, rpc.ErrNotHandled)
	} else {
		assert.NotErrorIs(t, err, rpc.ErrNotHandled)
	}
}

// A dealer speaks the protocol frame by frame, as a client in another language does.
type dealer struct {
	*pattern.Dealer
	t testing.TB
}

func dialDealer(t testing.TB, s server) dealer { return dialDealerWith(t, socket.Config{}, s) }

func dialDealerWith(t testing.TB, cfg socket.Config, s server) dealer {
	d := keep(t, pattern.NewDealer(cfg))
	require.NoError(t, d.Connect(s.addr))
	require.NoError(t, d.WaitPeers(patient(t), 1))
	return dealer{d, t}
}

// send sends frames, and then m if it is not nil.
func (d dealer) send(m *codec.Message, frames ...string) {
	d.t.Helper()
	var all [][]byte
	for _, f := range frames {
		all = append(all, []byte(f))
	}
	if m != nil {
		envelope, err := codec.Marshal(m)
		require.NoError(d.t, err)
		all = append(all, envelope)
	}
	require.NoError(d.t, d.Send(patient(d.t), all...))
}

// recv returns the envelope in the last frame of the next message.
func (d dealer) recv() *codec.Message {
	d.t.Helper()
	msg, err := d.Recv(patient(d.t))
	require.NoError(d.t, err)
	m, err := codec.Unmarshal(msg.Frames[len(msg.Frames)-1])
	require.NoError(d.t, err)
	return m
}

func (d dealer) hello() {
	m := &codec.Message{Type: "hello"}
	m.SetProperty("signals", codec.BoolValue(true))
	d.send(m)
}

func requestFor(t testing.TB, method string, kind rpc.Kind, value any) *codec.Message {
	m, err := codec.Object(value)
	require.NoError(t, err)
	m.Type = method
	m.SetProperty("rpc.kind", codec.StringValue(string(kind)))
	return m
}
