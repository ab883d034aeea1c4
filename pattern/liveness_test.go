package pattern_test

import (
	"io"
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
	"github.com/skeinmq/skein/transport"
)

var beating = socket.Config{HeartbeatInterval: time.Second, HeartbeatTimeout: time.Second, QueueMessages: 4}

// listenWire returns an inproc address, and a function that accepts a bare
// connection there.
func listenWire(t *testing.T) (addr string, accept func() wire) {
	endpoint, err := transport.ParseBind(anyInproc)
	require.NoError(t, err)
	l, err := transport.Inproc{}.Listen(endpoint)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return "inproc://" + l.Addr().String(), func() wire {
		conn, err := l.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return wire{duplex.Adapt(conn), t}
	}
}

func TestHeartbeatsFindAVanishedPeerAndTheSocketRedials(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg, seen := watch(beating)
		push := open(t, pattern.NewPush, cfg)
		addr, accept := listenWire(t)
		require.NoError(t, push.Connect(addr))
		accept().shake(zmtp.Greeting{}, zmtp.Metadata{SocketType: "PULL"})
		start := time.Now()
		assert.ErrorIs(t, seen.next(t, socket.Disconnected).Err, socket.ErrTimeout)
		assert.Equal(t, 2*time.Second, time.Since(start))

		accept().shake(zmtp.Greeting{}, zmtp.Metadata{SocketType: "PULL"})
		seen.next(t, socket.Connected)
	})
}

func TestPingsAreAnsweredAndTheirTimeToLiveIsKept(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg, seen := watch(defaults)
		w := dialAs(t, bind(t, open(t, pattern.NewPull, cfg), anyInproc), "PUSH")
		w.put(zmtp.AppendCommand(nil, zmtp.Ping, []byte("\x00\x0acontext")))
		assert.Equal(t, "\x04PONGcontext", w.frame())
		w.send("any frame lifts the time to live")
		time.Sleep(time.Minute)
		assert.Zero(t, seen.disconnects())

		w.put(zmtp.AppendPing(nil, time.Second))
		start := time.Now()
		assert.ErrorIs(t, seen.next(t, socket.Disconnected).Err, socket.ErrTimeout)
		assert.InDelta(t, 1.125, time.Since(start).Seconds(), 0.125)
	})
}

func TestASlowReceiverKeepsItsConnection(t *testing.T) {
	quiet := socket.Config{QueueMessages: 4}
	for name, c := range map[string]struct{ sender, receiver socket.Config }{
		"both ping": {beating, beating}, "sender pings": {beating, quiet}, "receiver pings": {quiet, beating},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				cfg, seen := watch(c.sender)
				push, pull := open(t, pattern.NewPush, cfg), open(t, pattern.NewPull, c.receiver)
				link(t, anyInproc, pull, push)
				sent := fill(push, 50_000)
				for i := range sent {
					time.Sleep(10 * time.Second)
					expectNumbered(t, pull, i, i+1)
				}
				assert.Zero(t, seen.disconnects())
			})
		})
	}
}

func TestAMessageMayTakeLongerThanTheHeartbeatTimeout(t *testing.T) {
	const size, piece = 10 << 20, 256 << 10
	t.Run("to arrive", func(t *testing.T) {
		testenv.Bubble(t, func(t *testing.T) {
			pull := open(t, pattern.NewPull, beating)
			w := dialAs(t, bind(t, pull, anyInproc), "PUSH")
			w.put(zmtp.AppendHeader(nil, 0, size))
			for range size / piece {
				time.Sleep(time.Second)
				w.put(make([]byte, piece))
			}
			assert.Len(t, recv(t, pull).Frames[0], size)
		})
	})
	t.Run("to leave", func(t *testing.T) {
		testenv.Bubble(t, func(t *testing.T) {
			push := open(t, pattern.NewPush, beating)
			w := dialAs(t, bind(t, push, anyInproc), "PULL")
			require.NoError(t, push.Send(t.Context(), make([]byte, size)))
			for taken := 0; push.Stats().Out.Delivered == 0; taken += piece {
				require.Less(t, taken, size, "the whole message was read, and is not counted as written")
				time.Sleep(time.Second)
				w.take(piece)
				synctest.Wait()
			}
			assert.Len(t, push.Stats().Peers, 1)
		})
	})
}

func TestAPeerThatNeverPingedIsSentNothingWhileItWaits(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		w := dialAs(t, bind(t, open(t, pattern.NewPull, socket.Config{QueueMessages: 1}), anyInproc), "PUSH")
		w.send("fills the queue")
		require.NoError(t, w.SetReadDeadline(time.Now().Add(time.Hour)))
		n, _ := w.Read(make([]byte, 1))
		assert.Zero(t, n, "a byte would draw a reset from a peer that has closed")
	})
}

func TestASilentClientIsDroppedWhileOthersConnect(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg, seen := watch(defaults)
		pull := open(t, pattern.NewPull, cfg)
		addr := bind(t, pull, anyInproc)
		start := time.Now()
		dialWire(t, addr)
		join(t, addr, pull, open(t, pattern.NewPush, defaults))
		assert.Zero(t, time.Since(start))

		assert.ErrorIs(t, seen.next(t, socket.Refused).Err, socket.ErrTimeout)
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
}

func TestRedialBacksOffWithJitterAndStartsOverAfterSuccess(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		push := open(t, pattern.NewPush, defaults)
		addr, accept := listenWire(t)
		require.NoError(t, push.Connect(addr))
		w := accept()
		pause := func() time.Duration {
			require.NoError(t, w.Close())
			start := time.Now()
			w = accept()
			return time.Since(start)
		}
		distinct := map[time.Duration]bool{}
		for want := 10 * time.Millisecond; len(distinct) < 15; want = min(2*want, 5*time.Second) {
			got := pause()
			require.True(t, got >= want/2 && got <= want, "paused %v, want up to %v", got, want)
			distinct[got] = true
		}
		w.shake(zmtp.Greeting{}, zmtp.Metadata{SocketType: "PULL"})
		require.NoError(t, push.WaitPeers(t.Context(), 1))
		assert.InDelta(t, 150, pause().Milliseconds(), 50, "after a connection that did not last")
		w.shake(zmtp.Greeting{}, zmtp.Metadata{SocketType: "PULL"})
		time.Sleep(time.Second)
		assert.Equal(t, 10*time.Millisecond, pause())
	})
}

func TestConnectedSocketsComeBackToAnInprocNameBoundAgain(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		first, second, push := open(t, pattern.NewPull, defaults), open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, defaults)
		addr := link(t, anyInproc, first, push)
		require.NoError(t, first.Close())
		synctest.Wait()
		bind(t, second, addr)
		send(t, push, "back")
		expect(t, second, "back")
	})
}

func TestDisconnectWritesWhatIsQueuedAndDoesNotRedial(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg, seen := watch(defaults)
		push, pull := open(t, pattern.NewPush, cfg), open(t, pattern.NewPull, defaults)
		addr := link(t, anyInproc, pull, push)
		sendNumbered(t, push, 0, 1000, 1000)
		require.NoError(t, push.Disconnect(" INPROC"+addr[len("inproc"):]))
		assert.ErrorIs(t, push.TrySend(nil), socket.ErrWouldBlock)
		expectNumbered(t, pull, 0, 1000)
		assert.ErrorIs(t, seen.next(t, socket.Disconnected).Err, net.ErrClosed)
		time.Sleep(time.Minute)
		assert.Empty(t, pull.Stats().Peers)
	})
}

func TestDisconnectGivesUpOnAPeerThatDoesNotRead(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg, seen := watch(socket.Config{QueueMessages: 4})
		push := open(t, pattern.NewPush, cfg)
		addr := link(t, anyInproc, open(t, pattern.NewPull, socket.Config{QueueMessages: 4}), push)
		fill(push, 50_000)
		require.NoError(t, push.Disconnect(addr))
		start := time.Now()
		seen.next(t, socket.Disconnected)
		assert.Equal(t, 5*time.Second, time.Since(start))
		assert.GreaterOrEqual(t, push.Stats().Out.Queued, uint64(4), "kept for another peer")
	})
}

func TestAWorkerLeavesAPipelineWithoutLoss(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		const total = 3000
		cfg, seen := watch(socket.Config{QueueMessages: 8})
		push, leaver, stayer := open(t, pattern.NewPush, socket.Config{QueueMessages: 8}), open(t, pattern.NewPull, cfg), open(t, pattern.NewPull, defaults)
		addr := link(t, endpoint, push, leaver, stayer)
		spawn(t, func() { sendNumbered(t, push, 0, total, 5000) })

		recv(t, leaver)
		require.NoError(t, leaver.Disconnect(addr))
		taken := 1
		for gone := false; ; {
			if _, err := leaver.TryRecv(); err == nil {
				taken++
			} else if gone {
				break
			} else {
				select {
				case <-leaver.Readable():
				case e := <-seen:
					gone = e.Kind == socket.Disconnected
				}
			}
		}
		for ; taken < total; taken++ {
			recv(t, stayer)
		}
		assert.Zero(t, push.Stats().Out.Dropped)
	})
}

func TestASenderFinishesItsWriteToASlowLeaverAndReroutesTheRest(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := socket.Config{QueueMessages: 4}
		push, leaver, stayer := open(t, pattern.NewPush, cfg), open(t, pattern.NewPull, cfg), open(t, pattern.NewPull, defaults)
		addr := link(t, anyInproc, push, leaver)
		sent := fill(push, 50_000)
		require.NoError(t, leaver.Disconnect(addr))
		require.NoError(t, stayer.Connect(addr))
		rerouted := receiveAll(stayer)
		assert.Len(t, rerouted, 4)
		time.Sleep(time.Hour)
		assert.Equal(t, series(0, sent), append(receiveAll(leaver), rerouted...))
	})
}

func TestUnbindFreesThePortAndEndsItsConnections(t *testing.T) {
	cfg, seen := watch(defaults)
	pull, push := open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, cfg)
	addr := link(t, anyTCP, pull, push)
	require.NoError(t, pull.Unbind(addr))
	assert.ErrorIs(t, seen.next(t, socket.Disconnected).Err, io.EOF)
	assert.Equal(t, addr, seen.next(t, socket.DialFailed).Peer.Endpoint)
	bind(t, pull, addr)
	seen.next(t, socket.Connected)
}
