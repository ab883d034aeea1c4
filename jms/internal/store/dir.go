package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// MakeDir creates dir and its missing parents so that they survive a power failure.
func MakeDir(fsys vfs.FS, dir string) error {
	parent := fsys.PathDir(dir)
	switch _, err := fsys.Stat(dir); {
	case err == nil:
		// A process may have been killed between making dir and syncing its name, so sync the
		// name now. The error is ignored, because this process may not be allowed to open the
		// parent of a directory that someone else made.
		_ = SyncDir(fsys, parent)
		return nil
	case !errors.Is(err, fs.ErrNotExist) || parent == dir:
		return err
	}
	if err := MakeDir(fsys, parent); err != nil {
		return err
	}
	if err := fsys.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return SyncDir(fsys, parent)
}

// SyncDir makes the names in dir survive a power failure.
func SyncDir(fsys vfs.FS, dir string) error {
	f, err := fsys.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// held lists the directories that this process has locked. A POSIX lock does
// not keep out its own process, and Pebble only compares the paths' spelling.
var held struct {
	sync.Mutex
	locks []*dirLock
}

type dirLock struct {
	file io.Closer
	dir  fs.FileInfo // nil unless it is the operating system's
}

// lockDir keeps every other store out of dir, until the result is closed.
func lockDir(fsys vfs.FS, dir string) (io.Closer, error) {
	held.Lock()
	defer held.Unlock()
	var (
		l   dirLock
		err error
	)
	if vfs.Root(fsys) == vfs.Default {
		if l.dir, err = os.Stat(dir); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(held.locks, func(h *dirLock) bool { return os.SameFile(h.dir, l.dir) }) {
			return nil, ErrLocked
		}
	}
	if l.file, err = fsys.Lock(fsys.PathJoin(dir, lockName)); contended(err) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, err
	}
	held.locks = append(held.locks, &l)
	return &l, nil
}

func (l *dirLock) Close() error {
	held.Lock()
	defer held.Unlock()
	held.locks = slices.DeleteFunc(held.locks, func(h *dirLock) bool { return h == l })
	return l.file.Close()
}

// contended reports whether err says that someone else has a lock.
func contended(err error) bool {
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return false // The file could not be opened, so EACCES means what it says.
	}
	const sharingViolation = syscall.Errno(32)
	return errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) ||
		runtime.GOOS == "windows" && errors.Is(err, sharingViolation)
}
