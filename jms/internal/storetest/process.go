package storetest

import (
	"io"
	"io/fs"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A ProcessFS is one simulated process's use of a file system. A test cannot end the
// goroutines of a process that it kills, so it takes the disk from them. After Kill they
// change nothing, and a power cut can still lose what they wrote without a sync.
type ProcessFS struct {
	vfs.FS
	// BeforeChange is called before each change. If the change is a sync, BeforeSync is called
	// first. Both may wait, and may call Kill. Set both before the first use.
	BeforeChange func()
	BeforeSync   func(name string)

	mu     sync.Mutex // held during a change, so that none is under way after Kill
	killed bool
	locks  map[*processLock]struct{}
}

// Kill makes every later change fail, and releases the process's locks.
func (p *ProcessFS) Kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.killed = true
	for l := range p.locks {
		_ = l.held.Close() // a lock in memory has no error
	}
	clear(p.locks)
}

func (p *ProcessFS) change(name string, do func() error) error {
	p.BeforeChange()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.killed {
		return &fs.PathError{Op: "change", Path: name, Err: syscall.EIO}
	}
	return do()
}

func (p *ProcessFS) openToChange(name string, open func() (vfs.File, error)) (file vfs.File, err error) {
	err = p.change(name, func() error {
		file, err = open()
		return err
	})
	if err != nil {
		return nil, err
	}
	return &processFile{file, p, name}, nil
}

// Create implements [vfs.FS].
func (p *ProcessFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return p.openToChange(name, func() (vfs.File, error) { return p.FS.Create(name, category) })
}

// OpenReadWrite implements [vfs.FS].
func (p *ProcessFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return p.openToChange(name, func() (vfs.File, error) { return p.FS.OpenReadWrite(name, category, options...) })
}

// ReuseForWrite implements [vfs.FS].
func (p *ProcessFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return p.openToChange(to, func() (vfs.File, error) { return p.FS.ReuseForWrite(from, to, category) })
}

// OpenDir implements [vfs.FS].
func (p *ProcessFS) OpenDir(name string) (vfs.File, error) {
	return p.openToChange(name, func() (vfs.File, error) { return p.FS.OpenDir(name) })
}

// Link implements [vfs.FS].
func (p *ProcessFS) Link(from, to string) error {
	return p.change(to, func() error { return p.FS.Link(from, to) })
}

// Rename implements [vfs.FS].
func (p *ProcessFS) Rename(from, to string) error {
	return p.change(to, func() error { return p.FS.Rename(from, to) })
}

// Remove implements [vfs.FS].
func (p *ProcessFS) Remove(name string) error {
	return p.change(name, func() error { return p.FS.Remove(name) })
}

// RemoveAll implements [vfs.FS].
func (p *ProcessFS) RemoveAll(name string) error {
	return p.change(name, func() error { return p.FS.RemoveAll(name) })
}

// MkdirAll implements [vfs.FS].
func (p *ProcessFS) MkdirAll(name string, mode fs.FileMode) error {
	return p.change(name, func() error { return p.FS.MkdirAll(name, mode) })
}

// Lock implements [vfs.FS].
func (p *ProcessFS) Lock(name string) (io.Closer, error) {
	l := &processLock{of: p}
	err := p.change(name, func() (err error) {
		l.held, err = p.FS.Lock(name)
		if err != nil {
			return err
		}
		if p.locks == nil {
			p.locks = map[*processLock]struct{}{}
		}
		p.locks[l] = struct{}{}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

type processLock struct {
	of   *ProcessFS
	held io.Closer
}

func (l *processLock) Close() error {
	l.of.mu.Lock()
	defer l.of.mu.Unlock()
	delete(l.of.locks, l)
	return l.held.Close()
}

type processFile struct {
	vfs.File
	of   *ProcessFS
	name string
}

func (f *processFile) Write(data []byte) (n int, err error) {
	err = f.of.change(f.name, func() error {
		n, err = f.File.Write(data)
		return err
	})
	return n, err
}

func (f *processFile) WriteAt(data []byte, offset int64) (n int, err error) {
	err = f.of.change(f.name, func() error {
		n, err = f.File.WriteAt(data, offset)
		return err
	})
	return n, err
}

func (f *processFile) Sync() error {
	f.of.BeforeSync(f.name)
	return f.of.change(f.name, f.File.Sync)
}

func (f *processFile) SyncData() error { return f.Sync() }
