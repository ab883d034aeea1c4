package store

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// snapshotCheckInterval is how often an open Snapshot checks the disk's space.
const snapshotCheckInterval = 100 * time.Millisecond

// After a Snapshot has read a value of largeValue bytes or more, it frees the value's memory
// at once.
const largeValue = 2 << 20

// ErrNeedsSpace ends a Snapshot that kept deleted data on a disk that is nearly full.
var ErrNeedsSpace = errors.New("the disk is nearly full, and the snapshot kept the space of deleted messages from coming back")

var errSnapshotClosed = errors.New("the snapshot is closed")

// A Snapshot reads a whole store once, in order of key, as the store was between two batches.
// It is safe for use by many goroutines.
//
// A Snapshot keeps the files of that moment from being deleted. Unlike a Reader it may be left
// unread: the store ends it on Close, on a fault, and when the disk needs the space of those
// files.
type Snapshot struct {
	disk *disk
	ctx  context.Context // ends with the reason why the Snapshot did
	end  context.CancelCauseFunc

	mu sync.Mutex
	it *pebble.Iterator // nil once released
}

// snapshotSet has a disk's open Snapshots.
type snapshotSet struct {
	mu   sync.Mutex
	open map[*Snapshot]struct{}
}

func (d *disk) Snapshot() (*Snapshot, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	d.applyMu.Lock() // so that the sync below counts every batch that the iterator sees
	it, err := d.db.NewIter(&pebble.IterOptions{LowerBound: []byte{userSpace}, UpperBound: []byte{userSpace + 1}})
	d.applyMu.Unlock()
	if err != nil {
		d.users.Done()
		return nil, d.check(err)
	}
	it.First()
	s := &Snapshot{disk: d, it: it}
	s.ctx, s.end = context.WithCancelCause(d.open)
	d.snapshots.mu.Lock()
	d.snapshots.open[s] = struct{}{}
	d.snapshots.mu.Unlock()
	go s.watch()

	if err := d.Sync(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Read yields the next keys, until yield returns false. The key that yield refused comes first
// in the next Read. Key and value are valid only during the call of yield, which must not
// wait. More is false once yield has accepted the last key.
func (s *Snapshot) Read(yield func(key, value []byte) (accepted bool)) (more bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := context.Cause(s.ctx); err != nil {
		return false, err
	}
	for s.it.Valid() {
		value, err := s.it.ValueAndErr()
		if err := s.disk.check(err); err != nil {
			return false, err
		}
		if !yield(s.it.Key()[1:], value) {
			return true, nil
		}
		if s.it.Next() && len(value) >= largeValue {
			if err := s.disk.check(s.freeBlocks()); err != nil {
				return false, err
			}
		}
	}
	return false, s.disk.check(s.it.Error())
}

// freeBlocks frees the large values that have been read. Otherwise an iterator keeps the last
// block of each of five blob files, and each shard of the cache keeps its last block, however
// large those blocks are.
func (s *Snapshot) freeBlocks() error {
	fresh, err := s.it.Clone(pebble.CloneOptions{}) // which reads the same moment
	if err != nil {
		return err
	}
	fresh.SeekGE(s.it.Key())
	err = s.it.Close()
	s.it = fresh
	s.disk.cache.Reserve(0)() // which brings each shard within its size
	return err
}

// Close releases the Snapshot's files. It may be called again.
func (s *Snapshot) Close() { s.release(errSnapshotClosed) }

func (s *Snapshot) release(cause error) {
	s.end(cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.it != nil {
		s.disk.fault.set(s.it.Close())
		s.it = nil
	}
}

// watch releases the Snapshot when it ends. The store's Close waits for watch.
func (s *Snapshot) watch() {
	d := s.disk
	defer d.users.Done()
	ticker := time.NewTicker(snapshotCheckInterval)
	defer ticker.Stop()
	for await(s.ctx, ticker.C) {
		d.endCostlySnapshots()
	}
	s.Close()
	d.snapshots.mu.Lock()
	delete(d.snapshots.open, s)
	d.snapshots.mu.Unlock()
}

// endCostlySnapshots ends the open Snapshots if the disk is low and they keep files that the
// store has finished with. A low disk alone ends no Snapshot, so a full store that is not
// changing can still be backed up.
func (d *disk) endCostlySnapshots() {
	d.snapshots.mu.Lock()
	defer d.snapshots.mu.Unlock()
	if len(d.snapshots.open) > 0 && d.space.low() && d.keptBytes() > 2*int64(d.memTableSize) {
		for s := range d.snapshots.open {
			s.release(ErrNeedsSpace)
		}
	}
}

// keptBytes returns the approximate size of the files that only iterators keep. Pebble v2.1
// reports that size for tables, but always reports zero for blob files.
func (d *disk) keptBytes() int64 {
	var blobs int64
	names, _ := d.fs.List(d.dataDir) // Pebble meets any lasting failure too
	for _, name := range names {
		if !strings.HasSuffix(name, blobSuffix) {
			continue
		}
		if info, err := d.fs.Stat(d.fs.PathJoin(d.dataDir, name)); err == nil {
			blobs += info.Size()
		}
	}
	m := d.db.Metrics()
	return int64(m.Table.ZombieSize) + max(0, blobs-int64(m.BlobFiles.LiveSize))
}
