package home

import (
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/dedup"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A storage is one of the Home's two stores, on disk or in memory, together with the current
// turn's writes to that store.
type storage struct {
	store     store.Store
	txn       *store.Txn
	backlogs  *backlog.Set
	ids       *dedup.Set
	syncQueue *syncQueue // nil for the store in memory
}

func newStorage(s store.Store, syncs *syncQueue) *storage {
	txn := store.NewTxn(s)
	return &storage{store: s, txn: txn, backlogs: backlog.NewSet(txn), ids: dedup.NewSet(txn), syncQueue: syncs}
}

func (s *storage) durable() bool { return s.syncQueue != nil }

// name returns the word for s in a declaration.
func (s *storage) name() string {
	if s.durable() {
		return wire.Durable
	}
	return wire.Transient
}

// requireSync holds back this turn's answers, and all later ones, until this turn's writes are
// synced.
func (s *storage) requireSync() {
	if s.durable() {
		s.syncQueue.required = true
	}
}

// commit applies the turn's writes, and returns their size in bytes.
func (s *storage) commit() (size int, _ error) {
	s.backlogs.Save()
	s.ids.Save()
	size = s.txn.Size()
	if s.durable() && size > 0 {
		s.syncQueue.noteWrite()
	}
	return size, s.txn.Commit()
}

func (s *storage) hasTrash() bool { return s.backlogs.HasTrash() || s.ids.HasTrash() }

func (s *storage) emptyTrash() {
	s.backlogs.EmptyTrash()
	s.ids.EmptyTrash()
}

// storageFor returns the storage that a declaration names. A replicated Home keeps even
// transient resources on disk. In memory they would be lost at a failover, after which nobody
// declares them again.
func (h *Home) storageFor(name string) *storage {
	if name == wire.Transient && !h.replicated() {
		return h.memory
	}
	return h.main
}

// changesStorage reports whether a declaration asks for a different storage than the one that a
// resource is on. Repeating the old declaration never counts as a change. That matters for a
// node that was restored from a replica set's backup: it has the replica set's transient
// resources on its disk, and keeps them there.
func (h *Home) changesStorage(on *storage, declared, asked string) bool {
	return asked != declared && on != h.storageFor(asked)
}
