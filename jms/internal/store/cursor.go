package store

import "github.com/google/btree"

// cursorChunk is how many changes a changeCursor takes from its tree at a time.
const cursorChunk = 32

// A changeCursor steps through a range of a tree that does not change. The tree
// itself offers only a callback, which cannot be merged with another scan.
type changeCursor struct {
	tree  *btree.BTreeG[change]
	to    []byte
	chunk []change // empty once the range has ended
	store [cursorChunk]change
}

func newChangeCursor(tree *btree.BTreeG[change], from, to []byte) *changeCursor {
	c := &changeCursor{tree: tree, to: to}
	c.fill(from)
	return c
}

func (c *changeCursor) more() bool { return len(c.chunk) > 0 }

// key returns that of the next change.
func (c *changeCursor) key() []byte { return c.chunk[0].key }

func (c *changeCursor) pop() change {
	next := c.chunk[0]
	if len(c.chunk) > 1 {
		c.chunk = c.chunk[1:]
	} else {
		c.fill(successor(next.key))
	}
	return next
}

func (c *changeCursor) fill(from []byte) {
	c.chunk = c.store[:0]
	c.tree.AscendRange(change{key: from}, change{key: c.to}, func(next change) bool {
		c.chunk = append(c.chunk, next)
		return len(c.chunk) < cursorChunk
	})
}

// successor returns the lowest key above key.
func successor(key []byte) []byte { return append(key[:len(key):len(key)], 0) }
