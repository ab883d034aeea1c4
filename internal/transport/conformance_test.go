package transport

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/zmtp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// overflow is more than the buffers of any transport hold.
const overflow = 24 << 20

var (
	longAgo = time.Unix(1, 0)
	// noise is one frame, since WebSocket carries nothing but ZMTP.
	noise = sync.OnceValue(func() []byte {
		p := make([]byte, overflow)
		_, _ = rand.NewChaCha8([32]byte{}).Read(p)
		return frame(p)
	})
)

func frame[T string | []byte](body T) []byte { return zmtp.AppendMessage(nil, [][]byte{[]byte(body)}) }

func bind(tb testing.TB, s string) (Listener, error) {
	tb.Helper()
	ep, err := ParseBind(s)
	require.NoError(tb, err)
	l, err := Listen(tb.Context(), ep, Options{})
	if err == nil {
		tb.Cleanup(func() { _ = l.Close() })
	}
	return l, err
}

func listen(tb testing.TB, s string) Listener {
	tb.Helper()
	l, err := bind(tb, s)
	require.NoError(tb, err)
	return l
}

func dial(tb testing.TB, s string) Conn {
	tb.Helper()
	ep, err := ParseConnect(s)
	require.NoError(tb, err)
	ctx, cancel := context.WithCancel(tb.Context())
	defer cancel() // must not harm the connection
	c, err := Dial(ctx, ep, Options{})
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = c.Close() })
	return c
}

func accept(tb testing.TB, l Listener) Conn {
	tb.Helper()
	c, err := l.Accept()
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = c.Close() })
	return c
}

func connect(tb testing.TB, l Listener) (dialled, accepted Conn) {
	tb.Helper()
	return dial(tb, l.Endpoint().String()), accept(tb, l)
}

func requireCarries(t *testing.T, from, to Conn) {
	t.Helper()
	_, err := from.Write(frame("hello"))
	require.NoError(t, err)
	requireReads(t, to, frame("hello"))
}

func requireReads(t *testing.T, c Conn, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(c, got)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "got %.40q, want %.40q", got, want)
}

// start runs f in the background, and returns a way to wait for its result.
func start[T any](f func() (T, error)) func() (T, error) {
	var (
		wg  sync.WaitGroup
		v   T
		err error
	)
	wg.Go(func() { v, err = f() })
	return func() (T, error) { wg.Wait(); return v, err }
}

// startStuckWrite returns once a Write that cannot finish has begun. It takes
// the first byte from to.
func startStuckWrite(t *testing.T, from, to Conn) func() (int, error) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows takes a single write of any size without blocking")
	}
	wait := start(func() (int, error) { return from.Write(noise()) })
	_, err := io.ReadFull(to, make([]byte, 1))
	require.NoError(t, err)
	return wait
}

func startRead(c Conn) func() (int, error) {
	wait := start(func() (int, error) { return c.Read(make([]byte, 1)) })
	runtime.Gosched() // it usually blocks now; the tests hold either way
	return wait
}

func TestConformance(t *testing.T) {
	for name, open := range rigs {
		t.Run(name, func(t *testing.T) {
			for name, test := range listenerContract {
				t.Run(name, func(t *testing.T) { test(t, open(t)) })
			}
			for name, test := range connContract {
				t.Run(name, func(t *testing.T) {
					r := open(t)
					dialled, accepted := r.connect(t)
					test(t, dialled, accepted)
					dialled, accepted = r.connect(t)
					test(t, accepted, dialled)
				})
			}
			t.Run("wildcard binds differ", func(t *testing.T) {
				first, second := open(t), open(t)
				assert.NotEqual(t, first.at, second.at)
			})
		})
	}
}

// resumes reports whether c is usable after a deadline has passed.
func resumes(c Conn) bool {
	_, secure := find[*tlsConn](c)
	_, framed := c.(*wsConn)
	return !secure && !framed
}

var listenerContract = map[string]func(*testing.T, rig){
	"endpoint is canonical": func(t *testing.T, l rig) {
		ep, err := ParseConnect(l.at.String())
		require.NoError(t, err)
		assert.Equal(t, l.at, ep)
	},
	"second bind fails": func(t *testing.T, l rig) {
		_, err := Listen(t.Context(), l.at, Options{TLS: serverTLS()})
		assert.ErrorIs(t, err, errAddressInUse)
		l.dial(t)
	},
	"close ends accept": func(t *testing.T, l rig) {
		wait := start(l.Accept)
		runtime.Gosched()
		require.NoError(t, l.Close())
		_, err := wait()
		assert.ErrorIs(t, err, net.ErrClosed)
		c, err := l.Accept()
		assert.ErrorIs(t, err, net.ErrClosed)
		assert.Equal(t, Conn(nil), c)
		assert.ErrorIs(t, l.Close(), net.ErrClosed)
	},
	"close spares accepted connections and ends waiting ones": func(t *testing.T, l rig) {
		a, b := l.connect(t)
		waiting := l.dial(t)
		require.NoError(t, waiting.SetDeadline(time.Now().Add(10*time.Second)))
		require.NoError(t, l.Close())
		requireCarries(t, a, b)
		_, err := waiting.Read(make([]byte, 1))
		assert.Error(t, err)
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	},
	"cancelled dial fails": func(t *testing.T, l rig) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := Dial(ctx, l.at, l.client)
		assert.ErrorIs(t, err, context.Canceled)
	},
}

var connContract = map[string]func(t *testing.T, a, b Conn){
	"has addresses": func(t *testing.T, a, b Conn) {
		require.NotNil(t, a.RemoteAddr())
		assert.Equal(t, a.RemoteAddr().Network(), b.LocalAddr().Network())
		if a.RemoteAddr().Network() == "tcp" {
			assert.IsType(t, new(net.TCPAddr), a.RemoteAddr())
		}
	},
	"carries both ways at once and half-closes": func(t *testing.T, a, b Conn) {
		want := frame(noise()[:3<<20+1])
		echo := start(func() (int64, error) { defer b.Close(); return io.Copy(b, struct{ io.Reader }{b}) })
		write := start(func() (int, error) { defer func() { _ = a.CloseWrite() }(); return a.Write(want) })
		got, err := io.ReadAll(a)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, got))
		_, err = write()
		assert.NoError(t, err)
		_, err = echo()
		assert.NoError(t, err)
	},
	"half-close ends only one direction": func(t *testing.T, a, b Conn) {
		read := startRead(b)
		require.NoError(t, a.CloseWrite())
		_, err := read()
		assert.ErrorIs(t, err, io.EOF)
		_, err = a.Write(frame("x"))
		assert.Error(t, err)
		requireCarries(t, b, a)
	},
	"data written before close is readable": func(t *testing.T, a, b Conn) {
		_, err := a.Write(frame("last words"))
		require.NoError(t, err)
		require.NoError(t, a.Close())
		got, err := io.ReadAll(b)
		require.NoError(t, err)
		assert.Equal(t, frame("last words"), got)
	},
	"peer's close is the end of input even if it crosses our half-close": func(t *testing.T, a, b Conn) {
		_, err := b.Write(frame("last words"))
		require.NoError(t, err)
		require.NoError(t, a.CloseWrite())
		require.NoError(t, b.Close())
		got, err := io.ReadAll(a)
		require.NoError(t, err)
		assert.Equal(t, frame("last words"), got)
	},
	"close ends blocked and later calls": func(t *testing.T, a, b Conn) {
		write, read := startStuckWrite(t, a, b), startRead(a)
		require.NoError(t, a.Close())
		_, err := write()
		assert.ErrorIs(t, err, net.ErrClosed)
		_, err = read()
		assert.ErrorIs(t, err, net.ErrClosed)
		assert.ErrorIs(t, a.SetDeadline(longAgo), net.ErrClosed)
		assert.ErrorIs(t, a.CloseWrite(), net.ErrClosed)
		assert.ErrorIs(t, a.Close(), net.ErrClosed)
	},
	"peer's close ends a blocked write": func(t *testing.T, a, b Conn) {
		write := startStuckWrite(t, a, b)
		require.NoError(t, b.Close())
		_, err := write()
		assert.Error(t, err)
		assert.NotErrorIs(t, err, net.ErrClosed)
	},
	"deadline interrupts a read": func(t *testing.T, a, b Conn) {
		for _, deadline := range []time.Time{longAgo, time.Now().Add(5 * time.Millisecond)} {
			read := startRead(a)
			require.NoError(t, a.SetReadDeadline(deadline))
			_, err := read()
			assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
			if !resumes(a) {
				return
			}
			requireCarries(t, a, b)
			require.NoError(t, a.SetReadDeadline(time.Time{}))
			requireCarries(t, b, a)
		}
	},
	"interrupted write counts what the peer receives": func(t *testing.T, a, b Conn) {
		write := startStuckWrite(t, a, b)
		require.NoError(t, a.SetWriteDeadline(longAgo))
		n, err := write()
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		requireReads(t, b, noise()[1:n])
		if resumes(a) {
			require.NoError(t, a.SetWriteDeadline(time.Time{}))
			requireCarries(t, a, b)
		}
		require.NoError(t, a.Close())
		rest, _ := io.ReadAll(b)
		assert.Empty(t, rest)
	},
	"concurrent writes do not mix": func(t *testing.T, a, b Conn) {
		const writers, size = 4, 1 << 20
		for i := range byte(writers) {
			wait := start(func() (int, error) { return a.Write(frame(bytes.Repeat([]byte{i}, size))) })
			t.Cleanup(func() { _, err := wait(); assert.NoError(t, err) })
		}
		got := make([]byte, zmtp.FrameSize(size))
		for range writers {
			_, err := io.ReadFull(b, got)
			require.NoError(t, err)
			assert.Equal(t, size, bytes.Count(got[zmtp.MaxHeaderSize:], got[len(got)-1:]))
		}
	},
}
