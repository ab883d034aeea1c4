package interop

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// No goroutine calls the Skein socket while the PINGs arrive. The messages
// that follow can arrive only if libzmq has kept its connection.
func TestLibzmqsHeartbeatsAreAnswered(t *testing.T) {
	eachHeartbeat(t, func(t *testing.T, kind string, r role, other *processPeer, pongs io.Writer) *skeinPeer {
		skein := openSkein(t, kind, r.config(valid))
		other.set("HEARTBEAT_IVL", 5)
		other.set("HEARTBEAT_TIMEOUT", int(timeout.Milliseconds()))
		other.set("HEARTBEAT_TTL", int(timeout.Milliseconds()))
		other.connect(relayOnce(t, skein.bind(anyTCP), pongs))
		return skein
	})
}

func TestLibzmqAnswersHeartbeats(t *testing.T) {
	eachHeartbeat(t, func(t *testing.T, kind string, r role, other *processPeer, pongs io.Writer) *skeinPeer {
		c := r.config(valid)
		c.HeartbeatInterval, c.HeartbeatTimeout = 5*time.Millisecond, timeout
		skein := openSkein(t, kind, c)
		skein.connect(relayOnce(t, other.bind(anyTCP), pongs))
		return skein
	})
}

// eachHeartbeat calls join to link a Skein socket to other, waits until PONGs have
// been written to pongs, and then exchanges messages over the link.
func eachHeartbeat(t *testing.T, join func(t *testing.T, kind string, r role, other *processPeer, pongs io.Writer) *skeinPeer) {
	libzmq := startLibzmqProcess(t)
	for _, r := range []role{null, curveClient, curveServer} {
		for _, c := range []struct {
			pairing
			run conversation
		}{
			{pairing{"PUSH", "PULL"}, oneWay},
			{pairing{"PULL", "PUSH"}, conversation(oneWay).reversed()},
			{pairing{"PUB", "SUB"}, publish},
			{pairing{"REQ", "REP"}, roundTrips},
		} {
			t.Run(string(r)+"/"+c.skein, func(t *testing.T) {
				other := libzmq.open(t, c.other)
				other.secure(r.opposite(), valid)
				pongs := &pongCounter{pong: "\x04\x05\x04PONG", enough: make(chan struct{})}
				if r != null {
					// An encrypted PONG shows only its size, and no other frame here has that size.
					pongs.pong = "\x00\x26\x07MESSAGE"
				}
				skein := join(t, c.skein, r, other, pongs)
				select {
				case <-pongs.enough:
				case <-skein.ctx.Done():
					t.Fatal("too few PONGs")
				}
				c.run(t, shortScript, end{peer: skein, kind: c.skein}, end{peer: other, kind: c.other})
			})
		}
	}
}

// A pongCounter is a writer that closes its channel enough after it has seen pong three times.
type pongCounter struct {
	pong   string
	seen   []byte
	done   bool
	enough chan struct{}
}

func (c *pongCounter) Write(p []byte) (int, error) {
	if !c.done {
		c.seen = append(c.seen, p...)
		c.done = bytes.Count(c.seen, []byte(c.pong)) >= 3
		if c.done {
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
