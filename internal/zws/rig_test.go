package zws

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a listener and the way to reach it.
type rig struct {
	net.Listener
	at     transport.Endpoint
	client Transport
}

// rigs holds every way to listen.
var rigs = map[string]func(*testing.T) rig{
	"ws":      func(t *testing.T) rig { return plainRig(t, Options{}) },
	"handler": func(t *testing.T) rig { return handlerRig(t, Options{}) },
	"wss": func(t *testing.T) rig {
		return boundRig(t, "wss", Transport{Over: transport.TLS{Config: testenv.NewCertificate(t).TLS}})
	},
	"handler tls": func(t *testing.T) rig {
		config := testenv.NewCertificate(t).TLS
		l, h := NewHandler(Options{}, config, 0)
		server := httptest.NewUnstartedServer(h)
		server.TLS = config
		server.StartTLS()
		t.Cleanup(func() { _ = l.Close(); server.Close() })
		at := transport.Endpoint{Scheme: "wss", Address: server.Listener.Addr().String() + "/zmq"}
		return rig{l, at, Transport{Over: transport.TLS{Config: config}}}
	},
}

func plainRig(t *testing.T, o Options) rig {
	return boundRig(t, "ws", Transport{Options: o, Over: transport.TCP{}})
}

func boundRig(t *testing.T, scheme string, server Transport) rig {
	t.Helper()
	l, err := server.Listen(transport.Endpoint{Scheme: scheme, Address: "127.0.0.1:*/zmq"})
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return rig{l, transport.Endpoint{Scheme: scheme, Address: l.Addr().String()}, Transport{Over: server.Over}}
}

func handlerRig(t *testing.T, o Options) rig {
	l, h := NewHandler(o, nil, 0)
	server := httptest.NewServer(h)
	t.Cleanup(func() { _ = l.Close(); server.Close() })
	at := transport.Endpoint{Scheme: "ws", Address: server.Listener.Addr().String() + "/zmq"}
	return rig{l, at, Transport{Over: transport.TCP{}}}
}

func (r rig) dial(t *testing.T) Conn {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // must not harm the connection
	c, err := r.client.Dial(ctx, r.at)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c.(Conn)
}

func (r rig) accept(t *testing.T) Conn {
	t.Helper()
	c, err := r.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c.(Conn)
}

// connect returns a pair that has exchanged greetings.
func (r rig) connect(t *testing.T) (dialled, accepted Conn) {
	t.Helper()
	dialled = r.dial(t)
	wait := start(func() (zmtp.Greeting, error) { return greet(dialled) })
	accepted = r.accept(t)
	_, err := greet(accepted)
	require.NoError(t, err)
	_, err = wait()
	require.NoError(t, err)
	return dialled, accepted
}

// refusal returns each side's error from a handshake that must fail.
func (r rig) refusal(t *testing.T) (dialler, listener error) {
	t.Helper()
	dialled := r.dial(t)
	wait := start(func() (zmtp.Greeting, error) { defer dialled.Close(); return greet(dialled) })
	accepted := r.accept(t)
	_, listener = greet(accepted)
	_ = accepted.Close()
	_, dialler = wait()
	return dialler, listener
}

func greet(c Conn) (g zmtp.Greeting, err error) {
	b := zmtp.Greeting{Mechanism: "NULL"}.Append(nil)
	if _, err = c.Write(b); err != nil {
		return g, err
	}
	if _, err = io.ReadFull(c, b); err != nil {
		return g, err
	}
	g, _, err = zmtp.ParseGreeting(b)
	return g, err
}

// A recording is a connection whose input is fixed, and whose output is kept.
type recording struct {
	net.Conn
	input io.Reader

	mu     sync.Mutex
	output []byte
}

func (r *recording) Read(p []byte) (int, error)     { return r.input.Read(p) }
func (*recording) Close() error                     { return nil }
func (*recording) CloseWrite() error                { return nil }
func (*recording) SetWriteDeadline(time.Time) error { return nil }

func (r *recording) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.output = append(r.output, p...)
	return len(p), nil
}

func (r *recording) written() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(r.output)
}

// served returns a server's connection, past the greeting, whose client sends
// input and hangs up. It also returns the connection beneath.
func served(t require.TestingT, o Options, input []byte) (Conn, *recording) {
	beneath := &recording{input: bytes.NewReader(append([]byte(upgradeRequest+"\r\n"), input...))}
	c := Transport{Options: o}.serve(beneath).(Conn)
	_, err := greet(c)
	require.NoError(t, err)
	return c, beneath
}

// noise is one frame, larger than the buffers of a TCP connection.
var noise = sync.OnceValue(func() []byte {
	p := make([]byte, 24<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return frame(p)
})

func frame[T string | []byte](body T) []byte { return zmtp.AppendMessage(nil, [][]byte{[]byte(body)}) }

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
