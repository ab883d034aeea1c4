package backlog

import (
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// recordSize is about how many bytes a record takes in the store, without its key.
const recordSize = 24

// These methods build their keys in one buffer, so each call overwrites the last key.

func (b *Backlog) key(kind schema.Kind) []byte { return b.set.tempKey(kind, b.id) }

func (b *Backlog) attemptKey(p schema.Position) []byte {
	return b.set.tempKey(schema.AttemptKeys, b.id, uint64(p))
}

func (b *Backlog) groupKey(g schema.Group) []byte {
	b.set.key = g.AppendKey(b.set.key[:0], b.id)
	return b.set.key
}

func (b *Backlog) pageKey(g schema.Group, entry uint64) []byte {
	b.set.key = g.AppendPageKey(b.set.key[:0], b.id, entry/schema.PageSize)
	return b.set.key
}

func (b *Backlog) asideKey(seq uint64) []byte { return b.set.tempKey(schema.AsideKeys, b.id, seq) }

func (s *Set) scheduleKey(id uint64, at wire.Millis, p schema.Position) []byte {
	return s.tempKey(schema.ScheduleKeys, id, uint64(at), uint64(p))
}

func (s *Set) retryKey(id uint64, m *Message) []byte {
	return s.tempKey(schema.RetryKeys, id, uint64(m.Arrived), uint64(m.Position))
}

func (s *Set) recordKey(id uint64, m *Message) []byte {
	if m.Due != 0 {
		return s.scheduleKey(id, m.Due, m.Position)
	}
	return s.tempKey(schema.MessageKeys, id, uint64(m.Position))
}

func (s *Set) bodyKey(body schema.BodyID) []byte {
	return s.tempKey(schema.BodyKeys, body.Queue, body.Seq)
}

// retried reports whether m has lost its original place in the queue, so that its position no
// longer tells its age. Only such a message has a retry key.
func retried(m *Message) bool {
	return m.Deliveries > 0 || m.DeadLetterReason != "" || m.OutOfPlace && m.Due == 0
}

// erase deletes the keys that Backlog.write has set for m.
func (s *Set) erase(id uint64, m *Message) {
	size := recordSize
	if m.Inline {
		size += m.Size
	}
	s.txn.Delete(s.recordKey(id, m), size)
	if m.Due == 0 && m.Expires != 0 {
		s.txn.Delete(s.scheduleKey(id, m.Expires, m.Position), 0)
	}
	if retried(m) {
		s.txn.Delete(s.retryKey(id, m), 0)
	}
}

func (s *Set) deleteBody(r *schema.Record) {
	if !r.Inline {
		s.txn.Delete(s.bodyKey(r.Body), r.Size)
	}
}
