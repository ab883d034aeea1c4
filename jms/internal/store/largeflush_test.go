package store

import (
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// forcedCollections returns how many times runtime.GC has run.
func forcedCollections() uint32 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.NumForcedGC
}

func TestOnlyALargeFlushIsFollowedByACollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	runtime.GC() // so that the garbage of earlier tests does not count as heap to be scanned
	testenv.Bubble(t, func(t *testing.T) {
		s := mustOpen(t, vfs.NewMem())
		defer func() { require.NoError(t, s.Close()) }()
		collectionsAfter := func(position uint64, size int) uint32 {
			before := forcedCollections()
			require.NoError(t, push(s, position, size))
			flush(t, s)
			synctest.Wait()
			return forcedCollections() - before
		}
		assert.Zero(t, collectionsAfter(0, 1<<20))
		assert.NotZero(t, collectionsAfter(1, largeFlush+1))
	})
}

func TestNoCollectionIsForcedOnAProgramThatWouldPayDearlyForIt(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	runtime.GC()
	require.True(t, collectionPays())

	for _, percent := range []int{-1, 400} {
		debug.SetGCPercent(percent)
		assert.False(t, collectionPays(), "GOGC=%d", percent)
	}

	debug.SetGCPercent(100)
	pointers := make([]*byte, largeFlush/4)
	runtime.GC()
	assert.False(t, collectionPays(), "with a large heap of pointers")
	runtime.KeepAlive(pointers)
}

func TestLargeBatchWaitsForTheLastOneAndASmallOneDoesNot(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := mustOpen(t, vfs.NewMem())
		flushes := s.(*disk).largeFlushes
		flushes.busy <- struct{}{} // as if a large batch were being flushed
		applied := make(chan error, 1)
		pushLarge := func() { applied <- push(s, 1, largeFlush) }

		go pushLarge()
		synctest.Wait()
		require.NoError(t, push(s, 0, 1<<20))
		require.Empty(t, applied)
		flushes.noteFlush(pebble.FlushInfo{InputBytes: largeFlush + 1})
		require.NoError(t, <-applied)
		synctest.Wait()
		require.Empty(t, flushes.busy, "the batch is flushed unasked, which admits the next")

		flushes.busy <- struct{}{}
		go pushLarge()
		synctest.Wait()
		require.NoError(t, s.Close())
		assert.ErrorIs(t, <-applied, errClosed)
	})
}
