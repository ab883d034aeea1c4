package transport

import (
	"context"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func startDial(ctx context.Context, name string) func() (net.Conn, error) {
	wait := start(func() (net.Conn, error) { return Inproc{}.Dial(ctx, Endpoint{Scheme: "inproc", Address: name}) })
	synctest.Wait()
	return wait
}

func TestInprocDialWaitsForEachNewBinder(t *testing.T) {
	for range 2 { // a name must carry nothing from one bubble to the next
		testenv.Bubble(t, func(t *testing.T) {
			for range 2 {
				wait := startDial(t.Context(), "late")
				l := listen(t, "inproc://late")
				c, err := wait()
				require.NoError(t, err)
				requireCarries(t, c, accept(t, l))
				require.NoError(t, l.Close())
			}
		})
	}
	assert.Empty(t, names.inUse)
}

func TestInprocDialSaysThatNothingIsBound(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		wait := startDial(ctx, "absent")
		_, err := wait()
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "nothing is bound")
	})
	assert.Empty(t, names.inUse)
}

func TestInprocBindOutsideABubbleWakesNothingInIt(t *testing.T) {
	waiting, bound := make(chan struct{}), make(chan struct{})
	outside := start(func() (net.Listener, error) {
		defer close(bound)
		<-waiting
		return Inproc{}.Listen(Endpoint{Scheme: "inproc", Address: "outside"})
	})
	testenv.Bubble(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		wait := startDial(ctx, "inside")
		close(waiting)
		<-bound
		cancel()
		_, err := wait()
		assert.ErrorIs(t, err, context.Canceled)
	})
	l, err := outside()
	require.NoError(t, err)
	assert.NoError(t, l.Close())
}

func TestInprocBacklogIsBounded(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		l := listen(t, "inproc://busy")
		for range inprocBacklog {
			dial(t, "inproc://busy")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := startDial(ctx, "busy")()
		assert.ErrorContains(t, err, "not accepting")

		wait := startDial(t.Context(), "busy")
		accept(t, l)
		_, err = wait()
		assert.NoError(t, err)
	})
}

func TestInprocWriteStopsAtTheLimitUntilAMovedDeadline(t *testing.T) {
	data := noise()
	testenv.Bubble(t, func(t *testing.T) {
		a, b := newPipe("")
		began := time.Now()
		require.NoError(t, a.SetDeadline(began.Add(time.Second)))
		write := start(func() (int, error) { return a.Write(data) })
		synctest.Wait()
		require.NoError(t, a.SetDeadline(began.Add(time.Hour)))
		n, err := write()
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, queueLimit, n)
		assert.Equal(t, time.Hour, time.Since(began))

		require.NoError(t, b.Close())
		assert.Zero(t, b.in.buf, "Close gives the memory back")
	})
}

func TestInprocDoesNotAllocate(t *testing.T) {
	a, b := newPipe("")
	echo := start(func() (int64, error) { return io.Copy(b, b) })
	p := make([]byte, 64)
	// The race detector makes a pool drop one block in four, which for a
	// small message rounds down to nothing.
	allocs := testing.AllocsPerRun(1000, func() {
		_ = a.SetDeadline(time.Now().Add(time.Hour))
		_, _ = a.Write(p)
		_, _ = io.ReadFull(a, p)
	})
	require.NoError(t, a.Close())
	n, err := echo()
	require.NoError(t, err)
	assert.EqualValues(t, 1001*len(p), n)
	assert.Zero(t, allocs)
}

func BenchmarkInprocStream(b *testing.B) {
	const batch = 256 << 10
	from, to := newPipe("")
	readAll := start(func() (n int, err error) {
		for p := make([]byte, batch); err == nil; {
			n, err = to.Read(p)
		}
		return n, err
	})
	p := noise()[:batch]
	b.SetBytes(batch)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := from.Write(p); err != nil {
			b.Fatal(err)
		}
	}
	require.NoError(b, from.Close())
	_, err := readAll()
	require.ErrorIs(b, err, io.EOF)
}
