package store

import (
	"bytes"
	"errors"
	"math"
	"sync"
)

// Memory returns an empty store that is lost when it is closed.
func Memory() Store { return &memory{keys: new(sorted)} }

// A memory is a Store that keeps its keys in the process's memory.
type memory struct {
	mu   sync.RWMutex // an open Reader holds it for reading
	keys *sorted      // nil once closed
}

func (m *memory) NewReader() (Reader, error) {
	m.mu.RLock()
	if m.keys == nil {
		m.mu.RUnlock()
		return nil, errClosed
	}
	return &memoryReader{store: m}, nil
}

func (m *memory) Apply(b *Batch) error {
	defer b.reset()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.keys == nil {
		return errClosed
	}
	var hint place
	for c := range b.changes(0) {
		if c.deleted {
			hint = m.keys.delete(c.key, hint)
		} else {
			hint = m.keys.set(c.key, c.value, hint)
		}
	}
	return nil
}

func (m *memory) Sync() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.keys == nil {
		return errClosed
	}
	return nil
}

func (*memory) Snapshot() (*Snapshot, error) { return nil, errors.ErrUnsupported }

func (*memory) Room() Room { return Room{New: math.MaxInt64, Emptying: math.MaxInt64} }

func (*memory) Usage() Usage { return Usage{} }

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.keys = nil
	return nil
}

type memoryReader struct {
	store *memory
	hint  place // for the next Get
}

func (r *memoryReader) Get(key []byte) ([]byte, bool, error) {
	keys := r.store.keys
	at, found := keys.find(key, r.hint)
	if !found {
		return nil, false, nil
	}
	r.hint = keys.next(at)
	return keys.pages[at.page][at.index].value(), true, nil
}

func (r *memoryReader) Scan(from, to []byte, yield func(key, value []byte) bool) error {
	keys := r.store.keys
	for at, _ := keys.find(from, place{}); at.page < len(keys.pages); at = keys.next(at) {
		if e := &keys.pages[at.page][at.index]; bytes.Compare(e.key(), to) >= 0 || !yield(e.key(), e.value()) {
			break
		}
	}
	return nil
}

func (r *memoryReader) Close() error {
	r.store.mu.RUnlock()
	return nil
}
