package engine

import (
	"container/list"
	"time"
)

const (
	// Large messages are stuck if, together, they have not advanced by
	// progressBytes within stuckTime.
	progressBytes, stuckTime = 1 << 20, 250 * time.Millisecond
	// admissionTick is how often a waiting peer looks again.
	admissionTick = 5 * time.Millisecond
)

// admission makes large messages that would not fit the budget together arrive
// one after another, so that honest peers wait where they would be disconnected.
//
// A peer reads on only if its whole message fits beside what the other peers
// hold now. So the last peer to have read can always finish, and the memory that
// it frees lets the next one finish. Nothing is set aside for a size that a peer
// only claims, and peers that hold memory and are stuck are written off: nobody
// waits for them, and the budget disconnects them if it must.
type admission struct {
	unfinished int       // the sum of the peers' counted memory
	waiting    list.List // of *peer, in the order in which they began to wait

	advanced     int // bytes of large messages since lastProgress
	lastProgress time.Duration
	tickets      uint64 // how many large messages have begun
}

// A largeMessage is admission's record of a peer's unfinished message.
type largeMessage struct {
	ticket     uint64 // its number among the large messages, or 0 if it is small
	horizon    uint64 // while it waits, the last ticket given out before that
	started    bool   // it has been admitted once, and queues behind no other
	writtenOff bool
	counted    int           // its part of admission.unfinished
	place      *list.Element // in admission.waiting, or nil
}

// admitted reports whether p may go on reading its unfinished message.
func (s *Socket) admitted(p *peer) bool {
	m, size := &p.large, p.held()+p.owed
	if size+minRead <= freeBuffer || m.writtenOff {
		return true
	}
	if m.ticket == 0 {
		s.tickets++
		m.ticket = s.tickets
	}
	// Half of the memory beyond one message is kept for those written off.
	largest := min(s.cfg.MaxMessageSize, s.cfg.MaxMemory)
	limit := largest + (s.cfg.MaxMemory-largest)/2
	need := largest // only the header of its last frame gives a message's size
	if p.owed > 0 && !p.more {
		need = min(size+min(size, maxPooled/2), largest) // buffers are rounded up
	}
	if s.unfinished-m.counted+need > limit {
		return false
	}
	// New messages queue, or a stream of them could keep a waiting one from ever
	// fitting. They do pass one that is much larger.
	if first := s.firstWaiting(); !m.started && first != nil && first != p && need >= (first.held()+first.owed)/2 {
		return false
	}
	m.started = true
	return true
}

func (s *Socket) firstWaiting() *peer {
	if first := s.waiting.Front(); first != nil {
		return first.Value.(*peer)
	}
	return nil
}

// awaitAdmission pauses p until it is admitted, or has another reason not to read.
// It reports whether p may read.
func (s *Socket) awaitAdmission(p *peer) bool {
	if s.waiting.Len() == 0 {
		s.advanced, s.lastProgress = 0, s.now()
	}
	p.large.place, p.large.horizon = s.waiting.PushBack(p), s.tickets
	defer func() {
		s.waiting.Remove(p.large.place)
		p.large.place = nil
		s.nudgeFirstWaiting()
	}()
	for {
		p.pause(p.after(admissionTick))
		switch {
		case p.readDone || !s.mayRead(p):
			return false
		case s.admitted(p):
			return true
		case s.throttled && s.inbox.n > 0:
			s.lastProgress = s.now() // the application holds the peers up
		case s.now()-s.lastProgress >= stuckTime:
			s.writeOffStuck()
		}
	}
}

func (s *Socket) nudgeFirstWaiting() {
	if first := s.firstWaiting(); first != nil {
		first.nudge()
	}
}

// writeOffStuck stops counting the peers that hold memory and are free to read.
func (s *Socket) writeOffStuck() {
	before := s.unfinished
	for _, p := range s.peers {
		if p.large.counted > 0 && p.large.place == nil {
			p.large.writtenOff = true
			s.recount(p)
		}
	}
	if s.unfinished == before {
		// The waiting peers block each other, with memory that they took unasked:
		// as the socket's only peer, or for a fragmented WebSocket message.
		first := s.firstWaiting()
		first.large.writtenOff = true
		s.recount(first)
	}
	s.advanced, s.lastProgress = 0, s.now()
}

// recount brings admission up to date with the memory that p holds.
func (s *Socket) recount(p *peer) {
	counted := p.share
	if p.large.writtenOff {
		counted = 0
	}
	s.unfinished += counted - p.large.counted
	p.large.counted = counted
}

// progress notes that n more bytes of p's have come. Messages that began after
// the first peer started to wait do not count, or its wait could be endless.
func (s *Socket) progress(p *peer, n int) {
	if p.large.ticket == 0 {
		return
	}
	if first := s.firstWaiting(); first == nil || p.large.ticket > first.large.horizon {
		return
	}
	s.advanced += n
	if s.advanced >= progressBytes {
		s.advanced, s.lastProgress = 0, s.now()
	}
}

// endMessage notes that p's message has ended, one way or another.
func (s *Socket) endMessage(p *peer) {
	if p.large != (largeMessage{}) {
		s.unfinished -= p.large.counted
		p.large = largeMessage{}
		s.nudgeFirstWaiting()
	}
}
