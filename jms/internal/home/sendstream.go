package home

import (
	"crypto/sha256"
	"math"
	"sort"
	"time"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// maxSendStreams limits the send streams of one link.
	maxSendStreams = 1 << 18
	// progressLife is how long a send stream's progress is kept after its last message, if the
	// sender never says that the progress may be forgotten.
	progressLife       = 30 * 24 * time.Hour
	progressSweepEvery = 24 * time.Hour
	// failoverSweep is how long a new leader waits before it deletes old progress. Senders have
	// that long to send again.
	failoverSweep = time.Hour
	// Format 1 stored a send stream's progress under its id alone. An id of at least
	// minRandomID letters is assumed to be random, and so to belong to one sender. A shorter id
	// could belong to any sender, so its old progress is ignored.
	minRandomID   = 16
	epochHashSize = 12
	// repeatMemory is for how many of its last numbers a send stream remembers the repeats.
	// Skein's senders never have more numbers than that unconfirmed.
	repeatMemory = 1024
)

// A sendStream is a peer's numbered run of sends to this home. The number of its last stored
// message is stored in the same write as that message. So a message that arrives again with a
// number up to that one is known to be stored already.
type sendStream struct {
	peer       *Peer
	id         string
	key        []byte
	lastStored uint64
	// repeats lists the recent messages that were not stored, because a dedup window had their
	// ids or because they were refused for good. The list is stored with lastStored, for a
	// sender that misses the first answer.
	repeats []wire.Repeat
	awaited blockedSendStreams // the waiting list of the full buffer or window that last refused it
}

// progressKey returns the key of the progress of one of p's send streams. A send stream belongs
// to its node. If the node has no directory, the send stream belongs to one run of the node.
func (p *Peer) progressKey(id string) []byte {
	if p.Durable {
		return schema.StreamKeys.NameKey(p.Node, id)
	}
	run := sha256.Sum256([]byte(p.Epoch)) // an epoch may have any length
	return schema.StreamKeys.NameKey(p.Node, id, string(run[:epochHashSize]))
}

// oldProgressKey returns the key under which format 1 may have stored a send stream's progress,
// or nil.
func (h *Home) oldProgressKey(id string) []byte {
	if !h.hasOldProgress || len(id) < minRandomID {
		return nil
	}
	return schema.OldStreamKeys.NameKey(id)
}

// sendStreamFor returns the send stream that r belongs to. On each link, a sender starts with
// its first unconfirmed message. So all the numbers before a link's first send are known to be
// stored.
func (p *Peer) sendStreamFor(r *request) (*sendStream, error) {
	if r.refusal != nil {
		return nil, r.refusal
	}
	if in := p.sendStreams[r.Stream]; in != nil {
		return in, nil
	}
	if len(p.sendStreams) >= maxSendStreams {
		return nil, wire.Invalid.Errorf("a link has at most %d send streams: forget those that have ended", maxSendStreams)
	}
	in, txn := &sendStream{peer: p, id: r.Stream, key: p.progressKey(r.Stream)}, p.home.main.txn
	progress, found := txn.Get(in.key)
	if old := p.home.oldProgressKey(in.id); !found && old != nil {
		progress, found = txn.Get(old)
	}
	if found {
		var stored schema.Progress
		txn.Fail(stored.Decode(progress))
		in.lastStored, in.repeats = stored.Last, stored.Repeats
	}
	in.lastStored = max(in.lastStored, r.Seq-1)
	p.sendStreams[in.id] = in
	return in, nil
}

// save stores the send stream's progress. It forgets old repeats, but keeps those numbered
// keepFrom or higher.
func (in *sendStream) save(keepFrom uint64) {
	h := in.peer.home
	old := func(r wire.Repeat) bool { return r.Seq+repeatMemory <= in.lastStored && r.Seq < keepFrom }
	for len(in.repeats) > wire.MaxPayloads || len(in.repeats) > 0 && old(in.repeats[0]) {
		in.repeats = in.repeats[1:]
	}
	progress := schema.Progress{Last: in.lastStored, At: h.now, Repeats: in.repeats}
	h.main.txn.Set(in.key, progress.Append(nil))
}

// noteRepeat adds a message to repeats if p says that it is a repeat. The message is the
// payload at index in the number that is being stored.
func (in *sendStream) noteRepeat(p *placement, index int) {
	if p.isRepeat() {
		in.repeats = append(in.repeats, wire.Repeat{Seq: in.lastStored + 1, Index: index})
	}
}

// noteRefusal adds to repeats a message that is refused for good, and skipped. index is as for
// noteRepeat.
func (in *sendStream) noteRefusal(why error, index int) {
	in.repeats = append(in.repeats, wire.Repeat{Seq: in.lastStored + 1, Index: index, Refusal: wire.Invalid.Refusal(why)})
}

// repeatsFrom returns a copy of the repeats that are numbered seq or higher.
func (in *sendStream) repeatsFrom(seq uint64) []wire.Repeat {
	first := sort.Search(len(in.repeats), func(i int) bool { return in.repeats[i].Seq >= seq })
	return append([]wire.Repeat(nil), in.repeats[first:]...)
}

func (p *Peer) forgetSendStream(id string) {
	if in := p.sendStreams[id]; in != nil {
		in.stopWaiting()
		delete(p.sendStreams, id)
	}
	txn := p.home.main.txn
	txn.Delete(p.progressKey(id), 0)
	if old := p.home.oldProgressKey(id); old != nil {
		txn.Delete(old, 0)
	}
}

// blockedSendStreams are the send streams that one full buffer or dedup window has refused.
type blockedSendStreams map[*sendStream]struct{}

func (in *sendStream) waitAmong(others blockedSendStreams) {
	in.stopWaiting()
	in.awaited, others[in] = others, struct{}{}
}

func (in *sendStream) stopWaiting() {
	delete(in.awaited, in)
	in.awaited = nil
}

// release tells each send stream to try again.
func (w blockedSendStreams) release() {
	for in := range w {
		in.stopWaiting()
		in.peer.tell(wire.Op{Kind: wire.Room, Stream: in.id})
	}
}

// sweepProgress deletes the progress of senders that never came back. It runs when the Home
// opens, and then daily.
func (h *Home) sweepProgress() {
	if h.nextProgressSweep <= h.now {
		life, next := progressLife, progressSweepEvery
		if h.replicated() && h.now == h.opened { // a new leader's clock may be far ahead of the last leader's
			life, next = math.MaxInt64, failoverSweep
		}
		h.nextProgressSweep = h.now + wire.For(next)
		h.hasOldProgress = h.sweepProgressKeys(schema.OldStreamKeys, life) > 0
		h.sweepProgressKeys(schema.StreamKeys, life)
	}
	h.progressAlarm.set(h.nextProgressSweep)
}

func (h *Home) sweepProgressKeys(kind schema.Kind, life time.Duration) (kept int) {
	txn := h.main.txn
	schema.ScanKind(txn, kind, func(key, value []byte) {
		var progress schema.Progress
		txn.Fail(progress.Decode(value))
		if (h.now - progress.At).Duration() > life {
			txn.Delete(key, 0)
		} else {
			kept++
		}
	})
	return kept
}
