package engine

import (
	"fmt"

	"github.com/skeinmq/skein/socket"
)

const (
	// readMemory is shared among the standard read buffers of all peers.
	readMemory = 32 << 20
	// departedCost is what a departed peer with unread messages counts as.
	departedCost = 2 << 10
	// smallMessage is what a peer with nothing unread may always send.
	smallMessage = 64 << 10
)

// budget keeps many peers together from exhausting the process, when each is
// within its own limits.
type budget struct {
	// reserved is the memory of unfinished messages and of subscriptions. Only
	// their peer can free it, so past MaxMemory a peer must go.
	reserved int
	// unread is the size of whole messages that wait for the application. It
	// will free them, so past a third of MaxMemory reading only pauses.
	unread    int
	throttled bool // a peer has paused for that reason
}

// readSize returns the size of a standard read.
func (s *Socket) readSize() int {
	return min(max(readMemory/max(s.connected, 1), 2*idleReadSize), batchSize)
}

// reserve charges n bytes to p. To make room it disconnects the peers that
// hold the most, and returns an error once that is p.
func (s *Socket) reserve(p *peer, n int) error {
	p.reserved += n
	s.reserved += n
	for s.reserved > s.cfg.MaxMemory {
		greedy := p
		for _, other := range s.peers {
			if other.reserved > greedy.reserved {
				greedy = other
			}
		}
		err := fmt.Errorf("%w: unfinished messages and subscriptions fill the %d bytes of MaxMemory, and this peer holds the most, %d",
			socket.ErrLimit, s.cfg.MaxMemory, greedy.reserved)
		s.release(greedy, greedy.reserved)
		if greedy == p {
			return err
		}
		greedy.fail(err)
	}
	return nil
}

// release gives back n of p's bytes, or all if it has already lost some.
func (s *Socket) release(p *peer, n int) {
	n = min(n, p.reserved)
	p.reserved -= n
	s.reserved -= n
}

func (s *Socket) maxUnread() int { return s.cfg.MaxMemory / 3 }

// resumeUnread is the total at which throttled peers are read again.
func (s *Socket) resumeUnread() int { return s.maxUnread() / 4 * 3 }

// mayRead reports whether there is room for what p sends next.
func (s *Socket) mayRead(p *peer) bool {
	switch {
	case s.phase == draining:
		return true // Shutdown must reach the end of the input; receive drops the excess
	case p.in.blocks():
		return false
	case s.unread < s.maxUnread() || p.in.msgs == 0 && p.held() < smallMessage:
		return true
	case p.in.msgs == 0 && s.inbox.n == 0 && !p.out.choked:
		// All that is unread waits on a REP's peers that do not read their
		// replies, and this is not one of them.
		return true
	}
	s.throttled = true
	return false
}

// unthrottle restarts the peers that the total of unread messages had paused.
func (s *Socket) unthrottle() {
	if s.unread > s.resumeUnread() && s.inbox.n > 0 {
		return
	}
	s.throttled = false
	for _, p := range s.peers {
		if p.paused && s.mayRead(p) {
			p.nudge()
		}
	}
}
