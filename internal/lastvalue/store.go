package lastvalue

import (
	"bytes"
	"fmt"

	"github.com/skeinmq/skein/socket"
)

// MaxCopied is the size of the largest message that is copied. A larger message never changes
// once it is stored, so queues may refer to the store's memory.
const MaxCopied = 128 << 10

// An Entry is a topic's last update, from its birth to its deletion.
type Entry struct {
	topic string
	wire  []byte
}

// Wire returns the update as an encoded message. Unless the message is larger than MaxCopied,
// it is valid only until the next Apply.
func (e *Entry) Wire() []byte { return e.wire }

// A Store holds the last value of each topic.
type Store struct {
	limits  Limits
	entries table[Entry]
	bytes   int
	births  uint64
}

// NewStore returns an empty store.
func NewStore(limits Limits) Store { return Store{limits: limits, entries: newTable[Entry]()} }

// Apply numbers and stores a message from AppendValue or AppendDeletion, and returns its
// topic's entry. The entry is nil if there was nothing to delete. If the message is larger
// than MaxCopied, the store keeps its memory.
func (s *Store) Apply(topic, wire []byte) (*Entry, error) {
	e, kind := s.entries.find(topic), wire[stampStart]
	var err error
	switch {
	case kind == kindValue:
		e, err = s.makeRoom(e, topic, len(wire))
	case e != nil:
		s.entries.remove(e.topic)
		s.bytes -= len(e.wire)
	}
	if e == nil {
		return nil, err
	}
	next := stamp{kind: kind, birth: s.births, version: 1}
	if e.wire != nil {
		last := stampOf(e.wire[stampStart:])
		next.birth, next.version = last.birth, last.version+1
	}
	e.keep(wire)
	next.put(e.wire[stampStart:])
	return e, nil
}

// makeRoom counts a value of size bytes in place of e's value, or returns an error if that
// would exceed a limit. If e is nil it adds an entry.
func (s *Store) makeRoom(e *Entry, topic []byte, size int) (*Entry, error) {
	if e != nil {
		size -= len(e.wire)
	}
	switch {
	case e == nil && s.entries.len() >= s.limits.Topics:
		return nil, fmt.Errorf("%w: the feed has its %d topics of MaxTopics", socket.ErrLimit, s.limits.Topics)
	case size > s.limits.Bytes-s.bytes:
		return nil, fmt.Errorf("%w: the feed would hold %d bytes, and MaxBytes is %d", socket.ErrLimit, s.bytes+size, s.limits.Bytes)
	case e == nil:
		e = &Entry{topic: string(topic)}
		s.entries.add(e.topic, e)
		s.births++
	}
	s.bytes += size
	return e, nil
}

// keep makes wire the entry's message. It reuses the memory of the last message if that is
// about the right size.
func (e *Entry) keep(wire []byte) {
	switch room := cap(e.wire); {
	case len(wire) > MaxCopied:
		e.wire = wire
	case len(wire) <= room && room <= min(2*len(wire), MaxCopied):
		e.wire = append(e.wire[:0], wire...)
	default:
		e.wire = bytes.Clone(wire)
	}
}
