package home

import (
	"cmp"
	"slices"
)

// A roster has a Home's consumers in the order of their coming, so that a listing can go on
// in a later turn from the number where it stopped.
type roster struct {
	entries    []rosterEntry
	lastNumber uint64
	vacant     int // entries whose consumer has gone
}

type rosterEntry struct {
	number   uint64
	consumer *consumer // or nil
}

func (r *roster) add(c *consumer) {
	r.lastNumber++
	c.number = r.lastNumber
	r.entries = append(r.entries, rosterEntry{c.number, c})
}

// remove may be called again for the same consumer.
func (r *roster) remove(c *consumer) {
	rest := r.from(c.number)
	if len(rest) == 0 || rest[0].consumer != c {
		return
	}
	rest[0].consumer = nil
	r.vacant++
	if r.vacant > len(r.entries)/2 {
		r.entries = slices.DeleteFunc(r.entries, func(e rosterEntry) bool { return e.consumer == nil })
		r.vacant = 0
	}
}

// from returns the entries from a number on.
func (r *roster) from(number uint64) []rosterEntry {
	i, _ := slices.BinarySearchFunc(r.entries, number, func(e rosterEntry, number uint64) int { return cmp.Compare(e.number, number) })
	return r.entries[i:]
}
