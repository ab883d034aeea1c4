package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Claim locks a directory, which it creates if need be, for a user that keeps its stores
// further down. It leaves a mark there, so that an older version refuses the directory.
func Claim(fsys vfs.FS, dir string) (io.Closer, error) {
	lock, err := claim(fsys, dir)
	if err != nil {
		return nil, err
	}
	if err := leaveMark(fsys, dir); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), lock.Close())
	}
	return lock, nil
}

// leaveMark gives a mark to a directory with no store. One whose creation was cut short is
// no store: it has nothing, and Move would take it for damaged.
func leaveMark(fsys vfs.FS, dir string) error {
	if _, err := fsys.Stat(fsys.PathJoin(dir, markName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := fsys.Stat(fsys.PathJoin(dir, newMarkName)); err == nil {
		if err := fsys.RemoveAll(fsys.PathJoin(dir, dataName)); err != nil {
			return err
		}
		if err := SyncDir(fsys, dir); err != nil {
			return err
		}
	}
	if Exists(fsys, dir) { // it has lost its mark, and must not pass for whole
		return nil
	}
	return writeMark(fsys, dir, 0)
}

// claim is makeAndLock for a directory that is to be used as it is.
func claim(fsys vfs.FS, dir string) (io.Closer, error) {
	lock, err := makeAndLock(fsys, dir)
	if err == nil && isUnfinished(fsys, dir) {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, errUnfinished), lock.Close())
	}
	return lock, err
}

// makeAndLock creates dir if need be, and locks it.
func makeAndLock(fsys vfs.FS, dir string) (lock io.Closer, err error) {
	// Even taking the lock writes, so the format is looked at first.
	if _, err := readMark(fsys, dir); errors.Is(err, ErrNewerFormat) {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	if err := MakeDir(fsys, dir); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	if lock, err = lockDir(fsys, dir); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return lock, nil
}

// Exists reports whether a store's data is in dir.
func Exists(fsys vfs.FS, dir string) bool {
	_, err := fsys.Stat(fsys.PathJoin(dir, dataName))
	return !errors.Is(err, fs.ErrNotExist)
}

// Move moves a closed store to a directory that has none, on the same disk. After a crash
// it exists in one of the two.
func Move(fsys vfs.FS, from, to string) error {
	synced, err := readMark(fsys, from)
	if err != nil {
		fault := newFault(from) // which tells damage from what the system has refused
		fault.set(err)
		return fault.err()
	}
	if err := MakeDir(fsys, to); err != nil {
		return err
	}
	if err := writeMark(fsys, to, synced); err != nil {
		return err
	}
	if err := fsys.Rename(fsys.PathJoin(from, dataName), fsys.PathJoin(to, dataName)); err != nil {
		return err
	}
	for _, dir := range []string{to, from} { // the new name is durable before the old one is gone
		if err := SyncDir(fsys, dir); err != nil {
			return err
		}
	}
	left := reserve{fs: fsys, dir: from}
	for i := range reservePieces {
		_ = fsys.Remove(left.piece(i)) // it may have been spent
	}
	return writeMark(fsys, from, 0) // as Claim leaves it
}

// writeMark writes over any mark in place, so that no crash leaves dir without one.
func writeMark(fsys vfs.FS, dir string, synced uint64) error {
	m, err := openMark(fsys, dir, synced)
	if m != nil {
		err = errors.Join(err, m.file.Close())
	}
	if err != nil {
		return err
	}
	return SyncDir(fsys, dir)
}
