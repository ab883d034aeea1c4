package backlog

import (
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/store"
)

// A Set is all the backlogs in one store.
type Set struct {
	txn      *store.Txn
	lastID   uint64
	changed  []*Backlog // the backlogs for which Save has something to write
	trash    []trash
	messages uint64 // in all the backlogs
	skipped  skippedCache
	groups   groupCache

	key, value []byte // buffers that each write reuses
}

// NewSet returns the Set of a store. If the store has any backlogs, Load must be called first.
func NewSet(txn *store.Txn) *Set { return &Set{txn: txn} }

// A Stored is a backlog that Load has found, with its definition.
type Stored struct {
	*Backlog
	schema.Definition
}

// Load reads the store's backlogs, but not their messages.
func (s *Set) Load() []Stored {
	txn := s.txn
	if counter, found := txn.Get(schema.CounterKey.Key()); found {
		txn.Fail(schema.DecodeNumbers(counter, &s.lastID))
	}
	var all []Stored
	byID := map[uint64]*Backlog{}
	schema.ScanObjects(txn, schema.QueueKeys, func(key []byte, def schema.Definition) {
		b := s.newBacklog(schema.KeyNumber(key, 0))
		byID[b.id], all = b, append(all, Stored{b, def})
	})
	schema.ScanKind(txn, schema.StateKeys, func(key, value []byte) {
		if b := byID[schema.KeyNumber(key, 0)]; b != nil {
			txn.Fail(b.state.Decode(value))
			s.messages += b.state.Messages
			b.resume()
		}
	})
	schema.ScanKind(txn, schema.AttemptKeys, func(key, value []byte) {
		if b := byID[schema.KeyNumber(key, 0)]; b != nil {
			a := attempts{stored: true}
			txn.Fail(a.Decode(value))
			b.attempts[schema.Position(schema.KeyNumber(key, 1))] = a
		}
	})
	schema.ScanKind(txn, schema.TrashKeys, func(key, _ []byte) {
		s.trash = append(s.trash, trash{id: schema.KeyNumber(key, 0)})
	})
	return all
}

// Len returns the number of messages in all the backlogs.
func (s *Set) Len() uint64 { return s.messages }

// Create returns a new, empty backlog.
func (s *Set) Create(def schema.Definition) *Backlog {
	b := s.newBacklog(s.newID())
	b.Define(def)
	return b
}

// Save writes the state of every backlog that has changed. It must be called just before each
// commit of the Txn.
func (s *Set) Save() {
	for _, b := range s.changed {
		b.changed = false
		if !b.deleted {
			b.saveAttempts()
			s.value = b.state.Append(s.value[:0])
			s.txn.Set(b.key(schema.StateKeys), s.value)
		}
	}
	clear(s.changed)
	s.changed = s.changed[:0]
}

func (s *Set) newBacklog(id uint64) *Backlog {
	return &Backlog{set: s, id: id, attempts: map[schema.Position]attempts{}, held: map[schema.Position]hold{}}
}

// newID returns an id that has never been used. Ids are not reused because a body's key has the
// id of its first backlog, and the body may outlast that backlog.
func (s *Set) newID() uint64 {
	s.lastID++
	s.txn.Set(schema.CounterKey.Key(), schema.AppendNumbers(nil, s.lastID))
	return s.lastID
}

// tempKey returns a key that is valid until the next call.
func (s *Set) tempKey(kind schema.Kind, numbers ...uint64) []byte {
	s.key = kind.AppendKey(s.key[:0], numbers...)
	return s.key
}
