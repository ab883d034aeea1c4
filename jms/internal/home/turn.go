package home

import (
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A turn takes on no more work once its writes reach maxTurn bytes. On a disk that is nearly
// full the limit is lower, down to minTurn, so that the store can make room between two turns.
const (
	maxTurn = 32 << 20
	minTurn = 256 << 10
)

// turn runs one turn, which is one step of the Home: under the Home's lock it runs work, serves
// the buffers that work has changed, and commits all the writes as one. Only then does it
// release the answers. turn returns the error that has stopped the Home, if any.
func (h *Home) turn(work func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err != nil {
		return h.err
	}
	h.turns++
	h.now = wire.At(h.cfg.Now())
	h.turnLimit = int(max(minTurn, min(h.main.store.Room().Emptying, maxTurn)))
	work()
	h.serveDirty()
	h.clearUrgent()
	h.announce()
	wrote := h.commit()
	if h.err == nil {
		h.fence(wrote)
		h.syncQueue.submit(h.answers)
		h.outbox.signalIfEmpty()
	}
	h.answers = empty(h.answers)
	return h.err
}

// turnIsFull reports whether the turn has written so much that it should take on no more work.
func (h *Home) turnIsFull() bool {
	return h.memory.txn.Size() > maxTurn || h.main.txn.Size() > h.turnLimit
}

// newBudget returns the budget for work that may move messages. It is limited by what the turn
// may write, since moving a message writes its body again if the message leaves its store, or
// has a record of format 1.
func (h *Home) newBudget() backlog.Budget {
	budget := backlog.NewBudget()
	budget.Bytes = min(budget.Bytes, h.turnLimit)
	return budget
}

// serveDirty serves the dirty buffers, which may make more buffers dirty. To keep the turn
// short, it serves each buffer at most once, and serves none after the turn is full. A buffer
// that is left out is served in a later turn.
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
		h.stopOnError(err)
		wrote = wrote || s.durable() && size > 0
		if s.hasTrash() {
			h.trashAlarm.set(h.now)
		}
	}
	return wrote
}

// fence makes the answers of a replicated Home wait for a sync. That sync fails if another
// replica had taken over before this turn.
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

// emptyTrash takes one more step in deleting the messages and ids that have been purged.
func (h *Home) emptyTrash() {
	h.memory.emptyTrash()
	if h.disk != nil {
		h.disk.emptyTrash()
	}
}

// stopOnError stops the Home if err is not nil. Memory and store may now disagree, and only a
// restart from the store is sure to lose nothing that was confirmed.
func (h *Home) stopOnError(err error) {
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
