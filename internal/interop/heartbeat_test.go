package interop

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Nobody is in a call to the Skein socket while the PINGs come. The messages
// that follow can pass only if libzmq has kept its connection.
func TestLibzmqsHeartbeatsAreAnswered(t *testing.T) {
	libzmq := startLibzmqProcess(t)
	for _, c := range []struct {
		pairing
		run conversation
	}{
		{pairing{"PUSH", "PULL"}, oneWay},
		{pairing{"PULL", "PUSH"}, func(t *testing.T, skein, other end) { oneWay(t, other, skein) }},
		{pairing{"PUB", "SUB"}, publish},
		{pairing{"REQ", "REP"}, roundTrips},
	} {
		t.Run(c.skein, func(t *testing.T) {
			skein, other := openSkein(t, c.skein), libzmq.open(t, c.other)
			other.set("HEARTBEAT_IVL", 5)
			other.set("HEARTBEAT_TIMEOUT", int(patience.Milliseconds()))
			other.set("HEARTBEAT_TTL", int(patience.Milliseconds()))
			pongs := &pongCounter{enough: make(chan struct{})}
			other.connect(relayOnce(t, skein.bind(anyTCP), pongs))
			select {
			case <-pongs.enough:
			case <-skein.ctx.Done():
				t.Fatal("too few PONGs")
			}
			c.run(t, end{peer: skein, kind: c.skein}, end{peer: other, kind: c.other})
		})
	}
}

// A pongCounter closes enough once three PONG commands have been written to it.
type pongCounter struct {
	seen   []byte
	done   bool
	enough chan struct{}
}

func (c *pongCounter) Write(p []byte) (int, error) {
	if !c.done {
		c.seen = append(c.seen, p...)
		if c.done = bytes.Count(c.seen, []byte("\x04\x05\x04PONG")) >= 3; c.done {
			close(c.enough)
		}
	}
	return len(p), nil
}

// relayOnce returns an endpoint that forwards one connection, and no second
// one, to target. What target sends is copied to tap.
func relayOnce(t *testing.T, target string, tap io.Writer) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, err := net.Dial("tcp", strings.TrimPrefix(target, "tcp://"))
	require.NoError(t, err)

	var wg sync.WaitGroup
	wg.Go(func() {
		client, err := l.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		wg.Go(func() { _, _ = io.Copy(server, client) })
		_, _ = io.Copy(io.MultiWriter(client, tap), server)
	})
	t.Cleanup(func() {
		_ = l.Close()
		_ = server.Close()
		wg.Wait()
	})
	return "tcp://" + l.Addr().String()
}
