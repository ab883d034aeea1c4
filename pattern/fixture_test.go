package pattern_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	anyTCP    = "tcp://127.0.0.1:*"
	anyInproc = "inproc://*"
)

var defaults socket.Config

// eachTransport runs test with a wildcard endpoint of each transport.
func eachTransport(t *testing.T, test func(t *testing.T, endpoint string)) {
	for name, endpoint := range map[string]string{"tcp": anyTCP, "ipc": "ipc://*", "inproc": anyInproc} {
		t.Run(name, func(t *testing.T) { test(t, endpoint) })
	}
}

// patient returns a context that ends only if the test is stuck.
func patient(t testing.TB) context.Context { return within(t, 2*time.Minute) }

var within = testenv.Within

// waitUntil polls until done reports true, and fails if the test is stuck.
func waitUntil(t testing.TB, done func() bool) {
	t.Helper()
	for ctx := patient(t); !done(); time.Sleep(time.Millisecond) {
		require.NoError(t, ctx.Err(), "the condition never came true")
	}
}

// open makes a socket that is closed with the test, and whose counters must
// then add up.
func open[S pattern.Socket](t testing.TB, constructor func(socket.Config) S, cfg socket.Config) S {
	s := constructor(cfg)
	t.Cleanup(func() {
		assertBalanced(t, s.Stats())
		assert.NoError(t, s.Close())
		stats := s.Stats()
		assertBalanced(t, stats)
		assert.Zero(t, stats.Out.Queued+stats.Out.QueuedBytes+stats.In.Queued+stats.In.QueuedBytes)
	})
	return s
}

func assertBalanced(t testing.TB, stats socket.Stats) {
	flows := []socket.Flow{stats.Out, stats.In}
	for _, p := range stats.Peers {
		flows = append(flows, p.Out, p.In)
	}
	for _, f := range flows {
		assert.Equal(t, f.Accepted, f.Delivered+f.Queued+f.Dropped.Total(), "%+v", f)
	}
}

func bind(t testing.TB, s pattern.Socket, endpoint string) string {
	t.Helper()
	addr, err := s.Bind(endpoint)
	require.NoError(t, err)
	return addr
}

// link connects the clients to server one after another, and returns its address.
func link(t testing.TB, endpoint string, server pattern.Socket, clients ...pattern.Socket) string {
	t.Helper()
	addr := bind(t, server, endpoint)
	for _, c := range clients {
		join(t, addr, server, c)
	}
	return addr
}

// join connects client to server, and waits until each has the other.
func join(t testing.TB, addr string, server, client pattern.Socket) {
	t.Helper()
	servers, clients := len(client.Stats().Peers), len(server.Stats().Peers)
	require.NoError(t, client.Connect(addr))
	require.NoError(t, client.WaitPeers(patient(t), servers+1))
	require.NoError(t, server.WaitPeers(patient(t), clients+1))
}

type sender interface {
	Send(context.Context, ...[]byte) error
}

type receiver interface {
	Recv(context.Context) (socket.Msg, error)
}

func frames(parts ...string) [][]byte {
	out := make([][]byte, len(parts))
	for i, p := range parts {
		out[i] = []byte(p)
	}
	return out
}

func texts(m socket.Msg) []string {
	out := make([]string, len(m.Frames))
	for i, f := range m.Frames {
		out[i] = string(f)
	}
	return out
}

func send(t testing.TB, s sender, parts ...string) {
	t.Helper()
	require.NoError(t, s.Send(patient(t), frames(parts...)...))
}

func recv(t testing.TB, r receiver) socket.Msg {
	t.Helper()
	m, err := r.Recv(patient(t))
	require.NoError(t, err)
	return m
}

func expect(t testing.TB, r receiver, parts ...string) socket.Msg {
	t.Helper()
	m := recv(t, r)
	require.Equal(t, parts, texts(m))
	return m
}

// numbered returns a message body that starts with i and has at least size bytes.
func numbered(i, size int) []byte {
	b := make([]byte, max(size, 10))
	copy(b, strconv.Itoa(1e9+i))
	return b
}

func numberOf(body []byte) int {
	n, _ := strconv.Atoi(string(body[:10]))
	return n - 1e9
}

// sendNumbered sends the messages from and up to. It may run on any goroutine.
func sendNumbered(t testing.TB, s sender, from, to, size int) {
	ctx := patient(t)
	for i := from; i < to; i++ {
		if !assert.NoError(t, s.Send(ctx, numbered(i, size))) {
			return
		}
	}
}

func expectNumbered(t testing.TB, r receiver, from, to int) {
	t.Helper()
	ctx := patient(t)
	for i := from; i < to; i++ {
		m, err := r.Recv(ctx)
		require.NoError(t, err)
		require.Equal(t, i, numberOf(m.Frames[len(m.Frames)-1]))
	}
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

// serve runs rep.Serve until the test ends.
func serve(t testing.TB, rep *pattern.Rep, handler pattern.Handler) {
	spawn(t, func() { _ = rep.Serve(t.Context(), handler) })
}

func echo(_ context.Context, req socket.Msg) ([][]byte, error) { return req.Frames, nil }

// events records a socket's events.
type events chan socket.Event

func watch(cfg socket.Config) (socket.Config, events) {
	seen := make(events, 1000)
	cfg.OnEvent = func(e socket.Event) {
		select {
		case seen <- e:
		default:
		}
	}
	return cfg, seen
}

// next returns the next event of a kind, and skips the others.
func (seen events) next(t testing.TB, kind socket.EventKind) socket.Event {
	t.Helper()
	for stuck := patient(t).Done(); ; {
		select {
		case e := <-seen:
			if e.Kind == kind {
				return e
			}
		case <-stuck:
			require.FailNow(t, "no event", "waited for %q", kind)
		}
	}
}

// disconnects takes the events so far, and returns how many were Disconnected.
func (seen events) disconnects() (n int) {
	for len(seen) > 0 {
		if (<-seen).Kind == socket.Disconnected {
			n++
		}
	}
	return n
}
