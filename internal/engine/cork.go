package engine

import "time"

const (
	// quickBatch is the longest that an application may take over the messages
	// of one read, for its replies to be worth holding back.
	quickBatch = 50 * time.Microsecond
	// corkAfter is how many quick batches in a row it takes to expect another.
	corkAfter = 4
	// corkTick bounds the wait of a reply when that expectation fails.
	corkTick = time.Millisecond
	// maxCorked bounds the bytes that are held back for one peer.
	maxCorked = batchSize / 4
)

// A cork holds back what an application sends while it works through received
// messages, so that the answers to one read leave in one write, made by the
// caller. Waking a writer for the first would cost more than all the rest.
//
// Invariant: while any peer is corked, the timer is running.
type cork struct {
	corked ring[*peer]

	answering bool          // the application has sent with messages still unread
	since     time.Duration // when it first did
	quick     int           // how many batches in a row were

	timer   *time.Timer
	ticking bool
	used    bool // since the last tick
}

// accepts reports whether size bytes for one peer may be held back.
func (c *cork) accepts(size int) bool { return c.quick >= corkAfter && size <= maxCorked }

// hold reports whether p's output can wait for the end of the unread messages.
func (s *Socket) hold(p *peer) bool {
	c := &s.cork
	if !c.answering {
		c.answering, c.since = true, s.now()
	}
	if p.out.choked || !c.accepts(p.out.size) {
		return false
	}
	s.corkPeer(p)
	return true
}

// corkPeer holds back p's output until uncork is called, or the cork's timer fires.
func (s *Socket) corkPeer(p *peer) {
	if c := &s.cork; !p.corked {
		p.corked, c.used = true, true
		c.corked.push(p)
		if c.timer == nil {
			c.timer = time.AfterFunc(corkTick, s.corkExpired)
		} else if !c.ticking {
			c.timer.Reset(corkTick)
		}
		c.ticking = true
	}
}

// staysCorked reports whether flush would hold back size more bytes for p, and
// change nothing.
func (p *peer) staysCorked(size int) bool {
	s := p.s
	return p.corked && s.inbox.n > 0 && s.cork.answering && s.cork.accepts(p.out.size+size)
}

// endAnswering notes that the application has received every message there is.
func (s *Socket) endAnswering() {
	c := &s.cork
	if c.quick++; s.now()-c.since > quickBatch {
		c.quick = 0
	}
	c.answering = false
}

// uncork writes what was held back. It may release the lock.
func (s *Socket) uncork() {
	if s.inbox.n == 0 {
		s.uncorkNow()
	}
}

// uncorkNow is uncork even while messages are unread.
func (s *Socket) uncorkNow() {
	for range s.cork.corked.n {
		if s.cork.corked.n == 0 {
			return // another has taken the rest
		}
		p := s.cork.corked.pop()
		p.corked = false
		p.writeNow()
	}
}

// uncorkLater is uncork for a caller that must keep the lock.
func (s *Socket) uncorkLater() {
	for s.cork.corked.n > 0 {
		p := s.cork.corked.pop()
		p.corked = false
		p.flushLater()
	}
}

// corkExpired ticks for as long as the cork is in use, since starting a timer
// for each batch would cost the wake-up that corking saves. It takes the lock
// itself.
func (s *Socket) corkExpired() {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &s.cork
	if c.answering && s.now()-c.since > quickBatch {
		c.quick = 0 // the batch may never end
	}
	s.uncorkLater()
	if c.ticking, c.used = c.used && s.phase != closed, false; c.ticking {
		c.timer.Reset(corkTick)
	}
}
