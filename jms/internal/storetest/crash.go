package storetest

import (
	"io"
	"math/rand/v2"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A CrashFS is a file system in memory that can lose power.
type CrashFS struct {
	*vfs.MemFS
	// mu keeps Survivor from running during Lock or ReuseForWrite. Those two operations of a
	// MemFS take a read lock twice, and so would deadlock with a crash.
	mu sync.Mutex
}

// NewCrashFS returns an empty CrashFS.
func NewCrashFS() *CrashFS { return &CrashFS{MemFS: vfs.NewCrashableMem()} }

// Lock implements [vfs.FS].
func (c *CrashFS) Lock(name string) (io.Closer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.MemFS.Lock(name)
}

// ReuseForWrite implements [vfs.FS].
func (c *CrashFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.MemFS.ReuseForWrite(from, to, category)
}

// Survivor returns what a power cut would leave now: all that was synced and, half of the
// time, some of the rest. It does not change c.
func (c *CrashFS) Survivor(random *rand.Rand) *CrashFS {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := random.IntN(2) * random.IntN(101)
	return &CrashFS{MemFS: c.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: random})}
}
