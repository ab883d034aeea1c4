package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/dedup"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A home that takes over a partition must recognize repeats of the messages that the old home
// stored. So a drain copies the ids of each dedup window to the successor before it hands over
// the partitions.

// A draining home sends about idsPerPage ids in one operation. A home accepts at most
// maxIDsPerPage.
const idsPerPage, maxIDsPerPage = 16 << 10, 64 << 10

// An idCopy identifies the copying of one window's ids to one home. Its progress is not stored:
// after a restart the copying starts again, and the successor skips the ids that it has.
type idCopy struct {
	window    *dedupWindow
	successor string
}

// reviewIDs adds a job for each dedup window that has ids which its successor has not been
// given.
func (r *drainReview) reviewIDs() {
	h, listed := r.home, map[string]bool{}
	for _, wait := range r.status.Pending {
		listed[wait.Destination] = true
	}
	for destination, w := range h.dedupWindows {
		homes := r.keyedHomesOf(destination)
		if len(homes) == 0 || w.log.Len() == 0 || !slices.Contains(h.keyed.partitions[destination].Homes, h.id) {
			continue
		}
		successor := h.drain.partitionsSuccessor(destination, homes)
		if h.drain.copiedIDs[idCopy{w, successor}] < w.log.End() {
			r.keepsPartitions = true
			r.jobs = append(r.jobs, DrainJob{Destination: destination, Homes: []string{successor}, Task: CopyIDs, Keyed: true})
			if !listed[destination] {
				r.status.Pending = append(r.status.Pending, wire.DrainPending{Destination: destination})
			}
		}
	}
}

// NextIDs returns the next ids of a destination's dedup window that a drain must give to
// successor. It returns no ids once all have been given. The caller must call copied when the
// successor has stored the ids.
func (h *Home) NextIDs(destination, successor string) (ids []wire.StoredIDs, copied func()) {
	_ = h.turn(func() { // a Home that has stopped returns no ids
		d, w := h.drain, h.dedupWindows[destination]
		if d == nil || w == nil {
			return
		}
		next := w.log.Read(d.copiedIDs[idCopy{w, successor}], idsPerPage, func(at wire.Millis, digests []byte) {
			ids = append(ids, wire.StoredIDs{At: at, Digests: slices.Clone(digests)})
		})
		copied = func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			d.copiedIDs[idCopy{w, successor}] = next
		}
	})
	return ids, copied
}

// adoptIDs adds a draining home's ids to a dedup window. Each id expires when it would have
// expired at that home.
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
	case w == nil: // with no window, this home would not recognize a repeat anyway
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
