package jms_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

// docs/benchmark-methods.md gives the method of these benchmarks.
var (
	backlogSize = flag.Int("backlog", 5_000_000, "messages in BenchmarkBacklog; BenchmarkSelective has up to a tenth as many")
	backlogHome = flag.String("backlog-home", "", "run as a benchmark's home, in this directory")

	backlogQueue = jms.Queue("backlog")
)

const mebibyte = 1 << 20

// BenchmarkBacklog measures one backlog, whatever -benchtime says.
func BenchmarkBacklog(b *testing.B) {
	if *backlogHome != "" {
		serveBacklog(b, *backlogHome)
		return
	}
	if runtime.GOOS != "linux" {
		b.Skip("peak memory is read from /proc")
	}
	require.Greater(b, *backlogSize, 1, "-backlog")
	small := measureBacklog(b, min(50_000, *backlogSize))
	large := measureBacklog(b, *backlogSize)
	large["receive-ratio"] = large["receive-msgs/s"] / small["receive-msgs/s"]
	large["small-receive-msgs/s"] = small["receive-msgs/s"]
	large["ns/op"] = 0
	for unit, value := range large {
		b.ReportMetric(value, unit)
	}
}

// measureBacklog fills a home, kills it, reopens it and empties it, and returns
// its figures by unit.
func measureBacklog(b *testing.B, count int) map[string]float64 {
	dir, figures := b.TempDir(), map[string]float64{}
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	peakDisk := make(chan float64, 1)
	go func() { peakDisk <- watchDisk(ctx, dir) }()

	home := startHomeProcess(b, dir)
	began := time.Now()
	sendBacklog(b, home.client, count, 0)
	figures["fill-msgs/s"] = float64(count) / time.Since(began).Seconds()
	fillMemory, fullDisk := home.peakMemory(b), diskUsed(dir)
	home.kill()

	began = time.Now()
	home = startHomeProcess(b, dir)
	defer home.kill()
	consumer := consumeBacklog(b, home.client, "")
	next := backlogChecker(b, consumer, 0)
	next()
	figures["reopen-s"] = time.Since(began).Seconds()

	began = time.Now()
	for range count - 1 {
		next()
	}
	figures["receive-msgs/s"] = float64(count-1) / time.Since(began).Seconds()
	_, err := consumer.TryReceive(ctx)
	require.ErrorIs(b, err, jms.ErrEmpty)

	figures["emptied-disk-MiB"] = diskUsed(dir)
	time.Sleep(10 * time.Second * time.Duration(min(count, 1_000_000)) / 1_000_000) // space comes back in the background
	figures["later-disk-MiB"] = diskUsed(dir)
	figures["peak-RSS-MiB"] = max(fillMemory, home.peakMemory(b))
	stop()
	figures["peak-disk-MiB"] = max(fullDisk, <-peakDisk)
	return figures
}

// BenchmarkSelective receives matching messages from behind others that do not
// match. The first delivery has to pass over those, and is reported apart.
func BenchmarkSelective(b *testing.B) {
	const matching = 10_000
	for _, ahead := range []int{0, *backlogSize / 100, *backlogSize / 10} {
		b.Run(fmt.Sprint(ahead, " ahead"), func(b *testing.B) {
			home := startHomeProcess(b, b.TempDir())
			defer home.kill()
			sendBacklog(b, home.client, ahead, 0)
			sendBacklog(b, home.client, 1+matching, 1)

			began := time.Now()
			next := backlogChecker(b, consumeBacklog(b, home.client, "kind = 1"), 1)
			next()
			b.ReportMetric(time.Since(began).Seconds(), "first-s")
			began = time.Now()
			for range matching {
				next()
			}
			b.ReportMetric(float64(time.Since(began))/matching, "ns/delivery")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// backlogBodies yields a kind's own series of incompressible bodies, in
// a buffer that it reuses.
func backlogBodies(kind int64) func() []byte {
	source, body := rand.NewChaCha8([32]byte{byte(kind)}), make([]byte, 1024)
	return func() []byte {
		_, _ = source.Read(body) // it cannot fail
		return body
	}
}

func sendBacklog(b *testing.B, n *jms.Node, count int, kind int64) {
	body, window := backlogBodies(kind), make([]*jms.Receipt, 1024)
	for i := range count + len(window) {
		receipt := &window[i%len(window)]
		if *receipt != nil {
			require.NoError(b, (*receipt).Wait(b.Context()))
		}
		if i < count {
			m := codec.Bytes(body())
			m.SetProperty("kind", codec.IntValue(kind))
			var err error
			*receipt, err = n.SendAsync(b.Context(), backlogQueue, m)
			require.NoError(b, err)
		}
	}
}

func consumeBacklog(b *testing.B, n *jms.Node, selector string) *jms.Consumer {
	session, err := n.NewSession(jms.SessionConfig{Mode: jms.DupsOK})
	require.NoError(b, err)
	consumer, err := session.Consume(b.Context(), backlogQueue, jms.ConsumerConfig{Selector: selector})
	require.NoError(b, err)
	return consumer
}

// backlogChecker returns a function that receives the next message, and fails
// unless it is the next that sendBacklog sent.
func backlogChecker(b *testing.B, c *jms.Consumer, kind int64) func() {
	const patience = 5 * time.Minute
	ctx, cancel := context.WithCancel(b.Context())
	watchdog := time.AfterFunc(patience, cancel)
	b.Cleanup(func() { watchdog.Stop() })
	want := backlogBodies(kind)
	return func() {
		watchdog.Reset(patience)
		d, err := c.Receive(ctx)
		if err != nil {
			b.Fatal("a message is missing: ", err)
		}
		if got, err := d.Bytes(); err != nil || string(got) != string(want()) {
			b.Fatal("a message is not the one that was sent: ", err)
		}
	}
}
