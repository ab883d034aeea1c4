package engine

import (
	"time"

	"github.com/skeinmq/skein/socket"
)

// A caller that outruns its only connection gains nothing from a writer that
// works beside it: the queue stays full, and each batch leaves the cache before
// its turn comes. So the writer then hands its work to the caller, who writes
// each batch as it fills, without waiting. The peer is corked in between, so the
// cork's timer writes the end of the stream.
//
// That lasts while the caller has credit. A write earns half of its own time,
// and filling a batch costs all of its time, so a caller with much work of its
// own gets the writer back.

const (
	firstCredit, maxCredit = time.Millisecond, 2 * time.Millisecond
	// bulkPause is the time since a write after which the stream may have ended.
	bulkPause = corkTick / 4
	// bulkBatches bounds the writes of one Send. With two, a backlog shrinks.
	bulkBatches = 2
)

// noteOutrun gives the caller credit, now that a queue which it had filled has eased.
func (p *peer) noteOutrun() {
	if p.raw != nil && p.s.sole == p && p.out.policy == socket.Wait && p.out.size >= batchSize {
		p.credit = firstCredit
	}
}

// leaveToCaller corks p, if the caller's next sends can be left to write what is
// queued, and reports whether it did.
func (p *peer) leaveToCaller() bool {
	s := p.s
	if p.credit <= 0 || s.sole != p || s.phase != running || !p.hasRoom() ||
		p.batch != nil || len(p.control) > 0 || p.changes.pending() {
		return false
	}
	s.corkPeer(p)
	return true
}

// inBulk reports whether the caller has credit, and has not paused.
func (p *peer) inBulk(now time.Duration) bool { return p.credit > 0 && now-p.lastWrite < bulkPause }

// leftToBulkCaller reports, at a tick, whether all that is corked is about to be
// written by its caller. A caller that has paused loses its credit.
func (s *Socket) leftToBulkCaller() bool {
	p := s.sole
	if p == nil || !p.corked {
		return false
	}
	if p.inBulk(s.now()) {
		return s.cork.corked.n == 1
	}
	if !p.writing {
		p.credit = 0
	}
	return false
}

// writeInBulk is flush for a caller that has credit. It reports whether flush has
// nothing more to do.
func (p *peer) writeInBulk() bool {
	start := p.s.now()
	if p.out.size < batchSize {
		if p.s.caughtUp || !p.corked && !p.inBulk(start) {
			p.credit = 0 // it is a conversation, or a new burst
		}
		return p.leaveToCaller()
	}
	filling := start - p.lastWrite
	p.writing = true
	for n := 0; n < bulkBatches && p.out.size >= batchSize && p.batch == nil && p.load(); n++ {
		p.writeBatch(false)
	}
	p.writing = false
	p.credit = min(p.credit+(p.s.now()-start)/2-filling, maxCredit)
	if !p.leaveToCaller() {
		p.flushLater()
	}
	return true
}
