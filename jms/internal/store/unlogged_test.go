package store

import (
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/storetest"
)

func mustOpenUnlogged(t require.TestingT, fs vfs.FS) Store {
	s, err := Open(testDir, Options{FS: fs, Unlogged: true})
	require.NoError(t, err)
	return s
}

// powerCuts returns what a power cut would leave of disk before each write of some work, and
// after the last, and repeats that the given number of times. It calls note just before each
// cut.
func powerCuts(disk *storetest.CrashFS, each int, note func(), work func(vfs.FS)) (survivors []*storetest.CrashFS) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	cut := func() {
		mu.Lock()
		defer mu.Unlock()
		for range each {
			note()
			survivors = append(survivors, disk.Survivor(random))
		}
	}
	work(hooked(disk, func(op errorfs.Op) error {
		if writes(op) {
			cut()
		}
		return nil
	}))
	cut()
	return survivors
}

// requirePushed opens a store, and checks that it has a prefix of the pushes, with at least
// the given number of them.
func requirePushed(t *testing.T, dir string, o Options, least uint64) {
	t.Helper()
	s, err := Open(dir, o)
	require.NoError(t, err)
	defer s.Close()
	n, err := pushed(t, s, workSize)
	require.NoError(t, err)
	require.GreaterOrEqual(t, n, least)
}

func TestPowerLossKeepsAPrefixOfAnUnloggedStoreWithEverySyncedBatch(t *testing.T) {
	var synced atomic.Uint64
	var promised []uint64
	survivors := powerCuts(storetest.NewCrashFS(), 2, func() { promised = append(promised, synced.Load()) }, func(fs vfs.FS) {
		var n uint64
		for range 2 {
			s := mustOpenUnlogged(t, fs)
			for range 14 {
				require.NoError(t, push(s, n, workSize))
				n++
				switch n % 8 {
				case 0:
					require.NoError(t, s.Sync())
					synced.Store(n)
				case 3:
					_, err := s.(*disk).db.AsyncFlush() // as when a memtable is full
					require.NoError(t, err)
				}
			}
			require.NoError(t, s.Close())
			synced.Store(n)
		}
	})
	for i, fs := range survivors {
		requirePushed(t, testDir, Options{FS: fs, Unlogged: i%4 > 0}, promised[i])
	}
}

func TestAnUnloggedStoreWritesNoLog(t *testing.T) {
	var logged atomic.Bool
	s := mustOpenUnlogged(t, hooked(vfs.NewMem(), func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, ".log") && (op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt) {
			logged.Store(true)
		}
		return nil
	}))
	defer s.Close()
	for n := range uint64(20) {
		require.NoError(t, push(s, n, workSize))
	}
	require.NoError(t, s.Sync())
	require.False(t, logged.Load())
}

func TestAStoreThatIsOpenedUnloggedKeepsWhatOnlyItsLogHad(t *testing.T) {
	fs := storetest.NewCrashFS()
	s := mustOpen(t, fs)
	defer s.Close()
	require.NoError(t, push(s, 0, workSize))
	require.NoError(t, s.Sync())
	for _, survivor := range powerCuts(&storetest.CrashFS{MemFS: fs.CrashClone(vfs.CrashCloneCfg{})}, 1, func() {}, func(fs vfs.FS) {
		requirePushed(t, testDir, Options{FS: fs, Unlogged: true}, 1)
	}) {
		requirePushed(t, testDir, Options{FS: survivor, Unlogged: true}, 1)
	}
}

func TestSyncOfAnUnloggedStoreFailsIfItsTablesCannotBeWritten(t *testing.T) {
	for _, kind := range []errorfs.OpKind{errorfs.OpCreate, errorfs.OpFileWrite, errorfs.OpFileSyncData, errorfs.OpFileSync} {
		var failing atomic.Bool
		fs := storetest.NewCrashFS()
		s := mustOpenUnlogged(t, hooked(fs, func(op errorfs.Op) error {
			if failing.Load() && op.Kind == kind {
				return syscall.EIO
			}
			return nil
		}))
		require.NoError(t, push(s, 0, workSize))
		require.NoError(t, s.Sync())
		require.NoError(t, push(s, 1, workSize))
		failing.Store(true)
		require.ErrorIs(t, s.Sync(), syscall.EIO, kind)
		require.ErrorIs(t, s.Close(), syscall.EIO)
		requirePushed(t, testDir, Options{FS: fs.CrashClone(vfs.CrashCloneCfg{}), Unlogged: true}, 1)
	}
}
