package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// unfinishedName is a file that Fill creates before it writes anything else, and removes once
// everything is synced. No store opens in a directory that has this file.
const unfinishedName = "skein.restoring"

// lostAndFound is in the root of a file system that is otherwise empty.
const lostAndFound = "lost+found"

// ErrNotEmpty says that Fill was given a directory that has files.
var ErrNotEmpty = errors.New("the directory is not empty")

var errUnfinished = errors.New("a restore into this directory did not finish: run the restore again, or empty the directory")

// Fill creates a store in a directory that is missing or empty, calls write to fill the store,
// and closes it. After a failure the directory is as it was before. After a crash the
// directory does not open, and a later Fill treats it as empty.
func Fill(fsys vfs.FS, dir string, write func(Store) error) (err error) {
	missing := missingDirs(fsys, dir)
	if len(missing) == 0 {
		if err := checkEmpty(fsys, dir); err != nil { // before the lock, which is a file
			return err
		}
	}
	lock, err := makeAndLock(fsys, dir)
	if err != nil {
		return err
	}
	if err := checkEmpty(fsys, dir); err != nil { // a node may have come and gone meanwhile
		return errors.Join(err, lock.Close())
	}
	if err := fillLocked(fsys, dir, write); err != nil {
		err = errors.Join(err, removeStore(fsys, dir))
		if !Exists(fsys, dir) {
			_ = fsys.Remove(fsys.PathJoin(dir, unfinishedName)) // what stays does no harm
		}
		err = errors.Join(err, lock.Close())
		_ = fsys.Remove(fsys.PathJoin(dir, lockName))
		for _, made := range missing {
			_ = fsys.Remove(made) // this fails, as it should, if the directory has got other files meanwhile
		}
		return err
	}
	return lock.Close()
}

// missingDirs returns those of dir and its parents that do not exist, the innermost first.
func missingDirs(fsys vfs.FS, dir string) (missing []string) {
	for {
		if _, err := fsys.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == fsys.PathDir(dir) {
			return missing
		}
		missing, dir = append(missing, dir), fsys.PathDir(dir)
	}
}

func fillLocked(fsys vfs.FS, dir string, write func(Store) error) error {
	unfinished := fsys.PathJoin(dir, unfinishedName)
	if !isUnfinished(fsys, dir) { // Create would remove the file first
		f, err := fsys.Create(unfinished, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		if err := errors.Join(f.Sync(), f.Close(), SyncDir(fsys, dir)); err != nil {
			return err
		}
	}
	if err := removeStore(fsys, dir); err != nil {
		return err
	}
	s, err := openLocked(dir, Options{FS: fsys, Unlogged: true}, io.NopCloser(nil))
	if err != nil {
		return err
	}
	if err := write(s); err != nil {
		_ = s.Close() // it would repeat err
		return err
	}
	if err := s.Close(); err != nil {
		return err
	}
	if err := fsys.Remove(unfinished); err != nil {
		return err
	}
	return SyncDir(fsys, dir)
}

func isUnfinished(fsys vfs.FS, dir string) bool {
	_, err := fsys.Stat(fsys.PathJoin(dir, unfinishedName))
	return err == nil
}

func isStoreFile(name string) bool {
	return name == dataName || name == syncRecordName || name == newSyncRecordName || strings.HasPrefix(name, reserveName)
}

// checkEmpty fails if dir has anything but what an unfinished Fill has left.
func checkEmpty(fsys vfs.FS, dir string) error {
	names, err := fsys.List(dir)
	if err != nil {
		return err
	}
	unfinished := slices.Contains(names, unfinishedName)
	slices.Sort(names)
	for _, name := range names {
		if name != lostAndFound && name != lockName && name != unfinishedName && (!unfinished || !isStoreFile(name)) {
			return fmt.Errorf("%s: %w: it has %q", dir, ErrNotEmpty, name)
		}
	}
	return nil
}

// removeStore removes a closed store's files from dir, and syncs dir so that a crash does not
// bring them back.
func removeStore(fsys vfs.FS, dir string) error {
	names, err := fsys.List(dir)
	for _, name := range names {
		if isStoreFile(name) {
			err = errors.Join(err, fsys.RemoveAll(fsys.PathJoin(dir, name)))
		}
	}
	return errors.Join(err, SyncDir(fsys, dir))
}
