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

// An injector makes the faults of one test, and counts them. The test's proxies share it.
type injector struct {
	t    *testing.T
	left atomic.Int64 // the faults still to be made

	directions              atomic.Uint64
	cuts, stalls, fragments atomic.Int64
}

func newInjector(t *testing.T, faults int) *injector {
	in := &injector{t: t}
	in.left.Store(int64(faults))
	return in
}

// proxy returns an endpoint that forwards connections to target, and injects faults into them.
func (in *injector) proxy(target string) string {
	to, err := url.Parse(target)
	require.NoError(in.t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(in.t, err)
	var running sync.WaitGroup
	in.t.Cleanup(func() {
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
			running.Go(func() { in.relay(client.(*net.TCPConn), server.(*net.TCPConn)) })
		}
	})
	return to.Scheme + "://" + l.Addr().String()
}

func (in *injector) relay(a, b *net.TCPConn) {
	ctx, hangUp := context.WithCancel(in.t.Context())
	defer hangUp()
	var forwarders sync.WaitGroup
	for _, ends := range [][2]*net.TCPConn{{a, b}, {b, a}} {
		random := rand.New(rand.NewPCG(*seed, in.directions.Add(1)))
		forwarders.Go(func() {
			in.forward(ends[0], ends[1], random)
			hangUp()
		})
	}
	<-ctx.Done()
	_, _ = a.Close(), b.Close()
	forwarders.Wait()
}

// forward copies bytes in one direction, and makes a fault after each random number of them.
// It returns when it cuts the connection, or when the connection fails.
func (in *injector) forward(from, to *net.TCPConn, random *rand.Rand) {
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
	// The distance between faults ranges from a few bytes, within the handshake, to many batches.
	for pass(1+random.IntN(1<<(6+random.IntN(15))), len(buf)) {
		left := in.left.Add(-1)
		switch kind := random.IntN(6); {
		case left < 0:
		case kind == 0:
			_, _ = from.SetLinger(0), to.SetLinger(0) // a reset
			fallthrough
		case kind == 1:
			in.cuts.Add(1)
			return
		case kind <= 3:
			in.stalls.Add(1)
			time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond)
		default:
			in.fragments.Add(1)
			if !pass(200, 1+random.IntN(7)) {
				return
			}
		}
	}
}
