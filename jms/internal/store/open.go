package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/internal/descriptor"
)

// The names of what a store keeps in its directory. Anything else there is left alone.
const (
	lockName          = "skein.lock"
	syncRecordName    = "skein.mark"
	newSyncRecordName = "skein.mark.new" // the sync record, until the store has been created
	dataName          = "skein.data"     // Pebble's directory
	reserveName       = "skein.reserve." // and a number
)

// Options are the settings of a store on disk. The zero value is ready for use.
type Options struct {
	// Logger is told of Pebble's work. Nil means silence.
	Logger *slog.Logger
	// FS holds the directory. Nil means the operating system's.
	FS vfs.FS
	// Unlogged is for a user that has a log of its own, and seldom syncs. The store then
	// writes no log, and Sync writes tables, which takes far longer.
	Unlogged bool
}

// Open opens the store in dir, and creates it if there is none.
func Open(dir string, o Options) (Store, error) {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	lock, err := claim(o.FS, dir)
	if err != nil {
		return nil, err
	}
	return openLocked(dir, o, lock)
}

// openLocked opens the store in a directory that the caller has locked. The lock is closed
// when the store is closed, or at once if openLocked fails.
func openLocked(dir string, o Options, lock io.Closer) (Store, error) {
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	space := &space{fs: o.FS, dir: dir}
	_, margin := space.room()
	d := &disk{
		fs:           o.FS,
		cache:        pebble.NewCache(cacheSize),
		dataDir:      o.FS.PathJoin(dir, dataName),
		memTableSize: memTableSizeFor(margin),
		unlogged:     o.Unlogged,
		lock:         lock,
		fault:        newFault(dir),
		space:        space,
		reserve:      &reserve{fs: o.FS, dir: dir, space: space},
		reclaimer:    reclaimer{wake: make(chan struct{}, 1)},
		largeFlushes: newLargeFlushes(),
		applying:     stopwatch{origin: time.Now()},
		syncing:      stopwatch{origin: time.Now()},
		snapshots:    snapshotSet{open: map[*Snapshot]struct{}{}},
		stopped:      make(chan struct{}),
	}
	defer d.cache.Unref() // d.db has a reference of its own
	o.FS = guardedFS{paddedFS{o.FS, d.memTableSize}, d.fault, d.reserve}
	if err := d.check(d.load(dir, o)); err != nil {
		// The fault is the cause of the failure, and the errors of these calls would add
		// nothing.
		if d.db != nil {
			_ = d.db.Close()
		}
		if d.syncRecord != nil {
			_ = d.syncRecord.close()
		}
		_ = lock.Close()
		return nil, err
	}
	d.releaseDescriptors = descriptor.ReserveStore()
	d.reserve.fill()
	if d.applied.Load() > 0 {
		d.reclaimer.request() // for what the last run had yet to reclaim
	}
	d.open, d.stop = context.WithCancelCause(d.fault.healthy)
	go d.run()
	return d, nil
}

// load opens d.db and d.syncRecord.
func (d *disk) load(dir string, o Options) error {
	synced, err := readSyncRecord(o.FS, dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = d.create(dir, o)
	} else if err == nil {
		err = d.recover(dir, o, synced)
	}
	if err != nil {
		return err
	}
	// Pebble has put what it recovered into tables, so all of it is durable.
	d.syncRecord, err = openSyncRecord(o.FS, dir, d.applied.Load())
	return err
}

// create makes an empty store. The sync record starts under a temporary name, and is renamed
// last. That temporary name tells a creation that was cut short from a store that has lost its
// sync record.
func (d *disk) create(dir string, o Options) error {
	data, newSyncRecord := d.dataDir, o.FS.PathJoin(dir, newSyncRecordName)
	if _, err := o.FS.Stat(data); err == nil {
		if _, err := o.FS.Stat(newSyncRecord); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is missing", syncRecordName)
		} else if err != nil {
			return err
		}
		if err := o.FS.RemoveAll(data); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(createSyncRecord(o.FS, newSyncRecord, 0), SyncDir(o.FS, dir), MakeDir(o.FS, data)); err != nil {
		return err
	}
	var err error
	if d.db, err = pebble.Open(data, d.pebbleOptions(o)); err != nil {
		return err
	}
	return errors.Join(o.FS.Rename(newSyncRecord, o.FS.PathJoin(dir, syncRecordName)), SyncDir(o.FS, dir))
}

// recover opens an existing store, which must hold at least the given number of synced
// batches. It checks the store read-only first, because Pebble deletes the files that it sees
// no use for, and in a damaged store those are the files that a repair would need.
func (d *disk) recover(dir string, o Options, synced uint64) error {
	data := d.dataDir
	readOnly := d.pebbleOptions(o)
	readOnly.ReadOnly = true
	db, err := pebble.Open(data, readOnly)
	if err != nil {
		return err
	}
	applied, err := auditLedger(db, synced)
	if err := errors.Join(err, auditBlobs(db, o.FS, data), db.Close()); err != nil {
		return err
	}
	d.applied.Store(applied)

	// A crash may have undone half of create's rename, or come before its sync.
	if err := o.FS.Remove(o.FS.PathJoin(dir, newSyncRecordName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := SyncDir(o.FS, dir); err != nil {
		return err
	}
	d.db, err = pebble.Open(data, d.pebbleOptions(o))
	return err
}
