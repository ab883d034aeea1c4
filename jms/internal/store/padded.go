package store

import (
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	logSuffix = ".log"
	// padding is how far ahead of its end a log is filled with zeros.
	padding = 256 << 10
	// smallSync is the most bytes that a sync may cover for padding to be worth its cost: the
	// zeros double what is written.
	smallSync = 16 << 10
)

// A paddedFS makes small syncs of Pebble's log cheaper. A sync that lengthens a file must also
// commit the file system's journal, which about doubles its time. A sync that only overwrites
// zeros need not, so a paddedFS writes zeros ahead of the log's end. Pebble reads zeros as the
// end of a log.
type paddedFS struct {
	vfs.FS
	memTableSize uint64
}

func (p paddedFS) Create(name string, c vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := p.FS.Create(name, c)
	return pad(name, f, err)
}

// ReuseForWrite replaces a long log, which would otherwise keep its space for good.
func (p paddedFS) ReuseForWrite(from, to string, c vfs.DiskWriteCategory) (vfs.File, error) {
	if isLongLog(p.FS, from, p.memTableSize) {
		if err := p.Remove(from); err != nil {
			return nil, err
		}
		return p.Create(to, c)
	}
	f, err := p.FS.ReuseForWrite(from, to, c)
	return pad(to, f, err)
}

func (p paddedFS) Unwrap() vfs.FS { return p.FS }

// isLongLog reports whether a log exists, and is far longer than a log needs to be.
func isLongLog(fs vfs.FS, name string, memTableSize uint64) bool {
	info, err := fs.Stat(name)
	return err == nil && uint64(info.Size()) > memTableSize+memTableSize/2+padding
}

func pad(name string, f vfs.File, err error) (vfs.File, error) {
	if err != nil || !strings.HasSuffix(name, logSuffix) {
		return f, err
	}
	info, err := f.Stat()
	if err != nil {
		_ = f.Close() // err says more
		return nil, err
	}
	return &paddedLog{File: f, size: info.Size()}, nil
}

// A paddedLog is written and synced by one goroutine at a time.
type paddedLog struct {
	vfs.File
	written, synced, size int64
}

func (l *paddedLog) Write(p []byte) (int, error) {
	n, err := l.File.Write(p)
	l.written += int64(n)
	return n, err
}

func (l *paddedLog) SyncData() error {
	if l.written-l.synced <= smallSync && l.written+smallSync > l.size {
		from := max(l.written, l.size)
		// Padding is only for speed, so a full disk goes without.
		if _, err := l.WriteAt(make([]byte, padding), from); err == nil {
			l.size = from + padding
		} else if !vfs.IsNoSpaceError(err) {
			return err
		}
	}
	l.synced = l.written
	return l.File.SyncData()
}
