package jms_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/quantity"
	"github.com/skeinmq/skein/jms"
)

// docs/benchmark-methods.md gives the method of this benchmark.
var (
	backupSize    = flag.String("backup-size", "5GiB", "what the node holds in BenchmarkBackup")
	backupMessage = flag.String("backup-message", "1KiB", "the size of each message in BenchmarkBackup")
)

// A backupBench is a home in a second process, and the command that backs it up.
type backupBench struct {
	*testing.B
	home        *homeProcess
	skein, file string
	body        []byte
}

// BenchmarkBackup measures one node's backups, whatever -benchtime says.
func BenchmarkBackup(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("peak memory is read from /proc")
	}
	size, err := quantity.ParseSize(*backupSize)
	require.NoError(b, err, "-backup-size")
	message, err := quantity.ParseSize(*backupMessage)
	require.NoError(b, err, "-backup-message")
	require.Positive(b, message, "-backup-message")
	dir := b.TempDir()
	bench := backupBench{B: b, skein: filepath.Join(dir, "skein"), file: filepath.Join(dir, "backup"), body: make([]byte, message)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(bench.body) // it cannot fail
	built, err := exec.CommandContext(b.Context(), "go", "build", "-o", bench.skein, "../cmd/skein").CombinedOutput()
	require.NoError(b, err, "%s", built)

	bench.home = startHomeProcess(b, filepath.Join(dir, "node"))
	defer bench.home.kill()
	window := int(max(2, min(256, 8*mebibyte/message)))
	bench.send(backlogQueue, window, func(sent int64) bool { return sent*message >= size })
	b.ReportMetric(bench.home.peakMemory(b), "filled-RSS-MiB")

	b.ReportMetric(bench.run("admin", "backup", bench.file, "--peer", bench.home.endpoint).Seconds(), "idle-backup-s")
	b.ReportMetric(bench.home.peakMemory(b), "idle-RSS-MiB")
	restored := filepath.Join(dir, "restored")
	b.ReportMetric(bench.run("restore", bench.file, "--dir", restored).Seconds(), "restore-s")
	require.NoError(b, os.RemoveAll(restored))

	bench.compare("one", 1)
	bench.compare("many", window)
	b.ReportMetric(bench.home.peakMemory(b), "peak-RSS-MiB")
	b.ReportMetric(0, "ns/op")
}

// compare reports a sender's rate during a backup, and its mean rate before and after.
func (b backupBench) compare(name string, window int) {
	const baseline = 3 * time.Second
	alone := func() float64 {
		ctx, cancel := context.WithTimeout(b.Context(), baseline)
		defer cancel()
		return b.sendUntil(ctx, window)
	}
	require.NoError(b, os.Remove(b.file))
	before := alone()

	ctx, ended := context.WithCancel(b.Context())
	backup := exec.CommandContext(b.Context(), b.skein, "admin", "backup", b.file, "--peer", b.home.endpoint)
	var output []byte
	var err error
	began := time.Now()
	go func() {
		defer ended()
		output, err = backup.CombinedOutput()
	}()
	during := b.sendUntil(ctx, window)
	require.NoError(b, err, "%s", output)
	b.ReportMetric(time.Since(began).Seconds(), name+"-backup-s")

	usual := (before + alone()) / 2
	b.ReportMetric(usual, name+"-usual-msgs/s")
	b.ReportMetric(during, name+"-during-msgs/s")
	b.ReportMetric(during/usual, name+"-ratio")
}

// sendUntil returns the rate of sends to a queue that drops its oldest messages. So the node
// stays at its size however long a backup takes, and reclaims space meanwhile.
func (b backupBench) sendUntil(ctx context.Context, window int) float64 {
	live := jms.QueueConfig{MaxBytes: max(64*mebibyte, 4*int64(len(b.body))), DropWhenFull: true}
	require.NoError(b, b.home.admin.Declare(b.Context(), jms.Resources{Queues: map[string]jms.QueueConfig{"live": live}}))
	began := time.Now()
	sent := b.send(jms.Queue("live"), window, func(int64) bool { return ctx.Err() != nil })
	return float64(sent) / time.Since(began).Seconds()
}

// send keeps a window of sends under way until done, and returns how many were confirmed.
func (b backupBench) send(to jms.Destination, window int, done func(sent int64) bool) (sent int64) {
	receipts := make([]*jms.Receipt, window)
	wait := func(r *jms.Receipt) {
		if r != nil {
			require.NoError(b, r.Wait(b.Context()))
		}
	}
	for ; !done(sent); sent++ {
		receipt := &receipts[sent%int64(window)]
		wait(*receipt)
		var err error
		*receipt, err = b.home.client.SendAsync(b.Context(), to, codec.Bytes(b.body))
		require.NoError(b, err)
	}
	for _, r := range receipts {
		wait(r)
	}
	return sent
}

// run runs the command, and returns how long that took.
func (b backupBench) run(args ...string) time.Duration {
	began := time.Now()
	output, err := exec.CommandContext(b.Context(), b.skein, args...).CombinedOutput()
	require.NoError(b, err, "%s", output)
	return time.Since(began)
}
