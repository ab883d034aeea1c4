package store

import (
	"fmt"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/storetest"
)

func fits(s Store, size int) bool { return s.Room().New >= int64(size) }

func TestRoomLeavesTheMarginAndCountsTheSize(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		mem := vfs.NewMem()
		s := mustOpen(t, mem)
		defer s.Close()
		require.True(t, fits(s, 1<<29), "the file system cannot tell")
		for _, c := range []struct {
			free, total uint64
			size        int
			fits        bool
		}{
			{255 << 20, 1 << 40, 0, false},
			{257 << 20, 1 << 40, 0, true},
			{300 << 20, 1 << 40, 64 << 20, false},
			{15 << 20, 64 << 20, 0, false},
			{60 << 20, 64 << 20, 1 << 20, true},
		} {
			mem.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: c.free, TotalBytes: c.total})
			time.Sleep(spaceMaxAge)
			require.Equal(t, c.fits, fits(s, c.size), "%+v", c)
		}
		require.NoError(t, push(s, 0, 22<<20))
		require.False(t, fits(s, 1<<20), "a write counts before the file system is asked again")
	})
}

func blobs(t *testing.T, fs vfs.FS) []string {
	return slices.DeleteFunc(dataFiles(t, fs), func(name string) bool { return path.Ext(name) != blobSuffix })
}

const smallDisk = 64 << 20

// A spread is values of one size, dealt round robin to some queues.
type spread struct {
	queues, count uint64
	size          int
}

func (v *spread) key(i uint64) []byte { return queueKey(i%v.queues, i) }

// fill adds values until there are limit bytes of them, or the disk is full.
func (v *spread) fill(t *testing.T, s Store, limit int) {
	for int(v.count)*v.size < limit {
		if !fits(s, v.size) {
			time.Sleep(spaceMaxAge)
			if !fits(s, v.size) {
				return
			}
		}
		var b Batch
		b.Set(v.key(v.count), valueAt(v.count, v.size))
		require.NoError(t, s.Apply(&b))
		v.count++
	}
}

// remove deletes the values of the queues below a number, and returns their size.
func (v *spread) remove(t *testing.T, s Store, below uint64) (size int64) {
	for i := range v.count {
		if i%v.queues < below {
			var b Batch
			b.Delete(v.key(i), v.size)
			require.NoError(t, s.Apply(&b))
			size += int64(v.size)
		}
	}
	return size
}

// check compares what is stored with the values of the queues from a number on.
func (v *spread) check(t *testing.T, s Store, from uint64) {
	txn := NewTxn(s)
	for i := range v.count {
		value, found := txn.Get(v.key(i))
		require.Equal(t, i%v.queues >= from, found, "value %d", i)
		require.True(t, !found || string(value) == string(valueAt(i, v.size)), "value %d", i)
	}
	require.NoError(t, txn.Commit())
}

func TestSpaceComesBackInProportionHoweverItWasSpread(t *testing.T) {
	for _, c := range []struct {
		limit, size     int
		queues, removed uint64
	}{
		{smallDisk, 4 << 10, 5, 4},
		{smallDisk, 4 << 10, 5, 1},
		{smallDisk, 2 << 10, 1000, 500},
		{smallDisk / 4, 4 << 10, 3, 1},
		{smallDisk, 3 << 20, 2, 1},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				fs := storetest.NewSmallFS(smallDisk)
				s := mustOpen(t, fs)
				defer s.Close()
				values := spread{queues: c.queues, size: c.size}
				values.fill(t, s, c.limit)
				time.Sleep(time.Minute)
				before := fs.Free()
				removed := values.remove(t, s, c.removed)
				time.Sleep(time.Minute)
				assert.Greater(t, fs.Free()-before, removed*6/10)
				values.check(t, s, c.removed)
			})
		})
	}
}

func TestSpaceThatTheLastRunLeftComesBack(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		fs := storetest.NewSmallFS(smallDisk)
		s := mustOpen(t, fs)
		values := spread{queues: 2, size: 4 << 10}
		values.fill(t, s, smallDisk/4)
		removed := values.remove(t, s, 1)
		require.NoError(t, s.Close())

		s = mustOpen(t, fs)
		defer s.Close()
		before := fs.Free()
		time.Sleep(time.Minute)
		assert.Greater(t, fs.Free()-before, removed*8/10)
	})
}

func TestDeletingInOrderCopiesNoValue(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		fs := storetest.NewSmallFS(smallDisk)
		s := mustOpen(t, fs)
		defer s.Close()
		values := spread{queues: 1, size: 16 << 10}
		values.fill(t, s, smallDisk/4)
		time.Sleep(time.Minute)
		free, written := fs.Free(), fs.Written()
		for i := range values.count {
			var b Batch
			b.Delete(values.key(i), values.size)
			require.NoError(t, s.Apply(&b))
			if i%100 == 0 {
				time.Sleep(2 * reclaimDelay)
			}
		}
		time.Sleep(time.Minute)
		assert.Greater(t, fs.Free()-free, int64(smallDisk/4*9/10))
		assert.Less(t, fs.Written()-written, int64(smallDisk/4/10))
	})
}

func TestWriterThatOutrunsTheRoundsDoesNotFillTheDisk(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) { // where no time passes, and so no round begins
		fs := storetest.NewSmallFS(smallDisk)
		s := mustOpen(t, fs)
		defer s.Close()
		values := spread{queues: 1, size: 64 << 10}
		values.fill(t, s, smallDisk)
		for i := range 3 * values.count {
			var b Batch
			b.Delete(values.key(i), values.size)
			b.Set(values.key(values.count+i), valueAt(i, values.size))
			require.NoError(t, s.Apply(&b))
		}
	})
}

func TestReserveLetsAStoreOpenAndDeleteOnADiskWithNoRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		fs := storetest.NewSmallFS(smallDisk)
		s := mustOpen(t, fs)
		values := spread{queues: 2, size: 4 << 10}
		values.fill(t, s, smallDisk/4)
		for range 3 { // the other program takes whatever comes free
			fs.TakeAllRoom()
			require.NoError(t, s.Close())
			s = mustOpen(t, fs)
		}
		defer s.Close()
		assert.False(t, fits(s, 0))
		fs.TakeAllRoom()
		removed := values.remove(t, s, 1)
		time.Sleep(time.Minute)
		assert.Greater(t, fs.Free(), removed/2)
		values.check(t, s, 1)

		fs.ReturnRoom()
		time.Sleep(spaceMaxAge)
		require.NoError(t, push(s, 0, 1))
		time.Sleep(time.Minute)
		for i := range reservePieces {
			_, err := fs.Stat(s.(*disk).reserve.piece(i))
			assert.NoError(t, err, "the reserve is filled again")
		}
	})
}
