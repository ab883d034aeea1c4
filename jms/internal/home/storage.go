package home

import (
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/dedup"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A storage is one of the Home's two stores, with this turn's writes to it.
type storage struct {
	store    store.Store
	txn      *store.Txn
	backlogs *backlog.Set
	ids      *dedup.Set
	gate     *gate // nil for the store in memory
}

func newStorage(s store.Store, g *gate) *storage {
	txn := store.NewTxn(s)
	return &storage{store: s, txn: txn, backlogs: backlog.NewSet(txn), ids: dedup.NewSet(txn), gate: g}
}

func (s *storage) durable() bool { return s.gate != nil }

// name returns what a declaration calls s.
func (s *storage) name() string {
	if s.durable() {
		return wire.Durable
	}
	return wire.Transient
}

// requireSync holds back this turn's answers, and all later ones, until its
// writes are synced.
func (s *storage) requireSync() {
	if s.durable() {
		s.gate.wanted = true
	}
}

// commit returns how many bytes it wrote.
func (s *storage) commit() (size int, _ error) {
	s.backlogs.Save()
	s.ids.Save()
	size = s.txn.Size()
	if s.durable() && size > 0 {
		s.gate.wrote()
	}
	return size, s.txn.Commit()
}

func (s *storage) hasTrash() bool { return s.backlogs.HasTrash() || s.ids.HasTrash() }

func (s *storage) emptyTrash() {
	s.backlogs.EmptyTrash()
	s.ids.EmptyTrash()
}

// storageFor returns the storage that a declaration names. A replicated Home keeps nothing
// that was declared in memory: it would end at a failover, when nobody declares it again.
func (h *Home) storageFor(name string) *storage {
	if name == wire.Transient && !h.replicated() {
		return h.memory
	}
	return h.main
}

// changesStorage reports whether a declaration asks for another storage than a resource is on.
// Repeating the old declaration never does: a node that was restored from a replica set's
// backup has the set's transient resources on its disk, and keeps them there.
func (h *Home) changesStorage(on *storage, declared, asked string) bool {
	return asked != declared && on != h.storageFor(asked)
}
