package raftlog

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/store"
)

const (
	// A sync that lengthens a file must also commit the file system's journal. So when a sync
	// of at most smallSync bytes lengthens a segment, it also fills the next padding bytes
	// with zeros, which later syncs overwrite.
	smallSync = 16 << 10
	padding   = 256 << 10
)

// A writer is the state of the log's end. Only the Log's writer uses it.
type writer struct {
	file     vfs.File
	tail     *segment
	fileSize int64  // of the tail, with what lies beyond its records
	sum      uint32 // of the last record
	// unsynced has the last records. They are not in the file yet, and not in the Log's
	// tables.
	unsynced []byte
	noted    []notedRecord
	spares   []uint64 // the numbers of files that can be written over
	// stranded has the numbers of the segments before a gap. Either a crash has undone a part
	// of a compaction, or a file was lost and a repair needs these segments. The next Compact
	// removes them.
	stranded []uint64
}

type notedRecord struct {
	record
	at    place
	entry *pb.Entry
}

// Append adds entries, which replace any entries from the first one's index on, and gives the
// log a state. The entries are visible and durable after Sync. A state in which only the
// commit index is new is not stored. A new log takes entries only after a Reset.
func (l *Log) Append(state State, entries []*pb.Entry) error {
	if old := l.State(); state.Term != old.Term || state.Vote != old.Vote {
		// The new commit index may count entries that are about to be replaced.
		state := State{state.Term, state.Vote, old.Commit}
		if err := l.write(stateOf(state, l.Owner())); err != nil {
			return err
		}
	}
	base, last := l.Bounds()
	if len(l.noted) > 0 { // only entries stay unsynced between calls
		last = l.noted[len(l.noted)-1].entry.GetIndex()
	}
	for _, e := range entries {
		if base == 0 || e.GetIndex() <= base || e.GetIndex() > last+1 {
			return fmt.Errorf("a log that begins after entry %d and ends at entry %d cannot take entry %d", base, last, e.GetIndex())
		}
		last = e.GetIndex()
		if len(e.GetData()) > MaxEntry {
			return fmt.Errorf("an entry has %d bytes, and the limit is %d", len(e.GetData()), MaxEntry)
		}
		if err := l.add(recordOf(e, state.Commit), e); err != nil {
			return err
		}
	}
	return nil
}

// SetOwner replaces the user's bytes, and syncs.
func (l *Log) SetOwner(owner []byte) error {
	return l.write(stateOf(l.State(), owner))
}

// Reset discards every entry, and makes the log go on after index, which must be committed and
// not zero. It replaces the user's bytes in the same step, and syncs.
func (l *Log) Reset(index, term uint64, owner []byte) error {
	return l.write(record{resetRecord, [4]uint64{index, term}, owner})
}

func stateOf(s State, owner []byte) record {
	return record{stateRecord, [4]uint64{s.Term, s.Vote, s.Commit}, owner}
}

// write adds a record that is not an entry, and syncs.
func (l *Log) write(r record) error {
	if err := l.add(r, nil); err != nil {
		return err
	}
	return l.Sync()
}

func (l *Log) add(r record, e *pb.Entry) error {
	if l.tail == nil || l.tail.size+int64(len(l.unsynced)) >= l.segmentSize {
		if err := l.startSegment(); err != nil {
			return err
		}
	}
	l.encode(r, e)
	return nil
}

func (l *Log) encode(r record, e *pb.Entry) {
	at := place{segment: l.tail, offset: uint32(l.tail.size) + uint32(len(l.unsynced)), seed: l.sum}
	before := len(l.unsynced)
	l.unsynced, l.sum = r.append(l.unsynced, l.sum)
	at.size = uint32(len(l.unsynced) - before)
	l.noted = append(l.noted, notedRecord{r, at, e})
}

// Sync makes what has been appended durable.
func (l *Log) Sync() error {
	if len(l.unsynced) == 0 {
		return nil
	}
	end := l.tail.size + int64(len(l.unsynced))
	if end > l.fileSize && len(l.unsynced) <= smallSync {
		l.unsynced = append(l.unsynced, make([]byte, min(padding, l.segmentSize/8))...)
	}
	if _, err := l.file.WriteAt(l.unsynced, l.tail.size); err != nil {
		return err
	}
	if err := l.file.SyncData(); err != nil {
		return err
	}
	l.fileSize, l.unsynced = max(l.fileSize, l.tail.size+int64(len(l.unsynced))), l.unsynced[:0]
	if err := l.syncRecord.advance(l.tail.number, end); err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.noted {
		n := &l.noted[i]
		if err := l.note(&n.record, n.at); err != nil {
			return err
		}
		if n.entry != nil {
			l.remember(n.entry)
		}
	}
	clear(l.noted)
	l.noted = l.noted[:0]
	return nil
}

// startSegment syncs the tail, and begins the next segment. The new segment repeats the state
// and the user's bytes, so that no earlier segment is needed for them.
func (l *Log) startSegment() (err error) {
	next := &segment{number: 1}
	if l.tail != nil {
		if err := l.Sync(); err != nil {
			return err
		}
		next.number = l.tail.number + 1
	}
	if err := l.closeFile(); err != nil {
		return err
	}
	if len(l.spares) > 0 {
		spare := l.spares[0]
		l.spares = l.spares[1:]
		if err := l.fs.Rename(l.sparePath(spare), l.path(next.number)); err != nil {
			return err
		}
	}
	if err := l.openTail(next); err != nil {
		return err
	}
	if err := store.SyncDir(l.fs, l.dir); err != nil {
		return err
	}
	l.mu.Lock()
	l.segments = append(l.segments, next)
	l.mu.Unlock()

	start := record{kind: startRecord, numbers: [4]uint64{next.number, uint64(l.sum)}}
	l.sum = 0
	l.encode(start, nil)
	l.encode(stateOf(l.State(), l.Owner()), nil)
	return nil
}

func (l *Log) openTail(s *segment) error {
	f, err := l.fs.OpenReadWrite(l.path(s.number), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	l.file, l.tail = f, s
	info, err := f.Stat()
	if err == nil {
		l.fileSize = info.Size()
	}
	return err
}

func (l *Log) closeFile() error {
	f := l.file
	l.file = nil
	if f == nil {
		return nil
	}
	return f.Close()
}

// FlushSyncRecord makes the sync record durable. Until then a power failure can set the record
// back, and damage to what was synced since can pass for a torn write. It must not run during
// Close.
func (l *Log) FlushSyncRecord() error { return l.syncRecord.sync() }

// Close closes the files. It discards what has not been synced.
func (l *Log) Close() error { return errors.Join(l.closeFile(), l.syncRecord.close()) }
