package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options are the settings of a store on disk. The zero value is ready for use.
type Options struct {
	// Logger hears of Pebble's work. Nil means silence.
	Logger *slog.Logger
	// FS holds the directory. Nil means the operating system's.
	FS vfs.FS
}

type disk struct {
	db     *pebble.DB
	lock   *pebble.Lock
	closed atomic.Bool
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}

// Open opens the store in dir, and creates it if there is none.
func Open(dir string, o Options) (Store, error) {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if err := o.FS.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(dir, o.FS)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, ErrLocked)
	}
	db, err := pebble.Open(dir, &pebble.Options{FS: o.FS, Lock: lock, Logger: quiet{pebble.DefaultLogger}, FormatMajorVersion: pebble.FormatValueSeparation, MemTableSize: 16 << 20})
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &disk{db: db, lock: lock}, nil
}

func (d *disk) Get(key []byte) ([]byte, bool, error) {
	v, c, err := d.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	return bytes.Clone(v), true, c.Close()
}

func (d *disk) Scan(from, to []byte, yield func(key, value []byte) bool) error {
	it, err := d.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	for ok := it.First(); ok && yield(it.Key(), it.Value()); ok = it.Next() {
	}
	return it.Close()
}

func (d *disk) Apply(b *Batch) error {
	defer b.reset()
	if b.Empty() {
		return nil
	}
	var p pebble.Batch
	if err := p.SetRepr(b.encoded()); err != nil {
		return err
	}
	return d.db.Apply(&p, pebble.NoSync)
}

func (d *disk) Sync() error {
	if d.closed.Load() {
		return errClosed
	}
	return d.db.LogData(nil, pebble.Sync)
}
func (d *disk) Reclaim(_, _ []byte) {}
func (d *disk) Full() bool          { return false }

func (d *disk) Close() error {
	if d.closed.Swap(true) {
		return nil
	}
	return errors.Join(d.db.Close(), d.lock.Close())
}
