package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/dedup"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A home that takes over a partition must turn away the repeats of what the old home stored.
// So a drain copies the ids of each dedup window to the heir before it hands over the partitions.

// idsPerPage is about how many ids go in one operation, and maxIDsPerPage how many a home takes.
const idsPerPage, maxIDsPerPage = 16 << 10, 64 << 10

// An idCopy is the copying of one window's ids to one home. It is not stored: after a restart
// it begins again, and the heir passes over the ids that it has.
type idCopy struct {
	window *dedupWindow
	heir   string
}

// reviewIDs adds a job for each window that has ids which its heir has not been given.
func (r *drainReview) reviewIDs() {
	h, listed := r.home, map[string]bool{}
	for _, wait := range r.status.Waiting {
		listed[wait.Destination] = true
	}
	for destination, w := range h.dedupWindows {
		homes := r.keyedHomesOf(destination)
		if len(homes) == 0 || w.log.Len() == 0 || !slices.Contains(h.keyed.partitions[destination].Homes, h.id) {
			continue
		}
		heir := h.drain.partitionsHeir(destination, homes)
		if h.drain.copiedIDs[idCopy{w, heir}] < w.log.End() {
			r.keepsPartitions = true
			r.jobs = append(r.jobs, DrainJob{Destination: destination, Homes: []string{heir}, Task: CopyIDs, Keyed: true})
			if !listed[destination] {
				r.status.Waiting = append(r.status.Waiting, wire.DrainWait{Destination: destination})
			}
		}
	}
}

// NextIDs returns the next ids of a destination's window that a drain must give to an heir, or
// none. The caller calls copied once the heir has them.
func (h *Home) NextIDs(destination, heir string) (ids []wire.StoredIDs, copied func()) {
	_ = h.turn(func() { // a Home that has stopped has none
		d, w := h.drain, h.dedupWindows[destination]
		if d == nil || w == nil {
			return
		}
		next := w.log.Read(d.copiedIDs[idCopy{w, heir}], idsPerPage, func(at wire.Millis, digests []byte) {
			ids = append(ids, wire.StoredIDs{At: at, Digests: slices.Clone(digests)})
		})
		copied = func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			d.copiedIDs[idCopy{w, heir}] = next
		}
	})
	return ids, copied
}

// adoptIDs enters another home's ids in a window, each for the time that it has left.
func (h *Home) adoptIDs(destination string, ids []wire.StoredIDs) error {
	w, size := h.dedupWindows[destination], 0
	for _, stored := range ids {
		size += len(stored.Digests)
	}
	switch {
	case size > maxIDsPerPage*len(dedup.Digest{}):
		return wire.Invalid.Errorf("one operation has at most %d ids", maxIDsPerPage)
	case h.drain != nil:
		return h.errDraining(wire.Draining)
	case w == nil: // it would store their repeats in any case
		return nil
	case w.storage.txn.Room().New < int64(size):
		return h.diskFull(destination)
	}
	w.storage.requireSync()
	for _, stored := range ids {
		for digest := range slices.Chunk(stored.Digests, len(dedup.Digest{})) {
			switch {
			case len(digest) != len(dedup.Digest{}):
				return wire.Invalid.Errorf("the digest of an id has %d bytes", len(dedup.Digest{}))
			case w.full():
				return w.errFull()
			case stored.At > h.now-w.length && !w.has(dedup.Digest(digest)):
				w.addAt(dedup.Digest(digest), min(stored.At, h.now))
			}
		}
	}
	return nil
}
