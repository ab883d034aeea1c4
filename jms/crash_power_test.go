package jms

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/storetest"
)

func TestPowerCutsLoseAndRepeatNothing(t *testing.T) {
	site := crashMachines{t, rand.New(rand.NewPCG(*crashSeed, 1)), map[string]*storetest.CrashFS{}}
	for _, role := range crashRoles {
		site.disks[role] = storetest.NewCrashFS()
	}
	runCrashes(t, site)
}

// crashMachines runs each role on a disk that loses unsynced data in a crash.
type crashMachines struct {
	t      *testing.T
	random *rand.Rand
	disks  map[string]*storetest.CrashFS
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
		m.disks[role] = m.disks[role].Survivor(m.random)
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
