package home

import (
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A turn takes on no more once it has collected maxTurn bytes. On a disk that is
// nearly full it stops sooner, so that the store can make room between two turns.
const (
	maxTurn = 32 << 20
	minTurn = 256 << 10
)

// turn runs work, serves the buffers that work has changed, and commits the
// result. It returns why the Home has stopped, if it has.
func (h *Home) turn(work func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err != nil {
		return h.err
	}
	h.turns++
	h.now = wire.At(h.cfg.Now())
	h.turnLimit = int(max(minTurn, min(h.main.store.Room().Draining, maxTurn)))
	work()
	h.serveDirty()
	h.forgetPressed()
	h.announce()
	wrote := h.commit()
	if h.err == nil {
		h.fence(wrote)
		h.gate.pass(h.answers)
		h.outbox.reportIfDrained()
	}
	h.answers = empty(h.answers)
	return h.err
}

// turnIsFull reports whether the turn should take on no more.
func (h *Home) turnIsFull() bool {
	return h.memory.txn.Size() > maxTurn || h.main.txn.Size() > h.turnLimit
}

// newBudget returns the budget for work that may move messages. A move writes a
// body if the message leaves its store, or has a record of format 1.
func (h *Home) newBudget() backlog.Budget {
	budget := backlog.NewBudget()
	budget.Bytes = min(budget.Bytes, h.turnLimit)
	return budget
}

// serveDirty serves the dirty buffers, which may make more of them dirty. To bound
// the turn, it serves each only once, and none when the turn is full: those get a
// turn of their own.
func (h *Home) serveDirty() {
	for i := 0; i < len(h.dirty); i++ { //nolint:intrange // the slice grows
		b := h.dirty[i]
		b.dirty = false
		switch {
		case b.deleted:
		case b.servedIn == h.turns || h.turnIsFull():
			b.alarm.set(h.now)
		default:
			b.servedIn = h.turns
			b.serve()
		}
	}
	h.dirty = empty(h.dirty)
}

// commit is the one place where the Home writes to its stores. It reports whether
// it wrote to the disk.
func (h *Home) commit() (wrote bool) {
	for _, s := range [...]*storage{h.disk, h.memory} {
		if s == nil {
			continue
		}
		size, err := s.commit()
		h.check(err)
		wrote = wrote || s.durable() && size > 0
		if s.hasTrash() {
			h.trashAlarm.set(h.now)
		}
	}
	return wrote
}

// fence has a replicated Home's answers wait for a sync that cannot succeed if another
// machine had taken over before this turn.
func (h *Home) fence(wrote bool) {
	if !h.replicated() || len(h.answers) == 0 {
		return
	}
	h.disk.requireSync()
	if !wrote {
		h.cfg.Fence()
	}
}

func (h *Home) replicated() bool { return h.cfg.Fence != nil }

// emptyTrash takes one more step in deleting what has been purged.
func (h *Home) emptyTrash() {
	h.memory.emptyTrash()
	if h.disk != nil {
		h.disk.emptyTrash()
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
