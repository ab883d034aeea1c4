package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/skeinmq/skein/internal/wellknown"
)

// standardStream names standard input or output in place of a file.
const standardStream = "-"

// backupSyncEvery bounds the bytes that a backup leaves unsynced. If the node uses the same
// disk, the node's next sync may have to wait for all of them.
const backupSyncEvery = 8 << 20

// A backupFile is where a backup goes.
type backupFile interface {
	writer(ctx context.Context) io.Writer
	// keep is called if the backup is whole, and discard in any case.
	keep() error
	discard()
}

func createBackupFile(ctx context.Context, name string, std *streams) (backupFile, error) {
	if isStandardOutput(name, std) {
		if isTerminal(std.out) {
			return nil, errors.New("standard output is a terminal, and a backup is binary: name a file, or redirect the output")
		}
		return &backupStream{to: std.out}, nil
	}
	existing, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return createReplacement(followLinks(name))
	case err != nil:
		return nil, err
	case existing.IsDir():
		return nil, fmt.Errorf("%s is a directory: name the file to write", name)
	case existing.Mode().IsRegular():
		if err := checkReplaceable(name); err != nil {
			return nil, err
		}
		return createReplacement(followLinks(name))
	}
	device, err := interruptibly(ctx, func() (*os.File, error) { return os.OpenFile(name, os.O_WRONLY, 0) }) // a pipe waits for its reader
	if err != nil {
		return nil, err
	}
	return &backupStream{to: device, opened: device}, nil
}

// checkReplaceable refuses a file that is neither empty nor a backup, whole or not.
func checkReplaceable(name string) error {
	var start []byte
	file, err := os.Open(name)
	if err == nil {
		defer file.Close()
		start, err = io.ReadAll(io.LimitReader(file, int64(len(wellknown.BackupMagic))))
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether %s is a backup, which alone may be replaced: %w", name, err)
	case len(start) > 0 && string(start) != wellknown.BackupMagic:
		return fmt.Errorf("%s exists, and is no Skein backup: give another name, or remove that file first", name)
	}
	return nil
}

// maxLinks is more symbolic links in a row than any system follows.
const maxLinks = 255

// followLinks returns the name that writing to a name would reach, so that a symbolic link
// stays and its target is replaced. Unlike with filepath.EvalSymlinks, the target need not exist.
func followLinks(name string) string {
	for range maxLinks {
		dir, base := filepath.Split(name) // which does not clean: ".." may come after a link
		dir, err := filepath.EvalSymlinks(dir + ".")
		if err != nil {
			break // creating the file says why
		}
		name = filepath.Join(dir, base)
		target, err := os.Readlink(name)
		if err != nil {
			break
		}
		name = target
		if !filepath.IsAbs(target) {
			name = dir + string(filepath.Separator) + target
		}
	}
	return name
}

// isStandardOutput reports whether name is "-", or is another name of standard output, such
// as /dev/stdout.
func isStandardOutput(name string, std *streams) bool {
	out, isFile := std.out.(*os.File)
	if name == standardStream || !isFile {
		return name == standardStream
	}
	named, err := os.Stat(name)
	open, openErr := out.Stat()
	return err == nil && openErr == nil && os.SameFile(named, open)
}

// A replacement is a private file beside its target, which takes the target's name when it is whole.
type replacement struct {
	file     *os.File
	target   string
	unsynced int
}

func createReplacement(target string) (backupFile, error) {
	file, err := os.CreateTemp(filepath.Dir(target), fmt.Sprintf("%.50s.*.partial", filepath.Base(target))) // within any limit on a name
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot write %s: %w", target, failure.Err)
	}
	if err != nil {
		return nil, err
	}
	return &replacement{file: file, target: target}, nil
}

func (r *replacement) writer(context.Context) io.Writer { return r }

func (r *replacement) Write(p []byte) (int, error) {
	n, err := r.file.Write(p)
	r.unsynced += n
	if err == nil && r.unsynced >= backupSyncEvery {
		r.unsynced, err = 0, r.file.Sync()
	}
	return n, err
}

func (r *replacement) keep() error {
	if err := errors.Join(r.file.Sync(), r.file.Close()); err != nil {
		return err
	}
	if err := os.Rename(r.file.Name(), r.target); err != nil || runtime.GOOS == "windows" { // Windows cannot sync a directory
		return err
	}
	dir, err := os.Open(filepath.Dir(r.target))
	if errors.Is(err, fs.ErrPermission) { // the directory may be written but not read
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (r *replacement) discard() {
	_ = r.file.Close()
	_ = os.Remove(r.file.Name()) // after keep it is gone
}

// A backupStream is standard output, a pipe or a device, which is written in place.
type backupStream struct {
	to     io.Writer
	opened *os.File // unless it is standard output
}

func (s *backupStream) writer(ctx context.Context) io.Writer { return interruptibleWriter{ctx, s.to} }

// keep syncs a standard output that has been redirected to a file.
func (s *backupStream) keep() error {
	if file, ok := s.to.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file.Sync()
		}
	}
	return nil
}

func (s *backupStream) discard() {
	if s.opened != nil {
		_ = s.opened.Close()
	}
}
