package engine

import (
	"sync"
	"time"
)

const (
	// quickBatch is the longest that an application may take to work through the messages of
	// one read, if its replies are to be worth holding back.
	quickBatch = 50 * time.Microsecond
	// corkAfter is how many batches in a row must be quick before the next is expected to be.
	corkAfter = 4
	// corkTick bounds how long a reply is held back when a batch turns out not to be quick.
	corkTick = time.Millisecond
	// maxCorked bounds the bytes that are held back for one peer.
	maxCorked = batchSize / 4
)

// A cork holds back what an application sends while it works through received messages. The
// answers to one read then leave in one write, which the caller makes. Waking a writer
// goroutine for the first answer would cost more than sending all the rest.
//
// Invariant: while any peer is corked, the timer is running.
type cork struct {
	mu *sync.Mutex // the socket's
	clock
	corked ring[*peer]

	answering bool          // the application has sent while messages were still unread
	since     time.Duration // when answering was set
	quick     int           // how many batches in a row have been quick

	began time.Duration // when holdReply was given the first of the held replies

	timer   *time.Timer
	ticking bool
	used    bool // a peer has been corked since the last tick
}

// accepts reports whether size bytes for one peer may be held back.
func (c *cork) accepts(size int) bool { return c.quick >= corkAfter && size <= maxCorked }

// hold corks p if its output can wait until the unread messages have been received, and
// reports whether it did.
func (c *cork) hold(p *peer) bool {
	if !c.answering {
		c.answering, c.since = true, c.now()
	}
	if p.out.congested || !c.accepts(p.out.size) {
		return false
	}
	c.add(p)
	return true
}

// holdReply is hold for the reply of a quick handler, which was made at the time now while
// more requests wait. Once the first held reply is a quickBatch old, holdReply writes them
// all, and so it may release the lock.
func (c *cork) holdReply(p *peer, now time.Duration) {
	if c.corked.n == 0 {
		c.began = now
	}
	c.add(p)
	if now-c.began >= quickBatch || p.out.congested || p.out.size > maxCorked {
		c.release()
	}
}

// add holds back p's output until release is called, or the cork's timer fires.
func (c *cork) add(p *peer) {
	if !p.corked {
		p.corked, c.used = true, true
		c.corked.push(p)
		if c.timer == nil {
			c.timer = time.AfterFunc(corkTick, c.expire)
		} else if !c.ticking {
			c.timer.Reset(corkTick)
		}
		c.ticking = true
	}
}

// staysCorked reports whether flush would hold back size more bytes for p, and would change
// nothing else.
func (p *peer) staysCorked(size int) bool {
	s := p.s
	return p.corked && !s.inbox.empty() && s.cork.answering && s.cork.accepts(p.out.size+size)
}

// endAnswering notes that the application has received every message there is.
func (c *cork) endAnswering() {
	c.quick++
	if c.now()-c.since > quickBatch {
		c.quick = 0
	}
	c.answering = false
}

// release writes what was held back. It may release the lock.
func (c *cork) release() {
	for range c.corked.n {
		if c.corked.n == 0 {
			return // another goroutine has released the rest
		}
		p := c.corked.pop()
		p.corked = false
		p.writeNow()
	}
}

// releaseLater is release for a caller that must keep the lock.
func (c *cork) releaseLater() {
	for c.corked.n > 0 {
		p := c.corked.pop()
		p.corked = false
		p.flushLater()
	}
}

// expire is the timer's function, and sends what is held back. The timer keeps ticking for as
// long as the cork is in use, since starting a timer for each batch would cost the wake-up
// that corking saves. It takes the lock itself.
func (c *cork) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answering && c.now()-c.since > quickBatch {
		c.quick = 0 // the batch may never end
	}
	c.releaseLater()
	c.ticking, c.used = c.used, false
	if c.ticking {
		c.timer.Reset(corkTick)
	}
}
