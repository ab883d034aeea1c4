package jms

import (
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/storetest"
)

func TestANodeIsHealthyAndReadyUntilItIsClosed(t *testing.T) {
	n := start(t, Config{})
	assert.NoError(t, n.Healthy())
	assert.NoError(t, n.Ready(soon(t)))
	assert.Nil(t, n.Stats().Disk, "it has no directory")

	require.NoError(t, n.Close())
	assert.ErrorIs(t, n.Healthy(), net.ErrClosed)
	assert.ErrorIs(t, n.Ready(soon(t)), net.ErrClosed)
}

// A failingStore has calls that a test can hold up or break.
type failingStore struct {
	store.Store
	hangs   atomic.Bool
	release chan struct{}
	broken  atomic.Bool
}

var errBadSector = errors.New("bad sector")

func (s *failingStore) hang() {
	if s.hangs.Load() {
		<-s.release
	}
}

func (s *failingStore) Usage() store.Usage { s.hang(); return s.Store.Usage() }
func (s *failingStore) Close() error       { s.hang(); return s.Store.Close() }

func (s *failingStore) Sync() error {
	if s.broken.Load() {
		return errBadSector
	}
	return s.Store.Sync()
}

func TestANodeWhoseStoreHasFailedIsNotHealthy(t *testing.T) {
	s := &failingStore{Store: store.Memory()}
	n := startOn(t, s, withOrders())
	s.broken.Store(true)
	require.Error(t, n.Send(soon(t), orders, codec.Text("a")))
	assert.ErrorIs(t, n.Healthy(), errBadSector)
	assert.ErrorIs(t, n.Ready(soon(t)), errBadSector)
}

func TestANodeAnswersProbesWhileItsDiskHangsAndWhileItStops(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := &failingStore{Store: store.Memory(), release: make(chan struct{})}
		n := startOn(t, s, Config{})
		defer close(s.release)
		s.hangs.Store(true)
		began := time.Now()
		assert.ErrorContains(t, n.Ready(soon(t)), "its disk may be stalled")
		assert.Equal(t, readyTimeout, time.Since(began))

		go n.Close()
		synctest.Wait()
		assert.NoError(t, n.Healthy())
		assert.ErrorContains(t, n.Ready(soon(t)), "is stopping")
	})
}

// A slowFS takes a set time for each sync of a store's log.
type slowFS struct {
	vfs.FS
	delay *atomic.Int64
}

type slowFile struct {
	vfs.File
	delay *atomic.Int64
}

func (fs slowFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	if err != nil || !strings.HasSuffix(name, ".log") {
		return f, err
	}
	return slowFile{f, fs.delay}, nil
}

func (f slowFile) SyncData() error {
	time.Sleep(time.Duration(f.delay.Load()))
	return f.File.SyncData()
}

func TestSyncsAreTimedAndALongOneMakesTheNodeUnready(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		delay := new(atomic.Int64)
		n := startOn(t, pebbleOn(t, slowFS{vfs.NewMem(), delay}), withOrders())
		time.Sleep(time.Second)
		before := n.Stats().Disk.Syncs

		delay.Store(int64(8 * time.Second))
		receipt, err := n.SendAsync(soon(t), orders, codec.Text("a"))
		require.NoError(t, err)
		time.Sleep(4 * time.Second)
		assert.NoError(t, n.Ready(soon(t)))
		time.Sleep(2 * time.Second)
		assert.EqualError(t, n.Ready(soon(t)), "the disk is stalled: a write has taken 6s so far")
		assert.NoError(t, n.Healthy())
		assert.InDelta(t, 6, n.Stats().Disk.StalledSeconds, 0.1)

		delay.Store(0)
		require.NoError(t, receipt.Wait(soon(t)))
		assert.NoError(t, n.Ready(soon(t)))
		after := n.Stats().Disk.Syncs
		assert.Equal(t, before.Count+1, after.Count)
		assert.InDelta(t, 8, after.Seconds, 0.1)
		assert.Equal(t, []SyncBucket{{5, before.Count}, {10, after.Count}}, after.Buckets[len(after.Buckets)-2:])
	})
}

func TestANodeIsUnreadyWhileItsDiskIsFull(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		fs := storetest.NewSmallFS(smallDisk)
		cfg := withOrders()
		cfg.Bind, cfg.Authorize = endpoint(t, "home"), func(Access) error { return nil }
		n := startOn(t, pebbleOn(t, fs), cfg)
		empty := n.Stats().Disk
		assert.Equal(t, int64(smallDisk), empty.SizeBytes)
		assert.Greater(t, empty.RoomBytes, int64(smallDisk/4))
		require.NoError(t, n.Ready(soon(t)))

		count := fillDisk(t, n.Send, orders)
		assert.ErrorIs(t, n.Ready(soon(t)), ErrDiskFull, "though there may be room for a smaller message")
		assert.NoError(t, n.Healthy())
		stats, err := join(t, n).Admin(n.ID()).Stats(soon(t))
		require.NoError(t, err)
		assert.True(t, stats.Disk.Full)
		assert.Less(t, stats.Disk.RoomBytes, int64(2*bulkySize))
		assert.InDelta(t, fs.Free(), stats.Disk.FreeBytes, 1<<20)
		assert.InEpsilon(t, count*bulkySize, stats.Disk.UsedBytes, 0.25)
		assert.GreaterOrEqual(t, stats.Disk.Syncs.Count, uint64(count))

		acknowledgeAll(t, n, orders, count)
		time.Sleep(time.Minute)
		assert.NoError(t, n.Ready(soon(t)))

		fs.TakeAllRoom()
		time.Sleep(time.Second)
		assert.ErrorIs(t, n.Ready(soon(t)), ErrDiskFull, "with no send to notice it")
		fs.ReturnRoom()
	})
}

func TestANodeIsUnreadyWhileItDrains(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, withOrders())
		_, err := n.Admin(n.ID()).Drain(soon(t), nil)
		require.NoError(t, err)
		synctest.Wait()
		assert.ErrorIs(t, n.Ready(soon(t)), errDraining)
		assert.NoError(t, n.Healthy())
		require.NoError(t, n.Admin(n.ID()).Undrain(soon(t)))
		synctest.Wait()
		assert.NoError(t, n.Ready(soon(t)))
	})
}

func TestAReplicaIsReadyOnlyWithALeader(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newTrio(t, withOrders())
		s.start("a")
		a := s.running["a"]
		assert.ErrorIs(t, a.Ready(soon(t)), ErrNoLeader)

		s.start("b", "c")
		s.awaitVoters("a", "b", "c")
		send(t, a, orders, "one")
		time.Sleep(time.Second)
		for name, n := range s.running {
			assert.NoError(t, n.Ready(soon(t)), name)
			assert.Positive(t, n.Stats().Disk.Syncs.Count, name)
			assert.Positive(t, n.Stats().Disk.UsedBytes, name)
		}

		s.stop("b", "c")
		time.Sleep(5 * time.Second)
		assert.ErrorContains(t, a.Ready(soon(t)), "reaches only 1 of the 3")
		assert.NoError(t, a.Healthy())
	})
}

func TestNoReplicaIsReadyWhileTheLeadersDiskIsFull(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, fs := newTrio(t, withOrders()), storetest.NewSmallFS(smallDisk)
		s.startOn("a", machine{Machine: replica.Machine{OpenStore: func(dir string) (store.Store, error) {
			return store.Open(dir, store.Options{FS: fs, Unlogged: true})
		}}})
		s.start("b", "c")
		s.awaitVoters("a", "b", "c")
		require.Equal(t, "a", s.leader())
		fs.TakeAllRoom()
		defer fs.ReturnRoom()
		time.Sleep(time.Second)
		require.ErrorIs(t, s.running["b"].Send(soon(t), orders, codec.Text("a")), ErrDiskFull)
		for name, n := range s.running {
			assert.ErrorIs(t, n.Ready(soon(t)), ErrDiskFull, name)
		}
	})
}

func TestAReplicaWhoseCopyHangsIsUnready(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newTrio(t, withOrders())
		hung := s.startHangable("b")
		s.start("a", "c")
		s.awaitVoters("a", "b", "c")
		hung.Store(true)
		send(t, s.running["a"], orders, "one")
		time.Sleep(2 * maxStall)
		assert.ErrorContains(t, s.running["b"].Ready(soon(t)), "the disk is stalled")
		assert.NoError(t, s.running["a"].Ready(soon(t)))
	})
}
