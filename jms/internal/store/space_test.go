package store

import (
	"path"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestFullFollowsTheFreeSpace(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		mem := vfs.NewMem()
		s := mustOpen(t, mem)
		defer s.Close()
		require.False(t, s.Full(), "the file system cannot tell")
		for _, c := range []struct {
			free, total uint64
			full        bool
		}{
			{255 << 20, 1 << 40, true},
			{257 << 20, 1 << 40, false},
			{15 << 20, 64 << 20, true},
			{60 << 20, 64 << 20, false},
		} {
			mem.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: c.free, TotalBytes: c.total})
			require.NotEqual(t, c.full, s.Full(), "the last answer is kept for a while")
			time.Sleep(spaceMaxAge)
			require.Equal(t, c.full, s.Full())
		}
	})
}

func blobs(t *testing.T, fs vfs.FS) []string {
	return slices.DeleteFunc(dataFiles(t, fs), func(name string) bool { return path.Ext(name) != blobSuffix })
}

func TestReclaimFreesWhatWasDrainedAndLeavesTheRestInPlace(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		mem := vfs.NewMem()
		s := mustOpen(t, mem)
		defer s.Close()
		for i := range uint64(40) {
			require.NoError(t, push(s, i, 1024))
			if i%10 == 9 {
				flush(t, s)
			}
		}
		before := blobs(t, mem)
		require.Len(t, before, 4)
		for file := range before {
			var b Batch
			for i := range 10 {
				b.Delete(queueKey(0, uint64(10*file+i)))
			}
			require.NoError(t, s.Apply(&b))
			s.Reclaim(queueKey(0, 0), queueKey(1, 0))
			time.Sleep(2 * reclaimDelay)
			require.ElementsMatch(t, before[file+1:], blobs(t, mem))
		}
	})
}

func TestAFewValuesDoNotHoldTheSpaceOfTheirNeighbours(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		mem := vfs.NewMem()
		s := mustOpen(t, mem)
		defer s.Close()
		var b Batch
		const count = minGarbage>>20 + 1
		for i := range uint64(count) {
			require.NoError(t, push(s, i, 32<<10))
			b.Set(queueKey(1, i), make([]byte, 1<<20))
			require.NoError(t, s.Apply(&b))
		}
		flush(t, s)
		b.DeleteRange(queueKey(1, 0), queueKey(2, 0))
		require.NoError(t, s.Apply(&b))
		s.Reclaim(queueKey(1, 0), queueKey(2, 0))
		time.Sleep(2 * reclaimDelay)

		size := 0
		for _, name := range blobs(t, mem) {
			size += len(readFile(t, mem, name))
		}
		require.Less(t, size, 1<<20)
		n, err := pushed(t, s, 32<<10)
		require.NoError(t, err)
		require.EqualValues(t, count, n)
	})
}

func TestWaitingSpansAreJoinedAndBounded(t *testing.T) {
	var r reclaimer
	add := func(from, to uint64) { r.add(span{queueKey(0, from), queueKey(0, to)}) }
	add(0, 2)
	add(4, 6)
	add(8, 9)
	add(1, 4)
	require.ElementsMatch(t, []span{{queueKey(0, 0), queueKey(0, 6)}, {queueKey(0, 8), queueKey(0, 9)}}, r.take())
	for i := range uint64(maxSpans + 1) {
		add(2*i, 2*i+1)
	}
	require.Equal(t, []span{{queueKey(0, 0), queueKey(0, 2*maxSpans+1)}}, r.take())
}
