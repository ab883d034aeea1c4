package raftlog

import (
	"errors"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const syncRecordName = "mark"

// A syncRecord is a file that says how far the log has been synced. It has one record, in the
// form of a startRecord: the number of the last segment, and how many of its bytes are synced.
// The file is written after the sync that it reports, so it may be behind the truth, but is
// never ahead. It lies in one sector, so a power failure does not tear it.
type syncRecord struct {
	file   vfs.File
	buffer []byte
	dirty  atomic.Bool
}

// syncRecordSeed starts the sync record's checksum, so that a segment cannot pass for a sync
// record.
const syncRecordSeed = 1

func parseSyncRecord(data []byte) (segment uint64, size int64, ok bool) {
	r, length, _ := parseRecord(data, syncRecordSeed)
	return r.numbers[0], int64(r.numbers[1]), length > 0 && r.kind == startRecord
}

func (s *syncRecord) advance(segment uint64, size int64) error {
	r := record{kind: startRecord, numbers: [4]uint64{segment, uint64(size)}}
	s.buffer, _ = r.append(s.buffer[:0], syncRecordSeed)
	_, err := s.file.WriteAt(s.buffer, 0)
	s.dirty.Store(true)
	return err
}

func (s *syncRecord) sync() error {
	if !s.dirty.Swap(false) {
		return nil
	}
	return s.file.SyncData()
}

func (s *syncRecord) close() error {
	if s == nil {
		return nil
	}
	return errors.Join(s.sync(), s.file.Close())
}
