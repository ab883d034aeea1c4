//go:build unix

package pattern_test

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// tcpPair returns the two ends of a loopback connection. Both are closed when the test ends
// or is stuck, which gives a deadline in real time to a bubble that uses them.
func tcpPair(t *testing.T) (near, far net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	near, err = net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	far, err = l.Accept()
	require.NoError(t, err)
	context.AfterFunc(patient(t), func() {
		_ = near.Close()
		_ = far.Close()
	})
	return near, far
}

// Only a connection with a descriptor is corked, so this test uses real TCP inside a bubble.
// The bubble's clock stands still until the test sleeps, so every batch counts as quick. A
// batch fills the ROUTER's receive queue, so that its reader pauses and the bubble can idle.
func TestRepliesAreCorkedUntilTheirBatchEndsOrATimerFires(t *testing.T) {
	const batch = 3
	near, far := tcpPair(t)
	testenv.Bubble(t, func(t *testing.T) {
		router := open(t, pattern.NewRouter, socket.Config{
			QueueMessages: batch,
			Dial:          func(context.Context, string, string) (net.Conn, error) { return near, nil },
		})
		require.NoError(t, router.Connect("tcp://"+far.LocalAddr().String()))
		dealer := wire{duplex.Adapt(far), t}.shake(zmtp.Greeting{}, zmtp.Metadata{SocketType: "DEALER"})
		ask := func() {
			for range batch {
				dealer.send("hello")
			}
			synctest.Wait()
			require.EqualValues(t, batch, router.Stats().In.Queued)
		}
		answer := func() { send(t, router, texts(recv(t, router))...) }

		// The later of these batches are corked, and leave with no help from the timer.
		start := time.Now()
		for range 10 {
			ask()
			for range batch {
				answer()
			}
			for range batch {
				require.Equal(t, "hello", dealer.frame())
			}
		}

		// A batch also ends when the application finds nothing more to receive.
		ask()
		answer()
		recv(t, router)
		recv(t, router)
		require.EqualValues(t, 1, router.Stats().Out.Queued, "the reply was not corked")
		_, err := router.TryRecv()
		require.ErrorIs(t, err, socket.ErrWouldBlock)
		require.Zero(t, router.Stats().Out.Queued, "the reply outlasted its batch")
		require.Equal(t, "hello", dealer.frame())
		require.Zero(t, time.Since(start))

		ask()
		answer() // and then the application stalls, with two requests unread
		synctest.Wait()
		require.EqualValues(t, 1, router.Stats().Out.Queued, "the reply was not corked")
		time.Sleep(time.Millisecond)
		synctest.Wait()
		require.Zero(t, router.Stats().Out.Queued, "the reply is still corked")
		assert.Equal(t, "hello", dealer.frame())
	})
}
