package dedup

import (
	"hash/maphash"
	"math/bits"
)

const (
	// pageSize is how many entries of a log are read to check one of them.
	pageSize = 64

	// An empty slot is zero. In any other slot, the low pageBits are the number of the entry's
	// page within its table, counted from one. The remaining bits are from the entry's hash.
	pageBits = 15
	pageMask = 1<<pageBits - 1
	// A table counts as full when three quarters of its slots are used. So the page numbers of
	// the largest table fit in pageBits.
	minSlots, maxSlots = 1 << 8, 1 << 21
)

// An index tells on which pages of a log a digest may be. It is a list of hash tables, each for
// one stretch of the log. A slot has too few bits of its digest to be rehashed or removed. So a
// table never grows, and is discarded once all its entries have expired.
type index struct {
	// The seed is random, so that no sender can choose ids that collide.
	seed   maphash.Seed
	tables []table
}

// A table has the entries numbered in [first, end). It probes linearly.
type table struct {
	first, end uint64
	slots      []uint32
}

func (x *index) hash(d Digest) (start uint64, tag uint32) {
	h := maphash.Comparable(x.seed, d)
	return h >> 32, uint32(h) &^ pageMask
}

// add indexes d as the entry with the given number, which must follow the last entry. live is
// the length of the log, and decides the size of a new table.
func (x *index) add(d Digest, number, live uint64) {
	if len(x.tables) == 0 || x.tables[len(x.tables)-1].full() {
		// A search looks in every table, so they grow quickly.
		size := min(max(minSlots, 1<<bits.Len64(2*live)), maxSlots)
		x.tables = append(x.tables, table{first: number, slots: make([]uint32, size)})
	}
	t := &x.tables[len(x.tables)-1]
	i, tag := x.hash(d)
	mask := uint64(len(t.slots) - 1)
	for t.slots[i&mask] != 0 {
		i++
	}
	t.slots[i&mask] = tag | uint32(number/pageSize-t.first/pageSize+1)
	t.end = number + 1
}

func (t *table) full() bool { return t.end-t.first >= uint64(len(t.slots))/4*3 }

// search calls onPage for each page that may have d, until onPage returns true. It reports
// whether onPage did.
func (x *index) search(d Digest, onPage func(page uint64) bool) bool {
	start, tag := x.hash(d)
	// Each large table costs a cache miss. This loop has no branch that depends on a load, so
	// the processor overlaps all those misses.
	var occupied uint32
	for i := range x.tables {
		slots := x.tables[i].slots
		occupied |= slots[start&uint64(len(slots)-1)]
	}
	for n := len(x.tables) - 1; n >= 0 && occupied != 0; n-- {
		t := &x.tables[n]
		mask := uint64(len(t.slots) - 1)
		for i := start; t.slots[i&mask] != 0; i++ {
			if slot := t.slots[i&mask]; slot&^pageMask == tag && onPage(t.first/pageSize+uint64(slot&pageMask)-1) {
				return true
			}
		}
	}
	return false
}

// forget discards the tables whose entries are all numbered below before.
func (x *index) forget(before uint64) {
	for len(x.tables) > 0 && x.tables[0].end <= before {
		x.tables[0] = table{}
		x.tables = x.tables[1:]
	}
}
