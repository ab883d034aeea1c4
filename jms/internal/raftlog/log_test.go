package raftlog

import (
	"math"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

func TestALogAnswersAsRaftExpectsAtItsBounds(t *testing.T) {
	l := mustOpen(t, vfs.NewMem(), 1<<20)
	defer l.Close()
	require.NoError(t, l.Append(State{Term: 4}, nil))
	require.NoError(t, l.Reset(10, 3, nil))
	require.NoError(t, extend(l, 5, 100))

	first, _ := l.FirstIndex()
	last, _ := l.LastIndex()
	require.Equal(t, []uint64{11, 15}, []uint64{first, last})
	for index, want := range map[uint64]error{9: raft.ErrCompacted, 10: nil, 15: nil, 16: raft.ErrUnavailable} {
		_, err := l.Term(index)
		require.Equal(t, want, err, "Raft compares the error itself")
	}
	_, err := l.Entries(10, 12, math.MaxUint64)
	require.Equal(t, raft.ErrCompacted, err)
	_, err = l.Entries(11, 17, math.MaxUint64)
	require.Equal(t, raft.ErrUnavailable, err)
	for maxSize, want := range map[uint64]int{0: 1, 300: 2, math.MaxUint64: 4} {
		entries, err := l.Entries(11, 15, maxSize)
		require.NoError(t, err)
		require.Len(t, entries, want)
		_ = append(entries, nil) // as Raft may
	}
	require.Len(t, contentsOf(t, l).entries, 5)
}

func TestEntriesShowOnlyOnceTheyAreSynced(t *testing.T) {
	l := started(t, vfs.NewMem(), 1<<20)
	defer l.Close()
	require.NoError(t, l.Append(l.State(), []*pb.Entry{entryAt(2, 1, 10)}))
	require.Empty(t, contentsOf(t, l).entries)
	require.NoError(t, l.Sync())
	require.Len(t, contentsOf(t, l).entries, 1)
}

func TestAnEntryThatTheLogCouldNotReadBackIsRefused(t *testing.T) {
	fs := vfs.NewMem()
	l := mustOpen(t, fs, 1<<20)
	require.ErrorContains(t, l.Append(State{}, []*pb.Entry{entryAt(1, 0, 0)}), "cannot take entry 1")
	require.NoError(t, l.Reset(5, 0, nil))
	require.NoError(t, extend(l, 2, MaxEntry))
	want := contentsOf(t, l)
	require.NoError(t, l.Close())

	for cause, entries := range map[string][]*pb.Entry{
		"cannot take entry 5":  {entryAt(5, 0, 0)},
		"cannot take entry 9":  {entryAt(9, 0, 0)},
		"cannot take entry 10": {entryAt(8, 0, 0), entryAt(10, 0, 0)},
		"the limit is":         {entryAt(8, 0, MaxEntry+1)},
	} {
		l = mustOpen(t, fs, 32<<20)
		requireSame(t, want, contentsOf(t, l))
		require.ErrorContains(t, l.Append(l.State(), entries), cause)
		require.NoError(t, l.Close())
	}
}

func TestALogThatWasGivenNoOwnerHasNoneWhenItIsOpenedAgain(t *testing.T) {
	fs := vfs.NewMem()
	l := mustOpen(t, fs, 1<<20)
	require.NoError(t, l.Append(State{Term: 1}, nil))
	require.NoError(t, l.Close())
	l = mustOpen(t, fs, 1<<20)
	defer l.Close()
	require.Nil(t, l.Owner())
}

func TestCompactionBoundsTheFilesAndWritesOverOldOnes(t *testing.T) {
	const segmentSize, kept, maxFiles = 4 << 10, 2, 6
	fs, removed := vfs.NewMem(), 0
	l := started(t, hooked(fs, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpRemove {
			removed++
		}
		return nil
	}), segmentSize)
	defer l.Close()
	for round := range 300 {
		require.NoError(t, extend(l, 2, 1000))
		require.NoError(t, l.Compact(l.Behind(kept), maxFiles))
		files := filesOf(t, fs)
		require.LessOrEqual(t, len(files), maxFiles+1)
		for _, data := range files {
			require.Less(t, len(data), 2*segmentSize)
		}
		require.LessOrEqual(t, l.recentCost, int64(segmentSize))
		if round > 10 {
			require.InDelta(t, (kept+0.5)*segmentSize, l.Size(), segmentSize)
		}
	}
	require.Greater(t, l.tail.number, uint64(100))
	require.Zero(t, removed)

	require.NoError(t, l.Compact(math.MaxUint64, 0))
	require.Len(t, filesOf(t, fs), 2, "the sync record, and the segment with the last entry")
}

func TestAnAppendCostsOneSyncAndItsEntriesAreReadFromMemory(t *testing.T) {
	ops := map[errorfs.OpKind]int{}
	l := started(t, hooked(vfs.NewMem(), func(op errorfs.Op) error {
		ops[op.Kind]++
		return nil
	}), 1<<20)
	defer l.Close()
	clear(ops)
	require.NoError(t, extend(l, 10, 100))
	require.NoError(t, l.Sync())
	require.Len(t, contentsOf(t, l).entries, 10)
	require.Equal(t, map[errorfs.OpKind]int{errorfs.OpFileWriteAt: 20, errorfs.OpFileSyncData: 10}, ops)
}

func TestEntriesCanBeReadWhileTheLogIsWrittenAndCompacted(t *testing.T) {
	l, err := Open(vfs.Default, t.TempDir(), 1000)
	require.NoError(t, err)
	defer l.Close()
	require.NoError(t, l.Reset(1, 0, nil))
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for range 20 {
			assert.NoError(t, extend(l, 3, 300))
			assert.NoError(t, l.Compact(l.Behind(3), 8))
		}
	})
	for base, last := l.Bounds(); last < 61 && !t.Failed(); base, last = l.Bounds() {
		require.NoError(t, l.FlushSyncRecord())
		if entries, err := l.Entries(base+1, last+1, math.MaxUint64); err == nil {
			require.Equal(t, entryAt(base+1, 0, 300).GetData(), entries[0].GetData())
		} else {
			require.Contains(t, []error{raft.ErrCompacted, raft.ErrUnavailable}, err)
		}
	}
}
