package zws

import (
	"bytes"
	"io"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zmtp"
)

var longAgo = time.Unix(1, 0)

func requireCarries(t *testing.T, from, to Conn) {
	t.Helper()
	_, err := from.Write(frame("hello"))
	require.NoError(t, err)
	requireReads(t, to, frame("hello"))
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

func TestAConnBehavesAsAStream(t *testing.T) {
	for name, open := range rigs {
		t.Run(name, func(t *testing.T) {
			r := open(t)
			for name, test := range connContract {
				t.Run(name, func(t *testing.T) {
					dialled, accepted := r.connect(t)
					test(t, dialled, accepted)
					dialled, accepted = r.connect(t)
					test(t, accepted, dialled)
				})
			}
		})
	}
}

var connContract = map[string]func(t *testing.T, a, b Conn){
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
	"deadline interrupts a read": func(t *testing.T, a, _ Conn) {
		read := startRead(a)
		require.NoError(t, a.SetReadDeadline(longAgo))
		_, err := read()
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
	},
	"interrupted write counts what the peer receives": func(t *testing.T, a, b Conn) {
		write := startStuckWrite(t, a, b)
		require.NoError(t, a.SetWriteDeadline(longAgo))
		n, err := write()
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		requireReads(t, b, noise()[1:n])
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

// violated returns a server's connection that has read a frame with a reserved bit, and
// its client's end, which has no buffer.
func violated(t *testing.T) (server Conn, client net.Conn) {
	near, client := net.Pipe()
	t.Cleanup(func() { _ = client.Close() })
	server = Transport{}.serve(duplex.Adapt(near)).(Conn)
	read := start(func() ([]byte, error) { return io.ReadAll(server) })
	_, err := io.WriteString(client, upgradeRequest+"\r\n"+string(clientFrame(0xC2, "\x00")))
	require.NoError(t, err)
	_, err = client.Read(make([]byte, 1000)) // the response
	require.NoError(t, err)
	_, err = read()
	require.ErrorContains(t, err, "reserved bit")
	return server, client
}

func TestCloseSends1002AfterAViolation(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		server, client := violated(t)
		require.NoError(t, server.Close())
		got, err := io.ReadAll(client)
		require.NoError(t, err)
		assert.Equal(t, "\x88\x02\x03\xea", string(got))
	})
}

func TestCloseDoesNotWaitForAPeerToReadItsCloseFrame(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		server, client := violated(t)
		began := time.Now()
		require.NoError(t, server.Close())
		assert.Zero(t, time.Since(began))
		time.Sleep(2 * answerTime)
		got, err := io.ReadAll(client)
		require.NoError(t, err)
		assert.Empty(t, got)
	})
}
