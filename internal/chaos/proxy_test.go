package chaos

import (
	"context"
	"math/rand/v2"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A storm is the faults of one test, shared by its proxies.
type storm struct {
	t    *testing.T
	left atomic.Int64

	streams                 atomic.Uint64
	cuts, stalls, fragments atomic.Int64
}

func newStorm(t *testing.T, faults int) *storm {
	s := &storm{t: t}
	s.left.Store(int64(faults))
	return s
}

// proxy returns an endpoint that leads to target through the storm.
func (s *storm) proxy(target string) string {
	to, err := url.Parse(target)
	require.NoError(s.t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	var running sync.WaitGroup
	s.t.Cleanup(func() {
		_ = l.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", to.Host)
			if err != nil {
				_ = client.Close()
				continue
			}
			running.Go(func() { s.relay(client.(*net.TCPConn), server.(*net.TCPConn)) })
		}
	})
	return to.Scheme + "://" + l.Addr().String()
}

func (s *storm) relay(a, b *net.TCPConn) {
	ctx, hangUp := context.WithCancel(s.t.Context())
	defer hangUp()
	var pumps sync.WaitGroup
	for _, ends := range [][2]*net.TCPConn{{a, b}, {b, a}} {
		random := rand.New(rand.NewPCG(*seed, s.streams.Add(1)))
		pumps.Go(func() {
			s.pump(ends[0], ends[1], random)
			hangUp()
		})
	}
	<-ctx.Done()
	_, _ = a.Close(), b.Close()
	pumps.Wait()
}

// pump copies bytes, with a fault after each stretch, until it cuts or is cut.
func (s *storm) pump(from, to *net.TCPConn, random *rand.Rand) {
	buf := make([]byte, 64<<10)
	pass := func(n, piece int) bool {
		for n > 0 {
			got, err := from.Read(buf[:min(n, piece)])
			if _, writeErr := to.Write(buf[:got]); err != nil || writeErr != nil {
				return false
			}
			n -= got
		}
		return true
	}
	// Stretches run from a few bytes, within the handshake, to many batches.
	for pass(1+random.IntN(1<<(6+random.IntN(15))), len(buf)) {
		left := s.left.Add(-1)
		switch kind := random.IntN(6); {
		case left < 0:
		case kind == 0:
			_, _ = from.SetLinger(0), to.SetLinger(0) // a reset
			fallthrough
		case kind == 1:
			s.cuts.Add(1)
			return
		case kind <= 3:
			s.stalls.Add(1)
			time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond)
		default:
			s.fragments.Add(1)
			if !pass(200, 1+random.IntN(7)) {
				return
			}
		}
	}
}
