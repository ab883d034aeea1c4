package pattern_test

import (
	"context"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestABadEndpointIsNamed(t *testing.T) {
	push := open(t, pattern.NewPush, defaults)
	assert.EqualError(t, push.Connect("tcp://localhost"), `connect "tcp://localhost": no port: write tcp://localhost:5555`)
	_, err := push.Bind("udp://127.0.0.1:1")
	assert.ErrorContains(t, err, `bind "udp://127.0.0.1:1": `)
	_, err = push.Bind(bind(t, push, anyTCP))
	assert.Error(t, err, "the port is in use")
	assert.ErrorContains(t, push.Disconnect("inproc://never"), "no such endpoint")
}

func TestABadConfigFailsBindAndConnect(t *testing.T) {
	for field, cfg := range map[string]socket.Config{
		"QueueBytes":          {QueueBytes: -1},
		"Identity: it has":    {Identity: strings.Repeat("x", 256)},
		"Identity: it starts": {Identity: "\x00a"},
		"Overflow":            {Overflow: 99},
		"Report":              {Report: -1},
		"HeartbeatTimeout":    {HeartbeatTimeout: time.Second},
		"HeartbeatInterval":   {HeartbeatInterval: 5},
		"RedialMin":           {RedialMin: 2, RedialMax: 1},
		"MaxMemory":           {MaxMemory: 1, MaxMessageSize: 2},
	} {
		dealer := open(t, pattern.NewDealer, cfg)
		_, err := dealer.Bind(anyInproc)
		assert.ErrorContains(t, err, "Config."+field)
		assert.ErrorContains(t, dealer.Connect("inproc://a"), "Config."+field)
	}
}

func TestSendRefusesWhatNoPeerWouldTake(t *testing.T) {
	push := open(t, pattern.NewPush, socket.Config{MaxMessageSize: 10, MaxFrames: 2})
	assert.ErrorIs(t, push.Send(t.Context(), make([]byte, 6), make([]byte, 5)), socket.ErrLimit)
	assert.ErrorIs(t, push.Send(t.Context(), nil, nil, nil), socket.ErrLimit)
	assert.ErrorContains(t, push.Send(t.Context()), "at least one frame")
	assert.ErrorIs(t, open(t, pattern.NewSub, defaults).Subscribe(strings.Repeat("x", 1<<16)), socket.ErrLimit)
}

func TestACancelledContextAbandonsOnlyThatWait(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		cfg, seen := watch(defaults)
		a, b := open(t, pattern.NewPair, cfg), open(t, pattern.NewPair, defaults)
		link(t, endpoint, a, b)
		spawn(t, func() {
			for m, err := range b.Messages(t.Context()) {
				if err == nil {
					assert.NoError(t, b.Send(t.Context(), m.Frames...))
				}
			}
		})
		for range 20 {
			for range 3 { // after which the caller reads the connection itself
				send(t, a, "ping")
				expect(t, a, "ping")
			}
			_, err := a.Recv(within(t, time.Millisecond))
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Zero(t, seen.disconnects())
	})
}

func TestAnIdleSocketStillNoticesItsPeerLeaving(t *testing.T) {
	cfg, seen := watch(defaults)
	req, rep := open(t, pattern.NewReq, cfg), open(t, pattern.NewRep, defaults)
	link(t, anyTCP, rep, req)
	serve(t, rep, echo)
	for range 10 {
		ask(t, req, "q", "q")
	}
	require.NoError(t, rep.Close())
	seen.next(t, socket.Disconnected)
}

func TestAReceiverThatReadsItsOnlyPeerAlsoReceivesFromASecond(t *testing.T) {
	rep, first, second := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults), open(t, pattern.NewReq, defaults)
	addr := link(t, anyTCP, rep, first)
	serve(t, rep, echo)
	for range 100 {
		ask(t, first, "q", "q")
	}
	require.NoError(t, second.Connect(addr))
	ask(t, second, "q", "q")
	ask(t, first, "q", "q")
}

func TestCloseEndsWaitingCalls(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		dealer, req, rep := open(t, pattern.NewDealer, defaults), open(t, pattern.NewReq, defaults), open(t, pattern.NewRep, defaults)
		link(t, anyInproc, open(t, pattern.NewRouter, defaults), req)
		send(t, req, "unanswered")
		ctx := context.Background()
		calls := []func() error{
			func() error { return dealer.Send(ctx, nil) },
			func() error { _, err := dealer.Recv(ctx); return err },
			func() error { return dealer.WaitPeers(ctx, 1) },
			func() error { <-dealer.Readable(); _, err := dealer.TryRecv(); return err },
			func() error { _, err := req.Request(ctx, nil); return err },
			func() error { _, err := req.Recv(ctx); return err },
			func() error { return rep.Serve(ctx, echo) },
		}
		for i, call := range calls {
			spawn(t, func() { assert.ErrorIs(t, call(), net.ErrClosed, "waiting call %d", i) })
		}
		synctest.Wait()
		for _, s := range []pattern.Socket{dealer, req, rep} {
			require.NoError(t, s.Close())
			assert.ErrorIs(t, s.Connect("inproc://a"), net.ErrClosed)
			assert.ErrorIs(t, s.Shutdown(ctx), net.ErrClosed)
		}
		for i, call := range calls {
			assert.ErrorIs(t, call(), net.ErrClosed, "later call %d", i)
		}
	})
}

func TestConnectAndCloseRoundsLeaveNoDescriptorOrPeer(t *testing.T) {
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Skip("counting descriptors needs /proc")
		}
		return len(entries)
	}
	before := descriptors()
	pull := pattern.NewPull(defaults)
	// Unlike TCP, ipc uses up no ports.
	addr, ctx := bind(t, pull, "ipc://*"), patient(t)
	const rounds = 10_000
	for i := range rounds {
		push := pattern.NewPush(defaults)
		require.NoError(t, push.Connect(addr))
		if i%2 == 0 { // the others close in mid-handshake
			require.NoError(t, push.Send(ctx, nil))
			_, err := pull.Recv(ctx)
			require.NoError(t, err)
		}
		require.NoError(t, push.Close())
	}
	require.NoError(t, pull.Close())
	assert.LessOrEqual(t, descriptors(), before)
	assert.Empty(t, pull.Stats().Peers)
	assert.EqualValues(t, rounds/2, pull.Stats().In.Delivered)
}

func TestShutdownDeliversEverythingToASlowPeerThatPings(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		pull := open(t, pattern.NewPull, socket.Config{QueueMessages: 4, HeartbeatInterval: time.Millisecond, HeartbeatTimeout: time.Minute})
		push := open(t, pattern.NewPush, defaults)
		link(t, endpoint, pull, push)
		sendNumbered(t, push, 0, 1000, 4000)
		finished := spawn(t, func() { assert.NoError(t, push.Shutdown(patient(t))) })
		for i := 0; i < 1000; i += 50 {
			<-within(t, 2*time.Millisecond).Done() // a slow reader, and time for its pings
			expectNumbered(t, pull, i, i+50)
		}
		<-finished
		assert.ErrorIs(t, push.TrySend(nil), net.ErrClosed)
	})
}

func TestShutdownSaysHowManyMessagesWereNotWritten(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		push := open(t, pattern.NewPush, socket.Config{QueueMessages: 20})
		dialAs(t, bind(t, push, anyInproc), "PULL")
		sent := fill(push, 10_000)
		err := push.Shutdown(within(t, time.Second))

		var failure *socket.ShutdownError
		require.ErrorAs(t, err, &failure)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, sent-int(push.Stats().Out.Delivered), failure.Unwritten)
		assert.GreaterOrEqual(t, failure.Unwritten, 20)
	})
}

func TestShutdownReportsAPeerThatLeftWithoutReadingEverything(t *testing.T) {
	push := open(t, pattern.NewPush, defaults)
	w := dialAs(t, bind(t, push, anyTCP), "PULL")
	sendNumbered(t, push, 0, 10, 0)
	w.frame()
	finished := spawn(t, func() { assert.ErrorAs(t, push.Shutdown(patient(t)), new(*socket.ShutdownError)) })
	_, err := io.Copy(io.Discard, w.Conn) // until Shutdown has nothing left to offer another peer
	require.NoError(t, err)
	// A reset is all that a sender sees of a peer that closes with bytes unread.
	require.NoError(t, w.Conn.(*net.TCPConn).SetLinger(0))
	require.NoError(t, w.Close())
	<-finished
}

func TestShutdownWaitsForAPeerThatHasYetToBind(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		push, pull := open(t, pattern.NewPush, defaults), open(t, pattern.NewPull, defaults)
		require.NoError(t, push.Connect("inproc://late"))
		send(t, push, "last words")
		finished := spawn(t, func() { assert.NoError(t, push.Shutdown(patient(t))) })
		time.Sleep(time.Minute)
		bind(t, pull, "inproc://late")
		<-finished
		expect(t, pull, "last words")
	})
}

func TestSelectOverSocketsAndATimer(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		idle, pull, push := open(t, pattern.NewPull, defaults), open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, defaults)
		link(t, endpoint, pull, push)
		for range 10 {
			send(t, push, "by Recv")
			expect(t, pull, "by Recv")
			send(t, push, "by select")
			select {
			case <-pull.Readable():
				m, err := pull.TryRecv()
				require.NoError(t, err)
				assert.Equal(t, []string{"by select"}, texts(m))
			case <-idle.Readable():
				t.Fatal("an idle socket is readable")
			case <-time.After(time.Minute):
				t.Fatal("no socket became readable")
			}
		}
	})
}
