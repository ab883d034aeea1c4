package engine

import (
	"container/list"
	"time"

	"github.com/skeinmq/skein/socket"
)

const (
	// Large messages are stuck if, together, they have not advanced by
	// progressBytes within stuckTime.
	progressBytes, stuckTime = 1 << 20, 250 * time.Millisecond
	// admissionTick is how often a waiting peer checks whether it may read.
	admissionTick = 5 * time.Millisecond
)

// admission makes large messages arrive one after another when they would not fit the budget
// together. Honest peers then wait, where the budget alone would disconnect them.
//
// A peer goes on reading only if its whole message fits beside the memory that the other peers
// hold now. So the last peer to have read can always finish its message, and the memory that
// it then frees lets the next peer finish. No memory is reserved for a size that a peer only
// claims. A peer that holds memory and is stuck is excluded: no other peer waits for it, and
// the budget disconnects it if memory runs out.
type admission struct {
	peers *peerSet
	clock
	largest int // the size of the largest legal message
	limit   int // a peer is admitted only if unfinished stays within this

	unfinished int       // the sum of the peers' counted memory
	waiting    list.List // of *peer, in the order in which they began to wait

	advanced     int // bytes of large messages that have come since lastProgress
	lastProgress time.Duration
	tickets      uint64 // how many large messages have begun
}

func newAdmission(cfg *socket.Config, peers *peerSet, c clock) admission {
	// Half of the memory beyond one message is kept for the peers that are excluded.
	largest := min(cfg.MaxMessageSize, cfg.MaxMemory)
	return admission{peers: peers, clock: c, largest: largest, limit: largest + (cfg.MaxMemory-largest)/2}
}

// A largeMessage is admission's record of a peer's unfinished message.
type largeMessage struct {
	ticket     uint64 // the message's number among the large messages, or 0 if it is small
	lastTicket uint64 // the last ticket that was given out before the peer began to wait
	started    bool   // the message has been admitted once, so it waits behind no other
	excluded   bool
	counted    int           // the message's part of admission.unfinished
	place      *list.Element // in admission.waiting, or nil
}

// admits reports whether p may go on reading its unfinished message.
func (a *admission) admits(p *peer) bool {
	m, size := &p.large, p.conn.held()+p.conn.missing
	if size+minRead <= freeBuffer || m.excluded {
		return true
	}
	if m.ticket == 0 {
		a.tickets++
		m.ticket = a.tickets
	}
	need := a.largest // only the header of its last frame gives a message's size
	if p.conn.missing > 0 && !p.conn.more {
		need = min(size+min(size, maxPooled/2), a.largest) // buffers are rounded up
	}
	if a.unfinished-m.counted+need > a.limit {
		return false
	}
	// A new message waits behind those that are already waiting. Otherwise a series of new
	// messages could keep a waiting one from ever fitting. A new message may overtake one that
	// is much larger.
	if first := a.firstWaiting(); !m.started && first != nil && first != p && need >= (first.conn.held()+first.conn.missing)/2 {
		return false
	}
	m.started = true
	return true
}

func (a *admission) firstWaiting() *peer {
	if first := a.waiting.Front(); first != nil {
		return first.Value.(*peer)
	}
	return nil
}

// await pauses p until it is admitted, or has another reason not to read.
// It reports whether p may read.
func (a *admission) await(p *peer) bool {
	if a.waiting.Len() == 0 {
		a.advanced, a.lastProgress = 0, a.now()
	}
	p.large.place, p.large.lastTicket = a.waiting.PushBack(p), a.tickets
	defer func() {
		a.waiting.Remove(p.large.place)
		p.large.place = nil
		a.wakeFirstWaiting()
	}()
	for {
		p.pause(p.after(admissionTick))
		switch {
		case p.readDone || !p.mayRead():
			return false
		case a.admits(p):
			return true
		case p.s.inbox.throttled && !p.s.inbox.empty():
			a.lastProgress = a.now() // the peers are waiting for the application
		case a.now()-a.lastProgress >= stuckTime:
			a.excludeStuck()
		}
	}
}

func (a *admission) wakeFirstWaiting() {
	if first := a.firstWaiting(); first != nil {
		first.wake()
	}
}

// excludeStuck stops counting the memory of the peers that are free to read, and have made too
// little progress.
func (a *admission) excludeStuck() {
	before := a.unfinished
	for _, p := range a.peers.all {
		if p.large.counted > 0 && p.large.place == nil {
			p.large.excluded = true
			a.recount(p)
		}
	}
	if a.unfinished == before {
		// The waiting peers block each other with memory that they took without being
		// admitted. That happens to a socket's only peer, and for a fragmented WebSocket
		// message.
		first := a.firstWaiting()
		first.large.excluded = true
		a.recount(first)
	}
	a.advanced, a.lastProgress = 0, a.now()
}

// recount brings admission up to date with the memory that p holds.
func (a *admission) recount(p *peer) {
	counted := p.share
	if p.large.excluded {
		counted = 0
	}
	a.unfinished += counted - p.large.counted
	p.large.counted = counted
}

// progress notes that n more bytes have come from p. A message that began after the first peer
// started to wait does not count, or that peer could wait for ever.
func (a *admission) progress(p *peer, n int) {
	if p.large.ticket == 0 {
		return
	}
	if first := a.firstWaiting(); first == nil || p.large.ticket > first.large.lastTicket {
		return
	}
	a.advanced += n
	if a.advanced >= progressBytes {
		a.advanced, a.lastProgress = 0, a.now()
	}
}

// endMessage notes that p's message is complete, or never will be.
func (a *admission) endMessage(p *peer) {
	if p.large != (largeMessage{}) {
		a.unfinished -= p.large.counted
		p.large = largeMessage{}
		a.wakeFirstWaiting()
	}
}
