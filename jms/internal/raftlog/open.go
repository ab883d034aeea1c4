package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/jms/internal/store"
)

const (
	segmentSuffix = ".segment"
	spareSuffix   = ".spare"
	// maxFileSize is more than any segment has.
	maxFileSize = 64 << 20
)

// Open opens the log in dir, and creates it if there is none. A new segment begins once the
// last has segmentSize bytes, which must be at most 32 MiB.
//
// If anything that was synced is missing or has changed, the error is a [store.ErrDamaged].
// The exception is the loss of whole segments before the segment of the last entry. Such a
// loss looks like a compaction, so the user must check that the log begins early enough.
func Open(fsys vfs.FS, dir string, segmentSize int64) (*Log, error) {
	l := &Log{fs: fsys, dir: dir, segmentSize: segmentSize}
	if err := l.load(); err != nil {
		_ = l.Close() // err says more
		return nil, err
	}
	return l, nil
}

func (l *Log) path(number uint64) string {
	return l.fs.PathJoin(l.dir, fmt.Sprintf("%08d%s", number, segmentSuffix))
}

func (l *Log) sparePath(number uint64) string {
	return l.fs.PathJoin(l.dir, fmt.Sprintf("%08d%s", number, spareSuffix))
}

func (l *Log) load() error {
	if err := store.MakeDir(l.fs, l.dir); err != nil {
		return err
	}
	numbers, useless, err := l.list()
	if err != nil {
		return err
	}
	for i, number := range numbers {
		started, err := l.replay(number)
		switch {
		case err != nil:
			return err
		case !started && i < len(numbers)-1:
			return damaged("%s does not begin as a segment does", l.path(number))
		case !started:
			useless = append(useless, l.path(number))
		}
	}
	if err := l.checkSyncRecord(len(numbers) > 0); err != nil {
		return err
	}
	if l.state.Commit > l.last() {
		return damaged("entry %d was committed, and %s does not have it", l.state.Commit, l.dir)
	}
	for _, name := range useless {
		if err := l.fs.Remove(name); err != nil {
			return err
		}
	}
	return l.resume()
}

// list returns the numbers of the segments after the last gap, and the paths of the spares.
func (l *Log) list() (numbers []uint64, useless []string, _ error) {
	names, err := l.fs.List(l.dir)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		digits, _, _ := strings.Cut(name, ".")
		number, _ := strconv.ParseUint(digits, 10, 64) // a name with no number matches neither case
		switch path := l.fs.PathJoin(l.dir, name); path {
		case l.path(number):
			numbers = append(numbers, number)
		case l.sparePath(number):
			useless = append(useless, path)
		}
	}
	slices.Sort(numbers)
	first := max(0, len(numbers)-1)
	for first > 0 && numbers[first-1] == numbers[first]-1 {
		first--
	}
	l.stranded = slices.Clone(numbers[:first])
	return numbers[first:], useless, nil
}

// replay reads a segment as far as its records are whole. It reports false if the segment has
// no record beyond its startRecord.
func (l *Log) replay(number uint64) (started bool, _ error) {
	name := l.path(number)
	data, err := readPart(l.fs, name, 0, maxFileSize)
	if err != nil {
		return false, err
	}
	start, size, sum := parseRecord(data, 0)
	_, stateSize, _ := parseRecord(data[size:], sum)
	if size == 0 || stateSize == 0 || start.kind != startRecord || start.numbers[0] != number {
		return false, nil
	}
	if l.tail != nil && start.numbers[1] != uint64(l.sum) {
		return false, damaged("%s fails its checksum at byte %d", l.path(l.tail.number), l.tail.size)
	}
	l.tail, l.sum = &segment{number: number}, 0
	l.segments = append(l.segments, l.tail)
	for {
		r, size, sum := parseRecord(data[l.tail.size:], l.sum)
		if size == 0 {
			return true, nil
		}
		if err := l.note(&r, place{segment: l.tail, offset: uint32(l.tail.size), size: uint32(size), seed: l.sum}); err != nil {
			return true, damaged("%s: %v", name, err)
		}
		l.sum = sum
	}
}

// checkSyncRecord checks that the log has all that was synced.
func (l *Log) checkSyncRecord(hasFiles bool) error {
	name := l.fs.PathJoin(l.dir, syncRecordName)
	data, err := readPart(l.fs, name, 0, maxRecord)
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		return err
	}
	number, size, ok := parseSyncRecord(data)
	var tail segment
	if l.tail != nil {
		tail = *l.tail
	}
	switch {
	case !ok && hasFiles:
		return damaged("%s is missing, or fails its checksum", name)
	case ok && (tail.number < number || tail.number == number && tail.size < size):
		return damaged("the log was synced up to byte %d of %s, and is not whole that far", size, l.path(number))
	}
	return nil
}

// resume readies the log for its writer, and syncs it. A process that was killed may have left
// records that were never synced, and those records now count as part of the log.
func (l *Log) resume() error {
	f, err := l.fs.OpenReadWrite(l.fs.PathJoin(l.dir, syncRecordName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	l.syncRecord = &syncRecord{file: f}
	var tail segment
	if l.tail != nil {
		if err := l.openTail(l.tail); err != nil {
			return err
		}
		if err := l.clearTail(); err != nil {
			return err
		}
		if err := errors.Join(l.file.SyncData(), store.SyncDir(l.fs, l.dir)); err != nil {
			return err
		}
		tail = *l.tail
	}
	return errors.Join(l.syncRecord.advance(tail.number, tail.size), l.syncRecord.sync(), store.SyncDir(l.fs, l.dir))
}

// clearTail writes zeros over whatever follows the last record. A crash may have left whole
// records behind a torn record. If the torn record were written again with the same bytes, the
// checksums of those old records would hold, and they would become part of the log.
func (l *Log) clearTail() error {
	rest, err := readPart(l.fs, l.path(l.tail.number), l.tail.size, maxFileSize)
	rest = bytes.TrimRight(rest, "\x00")
	if err != nil || len(rest) == 0 {
		return err
	}
	clear(rest)
	_, err = l.file.WriteAt(rest, l.tail.size)
	return err
}

// readPart returns up to size bytes of a file, from an offset on.
func readPart(fsys vfs.FS, name string, offset, size int64) ([]byte, error) {
	f, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged("%s is missing", name)
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, max(0, min(size, info.Size()-offset)))
	_, err = io.ReadFull(io.NewSectionReader(f, offset, int64(len(data))), data)
	return data, err
}
