package jms

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/store"
)

func TestPowerCutsLoseAndRepeatNothing(t *testing.T) {
	site := crashMachines{t, rand.New(rand.NewPCG(*crashSeed, 1)), map[string]*crashFS{}}
	for _, role := range crashRoles {
		site.disks[role] = &crashFS{MemFS: vfs.NewCrashableMem()}
	}
	runCrashes(t, site)
}

// crashMachines runs each role on a disk that loses unsynced data in a crash.
type crashMachines struct {
	t      *testing.T
	random *rand.Rand
	disks  map[string]*crashFS
}

func (m crashMachines) launch(role string, life int, report func(string)) func() {
	s := &crashStore{Store: pebbleOn(m.t, m.disks[role])}
	n, err := open(crashConfig(role, endpoint(m.t, "home")), s)
	require.NoError(m.t, err)
	ctx, cancel := context.WithCancel(m.t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { crashLoad{n, life, report}.run(ctx, role) })
	return func() {
		cancel()
		s.cut.Store(true)
		m.disks[role] = m.disks[role].survivor(m.random)
		_ = n.Close() // it may have noticed the cut
		wg.Wait()
	}
}

func (m crashMachines) reopen(role string) *Node {
	return startOn(m.t, pebbleOn(m.t, m.disks[role]), crashConfig(role, endpoint(m.t, "home")))
}

var errCrashCut = errors.New("the power is cut")

// A crashStore is cut before its disk is cloned. So a sync that succeeds had
// ended before the clone, and the old node confirms nothing that came later.
type crashStore struct {
	store.Store
	cut atomic.Bool
}

func (s *crashStore) Apply(b *store.Batch) error { return s.unlessCut(s.Store.Apply(b)) }
func (s *crashStore) Sync() error                { return s.unlessCut(s.Store.Sync()) }

func (s *crashStore) unlessCut(err error) error {
	if s.cut.Load() {
		return errCrashCut
	}
	return err
}

// A crashFS keeps a clone apart from the two operations of a MemFS that would
// deadlock with it.
type crashFS struct {
	*vfs.MemFS
	mu sync.Mutex
}

func (c *crashFS) Lock(name string) (io.Closer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.MemFS.Lock(name)
}

func (c *crashFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.MemFS.ReuseForWrite(from, to, category)
}

// survivor returns what was synced and, half of the time, some of the rest.
func (c *crashFS) survivor(random *rand.Rand) *crashFS {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := random.IntN(2) * random.IntN(101)
	return &crashFS{MemFS: c.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: random})}
}
