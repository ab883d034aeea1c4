package store

import (
	"bytes"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/google/btree"
)

// scanChunk is how many entries are taken from the tree at a time.
const scanChunk = 32

// Memory returns an empty store that is lost when it is closed.
func Memory() Store {
	return &memory{tree: btree.NewG(32, func(a, b entry) bool { return bytes.Compare(a.key, b.key) < 0 })}
}

type memory struct {
	mu   sync.Mutex
	tree *btree.BTreeG[entry] // nil once closed
}

// An entry's bytes never change, so they may be read without the lock.
type entry struct{ key, value []byte }

func (m *memory) Get(key []byte) ([]byte, bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tree == nil {
		return nil, false, errClosed
	}
	e, found := m.tree.Get(entry{key: key})
	return bytes.Clone(e.value), found, nil
}

// Scan holds no lock while it yields, so that yield can read.
func (m *memory) Scan(from, to []byte, yield func(key, value []byte) bool) error {
	var chunk [scanChunk + 1]entry // the last is where to go on
	for {
		m.mu.Lock()
		if m.tree == nil {
			m.mu.Unlock()
			return errClosed
		}
		n := m.collect(chunk[:], from, to)
		m.mu.Unlock()
		for _, e := range chunk[:min(n, scanChunk)] {
			if !yield(e.key, e.value) {
				return nil
			}
		}
		if n <= scanChunk {
			return nil
		}
		from = chunk[scanChunk].key
	}
}

// collect fills chunk with the first entries of [from, to), and counts them.
func (m *memory) collect(chunk []entry, from, to []byte) (n int) {
	m.tree.AscendRange(entry{key: from}, entry{key: to}, func(e entry) bool {
		chunk[n] = e
		n++
		return n < len(chunk)
	})
	return n
}

func (m *memory) Apply(b *Batch) error {
	defer b.reset()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tree == nil {
		return errClosed
	}
	for r := batchrepr.Read(b.data); ; {
		kind, key, value, ok, err := r.Next()
		if !ok {
			return err
		}
		key = key[1:] // past userSpace
		switch kind {
		case pebble.InternalKeyKindSet:
			both := bytes.Join([][]byte{key, value}, nil)
			m.tree.ReplaceOrInsert(entry{both[:len(key):len(key)], both[len(key):]})
		case pebble.InternalKeyKindDelete:
			m.tree.Delete(entry{key: key})
		default:
			m.deleteRange(key, value[1:])
		}
	}
}

func (m *memory) deleteRange(from, to []byte) {
	var chunk [scanChunk]entry
	for n := len(chunk); n == len(chunk); {
		n = m.collect(chunk[:], from, to)
		for _, e := range chunk[:n] {
			m.tree.Delete(e)
		}
	}
}

func (m *memory) Sync() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tree == nil {
		return errClosed
	}
	return nil
}

func (*memory) Reclaim(_, _ []byte) {}
func (*memory) Full() bool          { return false }

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tree = nil
	return nil
}
