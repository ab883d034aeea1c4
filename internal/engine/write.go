package engine

import (
	"math"
	"time"
)

// writer is the sending half of a peer. An idle writer has no goroutine.
//
// Invariant: writing, scheduled or corked is set while the peer has something to write, and
// from when it stops being open until endWriting is called. Only the goroutine that set
// writing may write the connection, and it does so without the lock.
type writer struct {
	control []byte // commands, which go ahead of queued messages

	writing   bool
	scheduled bool // a goroutine is on its way to writeLoop
	corked    bool // the peer is in Socket.cork
	lastWrite time.Duration
	writeTask func() // writeLoop, bound once so that starting it does not allocate
}

// hasOutput reports whether anything waits to be written.
func (p *peer) hasOutput() bool {
	return p.conn.batch != nil || p.out.msgs > 0 || len(p.control) > 0 || p.role.hasPending()
}

// flush makes sure that what was just queued for p gets written. It may release the lock, so
// it must be the caller's last step.
//
// In a conversation the caller writes the message itself, which saves waking a goroutine. In a
// burst that would cost a system call for each message, so the messages gather while a
// goroutine writes. The signs of a conversation are a receive that left nothing unread, and a
// pause before the send.
func (p *peer) flush() {
	s := p.s
	s.sendRate.sends++
	switch {
	case p.due():
	case !p.conn.direct(), s.sendRate.manyWoken:
		p.flushLater()
	case !s.inbox.empty() && s.cork.hold(p):
	case s.cork.answering:
		// The time of a write must not make the application look slow.
		start := s.now()
		p.startWriting()
		s.cork.since += s.now() - start
	default:
		p.startWriting()
	}
}

// due reports whether flush would leave what is queued for p to a writer that
// is at work, or on its way.
func (p *peer) due() bool {
	return p.writing || p.scheduled && !p.s.sendRate.caughtUp && !p.holdsLittle()
}

func (p *peer) startWriting() {
	if s := p.s; s.sendRate.caughtUp || p.hasPaused(s.now()) {
		s.sendRate.caughtUp = false
		p.writeNow()
		p.noteDirectWrite()
		if s.inbox.empty() {
			s.cork.release()
		}
	} else {
		p.flushLater()
	}
}

// writeNow writes what the connection takes at once, with the lock released,
// and leaves the rest to a goroutine.
func (p *peer) writeNow() {
	if !p.writing {
		p.writing = true
		if p.load() {
			p.writeBatch(false)
		}
		p.writing = false
		p.flushLater()
	}
}

// flushLater is flush for a caller that must keep the lock.
func (p *peer) flushLater() {
	switch {
	case p.writing || p.scheduled || p.state >= peerWriteEnded:
	case p.state != peerOpen || p.hasOutput():
		p.scheduled = true
		p.s.tasks.Add(1)
		go p.writeTask()
	case p.s.phase == shuttingDown:
		p.s.changed.wakeAll()
	}
}

// writeLoop writes until nothing is left. It takes the lock itself.
func (p *peer) writeLoop() {
	s := p.s
	defer s.tasks.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sendRate.manyWoken {
		s.yieldLock() // so that the callers that one read has woken share one write
	}
	p.scheduled = false
	if p.writing || p.state >= peerWriteEnded {
		return // a sender got here first
	}
	p.writing = true
	for p.load() {
		p.writeBatch(true)
	}
	if p.state == peerClosing {
		s.mu.Unlock()
		_ = p.conn.CloseWrite() // if the connection is broken, the reader will say so
		s.mu.Lock()
	}
	if p.state != peerOpen {
		p.endWriting()
	}
	p.writing = false
	p.flushLater()
}

// load makes sure that there is a batch to write, and reports whether there is.
func (p *peer) load() bool {
	if p.conn.batch != nil {
		return true
	}
	if p.state >= peerStopping {
		return false
	}
	p.role.prepareWrite()
	switch {
	case len(p.control) > 0:
		p.conn.batch, p.control = blockOf(p.control, 0), nil
	case p.out.msgs > 0:
		p.conn.batch = p.out.popBatch()
	}
	if p.out.clearCongestion() {
		p.offerRoom()
	}
	return p.conn.batch != nil
}

// offerRoom wakes everything that waits for room in p's send queue.
func (p *peer) offerRoom() {
	s := p.s
	p.role.gainRoom()
	s.inbox.offer(p)
	s.role.dispatch()
	s.room.wakeAll()
	if p.paused && s.inbox.throttled {
		p.wake()
	}
}

// writeBatch writes some of the batch, with the lock released. Unless mayWait is set, it
// writes only what the connection takes at once.
func (p *peer) writeBatch(mayWait bool) {
	s, limit := p.s, math.MaxInt
	if p.heartbeat != nil {
		limit = batchSize // progress is a sign of life, and shows only when a write returns
	}
	s.mu.Unlock()
	n, done, err := p.conn.writeSome(limit, mayWait)
	now := s.now()
	s.mu.Lock()

	p.lastWrite = now
	p.heartbeat.wrote(n, now)
	switch {
	case done:
		p.conn.finishBatch(&p.out.count)
	case err != nil:
		if p.conn.batchMessages() > 0 {
			p.noteBroken(err)
		}
		if unwritten := p.conn.abortBatch(&p.out.count); unwritten != nil {
			p.out.relink(unwritten)
		}
		// The reader goes on, since messages may be waiting in the kernel.
		p.advance(peerStopping, err)
		p.startCloseTimer()
	}
}

// endWriting ends writing for good. The role may reroute the unwritten messages, and the rest
// are dropped and counted.
func (p *peer) endWriting() {
	s := p.s
	p.state = peerWriteEnded
	p.control = nil
	if s.phase == closed {
		p.out.count.Dropped.Closed += p.out.clear()
	} else {
		p.role.reclaim()
		p.out.count.Dropped.Disconnected += p.out.clear()
	}
	s.changed.wakeAll()
	p.wake()
}
