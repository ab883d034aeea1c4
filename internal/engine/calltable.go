package engine

import "math/rand/v2"

// A callTable holds the calls that are in flight, and gives them their ids. The low bits of an
// id are the index of its slot, which saves each call three map operations.
//
// Invariant: the number of slots is a power of two, and at least half of them are free.
type callTable struct {
	slots  []*Call
	n      int
	lastID uint32
}

func newCallTable() callTable { return callTable{slots: make([]*Call, 2), lastID: rand.Uint32()} }

func (t *callTable) slot(id uint32) **Call { return &t.slots[id&uint32(len(t.slots)-1)] }

// add gives c the next id whose slot is free.
func (t *callTable) add(c *Call) {
	t.n++
	if 2*t.n > len(t.slots) {
		old := *t
		t.slots = make([]*Call, 2*len(old.slots))
		for c := range old.all {
			*t.slot(c.id) = c
		}
	}
	t.lastID++
	for *t.slot(t.lastID) != nil {
		t.lastID++
	}
	c.id, *t.slot(t.lastID) = t.lastID, c
}

func (t *callTable) remove(c *Call) {
	*t.slot(c.id) = nil
	t.n--
}

// find returns the call that has an id, or nil.
func (t *callTable) find(id uint32) *Call {
	if c := *t.slot(id); c != nil && c.id == id {
		return c
	}
	return nil
}

// all yields every call. The loop may remove calls, but not add them.
func (t *callTable) all(yield func(*Call) bool) {
	for _, c := range t.slots {
		if c != nil && !yield(c) {
			return
		}
	}
}
