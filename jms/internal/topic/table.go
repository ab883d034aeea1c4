package topic

import (
	"hash/maphash"
	"math/bits"
	"strings"
)

// The trie is laid out for an index far larger than the processor's cache.
// Its nodes lie in one open-addressed table, each placed by a hash of its whole
// path. The addresses along a key thus follow from the key alone, and their
// cache misses overlap where pointers would have to be chased one by one. A
// node holds all that a match usually reads, and the rest is in its detail.
//
// Invariant: the table is at most half full, and no slot between a node's
// hash and the node is vacant. Nodes move on insert and delete, so a *node is
// good only until then, and a node's lasting identity is its *detail.

const (
	minSlots    = 8
	inlineBytes = 18 // makes a node 48 bytes if T is a pointer
)

type flags uint8

const (
	hasLiteral  flags = 1 << iota // a child that is no wildcard
	hasOneWord                    // the child "*"
	hasAnyWords                   // the child "#"
	hasValue
	hasManyValues
)

type node[T comparable] struct {
	parent *detail[T]
	detail *detail[T]
	hash   uint32
	flags  flags
	length uint8 // of the word, or inlineBytes+1 if only the detail has it
	inline [inlineBytes]byte
	value  T // the only one, unless hasManyValues
}

type detail[T comparable] struct {
	word     string
	literals int // children that are no wildcard
	values   set[T]
}

func (n *node[T]) is(word string) bool {
	if n.length > inlineBytes {
		return n.detail.word == word
	}
	return string(n.inline[:n.length]) == word
}

// The seed is random so that no peer can choose patterns that collide.
var (
	seed         = maphash.MakeSeed()
	oneWordHash  = hashWord(oneWord)
	anyWordsHash = hashWord(anyWords)
)

func hashWord(word string) uint64 { return maphash.String(seed, word) }

func hashPath(parent uint32, word uint64) uint32 {
	hi, lo := bits.Mul64(uint64(parent)^word, 0x9e3779b97f4a7c15)
	return uint32(hi ^ lo)
}

// tag returns a hash's entry in table.tags. It is never 0, which means a vacant slot.
func tag(hash uint32) uint8 { return uint8(hash>>25) | 0x80 }

type table[T comparable] struct {
	tags  []uint8 // small enough to stay cached, so that an absent word is cheap
	nodes []node[T]
	count int
}

// find returns the slot of parent's child, or -1.
func (t *table[T]) find(parent *detail[T], hash uint32, word string) int {
	if t.count == 0 {
		return -1
	}
	for i := t.wrap(int(hash)); t.tags[i] != 0; i = t.wrap(i + 1) {
		if t.tags[i] != tag(hash) {
			continue
		}
		if n := &t.nodes[i]; n.parent == parent && n.is(word) {
			return i
		}
	}
	return -1
}

func (t *table[T]) wrap(i int) int { return i & (len(t.tags) - 1) }

// insert adds a child that parent does not have, and returns its slot.
func (t *table[T]) insert(parent *detail[T], hash uint32, word string) int {
	t.count++
	if 2*t.count > len(t.tags) {
		t.resize(max(minSlots, 2*len(t.tags)))
	}
	n := node[T]{
		parent: parent,
		detail: &detail[T]{word: strings.Clone(word)},
		hash:   hash,
		length: uint8(min(len(word), inlineBytes+1)),
	}
	copy(n.inline[:], word)
	return t.put(&n)
}

func (t *table[T]) put(n *node[T]) int {
	i := t.wrap(int(n.hash))
	for t.tags[i] != 0 {
		i = t.wrap(i + 1)
	}
	t.tags[i], t.nodes[i] = tag(n.hash), *n
	return i
}

// delete vacates a slot, and moves back the nodes that had to probe past it.
func (t *table[T]) delete(hole int) {
	for i := t.wrap(hole + 1); t.tags[i] != 0; i = t.wrap(i + 1) {
		if t.wrap(i-int(t.nodes[i].hash)) >= t.wrap(i-hole) {
			t.tags[hole], t.nodes[hole] = t.tags[i], t.nodes[i]
			hole = i
		}
	}
	t.tags[hole], t.nodes[hole] = 0, node[T]{}
	t.count--
	if 8*t.count < len(t.tags) && len(t.tags) > minSlots {
		t.resize(len(t.tags) / 2)
	}
}

func (t *table[T]) resize(slots int) {
	old := *t
	t.tags, t.nodes = make([]uint8, slots), make([]node[T], slots)
	for i, tag := range old.tags {
		if tag != 0 {
			t.put(&old.nodes[i])
		}
	}
}
