package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// maxBatch keeps a batch well within the 32-bit offsets that Pebble uses.
const maxBatch = 1 << 30

// A disk is a Store in Pebble.
type disk struct {
	db           *pebble.DB
	cache        *pebble.Cache
	fs           vfs.FS // as it was given, with no guard
	dataDir      string
	memTableSize uint64
	unlogged     bool

	lock               io.Closer
	releaseDescriptors func()
	fault              *fault
	syncRecord         *syncRecord
	space              *space
	reserve            *reserve
	reclaimer          reclaimer
	largeFlushes       largeFlushes
	snapshots          snapshotSet

	applying, syncing stopwatch
	syncs             SyncMeter

	applyMu sync.Mutex    // gives batches their numbers in the order of the log
	applied atomic.Uint64 // the number of the last batch

	// Pebble panics if it is used once closed, so its users are counted.
	usersMu sync.Mutex
	users   sync.WaitGroup
	open    context.Context // ends on Close or on a fault
	stop    context.CancelCauseFunc
	stopped chan struct{} // closed once Pebble is
	closed  atomic.Bool
}

// run does the background work until the store is closed, and then closes Pebble. A fault
// closes Pebble too, because Pebble would otherwise retry the failed work for ever.
func (d *disk) run() {
	defer close(d.stopped)
	var workers sync.WaitGroup
	workers.Go(func() { d.syncRecord.run(d.open) })
	workers.Go(func() { d.fault.set(d.reclaimLoop(d.open)) })
	workers.Go(func() { d.largeFlushes.collectGarbage(d.open) })
	workers.Wait()

	d.usersMu.Lock() // so that a call has either been counted or will be refused
	d.stop(errClosed)
	d.usersMu.Unlock()
	d.users.Wait()

	d.fault.set(d.sync())
	d.fault.set(d.db.Close())
	d.fault.set(d.syncRecord.close())
}

// enter admits a call, unless the store is closed or has a fault. The call must end with
// d.users.Done.
func (d *disk) enter() error {
	d.usersMu.Lock()
	defer d.usersMu.Unlock()
	if d.open.Err() != nil {
		return context.Cause(d.open)
	}
	if err := d.fault.err(); err != nil {
		return err // d.open is about to end
	}
	d.users.Add(1)
	return nil
}

// check records err, if it is not nil, and returns the store's fault. Every call ends with
// check, because guardedFS hides failed writes from Pebble.
func (d *disk) check(err error) error {
	d.fault.set(err)
	return d.fault.err()
}

func (d *disk) Apply(b *Batch) error {
	defer b.reset()
	if err := d.enter(); err != nil {
		return err
	}
	defer d.users.Done()
	if len(b.data) > maxBatch {
		return fmt.Errorf("a batch of %d bytes is over the limit of %d", len(b.data), maxBatch)
	}
	if d.applying.start() {
		defer d.applying.stop()
	}
	if err := d.makeRoom(); err != nil {
		return err
	}
	if err := d.largeFlushes.admit(d.open, b); err != nil {
		return err
	}
	d.applyMu.Lock()
	defer d.applyMu.Unlock()
	err := d.apply(b)
	d.reclaimer.freed.Add(b.freed)
	d.noteSpace()
	return err
}

// apply gives b to Pebble. It is called with d.applyMu held.
func (d *disk) apply(b *Batch) error {
	if b.Empty() {
		return nil
	}
	number := d.applied.Load() + 1
	b.enterInLedger(number)
	d.space.wrote(len(b.data))
	var p pebble.Batch
	if err := p.SetRepr(b.encoded()); err != nil {
		return d.check(err)
	}
	if err := d.db.Apply(&p, pebble.NoSync); err != nil {
		return d.check(err)
	}
	if p.Empty() {
		b.data = nil // Pebble keeps the buffer of a batch that is too big for a memtable.
	}
	d.applied.Store(number)
	return d.fault.err()
}

func (d *disk) Sync() error {
	if err := d.enter(); err != nil {
		return err
	}
	defer d.users.Done()
	return d.sync()
}

func (d *disk) sync() error {
	number := d.applied.Load()
	if number <= d.syncRecord.synced.Load() {
		return d.fault.err()
	}
	if d.syncing.start() {
		defer d.syncing.stop()
	}
	if err := d.check(d.syncs.Measure(d.writeOut)); err != nil {
		return err
	}
	return d.check(d.syncRecord.advance(number))
}

func (d *disk) writeOut() error {
	if d.unlogged {
		return d.db.Flush()
	}
	return d.db.LogData(nil, pebble.Sync)
}

func (d *disk) Room() Room {
	free, margin := d.space.room()
	if free < margin {
		d.noteSpace() // a full store may get no write that would do so
	}
	return Room{New: (free - margin) / writeCost, Emptying: (free - margin*3/4) / writeCost, Spare: int64(d.memTableSize)}
}

func (d *disk) Close() error {
	d.stop(errClosed)
	<-d.stopped
	if d.closed.Swap(true) {
		return nil
	}
	d.releaseDescriptors()
	return errors.Join(d.fault.err(), d.lock.Close())
}
