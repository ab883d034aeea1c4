package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The sync record's file has two fields, each a big-endian uint64 followed by its CRC-32. The
// first is the store's format, which every version keeps in this place. The second is the
// number of the last synced batch. The file lies in one sector, so a power failure does not
// tear it.
const (
	fieldSize      = 8 + crc32.Size
	syncRecordSize = 2 * fieldSize
)

// syncRecordDelay is how long the sync record on the disk may lag behind.
const syncRecordDelay = time.Second

// A syncRecord is a small file that says how many batches have been synced. Pebble takes
// damage at the end of a log for a write that a crash cut short, so only a record kept apart
// from Pebble shows that synced data is missing. The record is written after the sync that it
// reports, so it may be behind the truth, but is never ahead.
type syncRecord struct {
	file   vfs.File
	dirty  chan struct{}
	mu     sync.Mutex // orders the writes
	synced atomic.Uint64
}

func appendField(b []byte, n uint64) []byte {
	b = binary.BigEndian.AppendUint64(b, n)
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[len(b)-8:]))
}

func parseField(b []byte) (n uint64, ok bool) {
	if len(b) < fieldSize {
		return 0, false
	}
	return binary.BigEndian.Uint64(b), binary.BigEndian.Uint32(b[8:]) == crc32.ChecksumIEEE(b[:8])
}

func encodeSyncRecord(synced uint64) []byte {
	return appendField(appendField(make([]byte, 0, syncRecordSize), Version), synced)
}

func parseSyncRecord(b []byte) (synced uint64, err error) {
	version, ok := parseField(b)
	if ok && version > Version {
		return 0, fmt.Errorf("%w: it has format %d, and this version of Skein reads %d", ErrNewerFormat, version, Version)
	}
	if ok && version > 0 { // every format so far has the same second field
		if synced, ok := parseField(b[fieldSize:]); ok {
			return synced, nil
		}
	}
	return 0, fmt.Errorf("%s fails its checksum", syncRecordName)
}

func readSyncRecord(fs vfs.FS, dir string) (synced uint64, err error) {
	f, err := fs.Open(fs.PathJoin(dir, syncRecordName))
	if err != nil {
		return 0, err
	}
	b, err := io.ReadAll(io.LimitReader(f, syncRecordSize))
	if err := errors.Join(err, f.Close()); err != nil {
		return 0, err
	}
	return parseSyncRecord(b)
}

func createSyncRecord(fs vfs.FS, path string, synced uint64) error {
	f, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.Write(encodeSyncRecord(synced))
	return errors.Join(err, f.Sync(), f.Close())
}

// openSyncRecord opens the sync record of a store that has synced batches on the disk. It
// writes this version's format there and syncs it, so that an older version refuses the
// directory before it could meet data that it cannot read.
func openSyncRecord(fs vfs.FS, dir string, synced uint64) (*syncRecord, error) {
	f, err := fs.OpenReadWrite(fs.PathJoin(dir, syncRecordName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	s := &syncRecord{file: f, dirty: make(chan struct{}, 1)}
	s.synced.Store(synced)
	_, err = f.WriteAt(encodeSyncRecord(synced), 0)
	return s, errors.Join(err, f.SyncData())
}

// advance records that the batches up to number are durable. It does not wait
// for the disk.
func (s *syncRecord) advance(number uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if number <= s.synced.Load() {
		return nil
	}
	s.synced.Store(number)
	select {
	case s.dirty <- struct{}{}:
	default:
	}
	_, err := s.file.WriteAt(encodeSyncRecord(number), 0)
	return err
}

// run syncs the record a short time after each change, until ctx ends.
func (s *syncRecord) run(ctx context.Context) {
	for await(ctx, s.dirty) && await(ctx, time.After(syncRecordDelay)) {
		_ = s.file.SyncData() // guardedFS makes a failure the store's fault
	}
}

func (s *syncRecord) close() error { return errors.Join(s.file.SyncData(), s.file.Close()) }

// await reports whether c delivered before ctx ended.
func await[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}
