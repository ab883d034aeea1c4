package transport

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// What all transports have in common is tested in package transporttest.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var builtIn = map[string]Transport{"tcp": TCP{}, "ipc": IPC{}, "inproc": Inproc{}}

// noise is many times what an inproc connection holds.
var noise = sync.OnceValue(func() []byte {
	p := make([]byte, 48*queueLimit)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
})

// A listener knows the endpoint that reaches it.
type listener struct {
	net.Listener
	at Endpoint
}

func bind(t *testing.T, endpoint string) (listener, error) {
	t.Helper()
	e, err := ParseBind(endpoint)
	require.NoError(t, err)
	l, err := builtIn[e.Scheme].Listen(e)
	if err != nil {
		return listener{}, err
	}
	t.Cleanup(func() { _ = l.Close() })
	return listener{l, Endpoint{e.Scheme, l.Addr().String()}}, nil
}

func listen(t *testing.T, endpoint string) listener {
	t.Helper()
	l, err := bind(t, endpoint)
	require.NoError(t, err)
	return l
}

func dial(t *testing.T, endpoint string) net.Conn {
	t.Helper()
	e, err := ParseConnect(endpoint)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // must not harm the connection
	c, err := builtIn[e.Scheme].Dial(ctx, e)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func accept(t *testing.T, l net.Listener) net.Conn {
	t.Helper()
	c, err := l.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func connect(t *testing.T, l listener) (dialled, accepted net.Conn) {
	t.Helper()
	return dial(t, l.at.String()), accept(t, l)
}

func requireCarries(t *testing.T, from, to net.Conn) {
	t.Helper()
	write := start(func() (int, error) { return from.Write([]byte("hello")) })
	got := make([]byte, len("hello"))
	_, err := io.ReadFull(to, got)
	require.NoError(t, err)
	require.Equal(t, "hello", string(got))
	_, err = write()
	require.NoError(t, err)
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
