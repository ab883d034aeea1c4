package store

import (
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A guardedFS hides failed writes from Pebble, which would panic, exit or retry for ever. The
// first failure becomes the store's fault. After any fault, every change seems to succeed and
// none is made. The directory therefore stays as a crash at that moment would have left it,
// and Pebble can be closed in good order.
//
// A write that fails for lack of space is first tried again with space from the reserve. A
// failed sync is not tried again, because the system may have discarded the data that it could
// not write.
//
// As a result, success from Pebble means nothing until the caller has checked the fault.
type guardedFS struct {
	vfs.FS
	fault   *fault
	reserve *reserve
}

// change makes a change, unless there is a fault.
func (g guardedFS) change(do func() error) error {
	if g.fault.err() == nil {
		g.fault.setWrite(do())
	}
	return nil
}

// write is change for an operation that can be tried again when the disk is full.
func (g guardedFS) write(do func() error) error {
	return g.change(func() error { return g.reserve.spend(do) })
}

// file opens a file for writing. After a fault it returns a stand-in that is on no disk.
func (g guardedFS) file(open func() (vfs.File, error)) (vfs.File, error) {
	var f vfs.File
	_ = g.write(func() error { // a failure has become the fault
		opened, err := open()
		if err == nil {
			f = opened
		}
		return err
	})
	if f == nil {
		f = void()
	}
	return guardedFile{f, g}, nil
}

// void returns an empty file that is on no disk.
func void() vfs.File { return vfs.NewMemFile(nil) }

func (g guardedFS) Create(name string, c vfs.DiskWriteCategory) (vfs.File, error) {
	// Pebble points to a new manifest before it has synced the manifest's name,
	// and a power failure may keep the pointer alone.
	if strings.HasPrefix(g.PathBase(name), "marker.manifest.") {
		_ = g.change(func() error { return SyncDir(g.FS, g.PathDir(name)) })
	}
	return g.file(func() (vfs.File, error) { return g.FS.Create(name, c) })
}

func (g guardedFS) OpenReadWrite(name string, c vfs.DiskWriteCategory, o ...vfs.OpenOption) (vfs.File, error) {
	return g.file(func() (vfs.File, error) { return g.FS.OpenReadWrite(name, c, o...) })
}

func (g guardedFS) ReuseForWrite(from, to string, c vfs.DiskWriteCategory) (vfs.File, error) {
	return g.file(func() (vfs.File, error) { return g.FS.ReuseForWrite(from, to, c) })
}

func (g guardedFS) OpenDir(name string) (vfs.File, error) {
	f, err := g.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return guardedFile{f, g}, nil
}

func (g guardedFS) Rename(from, to string) error {
	return g.write(func() error { return g.FS.Rename(from, to) })
}

func (g guardedFS) MkdirAll(dir string, perm fs.FileMode) error {
	return g.write(func() error { return g.FS.MkdirAll(dir, perm) })
}

// Remove lets its errors through: Pebble copes with a file that stays.
func (g guardedFS) Remove(name string) error {
	select {
	case <-g.fault.healthy.Done():
		return nil
	default:
		return g.FS.Remove(name)
	}
}

// List hides its failure too. pebble.Open lists its directory after it has started
// compactions, and on an error it would leave them running on files that it has closed.
func (g guardedFS) List(dir string) ([]string, error) {
	names, err := g.FS.List(dir)
	g.fault.set(err)
	return names, nil
}

func (g guardedFS) Unwrap() vfs.FS { return g.FS }

type guardedFile struct {
	vfs.File
	fs guardedFS
}

func (f guardedFile) Write(p []byte) (int, error) {
	rest := p
	return len(p), f.fs.write(func() error {
		n, err := f.File.Write(rest)
		rest = rest[n:]
		return err
	})
}

func (f guardedFile) WriteAt(p []byte, offset int64) (int, error) {
	return len(p), f.fs.write(func() error {
		_, err := f.File.WriteAt(p, offset)
		return err
	})
}

func (f guardedFile) Sync() error     { return f.fs.change(f.File.Sync) }
func (f guardedFile) SyncData() error { return f.fs.change(f.File.SyncData) }

func (f guardedFile) SyncTo(length int64) (full bool, err error) {
	err = f.fs.change(func() (err error) {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, err
}

// Stat hides its failure, because Pebble calls it when it starts a log, and does not expect it
// to fail.
func (f guardedFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	if err != nil {
		f.fs.fault.setWrite(err)
		return void().Stat()
	}
	return info, nil
}

func (f guardedFile) Close() error {
	f.fs.fault.setWrite(f.File.Close())
	return nil
}
