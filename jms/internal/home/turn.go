package home

import (
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxTurn is how many bytes a turn may collect before it leaves the rest of a
// read to the next turn.
const maxTurn = 32 << 20

// turn runs work, serves the buffers that work has changed, and commits the
// result. It returns why the Home has stopped, if it has.
func (h *Home) turn(work func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err != nil {
		return h.err
	}
	h.turns++
	h.now = wire.At(time.Now())
	work()
	h.serveDirty()
	h.announce()
	h.commit()
	if h.err == nil {
		h.gate.pass(h.answers)
		h.outbox.reportIfDrained()
	}
	h.answers = empty(h.answers)
	return h.err
}

// turnIsFull reports whether the turn should take on no more.
func (h *Home) turnIsFull() bool {
	return h.memory.txn.Size() > maxTurn || h.main.txn.Size() > maxTurn
}

// serveDirty serves each dirty buffer once, which bounds the turn. Serving may
// make more of them dirty.
func (h *Home) serveDirty() {
	for i := 0; i < len(h.dirty); i++ { //nolint:intrange // the slice grows
		b := h.dirty[i]
		b.dirty = false
		switch {
		case b.deleted:
		case b.servedIn == h.turns:
			b.alarm.set(h.now)
		default:
			b.servedIn = h.turns
			b.serve()
		}
	}
	h.dirty = empty(h.dirty)
}

// commit is the one place where the Home writes to its stores.
func (h *Home) commit() {
	for _, s := range [...]*storage{h.disk, h.memory} {
		if s == nil {
			continue
		}
		h.check(s.commit())
		if s.backlogs.HasTrash() {
			h.trashAlarm.set(h.now)
		}
	}
}

// emptyTrash takes one more step in deleting what has been purged.
func (h *Home) emptyTrash() {
	h.memory.backlogs.EmptyTrash()
	if h.disk != nil {
		h.disk.backlogs.EmptyTrash()
	}
}

// check stops the Home if err is not nil: memory and store may now disagree,
// and only a restart from the store is sure to lose nothing that was confirmed.
func (h *Home) check(err error) {
	if err != nil && h.err == nil {
		h.err = err
		h.cfg.Failed(err)
	}
}

// empty returns s with no elements, ready to be filled again.
func empty[T any](s []T) []T {
	clear(s)
	return s[:0]
}
