package engine

// This file is how the send queues of many peers share one copy of a message: each queue
// holds a view of the block that has the message. A large message has a block to itself,
// and so has every message under KeepLatest. Other messages gather in a sharedBlock.

import (
	"encoding/binary"
	"sync"
)

// minSharedBatch is the least that a writer takes from a sharedBlock without copying it.
// A write can wait for ever, and keeps the whole sharedBlock alive meanwhile.
const minSharedBatch = batchSize / 4

// A fanOut appends each message that is for several send queues to a sharedBlock, once.
// Each queue then holds a view of that block, which selects the queue's own messages. The
// queues count messages and bytes, and apply their limits, just as they do to copies.
//
// Invariant: the queued views of a sharedBlock together hold at least half as many bytes
// as the block has room for. When they would hold less, each queue gets a copy of its part,
// and the block is freed. There are two exceptions: the block that is being filled, and
// the first block of a queue that drops its oldest messages. So the shared blocks never take
// much over twice the memory that the queues count, however their subscriptions differ.
//
// That bound counts a message once for each queue. It is not a bound on the distinct messages:
// many queues that wait for the same few messages of a block keep the whole block alive.
type fanOut struct {
	current    *sharedBlock    // the block that is being filled, or nil if no queue has a view of one
	recipients []*boundedQueue // scratch: the queues that have admitted one message
}

// A sharedBlock is a block of a fanOut, with the views of it that are in queues.
type sharedBlock struct {
	fanOut *fanOut
	block  *block
	views  []*block
	queued int // the bytes that those views select, summed
}

// A selection says which messages of a sharedBlock belong to one view. The view's bytes
// run from its first message to its last, and the gaps are the runs between those that
// are for other queues. A view has a selection only for as long as it is in a queue.
type selection struct {
	shared *sharedBlock
	queue  *blockQueue
	index  int // of the view, in shared.views

	gaps     *block // the start and end of each gap, in order; nil if there has been none
	gapBytes int    // the size of those gaps together
}

// gapSize is the size of one entry in selection.gaps: two offsets of four bytes.
const gapSize = 8

var (
	sharedBlockPool = sync.Pool{New: func() any { return new(sharedBlock) }}
	selectionPool   = sync.Pool{New: func() any { return new(selection) }}
)

// putViews offers each peer's send queue a view of b, which holds one message.
func putViews(peers []*peer, b *block) {
	for _, p := range peers {
		p.out.putBlock(b.view())
	}
}

// grow offers each peer's send queue a message of size bytes, which is at most half a batch.
// The queues' policy must not be KeepLatest. It returns an empty slice with that capacity,
// to which the caller must append the message before it releases the lock. It returns nil
// if every queue has dropped the message.
func (f *fanOut) grow(peers []*peer, size int) []byte {
	// A message for one peer needs no sharing. But a queue that ends in a view goes on with
	// that view, since to alternate would take a block for each message.
	if len(peers) != 1 || peers[0].out.endsInSharedBlock() {
		return f.growShared(peers, size)
	}
	if q := &peers[0].out; q.admit() {
		return q.reserve(size)
	}
	return nil
}

func (q *blockQueue) endsInSharedBlock() bool { return q.tail != nil && q.tail.selection != nil }

func (f *fanOut) growShared(peers []*peer, size int) []byte {
	// All the queues make room first, since that may free the current block.
	recipients := f.recipients[:0]
	for _, p := range peers {
		if p.out.admit() {
			recipients = append(recipients, &p.out)
		}
	}
	f.recipients = recipients
	if len(recipients) == 0 {
		return nil
	}
	if f.current == nil || f.current.block.free() < size {
		f.startBlock()
	}
	s := f.current
	start := len(s.block.buf)
	s.block.buf = s.block.buf[:start+size]
	for i, q := range recipients {
		s.extendView(&q.blockQueue, start)
		q.noteIfFull()
		recipients[i] = nil
	}
	s.queued += size * len(recipients)
	return s.block.buf[start : start : start+size]
}

// startBlock makes a new block the current one.
func (f *fanOut) startBlock() {
	full := f.current
	f.current = sharedBlockPool.Get().(*sharedBlock)
	f.current.fanOut, f.current.block = f, newBlock(batchSize)
	if full != nil {
		full.freeIfSparse()
	}
}

// extendView gives q the last message of s, which begins at start.
func (s *sharedBlock) extendView(q *blockQueue, start int) {
	v := q.tail
	switch {
	case !q.endsInSharedBlock() || v.selection.shared != s:
		v = s.addView(q, start)
	case len(v.buf) < start:
		v.selection.addGap(len(v.buf), start)
	}
	end := len(s.block.buf)
	v.buf = s.block.buf[:end:end]
	v.msgs++
	q.msgs++
	q.size += end - start
}

// addView links to q an empty view of s that begins at start. The view's offsets are those
// of s.
func (s *sharedBlock) addView(q *blockQueue, start int) *block {
	v := s.block.view()
	v.buf, v.off = v.buf[:start:start], start
	v.selection = selectionPool.Get().(*selection)
	*v.selection = selection{shared: s, queue: q, index: len(s.views)}
	s.views = append(s.views, v)
	q.link(v)
	return v
}

// removeView makes s forget v, which becomes a plain view. Unless v is about to be released,
// it must have no gaps.
func (s *sharedBlock) removeView(v *block) {
	sel, last := v.selection, len(s.views)-1
	s.queued -= v.len()
	s.views[last].selection.index = sel.index
	s.views[sel.index], s.views[last] = s.views[last], nil
	s.views = s.views[:last]

	sel.gaps.release()
	*sel, v.selection = selection{}, nil
	selectionPool.Put(sel)
}

// dequeued must be called for each view of s that is taken out of its queue. It may replace
// other views of s with copies, in any queue, but it changes no queue's messages.
func (s *sharedBlock) dequeued(v *block) {
	s.removeView(v)
	s.freeIfSparse()
}

// freeIfSparse keeps the invariant of a fanOut.
func (s *sharedBlock) freeIfSparse() {
	f := s.fanOut
	if len(s.views) > 0 && (s == f.current || s.queued >= cap(s.block.buf)/2) {
		return
	}
	for len(s.views) > 0 {
		v := s.views[0]
		v.selection.queue.replaceWithCopy(v)
		s.removeView(v)
		v.release()
	}
	if s == f.current {
		f.current = nil
	}
	s.block.release() // the memory lasts until the views that are being written are released
	*s = sharedBlock{views: s.views}
	sharedBlockPool.Put(s)
}

// replaceWithCopy takes the view v out of q, and puts a copy of its messages in its place.
// The copy joins the block before v if that has room. So a peer that takes a few messages
// from each of many shared blocks does not end up with a block for each.
func (q *blockQueue) replaceWithCopy(v *block) {
	size, dst := v.len(), v.prev
	if dst == nil || dst.free() < size {
		capacity := size
		if dst != nil && dst.owner == nil {
			capacity = max(size, min(2*dst.len(), batchSize))
		}
		dst = newBlock(capacity)
		q.connect(v.prev, dst)
	}
	q.connect(dst, v.next)
	dst.appendMessages(v)
}

func (sel *selection) addGap(start, end int) {
	if sel.gaps == nil {
		sel.gaps = newBlock(gapSize)
	} else if sel.gaps.free() < gapSize {
		// newBlock rounds the size up to a power of two, so this doubles a full block.
		larger := newBlock(sel.gaps.len()*3/2 + gapSize)
		larger.absorb(sel.gaps)
		sel.gaps = larger
	}
	sel.gaps.buf = binary.LittleEndian.AppendUint64(sel.gaps.buf, uint64(start)|uint64(end)<<32)
	sel.gapBytes += end - start
}

// firstGap decodes the first entry of a selection's gaps.
func firstGap(gaps []byte) (start, end int) {
	return int(binary.LittleEndian.Uint32(gaps)), int(binary.LittleEndian.Uint32(gaps[4:]))
}

// dropped notes that the view v has lost its first message, of size bytes, and moves v on
// past the gap that may follow.
func (sel *selection) dropped(v *block, size int) {
	sel.shared.queued -= size
	if sel.gapBytes == 0 {
		return
	}
	if start, end := firstGap(sel.gaps.bytes()); start == v.off {
		v.off = end
		sel.gaps.off += gapSize
		sel.gapBytes -= end - start
	}
}

// appendTo appends to dst the messages that the view v selects.
func (sel *selection) appendTo(dst []byte, v *block) []byte {
	from := v.off
	if sel.gaps != nil {
		for gaps := sel.gaps.bytes(); len(gaps) > 0; gaps = gaps[gapSize:] {
			start, end := firstGap(gaps)
			dst, from = append(dst, v.buf[from:start]...), end
		}
	}
	return append(dst, v.buf[from:]...)
}

// writable reports whether a writer may take b as it is, without a copy.
func (b *block) writable() bool {
	return b.selection == nil || b.selection.gapBytes == 0 && b.len() >= minSharedBatch
}
