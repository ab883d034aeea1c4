package pattern_test

import (
	"context"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// A wire is a bare connection, for the bytes that no real socket would send.
type wire struct {
	duplex.Conn
	t testing.TB
}

func dialWire(t testing.TB, addr string) wire {
	t.Helper()
	endpoint, err := transport.ParseConnect(addr)
	require.NoError(t, err)
	table, err := scheme.NewTable(socket.Config{}, zws.Options{})
	require.NoError(t, err)
	builtIn, err := table.Find(endpoint)
	require.NoError(t, err)
	conn, err := builtIn.Dial(patient(t), endpoint)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return wire{duplex.Adapt(conn), t}
}

func opening(g zmtp.Greeting, meta zmtp.Metadata) []byte {
	g.Mechanism = "NULL"
	return zmtp.AppendCommand(g.Append(nil), zmtp.Ready, meta.Append(nil))
}

// dialAs connects and shakes hands as a socket of the given type.
func dialAs(t testing.TB, addr, socketType string) wire {
	t.Helper()
	return dialWire(t, addr).shake(zmtp.Greeting{}, zmtp.Metadata{SocketType: socketType})
}

// dialAsSkeinRep is dialAs for a REP that says that it knows signals.
func dialAsSkeinRep(t testing.TB, addr string) wire {
	t.Helper()
	hello := callwire.Signal{Type: callwire.TypeHello, Hello: callwire.Hello{Signals: true}}
	return dialWire(t, addr).shake(zmtp.Greeting{}, zmtp.Metadata{SocketType: "REP", Hello: string(hello.Marshal())})
}

func (w wire) goAway(accepted uint64) {
	w.send(string(callwire.Signal{Type: callwire.TypeGoAway, Accepted: accepted}.Marshal()))
}

func (w wire) shake(g zmtp.Greeting, meta zmtp.Metadata) wire {
	w.t.Helper()
	w.put(opening(g, meta))
	w.take(zmtp.GreetingSize)
	require.Contains(w.t, w.frame(), zmtp.Ready)
	return w
}

func (w wire) put(b []byte) {
	w.t.Helper()
	_, err := w.Write(b)
	require.NoError(w.t, err)
}

func (w wire) send(parts ...string) { w.put(zmtp.AppendMessage(nil, frames(parts...))) }

func (w wire) take(n int) []byte {
	w.t.Helper()
	b := make([]byte, n)
	_, err := io.ReadFull(w, b)
	require.NoError(w.t, err)
	return b
}

func (w wire) frame() (body string) {
	w.t.Helper()
	head := w.take(2)
	if head[0]&zmtp.Long != 0 {
		head = append(head, w.take(zmtp.MaxHeaderSize-2)...)
	}
	_, size, _ := zmtp.ParseHeader(head)
	return string(w.take(int(size)))
}

func TestBadInputIsNamedAndHarmsNoOtherPeer(t *testing.T) {
	ready := opening(zmtp.Greeting{}, zmtp.Metadata{SocketType: "PUSH"})
	greeting := ready[:zmtp.GreetingSize:zmtp.GreetingSize]
	after := func(b string) []byte { return append(slices.Clip(ready), b...) }
	for name, c := range map[string]struct {
		input []byte
		kind  socket.EventKind
		is    error
		text  string
	}{
		"HTTP":            {[]byte("GET / HTTP/1.1\r\n\r\n"), socket.Refused, socket.ErrProtocol, `starts with "GET / HTTP/`},
		"ZMTP 1":          {[]byte("\xff\x00\x00\x00\x00\x00\x00\x00\x01\x00"), socket.Refused, socket.ErrProtocol, "ZMTP 1.0"},
		"other mechanism": {zmtp.Greeting{Mechanism: "PLAIN"}.Append(nil), socket.Refused, socket.ErrIncompatible, "PLAIN"},
		"other type":      {opening(zmtp.Greeting{}, zmtp.Metadata{SocketType: "PUB"}), socket.Refused, socket.ErrIncompatible, "a PULL socket talks only to PUSH"},
		"early message":   {append(greeting, 0, 1, 'x'), socket.Refused, socket.ErrProtocol, "where READY was due"},
		"huge READY":      {zmtp.AppendHeader(greeting, zmtp.Command, 1<<30), socket.Refused, socket.ErrLimit, "a command has"},
		"2^62 bytes":      {after("\x02\x40\x00\x00\x00\x00\x00\x00\x00"), socket.Disconnected, socket.ErrLimit, "MaxMessageSize is 10"},
		"2^64-1 bytes":    {after("\x01\x01x\x02\xff\xff\xff\xff\xff\xff\xff\xff"), socket.Disconnected, socket.ErrLimit, "MaxMessageSize is 10"},
		"frames in sum":   {after("\x01\x06sixsix\x00\x05"), socket.Disconnected, socket.ErrLimit, "at least 11 bytes"},
		"too many frames": {after("\x01\x00\x01\x00\x01\x00\x01\x00"), socket.Disconnected, socket.ErrLimit, "MaxFrames"},
		"cut command":     {after("\x04\x02\x09S"), socket.Disconnected, socket.ErrProtocol, "shorter than its name"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, seen := watch(socket.Config{MaxMessageSize: 10, MaxFrames: 3})
			pull, good := open(t, pattern.NewPull, cfg), open(t, pattern.NewPush, defaults)
			bad := dialWire(t, link(t, anyTCP, pull, good))
			bad.put(c.input)

			e := seen.next(t, c.kind)
			assert.ErrorIs(t, e.Err, c.is)
			assert.ErrorContains(t, e.Err, c.text)
			assert.Equal(t, bad.LocalAddr().String(), e.Peer.Address)
			send(t, good, "ten", "bytes", "ok")
			expect(t, pull, "ten", "bytes", "ok")
		})
	}
}

func TestMismatchedTypesAreNamedOnBothSides(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		routerCfg, routerSeen := watch(defaults)
		pushCfg, pushSeen := watch(socket.Config{Immediate: true})
		router, push := open(t, pattern.NewRouter, routerCfg), open(t, pattern.NewPush, pushCfg)
		require.NoError(t, push.Connect(bind(t, router, anyInproc)))

		assert.ErrorContains(t, routerSeen.next(t, socket.Refused).Err, "a ROUTER socket talks only to REQ or DEALER or ROUTER")
		assert.ErrorContains(t, pushSeen.next(t, socket.Refused).Err, "a PUSH socket talks only to PULL")
		err := push.Send(within(t, time.Second), nil)
		assert.ErrorContains(t, err, "talks only to PULL", "a wait that times out tells why there is no peer")
	})
}

func TestBytesMayArriveOneAtATime(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull := open(t, pattern.NewPull, defaults)
		w := dialWire(t, bind(t, pull, anyInproc))
		long := string(make([]byte, 300))
		stream := append(opening(zmtp.Greeting{}, zmtp.Metadata{SocketType: "PUSH"}), 1, 1, 'a')
		stream = zmtp.AppendCommand(zmtp.AppendPing(stream, 0), "UNKNOWN")
		for _, b := range zmtp.AppendMessage(stream, frames("", long)) {
			w.put([]byte{b})
			synctest.Wait()
		}
		expect(t, pull, "a", "", long)
	})
}

func TestWholeMessagesOutliveTheirConnectionAndAPartialOneIsCounted(t *testing.T) {
	cfg, seen := watch(defaults)
	pull := open(t, pattern.NewPull, cfg)
	w := dialAs(t, bind(t, pull, anyTCP), "PUSH")
	w.put([]byte("\x00\x03one\x00\x03two\x01\x04half"))
	require.NoError(t, w.Close())
	assert.ErrorIs(t, seen.next(t, socket.Disconnected).Err, io.EOF)

	expect(t, pull, "one")
	expect(t, pull, "two")
	_, err := pull.TryRecv()
	assert.ErrorIs(t, err, socket.ErrWouldBlock)
	assert.Equal(t, socket.Drops{Partial: 1}, pull.Stats().In.Dropped)
}

func TestSubscriptionsWorkBothWaysWithZMTP30(t *testing.T) {
	legacy := zmtp.Greeting{Legacy: true}
	sub := open(t, pattern.NewSub, defaults)
	require.NoError(t, sub.Subscribe("A"))
	oldPub := dialWire(t, bind(t, sub, anyTCP)).shake(legacy, zmtp.Metadata{SocketType: "PUB"})
	assert.Equal(t, "\x00\x02\x01A", string(oldPub.take(4)))
	oldPub.send("B is filtered here")
	oldPub.send("A1")
	expect(t, sub, "A1")
	assert.Equal(t, socket.Drops{Unwanted: 1}, sub.Stats().In.Dropped)
	require.NoError(t, sub.Unsubscribe("A"))
	assert.Equal(t, "\x00\x02\x00A", string(oldPub.take(4)))

	pub := open(t, pattern.NewPub, defaults)
	oldSub := dialWire(t, bind(t, pub, anyTCP)).shake(legacy, zmtp.Metadata{SocketType: "SUB"})
	oldSub.send("\x01A")
	require.NoError(t, pub.WaitSubscriber(patient(t), "A2"))
	send(t, pub, "A2")
	assert.Equal(t, "A2", oldSub.frame())
}

func TestZMTP2IsSpokenOnlyWhereThereIsNoSecurity(t *testing.T) {
	const oldPush = "\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f\x01\x08\x00\x00" + "\x00\x02hi"
	pull := open(t, pattern.NewPull, defaults)
	dialWire(t, bind(t, pull, anyTCP)).put([]byte(oldPush))
	expect(t, pull, "hi")

	for _, cfg := range []socket.Config{plainServer, {Authorize: plainServer.Authorize}} {
		cfg, seen := watch(cfg)
		dialWire(t, bind(t, open(t, pattern.NewPull, cfg), anyTCP)).put([]byte(oldPush))
		assert.ErrorContains(t, seen.next(t, socket.Refused).Err, "ZMTP 2.0")
	}
}

func TestAPeerMayReadTheWholeGreetingBeforeItWrites(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull := open(t, pattern.NewPull, defaults)
		w := dialWire(t, bind(t, pull, anyInproc))
		w.take(zmtp.GreetingSize)
		w.put(opening(zmtp.Greeting{}, zmtp.Metadata{SocketType: "PUSH"}))
		w.send("hi")
		expect(t, pull, "hi")
	})
}

func TestAnErrorCommandEndsRedialling(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	cfg, seen := watch(defaults)
	push := open(t, pattern.NewPush, cfg)
	addr := "tcp://" + l.Addr().String()
	require.NoError(t, push.Connect(addr))
	conn, err := l.Accept()
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write(zmtp.AppendCommand(zmtp.Greeting{Mechanism: "NULL"}.Append(nil), zmtp.Error, []byte("\x03400")))
	require.NoError(t, err)

	e := seen.next(t, socket.Refused)
	assert.ErrorIs(t, e.Err, socket.ErrRejected)
	assert.ErrorContains(t, e.Err, `"400"`)
	_ = push.TrySend(nil)
	// With its one endpoint given up, there is nothing for Shutdown to wait for.
	assert.NotErrorIs(t, push.Shutdown(patient(t)), context.DeadlineExceeded)
}
