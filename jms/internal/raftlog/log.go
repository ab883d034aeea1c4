package raftlog

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/store"
)

const (
	// maxRead bounds the entries that one call of Entries returns.
	maxRead = 1000
	// entryCost is added to the size of each entry, for the memory that it takes.
	entryCost = 256
)

// State is what Raft must remember beside its entries.
type State struct{ Term, Vote, Commit uint64 }

// A Log is a Raft log on disk. One goroutine, the writer, calls Append, Reset, SetOwner, Sync,
// Compact and Close. Any goroutine may call the other methods. After the writer has had an
// error, it must close the Log.
type Log struct {
	fs          vfs.FS
	dir         string
	segmentSize int64

	writer
	syncRecord *syncRecord

	mu       sync.Mutex
	state    State
	owner    []byte
	segments []*segment
	// The log has the entries after base, whose term is baseTerm.
	base, baseTerm uint64
	places         []place
	// recent are the last entries, so that most are never read from the disk.
	recent     []*pb.Entry
	recentCost int64
}

// A segment is one file of the log.
type segment struct {
	number uint64
	// cost is the segment's size, plus entryCost for each of its entries.
	size, cost int64
	// highest is the highest index that any of its records has.
	highest uint64
}

// A place says where an entry's record is.
type place struct {
	term               uint64
	segment            *segment
	offset, size, seed uint32
}

// State returns the last State that the log has been given.
func (l *Log) State() State {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// Owner returns the user's bytes, or nil if there are none, as in a new log.
func (l *Log) Owner() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.owner) == 0 {
		return nil
	}
	return l.owner
}

// Size returns the bytes in the log's records.
func (l *Log) Size() (size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		size += s.size
	}
	return size
}

// Bounds returns the index before the first entry, and the index of the last entry.
func (l *Log) Bounds() (base, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.base, l.last()
}

func (l *Log) last() uint64 { return l.base + uint64(len(l.places)) }

// FirstIndex implements [raft.Storage].
func (l *Log) FirstIndex() (uint64, error) {
	base, _ := l.Bounds()
	return base + 1, nil
}

// LastIndex implements [raft.Storage].
func (l *Log) LastIndex() (uint64, error) {
	_, last := l.Bounds()
	return last, nil
}

// Term implements [raft.Storage].
func (l *Log) Term(index uint64) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case index < l.base:
		return 0, raft.ErrCompacted
	case index == l.base:
		return l.baseTerm, nil
	case index > l.last():
		return 0, raft.ErrUnavailable
	}
	return l.places[index-l.base-1].term, nil
}

// Entries implements [raft.Storage]. It may return fewer than maxSize allows.
func (l *Log) Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case lo <= l.base:
		return nil, raft.ErrCompacted
	case hi > l.last()+1 || lo >= hi:
		return nil, raft.ErrUnavailable
	}
	places := l.places[lo-l.base-1 : hi-l.base-1]
	count, size := 1, uint64(places[0].size)
	for ; count < min(len(places), maxRead) && places[count].segment == places[0].segment; count++ {
		size += uint64(places[count].size)
		if size > maxSize {
			break
		}
	}
	if firstRecent := l.last() + 1 - uint64(len(l.recent)); lo >= firstRecent {
		return slices.Clone(l.recent[lo-firstRecent:][:count]), nil
	}
	return l.read(places[:count])
}

// read reads entries of one segment.
func (l *Log) read(places []place) ([]*pb.Entry, error) {
	first, last := places[0], places[len(places)-1]
	name := l.path(first.segment.number)
	data, err := readPart(l.fs, name, int64(first.offset), int64(last.offset+last.size-first.offset))
	if err != nil {
		return nil, err
	}
	entries := make([]*pb.Entry, len(places))
	for i, p := range places {
		r, size, _ := parseRecord(data[min(int(p.offset-first.offset), len(data)):], p.seed)
		if size == 0 || r.kind != entryRecord {
			return nil, damaged("%s fails its checksum at byte %d", name, p.offset)
		}
		entries[i] = r.entry()
	}
	return entries, nil
}

// note enters a record in the log's tables. It is called with mu held.
func (l *Log) note(r *record, at place) error {
	s := at.segment
	s.size, s.cost = s.size+int64(at.size), s.cost+int64(at.size)+entryCost
	switch n := r.numbers; r.kind {
	case stateRecord:
		l.state, l.owner = State{n[0], n[1], max(l.state.Commit, n[2])}, slices.Clone(r.data)
	case resetRecord:
		l.startAfter(n[0], n[1])
		l.state.Commit, l.owner, s.highest = max(l.state.Commit, n[0]), slices.Clone(r.data), max(s.highest, n[0])
	case entryRecord:
		l.state.Commit, s.highest = max(l.state.Commit, n[2]), max(s.highest, n[0])
		at.term = n[1]
		return l.noteEntry(n[0], at)
	case startRecord:
	}
	return nil
}

var errGap = errors.New("an entry does not follow the last")

func (l *Log) noteEntry(index uint64, at place) error {
	switch {
	case index <= l.base || l.base == 0:
		// The earlier segments are gone, and with them the term of the previous entry. So the
		// log starts after this entry, whose term is known.
		l.startAfter(index, at.term)
		return nil
	case index > l.last()+1:
		return errGap
	case index <= l.last():
		l.places, l.recent, l.recentCost = l.places[:index-l.base-1], nil, 0
	}
	l.places = append(l.places, at)
	return nil
}

func (l *Log) startAfter(index, term uint64) {
	l.base, l.baseTerm, l.places, l.recent, l.recentCost = index, term, nil, nil, 0
}

// remember adds the last entry to the recent ones. It is called with mu held.
func (l *Log) remember(e *pb.Entry) {
	cost := func(e *pb.Entry) int64 { return int64(len(e.GetData())) + entryCost }
	l.recent, l.recentCost = append(l.recent, e), l.recentCost+cost(e)
	for l.recentCost > l.segmentSize || len(l.recent) > len(l.places) {
		l.recentCost -= cost(l.recent[0])
		l.recent[0], l.recent = nil, l.recent[1:]
	}
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", store.ErrDamaged, fmt.Sprintf(format, args...))
}
