package pattern_test

import (
	"bytes"
	"io"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/pattern"
)

// BenchmarkRefusalUnderMemoryCap gives a PUB with the default limits each
// kind of excess, in a process that the kernel allows 1 GiB, while a good peer
// goes on receiving from it. It reports the time from the first bad byte
// until the last bad peer is disconnected, the good peer's longest wait, and the
// process's peak memory so far. Run it with -benchtime 1x.
func BenchmarkRefusalUnderMemoryCap(b *testing.B) {
	var old syscall.Rlimit
	require.NoError(b, syscall.Getrlimit(syscall.RLIMIT_DATA, &old))
	require.NoError(b, syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: 1 << 30, Max: old.Max}))
	b.Cleanup(func() { _ = syscall.Setrlimit(syscall.RLIMIT_DATA, &old) })

	mebibyte := make([]byte, 1<<20)
	var subscriptions []byte
	for i := range 1_000_001 {
		subscriptions = zmtp.AppendSubscription(subscriptions, strconv.Itoa(i), true, false)
	}
	for _, c := range []struct {
		name        string
		peers, kept int // how many send it, and how many of them fit in the budget
		head, piece []byte
		pieces      int
	}{
		{"huge frame", 1, 0, zmtp.AppendHeader(nil, 0, 256<<20+1), nil, 0},
		{"huge command", 1, 0, zmtp.AppendHeader(nil, zmtp.Command, 1<<20), nil, 0},
		{"too many frames", 1, 0, bytes.Repeat([]byte{zmtp.More, 0}, 65_537), nil, 0},
		{"too many subscriptions", 1, 0, subscriptions, nil, 0},
		{"huge sum of frames", 1, 0, nil, append(zmtp.AppendHeader(nil, zmtp.More, 1<<20), mebibyte...), 257},
		{"crowd with most of a frame", 40, 1, zmtp.AppendHeader(nil, 0, 256<<20), mebibyte, 250},
		{"crowd with most of its frames", 40, 1, nil, append(zmtp.AppendHeader(nil, zmtp.More, 1<<20), mebibyte...), 250},
		{"crowd with large frames", 40, 1, nil, append(zmtp.AppendHeader(nil, zmtp.More, 25<<20), make([]byte, 25<<20)...), 10},
	} {
		b.Run(c.name, func(b *testing.B) {
			pub, good := open(b, pattern.NewPub, defaults), subscribed(b, defaults, "good")
			addr := link(b, anyTCP, pub, good)
			require.NoError(b, pub.WaitSubscriber(b.Context(), "good"))

			var refused atomic.Int32
			begun := time.Now()
			for range c.peers {
				w := dialAs(b, addr, "SUB")
				go func() {
					_, err := w.Write(c.head)
					for i := 0; i < c.pieces && err == nil; i++ {
						_, err = w.Write(c.piece)
					}
					_, _ = io.Copy(io.Discard, w)
					refused.Add(1)
				}()
			}
			var longestTrip time.Duration
			for int(refused.Load()) < c.peers-c.kept {
				start := time.Now()
				require.NoError(b, pub.Send(b.Context(), []byte("good")))
				_, err := good.Recv(b.Context())
				require.NoError(b, err)
				longestTrip = max(longestTrip, time.Since(start))
			}

			var usage syscall.Rusage
			require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			b.ReportMetric(time.Since(begun).Seconds()*1000, "ms-to-refuse")
			b.ReportMetric(longestTrip.Seconds()*1000, "ms-good-trip")
			b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}
