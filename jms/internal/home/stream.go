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
	// maxStreams bounds the streams of one link.
	maxStreams = 1 << 18
	// streamLife is how long a stream's progress is kept after its last message,
	// if its sender never says that it may be forgotten.
	streamLife       = 30 * 24 * time.Hour
	streamSweepEvery = 24 * time.Hour
	// failoverSweep is how long senders have to send again before a new leader sweeps.
	failoverSweep = time.Hour
	// Format 1 kept a stream's progress under its id alone. An id of minRandomID
	// letters is taken to be one sender's, and a shorter one may be anybody's.
	minRandomID   = 16
	epochHashSize = 12
	// repeatMemory is for how many numbers a stream remembers its repeats. No sender of
	// Skein's has more unconfirmed.
	repeatMemory = 1024
)

// An inboundStream is a stream of sends as its home sees it. The number of its
// last stored message goes into the same write as that message, so whatever comes
// again up to that number is a repeat.
type inboundStream struct {
	peer       *Peer
	id         string
	key        []byte
	lastStored uint64
	// repeats are its last messages that a dedup window had, or that were passed over. They
	// are stored with lastStored, for a sender that misses the first answer.
	repeats []wire.Repeat
	awaited waitingStreams // of whatever it was last refused by as full
}

// streamKey returns where the progress of one of p's streams is kept. A stream
// belongs to its node or, if that forgets its id when it restarts, to that run.
func (p *Peer) streamKey(id string) []byte {
	if p.Durable {
		return schema.StreamKeys.NameKey(p.Node, id)
	}
	run := sha256.Sum256([]byte(p.Epoch)) // which may be of any length
	return schema.StreamKeys.NameKey(p.Node, id, string(run[:epochHashSize]))
}

// oldStreamKey returns where format 1 may have kept it, or nil.
func (h *Home) oldStreamKey(id string) []byte {
	if !h.hasOldStreams || len(id) < minRandomID {
		return nil
	}
	return schema.OldStreamKeys.NameKey(id)
}

// stream returns the stream of r. A stream's first send on a link is the first
// that its sender has no confirmation of, so all before that are stored.
func (p *Peer) stream(r *request) (*inboundStream, error) {
	if r.refusal != nil {
		return nil, r.refusal
	}
	if in := p.streams[r.Stream]; in != nil {
		return in, nil
	}
	if len(p.streams) >= maxStreams {
		return nil, wire.Invalid.Errorf("a link has at most %d streams: forget those that have ended", maxStreams)
	}
	in, txn := &inboundStream{peer: p, id: r.Stream, key: p.streamKey(r.Stream)}, p.home.main.txn
	progress, found := txn.Get(in.key)
	if old := p.home.oldStreamKey(in.id); !found && old != nil {
		progress, found = txn.Get(old)
	}
	if found {
		var stored schema.Progress
		txn.Fail(stored.Decode(progress))
		in.lastStored, in.repeats = stored.Last, stored.Repeats
	}
	in.lastStored = max(in.lastStored, r.Seq-1)
	p.streams[in.id] = in
	return in, nil
}

// save stores the progress. It forgets no repeat from the number keepFrom on.
func (in *inboundStream) save(keepFrom uint64) {
	h := in.peer.home
	old := func(r wire.Repeat) bool { return r.Seq+repeatMemory <= in.lastStored && r.Seq < keepFrom }
	for len(in.repeats) > wire.MaxPayloads || len(in.repeats) > 0 && old(in.repeats[0]) {
		in.repeats = in.repeats[1:]
	}
	progress := schema.Progress{Last: in.lastStored, At: h.now, Repeats: in.repeats}
	h.main.txn.Set(in.key, progress.Append(nil))
}

// noteRepeat notes a payload of the number that is being stored, if it is a repeat.
func (in *inboundStream) noteRepeat(p *placement, index int) {
	if p.isRepeat() {
		in.repeats = append(in.repeats, wire.Repeat{Seq: in.lastStored + 1, Index: index})
	}
}

// noteRefusal notes a payload of the number that is being stored, which is passed over.
func (in *inboundStream) noteRefusal(why error, index int) {
	in.repeats = append(in.repeats, wire.Repeat{Seq: in.lastStored + 1, Index: index, Refusal: wire.Invalid.Refusal(why)})
}

// repeatsFrom returns the repeats from a number on.
func (in *inboundStream) repeatsFrom(seq uint64) []wire.Repeat {
	first := sort.Search(len(in.repeats), func(i int) bool { return in.repeats[i].Seq >= seq })
	return append([]wire.Repeat(nil), in.repeats[first:]...)
}

func (p *Peer) forgetStream(id string) {
	if in := p.streams[id]; in != nil {
		in.stopWaiting()
		delete(p.streams, id)
	}
	txn := p.home.main.txn
	txn.Delete(p.streamKey(id), 0)
	if old := p.home.oldStreamKey(id); old != nil {
		txn.Delete(old, 0)
	}
}

// waitingStreams are those that something has refused as full.
type waitingStreams map[*inboundStream]struct{}

func (in *inboundStream) waitAmong(others waitingStreams) {
	in.stopWaiting()
	in.awaited, others[in] = others, struct{}{}
}

func (in *inboundStream) stopWaiting() {
	delete(in.awaited, in)
	in.awaited = nil
}

// release tells the streams to try again.
func (w waitingStreams) release() {
	for in := range w {
		in.stopWaiting()
		in.peer.tell(wire.Op{Kind: wire.Room, Stream: in.id})
	}
}

// sweepStreams deletes the progress of senders that never came back, now and daily.
func (h *Home) sweepStreams() {
	if h.nextStreamSweep <= h.now {
		life, next := streamLife, streamSweepEvery
		if h.replicated() && h.now == h.opened { // its clock may be far ahead of the last leader's
			life, next = math.MaxInt64, failoverSweep
		}
		h.nextStreamSweep = h.now + wire.For(next)
		h.hasOldStreams = h.sweepStreamKeys(schema.OldStreamKeys, life) > 0
		h.sweepStreamKeys(schema.StreamKeys, life)
	}
	h.streamAlarm.set(h.nextStreamSweep)
}

func (h *Home) sweepStreamKeys(kind schema.Kind, life time.Duration) (kept int) {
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
