// Package trie finds the subscribed prefixes that a topic starts with.
//
// It imports no other package of Skein.
package trie

import (
	"bytes"
	"slices"
	"strings"
)

// A Trie maps prefixes to values. It finds the prefixes of a topic in time that depends on the
// topic's length, and not on the number of prefixes. The root is the node of the empty prefix.
//
// Invariant: every other node is set, or has two children or more.
type Trie[V any] struct {
	Value V // zero unless the node's prefix is set

	label    string // the bytes between the node's parent and the node
	firsts   []byte // the first byte of each child's label
	children []*Trie[V]
	set      bool
}

// Step follows topic down one node. It returns nil if no longer prefix matches.
func (t *Trie[V]) Step(topic []byte) (child *Trie[V], rest []byte) {
	if len(topic) == 0 || len(t.firsts) == 0 {
		return nil, nil
	}
	i := bytes.IndexByte(t.firsts, topic[0])
	if i < 0 {
		return nil, nil
	}
	child = t.children[i]
	if n := len(child.label); n == 1 || n <= len(topic) && string(topic[:n]) == child.label {
		return child, topic[n:]
	}
	return nil, nil
}

// Empty reports whether no prefix is set.
func (t *Trie[V]) Empty() bool { return !t.set && len(t.children) == 0 }

// Matches reports whether any prefix of topic is set.
func (t *Trie[V]) Matches(topic []byte) bool {
	for ; t != nil; t, topic = t.Step(topic) {
		if t.set {
			return true
		}
	}
	return false
}

// Find returns the node of prefix, or nil if that is not set.
func (t *Trie[V]) Find(prefix string) *Trie[V] {
	for rest := []byte(prefix); t != nil; t, rest = t.Step(rest) {
		if len(rest) == 0 && t.set {
			return t
		}
	}
	return nil
}

// Insert sets prefix, and returns its node.
func (t *Trie[V]) Insert(prefix string) *Trie[V] {
	for prefix != "" {
		i := bytes.IndexByte(t.firsts, prefix[0])
		if i < 0 {
			i = len(t.children)
			t.firsts = append(t.firsts, prefix[0])
			t.children = append(t.children, &Trie[V]{label: strings.Clone(prefix)})
		}
		child, n := t.children[i], 1
		for n < len(child.label) && n < len(prefix) && child.label[n] == prefix[n] {
			n++
		}
		if n < len(child.label) {
			// The fork gets its own copy, so that it pins no long label.
			fork := &Trie[V]{label: strings.Clone(prefix[:n]), firsts: []byte{child.label[n]}, children: []*Trie[V]{child}}
			child.label = child.label[n:]
			t.children[i], child = fork, fork
		}
		t, prefix = child, prefix[n:]
	}
	t.set = true
	return t
}

// Remove unsets prefix, which is set.
func (t *Trie[V]) Remove(prefix string) {
	if prefix == "" {
		var zero V
		t.set, t.Value = false, zero
		return
	}
	i := bytes.IndexByte(t.firsts, prefix[0])
	child := t.children[i]
	child.Remove(prefix[len(child.label):])
	switch {
	case child.set:
	case len(child.children) == 0:
		t.firsts, t.children = slices.Delete(t.firsts, i, i+1), slices.Delete(t.children, i, i+1)
	case len(child.children) == 1:
		only := child.children[0]
		only.label = child.label + only.label
		t.children[i] = only
	}
}

// Walk visits each prefix that is set.
func (t *Trie[V]) Walk(visit func(prefix string, value V)) { t.walk(nil, visit) }

func (t *Trie[V]) walk(above []byte, visit func(prefix string, value V)) {
	above = append(above, t.label...)
	if t.set {
		visit(string(above), t.Value)
	}
	for _, child := range t.children {
		child.walk(above, visit)
	}
}
