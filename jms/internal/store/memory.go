package store

import (
	"bytes"
	"math"
	"sync"

	"github.com/google/btree"
)

// Memory returns an empty store that is lost when it is closed.
func Memory() Store { return &memory{tree: newTree()} }

func newTree() *btree.BTreeG[change] {
	return btree.NewG(16, func(a, b change) bool { return bytes.Compare(a.key, b.key) < 0 })
}

type memory struct {
	mu   sync.RWMutex          // an open Reader holds it for reading
	tree *btree.BTreeG[change] // nil once closed
}

func (m *memory) NewReader() (Reader, error) {
	m.mu.RLock()
	if m.tree == nil {
		m.mu.RUnlock()
		return nil, errClosed
	}
	return memoryReader{m}, nil
}

func (m *memory) Apply(b *Batch) error {
	defer b.reset()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tree == nil {
		return errClosed
	}
	for c := range b.changes(0) {
		if c.deleted {
			m.tree.Delete(c)
			continue
		}
		both := bytes.Join([][]byte{c.key, c.value}, nil)
		m.tree.ReplaceOrInsert(change{key: both[:len(c.key):len(c.key)], value: both[len(c.key):]})
	}
	return nil
}

func (m *memory) Sync() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.tree == nil {
		return errClosed
	}
	return nil
}

func (*memory) Room() Room { return Room{New: math.MaxInt64, Draining: math.MaxInt64} }

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tree = nil
	return nil
}

type memoryReader struct{ store *memory }

func (r memoryReader) Get(key []byte) ([]byte, bool, error) {
	c, found := r.store.tree.Get(change{key: key})
	return c.value, found, nil
}

func (r memoryReader) Scan(from, to []byte, yield func(key, value []byte) bool) error {
	r.store.tree.AscendRange(change{key: from}, change{key: to}, func(c change) bool { return yield(c.key, c.value) })
	return nil
}

func (r memoryReader) Close() error {
	r.store.mu.RUnlock()
	return nil
}
