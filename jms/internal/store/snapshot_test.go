package store

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/storetest"
)

const snapshotValueSize = 32 << 10

func setValues(t *testing.T, s Store, from, to uint64) {
	t.Helper()
	for i := from; i < to; i++ {
		var b Batch
		b.Set(queueKey(1, i), valueAt(i, snapshotValueSize))
		require.NoError(t, s.Apply(&b))
	}
}

func deleteValues(t *testing.T, s Store, count uint64) {
	t.Helper()
	for i := range count {
		var b Batch
		b.Delete(queueKey(1, i), snapshotValueSize)
		require.NoError(t, s.Apply(&b))
	}
}

// countValues reads a Snapshot of setValues, and stops at every key once.
func countValues(t *testing.T, s *Snapshot) (count uint64, err error) {
	t.Helper()
	for more := true; more && err == nil; {
		first := true
		more, err = s.Read(func(key, value []byte) bool {
			if !first {
				return false
			}
			require.Equal(t, queueKey(1, count), key)
			require.Equal(t, valueAt(count, snapshotValueSize), value)
			first, count = false, count+1
			return true
		})
	}
	return count, err
}

func mustSnapshot(t *testing.T, s Store) *Snapshot {
	t.Helper()
	snapshot, err := s.Snapshot()
	require.NoError(t, err)
	return snapshot
}

func TestASnapshotOutlastsDeletionsAndReclaiming(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := mustOpen(t, vfs.NewMem())
		defer s.Close()
		setValues(t, s, 0, 400)
		snapshot := mustSnapshot(t, s)
		deleteValues(t, s, 400)
		setValues(t, s, 400, 410)
		time.Sleep(2 * reclaimDelay)
		count, err := countValues(t, snapshot)
		require.NoError(t, err)
		assert.EqualValues(t, 400, count)
	})
}

func TestASnapshotKeepsItsMomentAfterLargeValues(t *testing.T) {
	s := mustOpen(t, vfs.NewMem())
	defer s.Close()
	const count, size = 3, 6 << 20
	for i := range uint64(count) {
		var b Batch
		b.Set(queueKey(1, i), make([]byte, size))
		require.NoError(t, s.Apply(&b))
	}
	setValues(t, s, count, count+1)
	flush(t, s)
	snapshot := mustSnapshot(t, s)
	deleteValues(t, s, count+1)
	var sizes []int
	_, err := snapshot.Read(func(_, value []byte) bool {
		sizes = append(sizes, len(value))
		return true
	})
	require.NoError(t, err)
	assert.Equal(t, []int{size, size, size, snapshotValueSize}, sizes)
}

func TestASnapshotHasNothingThatAPowerFailureCouldUndo(t *testing.T) {
	fs := storetest.NewCrashFS()
	s := mustOpen(t, fs)
	defer s.Close()
	setValues(t, s, 0, 20)
	mustSnapshot(t, s)
	survivor := mustOpen(t, fs.Survivor(rand.New(rand.NewPCG(1, 1))))
	defer survivor.Close()
	count, err := countValues(t, mustSnapshot(t, survivor))
	require.NoError(t, err)
	assert.EqualValues(t, 20, count)
}

func TestCloseEndsASnapshotThatNobodyReads(t *testing.T) {
	s := mustOpen(t, vfs.NewMem())
	setValues(t, s, 0, 3)
	snapshot := mustSnapshot(t, s)
	require.NoError(t, s.Close())
	_, err := countValues(t, snapshot)
	assert.ErrorIs(t, err, errClosed)
	snapshot.Close()
}

func TestAFullDiskEndsASnapshotOnlyOnceThatKeepsDeletedData(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		fs := storetest.NewSmallFS(64 << 20)
		s := mustOpen(t, fs)
		defer s.Close()
		var stored uint64
		for ; fits(s, snapshotValueSize); stored++ {
			setValues(t, s, stored, stored+1)
			time.Sleep(spaceMaxAge)
		}
		read, stalled := mustSnapshot(t, s), mustSnapshot(t, s)
		time.Sleep(2 * reclaimDelay)
		count, err := countValues(t, read)
		require.NoError(t, err)
		require.Equal(t, stored, count)
		read.Close()

		deleteValues(t, s, stored)
		time.Sleep(3 * reclaimDelay)
		assert.True(t, fits(s, 8<<20), "the space has come back")
		_, err = countValues(t, stalled)
		assert.ErrorIs(t, err, ErrNeedsSpace)
	})
}
