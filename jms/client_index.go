package jms

import (
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// An index holds values by destination, so that a change to one destination can find the values
// that it may concern without visiting the others. The zero index is empty.
//
// It is a tree, with a level for each word of a topic up to the first wildcard.
type index[T comparable] struct {
	values   map[T]struct{}
	children map[string]*index[T]
}

// wildcard is the last step in the path of a topic that has a wildcard.
const wildcard = "#"

// nodeKey returns the index key for the destinations that only one node can have, and that come and
// go with the link to that node.
func nodeKey(id string) string { return "node:" + id }

func indexPath(destination string) []string {
	if t, ok := wire.ParseTemporary(destination); ok {
		return []string{nodeKey(t.Home)}
	}
	prefix, name := wire.Split(destination)
	if prefix != wire.TopicPrefix {
		return []string{destination}
	}
	path := []string{prefix}
	for word := range strings.SplitSeq(name, ".") {
		if word == "*" || word == "#" {
			return append(path, wildcard)
		}
		path = append(path, word)
	}
	return path
}

func (x *index[T]) add(destination string, v T) {
	for _, step := range indexPath(destination) {
		if x.children == nil {
			x.children = map[string]*index[T]{}
		}
		if x.children[step] == nil {
			x.children[step] = new(index[T])
		}
		x = x.children[step]
	}
	if x.values == nil {
		x.values = map[T]struct{}{}
	}
	x.values[v] = struct{}{}
}

func (x *index[T]) remove(destination string, v T) { x.removeAt(indexPath(destination), v) }

func (x *index[T]) removeAt(path []string, v T) {
	if len(path) == 0 {
		delete(x.values, v)
		return
	}
	child := x.children[path[0]]
	if child == nil {
		return
	}
	child.removeAt(path[1:], v)
	if len(child.values)+len(child.children) == 0 {
		delete(x.children, path[0])
	}
}

// find returns every value whose destination overlaps the one given. It compares
// topics only up to the first wildcard in either, so it may return more.
func (x *index[T]) find(destination string) (found []T) {
	for _, step := range indexPath(destination) {
		if step == wildcard {
			return x.appendAll(found)
		}
		found = x.children[wildcard].appendAll(found)
		x = x.children[step]
		if x == nil {
			return found
		}
	}
	found = x.children[wildcard].appendAll(found) // "#" also stands for no word
	return slices.AppendSeq(found, maps.Keys(x.values))
}

// appendAll appends the values at and below x, which may be nil.
func (x *index[T]) appendAll(all []T) []T {
	if x == nil {
		return all
	}
	for _, child := range x.children {
		all = child.appendAll(all)
	}
	return slices.AppendSeq(all, maps.Keys(x.values))
}
