package store

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/storetest"
)

// hooked returns fs with a call of hook before each operation.
func hooked(fs vfs.FS, hook func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(hook))
}

func writes(op errorfs.Op) bool {
	return op.Kind != errorfs.OpFileClose && op.Kind.ReadOrWrite() == errorfs.OpIsWrite
}

const workSize = 5000

// work opens a store, pushes, syncs and flushes at random, and closes it. It
// keeps the count of the values that must survive in synced.
func work(t *testing.T, fs vfs.FS, random *rand.Rand, synced *atomic.Uint64) (err error) {
	s, err := Open(testDir, Options{FS: fs})
	if err != nil {
		return err
	}
	n, err := pushed(t, s, workSize)
	if err == nil {
		require.GreaterOrEqual(t, n, synced.Load())
	}
	for i := 0; i < 24 && err == nil; i++ {
		err = push(s, n, workSize)
		n++
		if err == nil && random.IntN(4) == 0 {
			if err = s.Sync(); err == nil {
				synced.Store(n)
			}
		}
		if d := s.(*disk); random.IntN(6) == 0 && d.enter() == nil {
			require.NoError(t, d.db.Flush())
			d.users.Done()
		}
	}
	if err != nil {
		require.Equal(t, err, s.Sync())
		require.ErrorIs(t, s.Close(), err)
		return err
	}
	if err = s.Close(); err == nil {
		synced.Store(n)
	}
	return err
}

func TestPowerLossKeepsAPrefixWithEverySyncedBatch(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			mem, kept := storetest.NewCrashFS(), uint64(0)
			for range 4 {
				var synced, ops atomic.Uint64
				synced.Store(kept)
				fs, at, loss := mem, 1+random.Uint64N(200), rand.New(rand.NewPCG(random.Uint64(), 0))
				crash := sync.OnceFunc(func() {
					kept = synced.Load()
					mem = fs.Survivor(loss)
				})
				require.NoError(t, work(t, hooked(fs, func(op errorfs.Op) error {
					if writes(op) && ops.Add(1) == at {
						crash()
					}
					return nil
				}), random, &synced))
				crash()
			}
			s := mustOpen(t, mem)
			defer s.Close()
			n, err := pushed(t, s, workSize)
			require.NoError(t, err)
			require.GreaterOrEqual(t, n, kept)
		})
	}
}

func TestSyncWaitsForTheDiskOnceAndLetsApplyGoOn(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var (
			slow  atomic.Bool
			syncs atomic.Int32
		)
		release := make(chan struct{})
		s := mustOpen(t, hooked(vfs.NewMem(), func(op errorfs.Op) error {
			if slow.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
				syncs.Add(1)
				<-release
			}
			return nil
		}))
		defer s.Close()
		slow.Store(true)
		require.NoError(t, push(s, 0, 1024))
		done := make(chan error, 1)
		go func() { done <- s.Sync() }()
		synctest.Wait()
		require.NoError(t, push(s, 1, 1024))
		require.Empty(t, done)
		close(release)
		require.NoError(t, <-done)
		require.EqualValues(t, 1, syncs.Load())
	})
}

func TestPowerLossWhileAManifestIsReplacedIsNotDamage(t *testing.T) {
	fs := storetest.NewCrashFS()
	require.NoError(t, mustOpen(t, fs).Close())
	var crashes []*storetest.CrashFS
	require.NoError(t, mustOpen(t, hooked(fs, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpRemove && strings.Contains(op.Path, "marker.manifest.") {
			for seed := range uint64(32) {
				crashes = append(crashes, fs.Survivor(rand.New(rand.NewPCG(seed, 0))))
			}
		}
		return nil
	})).Close())
	require.NotEmpty(t, crashes)
	for _, crashed := range crashes {
		require.NoError(t, mustOpen(t, crashed).Close())
	}
}

func TestPowerLossWhileSpaceIsReclaimedLosesNothing(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var (
			mu       sync.Mutex
			watching bool
			crashes  []*storetest.CrashFS
		)
		mem, random := storetest.NewCrashFS(), rand.New(rand.NewPCG(1, 3))
		mem.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: 16 << 20, TotalBytes: 32 << 20}) // for small memtables
		s := mustOpen(t, hooked(mem, func(op errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if watching && writes(op) && op.Kind != errorfs.OpFileWrite {
				crashes = append(crashes, mem.Survivor(random))
			}
			return nil
		}))
		values := spread{queues: 3, size: 8 << 10}
		// Each file must mix the queues. One large flush would sort them into files of
		// their own, and leave nothing to repack.
		for size := 1 << 17; size <= 1<<20; size += 1 << 17 {
			values.fill(t, s, size)
			flush(t, s)
		}
		values.remove(t, s, 2)
		require.NoError(t, s.Sync())
		before := s.(*disk).applied.Load()
		mu.Lock()
		watching = true
		mu.Unlock()
		time.Sleep(time.Minute)
		require.NoError(t, s.Close())

		require.Greater(t, len(crashes), 20)
		for _, crashed := range crashes {
			s := mustOpen(t, crashed)
			values.check(t, s, 2)
			require.NoError(t, s.Close())
		}
		require.Greater(t, s.(*disk).applied.Load(), before, "values were repacked")
	})
}
