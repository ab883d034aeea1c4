package dedup

import (
	"math"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/store"
)

// A Set is all the logs in one store.
type Set struct {
	txn        *store.Txn
	lastNumber uint64
	unsaved    []*Log // the logs for which Save has something to write
	trash      []*Log // the logs that have been deleted, and still have entries
	value      []byte // a buffer that each write reuses
}

// NewSet returns the Set of a store. If the store has any logs, Load must be called first.
func NewSet(txn *store.Txn) *Set { return &Set{txn: txn} }

// Load returns the store's logs, by destination.
func (s *Set) Load() map[string]*Log {
	logs := map[string]*Log{}
	schema.ScanKind(s.txn, schema.IDLogKeys, func(key, destination []byte) {
		l := s.newLog(schema.KeyNumber(key, 0))
		if len(destination) == 0 {
			l.tail = schema.MaxSeq // so that Expire finds every entry, with no need to load the log
			s.trash = append(s.trash, l)
			return
		}
		l.load()
		logs[string(destination)] = l
	})
	return logs
}

// Create returns a new, empty log for a destination.
func (s *Set) Create(destination string) *Log {
	l := s.newLog(s.lastNumber + 1)
	s.txn.Set(schema.IDLogKeys.Key(l.number), []byte(destination))
	return l
}

// Delete puts l in the trash, from which EmptyTrash deletes its entries. l must not be used
// afterwards.
func (l *Log) Delete() {
	l.index.tables = nil
	l.set.txn.Set(schema.IDLogKeys.Key(l.number), nil)
	l.set.trash = append(l.set.trash, l)
}

// Save writes the entries that have been added. It must be called just before each commit of
// the Txn.
func (s *Set) Save() {
	for _, l := range s.unsaved {
		l.save()
	}
	clear(s.unsaved)
	s.unsaved = s.unsaved[:0]
}

// HasTrash reports whether EmptyTrash has work to do.
func (s *Set) HasTrash() bool { return len(s.trash) > 0 }

// EmptyTrash takes one step in deleting the entries of deleted logs.
func (s *Set) EmptyTrash() {
	if !s.HasTrash() {
		return
	}
	l := s.trash[0]
	head := l.head
	l.Expire(math.MaxInt64)
	if l.head == head {
		s.txn.Delete(schema.IDLogKeys.Key(l.number), 0)
		s.trash = s.trash[1:]
	}
}
