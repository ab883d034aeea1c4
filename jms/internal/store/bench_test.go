package store

import (
	"flag"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	backlog = flag.Uint64("backlog", 50_000, "how many values BenchmarkBacklog holds")
	queues  = flag.Uint64("queues", 1, "how many queues they are spread over")
)

const runLength = 100

func BenchmarkApplyAndSync(b *testing.B) {
	s, err := Open(b.TempDir(), Options{})
	require.NoError(b, err)
	defer s.Close()
	var batch Batch
	value := valueAt(0, 1024)
	for i := uint64(0); b.Loop(); i++ {
		batch.Set(queueKey(0, i), value)
		require.NoError(b, s.Apply(&batch))
		require.NoError(b, s.Sync())
	}
}

// BenchmarkBacklog fills queues with values of 1 KiB, reopens the store, and empties the
// queues.
func BenchmarkBacklog(b *testing.B) {
	for b.Loop() {
		dir := b.TempDir()
		s, err := Open(dir, Options{})
		require.NoError(b, err)
		random, value := rand.NewChaCha8([32]byte{}), make([]byte, 1024)
		b.ReportMetric(inRuns(b, s, func(txn *Txn, queue, first uint64) {
			for i := range uint64(runLength) {
				_, _ = random.Read(value)
				txn.Set(queueKey(queue, first+i), value)
			}
		}), "appends/s")
		b.ReportMetric(float64(rewritten(s))/float64(*backlog*1024), "fill-rewritten/B")
		require.NoError(b, s.Close())

		start := time.Now()
		s, err = Open(dir, Options{})
		require.NoError(b, err)
		b.ReportMetric(time.Since(start).Seconds(), "reopen-s")

		b.ReportMetric(inRuns(b, s, func(txn *Txn, queue, first uint64) {
			n := 0
			txn.Scan(queueKey(queue, first), queueKey(queue+1, 0), func(key, value []byte) bool {
				txn.Delete(key, len(value))
				n++
				return n < runLength
			})
			require.Equal(b, runLength, n)
		}), "drains/s")
		time.Sleep(3 * reclaimDelay)
		b.ReportMetric(float64(rewritten(s))/float64(*backlog*1024), "drain-rewritten/B")
		b.ReportMetric(float64(dirSize(b, dir))/(1<<20), "left-MiB")
		require.NoError(b, s.Close())
	}
}

// inRuns applies a batch for each run of the backlog while another goroutine
// syncs, and returns the values per second.
func inRuns(b *testing.B, s Store, fill func(txn *Txn, queue, first uint64)) float64 {
	start, applied := time.Now(), make(chan struct{}, 1)
	var syncer sync.WaitGroup
	syncer.Go(func() {
		for range applied {
			assert.NoError(b, s.Sync())
		}
	})
	txn := NewTxn(s)
	for run := range *backlog / runLength {
		queue, first := run%*queues, run / *queues * runLength
		fill(txn, queue, first)
		for _, counter := range []string{"a", "b", "c"} {
			txn.Set([]byte(counter), queueKey(queue, first))
		}
		require.NoError(b, txn.Commit())
		select {
		case applied <- struct{}{}:
		default:
		}
	}
	close(applied)
	syncer.Wait()
	return float64(*backlog) / time.Since(start).Seconds()
}

// rewritten returns how many bytes compactions have written.
func rewritten(s Store) (n uint64) {
	for _, level := range s.(*disk).db.Metrics().Levels {
		n += level.TableBytesCompacted + level.BlobBytesCompacted - level.BlobBytesFlushed // which counts as both
	}
	return n
}

func dirSize(b *testing.B, dir string) (size int64) {
	require.NoError(b, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}
