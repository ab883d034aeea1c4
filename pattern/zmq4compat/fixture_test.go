package zmq4compat_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/pattern/zmq4compat"
)

func TestMain(m *testing.M) {
	// go-zeromq never stops its publishers' writers.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/go-zeromq/zmq4.(*pubMWriter).run"))
}

// A library is one set of constructor lines.
type library struct {
	name string
	open func(ctx context.Context, typ zmq4.SocketType, o options) zmq4.Socket
}

type options struct {
	id       string
	security zmq4.Security
	retries  int
}

var original = library{"zmq4", func(ctx context.Context, typ zmq4.SocketType, o options) zmq4.Socket {
	opts := []zmq4.Option{zmq4.WithID([]byte(o.id)), zmq4.WithDialerRetry(time.Millisecond), zmq4.WithDialerMaxRetries(o.retries)}
	if o.security != nil {
		opts = append(opts, zmq4.WithSecurity(o.security))
	}
	return map[zmq4.SocketType]func(context.Context, ...zmq4.Option) zmq4.Socket{
		zmq4.Pair: zmq4.NewPair, zmq4.Push: zmq4.NewPush, zmq4.Pull: zmq4.NewPull,
		zmq4.Req: zmq4.NewReq, zmq4.Rep: zmq4.NewRep, zmq4.Dealer: zmq4.NewDealer, zmq4.Router: zmq4.NewRouter,
		zmq4.Pub: zmq4.NewPub, zmq4.Sub: zmq4.NewSub, zmq4.XPub: zmq4.NewXPub, zmq4.XSub: zmq4.NewXSub,
	}[typ](ctx, opts...)
}}

var adapter = library{"skein", func(ctx context.Context, typ zmq4.SocketType, o options) zmq4.Socket {
	return map[zmq4.SocketType]func(context.Context, ...zmq4compat.Option) zmq4.Socket{
		zmq4.Pair: zmq4compat.NewPair, zmq4.Push: zmq4compat.NewPush, zmq4.Pull: zmq4compat.NewPull,
		zmq4.Req: zmq4compat.NewReq, zmq4.Rep: zmq4compat.NewRep, zmq4.Dealer: zmq4compat.NewDealer, zmq4.Router: zmq4compat.NewRouter,
		zmq4.Pub: zmq4compat.NewPub, zmq4.Sub: zmq4compat.NewSub, zmq4.XPub: zmq4compat.NewXPub, zmq4.XSub: zmq4compat.NewXSub,
	}[typ](ctx, zmq4compat.WithID([]byte(o.id)), zmq4compat.WithDialerRetry(time.Millisecond),
		zmq4compat.WithDialerMaxRetries(o.retries), zmq4compat.WithSecurity(o.security))
}}

// onEach runs a program on go-zeromq, which shows that the program is right,
// and then on the adapter.
func onEach(t *testing.T, program func(*testing.T, library)) {
	for _, lib := range []library{original, adapter} {
		t.Run(lib.name, func(t *testing.T) { program(t, lib) })
	}
}

// onEachMix runs a program with either library at each end.
func onEachMix(t *testing.T, program func(t *testing.T, server, client library)) {
	onEach(t, func(t *testing.T, server library) {
		onEach(t, func(t *testing.T, client library) { program(t, server, client) })
	})
}

// socket returns a socket whose calls fail, and do not hang, if a test goes wrong.
func (l library) socket(t *testing.T, typ zmq4.SocketType, o options) zmq4.Socket {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	s := l.open(ctx, typ, o)
	require.Equal(t, typ, s.Type())
	return closing(t, s)
}

func closing(t *testing.T, s zmq4.Socket) zmq4.Socket {
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func listen(t *testing.T, s zmq4.Socket) string {
	t.Helper()
	require.NoError(t, s.Listen("tcp://127.0.0.1:0"))
	return "tcp://" + s.Addr().String()
}

// vacant returns an endpoint that nothing listens on.
func vacant(t *testing.T) string { return "ipc://" + t.TempDir() + "/s" }

func send(t *testing.T, s zmq4.Socket, frames ...string) {
	t.Helper()
	require.NoError(t, s.Send(zmq4.NewMsgFromString(frames)))
}

func expect(t *testing.T, s zmq4.Socket, frames ...string) {
	t.Helper()
	msg, err := s.Recv()
	require.NoError(t, err)
	require.Equal(t, zmq4.NewMsgFromString(frames).String(), msg.String())
}

// awaitTopics polls, since zmq4.Topics has no way to wait.
func awaitTopics(t *testing.T, s zmq4.Socket, want ...string) {
	t.Helper()
	require.Eventually(t, func() bool { return slices.Equal(want, s.(zmq4.Topics).Topics()) }, 10*time.Second, time.Millisecond)
}
