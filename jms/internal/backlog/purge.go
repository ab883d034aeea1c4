package backlog

import (
	"bytes"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A body may have been stored first by any backlog, so only the message's record can say which
// key to delete. A purge or a deletion must nevertheless take a time that does not depend on
// the size of the backlog. So it only puts the backlog's id in the trash, and EmptyTrash
// deletes the messages later, in steps.

// sweepStep is how many keys one EmptyTrash looks at.
const sweepStep = 2048

// A trash is the id of a backlog that has been deleted or purged, and that still has keys.
type trash struct {
	id   uint64
	kind int    // the index in trashKinds of the keys that are being deleted
	next []byte // the key to continue from, or nil for the first of its kind
}

var trashKinds = [...]schema.Kind{schema.MessageKeys, schema.ScheduleKeys, schema.AttemptKeys, schema.AsideKeys, schema.GroupKeys}

// Delete removes b and its messages. b must not be used afterwards.
func (b *Backlog) Delete() {
	b.deleted = true
	b.discardID()
}

// Purge deletes all the messages that are not held, and returns their number. The backlog gets
// a new id. The held messages move to that id, and keep their positions.
func (b *Backlog) Purge() (purged uint64) {
	purged = b.state.Messages - uint64(len(b.held))
	if purged == 0 {
		return 0
	}
	s, newID := b.set, b.set.newID()
	definition, _ := s.txn.Get(b.key(schema.QueueKeys))
	s.txn.Set(s.tempKey(schema.QueueKeys, newID), definition)
	for _, held := range b.held {
		m := held.Message
		if m.Inline {
			m.Body = schema.BodyID{Queue: newID, Seq: m.Position.Seq()}
			body := b.body(m)
			s.txn.Set(s.bodyKey(m.Body), body)
		}
		s.erase(b.id, m)
		m.Inline = false
	}
	b.discardID()

	old := b.attempts
	b.id, b.attempts, b.due, b.firstRetry = newID, map[schema.Position]attempts{}, 0, 0
	b.state.Messages, b.state.Bytes, b.state.Delayed, b.state.Waiting, b.state.BodyBytes = 0, 0, 0, 0, 0
	for i := range b.Bands() {
		band := b.state.Band(i)
		band.Head, band.Count = band.Tail, 0
	}
	for p, held := range b.held {
		m := held.Message
		m.Behind = false
		if m.Group != "" {
			b.appendEntry(b.set.groups.add(b.id, m.Group), &m.Record, schema.NewGroupEntry(p, false, false))
		}
		b.write(m)
		b.count(m)
		if a, attempted := old[p]; attempted {
			b.SetAttempts(p, a.Attempts)
		}
	}
	b.markChanged()
	return purged
}

// discardID deletes b's definition and state, and puts b's id in the trash if b has messages.
func (b *Backlog) discardID() {
	s := b.set
	s.txn.Delete(b.key(schema.QueueKeys), 0)
	s.txn.Delete(b.key(schema.StateKeys), 0)
	s.messages -= b.state.Messages
	if b.state.Messages > 0 {
		s.txn.Set(b.key(schema.TrashKeys), nil)
		s.trash = append(s.trash, trash{id: b.id})
	}
}

// HasTrash reports whether EmptyTrash has work to do.
func (s *Set) HasTrash() bool { return len(s.trash) > 0 }

// EmptyTrash deletes a limited number of the messages that were purged, or deleted with their
// backlog.
func (s *Set) EmptyTrash() {
	for left := sweepStep; left > 0 && s.HasTrash(); left-- {
		t := &s.trash[0]
		if t.kind == len(trashKinds) {
			s.txn.Delete(s.tempKey(schema.TrashKeys, t.id), 0)
			s.trash = s.trash[1:]
			continue
		}
		kind, from := trashKinds[t.kind], t.next
		if from == nil {
			from = kind.Key(t.id)
		}
		t.next = nil
		s.txn.Scan(from, kind.Key(t.id+1), func(key, value []byte) bool {
			if left <= 0 {
				t.next = bytes.Clone(key)
				return false
			}
			left -= 1 + len(value)>>12 // a record of format 1 takes longer to read
			s.deleteTrashed(t.id, kind, key, value)
			return true
		})
		if t.next == nil {
			t.kind++
		}
	}
}

func (s *Set) deleteTrashed(id uint64, kind schema.Kind, key, value []byte) {
	var m Message
	switch {
	case kind == schema.MessageKeys:
		m.Position = schema.Position(schema.KeyNumber(key, 1))
	case kind == schema.ScheduleKeys && len(value) > 0:
		m.Due, m.Position = wire.Millis(schema.KeyNumber(key, 1)), schema.Position(schema.KeyNumber(key, 2))
	case kind == schema.AsideKeys:
		var a schema.Aside
		s.txn.Fail(a.Decode(value))
		s.txn.Delete(key, recordSize)
		s.deleteBody(&a.Record)
		return
	default:
		s.txn.Delete(key, 0)
		return
	}
	if s.decode(&m, value) {
		s.erase(id, &m)
		s.deleteBody(&m.Record)
	}
}
