package home

import (
	"cmp"
	"slices"
)

// A consumerIndex numbers a Home's consumers in the order in which they attached. A listing can
// so continue in a later turn, from the number at which it stopped.
type consumerIndex struct {
	entries    []consumerEntry
	lastNumber uint64
	vacant     int // entries whose consumer has gone
}

type consumerEntry struct {
	number   uint64
	consumer *consumer // or nil
}

func (r *consumerIndex) add(c *consumer) {
	r.lastNumber++
	c.number = r.lastNumber
	r.entries = append(r.entries, consumerEntry{c.number, c})
}

// remove removes c. A second call for the same consumer does nothing.
func (r *consumerIndex) remove(c *consumer) {
	rest := r.from(c.number)
	if len(rest) == 0 || rest[0].consumer != c {
		return
	}
	rest[0].consumer = nil
	r.vacant++
	if r.vacant > len(r.entries)/2 {
		r.entries = slices.DeleteFunc(r.entries, func(e consumerEntry) bool { return e.consumer == nil })
		r.vacant = 0
	}
}

// from returns the entries from a number on.
func (r *consumerIndex) from(number uint64) []consumerEntry {
	i, _ := slices.BinarySearchFunc(r.entries, number, func(e consumerEntry, number uint64) int { return cmp.Compare(e.number, number) })
	return r.entries[i:]
}
