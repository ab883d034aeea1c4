package store

import (
	"bytes"
	"slices"

	"github.com/google/btree"
)

// A Txn collects writes to a Store, and applies them atomically at Commit. Its reads see those
// writes without applying them, so a crash keeps all that was written between two commits, or
// none of it.
//
// A Txn keeps its first failure. From then on reads find nothing, and Commit writes nothing
// and returns that failure. So a caller checks for an error only at Commit.
//
// A Txn is for one goroutine at a time, and is used again after Commit. Keys must not be
// empty.
type Txn struct {
	store  Store
	reader Reader // opened by the first read after a commit
	err    error

	// The writes are grouped by their key's first byte. The keys in each group
	// mostly ascend, and Pebble inserts those several times faster in a row.
	groups  [256]*group
	written []*group // those that are not empty
	size    int
	index   *btree.BTreeG[change] // of the writes that some read has needed
	filter  filter                // likewise
}

// A group has a Txn's writes to the keys of one kind. Most reads are not of a key that has
// just been written. The range from low to high shows that cheaply, or else the Txn's filter
// does. Only the remaining reads need the writes to be put in the index.
type group struct {
	Batch
	low, high []byte
	// indexed and filtered say how many bytes of the group's data are in the Txn's index, and
	// in its filter.
	indexed, filtered int
}

// NewTxn returns a Txn that has no writes yet.
func NewTxn(s Store) *Txn {
	return &Txn{store: s, index: btree.NewG(16, func(a, b change) bool { return bytes.Compare(a.key, b.key) < 0 })}
}

// Set is [Batch.Set].
func (t *Txn) Set(key, value []byte) {
	t.groupFor(key).Set(key, value)
	t.size += len(key) + len(value)
}

// Delete is [Batch.Delete].
func (t *Txn) Delete(key []byte, size int) {
	t.groupFor(key).Delete(key, size)
	t.size += len(key)
}

// Size returns the bytes in the keys and values that Commit would write.
func (t *Txn) Size() int { return t.size }

// Room returns the store's Room, less what Commit would write.
func (t *Txn) Room() Room {
	room, size := t.store.Room(), int64(t.size)
	room.New -= size
	room.Emptying -= size
	return room
}

// Fail makes err the Txn's failure, unless err is nil or there is one already.
func (t *Txn) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Get returns a key's value, which is valid until the next Get or Commit.
func (t *Txn) Get(key []byte) (value []byte, found bool) {
	value, found, _ = t.get(key)
	return value, found
}

// GetLasting is like Get, but the value stays valid. The caller must not change it.
func (t *Txn) GetLasting(key []byte) (value []byte, found bool) {
	value, found, lasts := t.get(key)
	if !lasts {
		value = bytes.Clone(value)
	}
	return value, found
}

func (t *Txn) get(key []byte) (value []byte, found, lasts bool) {
	if !t.openReader() {
		return nil, false, false
	}
	if t.mayHaveWritten(key) && t.indexWrites(key, key) {
		if c, ok := t.index.Get(change{key: key}); ok {
			return c.value, !c.deleted, false
		}
	}
	value, found, err := t.reader.Get(key)
	t.Fail(err)
	_, lasts = t.reader.(*memoryReader) // a store in memory never overwrites a value
	return value, found && err == nil, lasts
}

// Scan yields the keys in [from, to) in order, until yield returns false. Key
// and value are valid only during the call. Yield may read and write, and the
// scan does not see what is written meanwhile.
func (t *Txn) Scan(from, to []byte, yield func(key, value []byte) bool) {
	if !t.openReader() {
		return
	}
	emit := func(key, value []byte) bool { return t.err == nil && yield(key, value) }
	if !t.indexWrites(from, to) {
		t.Fail(t.reader.Scan(from, to, emit))
		return
	}

	// The writes are merged in from a copy of the index, which costs little: the
	// two trees share their nodes until one changes.
	writes, last, started := t.index.Clone(), from, false
	t.Fail(scanChanged(t.reader, from, to, func() (change, bool) {
		c, found := firstChange(writes, last, to, started)
		last, started = c.key, true
		return c, found
	}, emit))
}

// firstChange returns the first change in [from, to), or the one after if
// skipFirst is set.
func firstChange(tree *btree.BTreeG[change], from, to []byte, skipFirst bool) (first change, found bool) {
	tree.AscendRange(change{key: from}, change{key: to}, func(c change) bool {
		first, found, skipFirst = c, !skipFirst, false
		return !found
	})
	return first, found
}

// Commit applies the writes. It does not sync.
func (t *Txn) Commit() error {
	if t.reader != nil {
		t.Fail(t.reader.Close())
		t.reader = nil
	}
	if t.err == nil && len(t.written) > 0 {
		// The largest group takes in the others, so that the least is copied.
		all := slices.MaxFunc(t.written, func(a, b *group) int { return len(a.data) - len(b.data) })
		for _, g := range t.written {
			if g != all {
				all.append(&g.Batch)
			}
		}
		t.Fail(t.store.Apply(&all.Batch))
	}
	for _, g := range t.written {
		g.reset()
		g.indexed, g.filtered = 0, 0
	}
	t.written, t.size = t.written[:0], 0
	t.index.Clear(true)
	t.filter.reset()
	return t.err
}

func (t *Txn) openReader() bool {
	if t.reader == nil && t.err == nil {
		t.reader, t.err = t.store.NewReader()
	}
	return t.err == nil
}

// groupFor returns the group of a key that is about to be written.
func (t *Txn) groupFor(key []byte) *group {
	if t.groups[key[0]] == nil {
		t.groups[key[0]] = new(group)
	}
	g := t.groups[key[0]]
	switch {
	case g.Empty():
		g.low, g.high = append(g.low[:0], key...), append(g.high[:0], key...)
		t.written = append(t.written, g)
	case bytes.Compare(key, g.high) > 0:
		g.high = append(g.high[:0], key...)
	case bytes.Compare(key, g.low) < 0:
		g.low = append(g.low[:0], key...)
	}
	return g
}

// mayHaveWritten reports false if there is certainly no write to a key.
func (t *Txn) mayHaveWritten(key []byte) bool {
	g := t.groups[key[0]]
	if g == nil || g.Empty() || bytes.Compare(key, g.high) > 0 || bytes.Compare(key, g.low) < 0 {
		return false
	}
	for c := range g.changes(g.filtered) {
		t.filter.add(c.key)
	}
	g.filtered = len(g.data)
	return t.filter.mayHave(key)
}

// indexWrites puts every write to a key in [low, high] into the index. It reports
// false if there is certainly none.
func (t *Txn) indexWrites(low, high []byte) (some bool) {
	for _, g := range t.written {
		if bytes.Compare(low, g.high) > 0 || bytes.Compare(high, g.low) < 0 {
			continue
		}
		for c := range g.changes(g.indexed) {
			t.index.ReplaceOrInsert(c)
		}
		g.indexed, some = len(g.data), true
	}
	return some
}
