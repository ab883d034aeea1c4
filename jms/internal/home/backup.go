package home

import (
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Snapshot returns the durable store as it is between two turns. The snapshot has everything
// that the Home has confirmed so far, and nothing that a crash or a failover could undo.
// Snapshot waits for a sync, but turns go on meanwhile.
func (h *Home) Snapshot() (*store.Snapshot, error) {
	if h.disk == nil {
		return nil, wire.Invalid.Errorf("node %s has no directory, so it stores nothing that could be backed up: give it one", h.id)
	}
	return h.disk.store.Snapshot()
}

// HasStoredTrash reports whether the durable store still has messages that were purged, or
// deleted with their queue.
func (h *Home) HasStoredTrash() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.disk != nil && h.disk.backlogs.HasTrash()
}

// Activity returns the number of turns so far, and whether any answers are waiting for a sync.
func (h *Home) Activity() (turns uint64, syncing bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.turns, h.syncQueue.required || h.syncQueue.syncing
}
