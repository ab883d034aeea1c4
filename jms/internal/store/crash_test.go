package store

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// hooked returns fs with a call of hook before each operation.
func hooked(fs vfs.FS, hook func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(hook))
}

func writes(op errorfs.Op) bool {
	return op.Kind != errorfs.OpFileClose && op.Kind.ReadOrWrite() == errorfs.OpIsWrite
}

// A crashableFS keeps crashes apart from the two operations of a MemFS that
// would deadlock with them, by taking a read lock twice.
type crashableFS struct {
	*vfs.MemFS
	mu sync.Mutex
}

func (c *crashableFS) Lock(name string) (io.Closer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.MemFS.Lock(name)
}

func (c *crashableFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.MemFS.ReuseForWrite(from, to, category)
}

func (c *crashableFS) crash(seed uint64) *vfs.MemFS {
	c.mu.Lock()
	defer c.mu.Unlock()
	random := rand.New(rand.NewPCG(seed, 0))
	return c.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 25 * random.IntN(5), RNG: random})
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
			mem, kept := vfs.NewCrashableMem(), uint64(0)
			for range 4 {
				var synced, ops atomic.Uint64
				synced.Store(kept)
				fs, at, loss := &crashableFS{MemFS: mem}, 1+random.Uint64N(200), random.Uint64()
				crash := sync.OnceFunc(func() {
					kept = synced.Load()
					mem = fs.crash(loss)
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
	fs := &crashableFS{MemFS: vfs.NewCrashableMem()}
	require.NoError(t, mustOpen(t, fs).Close())
	var crashes []*vfs.MemFS
	require.NoError(t, mustOpen(t, hooked(fs, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpRemove && strings.Contains(op.Path, "marker.manifest.") {
			for seed := range uint64(16) {
				crashes = append(crashes, fs.crash(seed))
			}
		}
		return nil
	})).Close())
	require.NotEmpty(t, crashes)
	for _, crashed := range crashes {
		require.NoError(t, mustOpen(t, crashed).Close())
	}
}
