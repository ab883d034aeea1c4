package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Claim creates a directory if need be, and locks it, for a user that keeps its stores in
// subdirectories. It leaves a sync record there, so that an older version refuses the
// directory.
func Claim(fsys vfs.FS, dir string) (io.Closer, error) {
	lock, err := claim(fsys, dir)
	if err != nil {
		return nil, err
	}
	if err := leaveSyncRecord(fsys, dir); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), lock.Close())
	}
	return lock, nil
}

// leaveSyncRecord writes a sync record in a directory that has no store. It first removes a
// store whose creation was cut short: such a store holds nothing, and Move would take it for
// damaged.
func leaveSyncRecord(fsys vfs.FS, dir string) error {
	if _, err := fsys.Stat(fsys.PathJoin(dir, syncRecordName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := fsys.Stat(fsys.PathJoin(dir, newSyncRecordName)); err == nil {
		if err := fsys.RemoveAll(fsys.PathJoin(dir, dataName)); err != nil {
			return err
		}
		if err := SyncDir(fsys, dir); err != nil {
			return err
		}
	}
	if Exists(fsys, dir) { // the store has lost its sync record, and must not pass for intact
		return nil
	}
	return writeSyncRecord(fsys, dir, 0)
}

// claim is makeAndLock for a directory that is to be used as it is. It refuses a directory
// that an unfinished Fill has left.
func claim(fsys vfs.FS, dir string) (io.Closer, error) {
	lock, err := makeAndLock(fsys, dir)
	if err == nil && isUnfinished(fsys, dir) {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, errUnfinished), lock.Close())
	}
	return lock, err
}

// makeAndLock creates dir if need be, and locks it.
func makeAndLock(fsys vfs.FS, dir string) (lock io.Closer, err error) {
	// Even taking the lock writes to the directory, so check the format first.
	if _, err := readSyncRecord(fsys, dir); errors.Is(err, ErrNewerFormat) {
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

// Move moves a closed store to a directory on the same disk that has no store. After a crash
// the store exists in one of the two directories.
func Move(fsys vfs.FS, from, to string) error {
	synced, err := readSyncRecord(fsys, from)
	if err != nil {
		fault := newFault(from) // a fault tells damage from a refusal by the system
		fault.set(err)
		return fault.err()
	}
	if err := MakeDir(fsys, to); err != nil {
		return err
	}
	if err := writeSyncRecord(fsys, to, synced); err != nil {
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
	return writeSyncRecord(fsys, from, 0) // as Claim leaves it
}

// writeSyncRecord overwrites any sync record in place, so that no crash leaves dir without
// one.
func writeSyncRecord(fsys vfs.FS, dir string, synced uint64) error {
	record, err := openSyncRecord(fsys, dir, synced)
	if record != nil {
		err = errors.Join(err, record.file.Close())
	}
	if err != nil {
		return err
	}
	return SyncDir(fsys, dir)
}
