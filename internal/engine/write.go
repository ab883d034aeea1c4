package engine

import (
	"runtime"
	"time"

	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/internal/zmtp"
)

// writer is the sending half of a peer. An idle one has no goroutine.
//
// Invariant: while the peer has something to write, or has yet to be made mute,
// writing, scheduled or corked is set. Only whoever set writing touches batch,
// and may do so without the lock.
type writer struct {
	control []byte // commands, which go ahead of queued messages
	batch   *block // taken for writing, and perhaps written in part
	sealed  *block // its encrypted form, which is written in its place
	written int    // how much of it

	writing   bool
	scheduled bool // a goroutine is on its way to writeLoop
	corked    bool // it is in Socket.cork
	lastWrite time.Duration
	writeTask func() // writeLoop, bound once so that starting it does not allocate
}

// hasOutput reports whether anything waits to be written.
func (p *peer) hasOutput() bool {
	return p.batch != nil || p.out.msgs > 0 || len(p.control) > 0 || p.changes.pending()
}

// flush sees that what was just queued for p gets written. It may release the
// lock, so it must be the caller's last step.
//
// In a conversation the caller writes the message itself, which saves waking a
// goroutine. In a stream that would cost a system call for each message, so
// the messages gather while a goroutine writes. A conversation shows as a
// receive that left nothing unread, or as a pause.
func (p *peer) flush() {
	s := p.s
	s.pace.sends++
	switch {
	case p.due():
	case p.raw == nil, s.crowded:
		p.flushLater()
	case s.inbox.n > 0 && s.hold(p):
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
	return p.writing || p.scheduled && !p.s.caughtUp && !p.holdsLittle()
}

func (p *peer) startWriting() {
	if s := p.s; s.caughtUp || p.hasPaused(s.now()) {
		s.caughtUp = false
		p.writeNow()
		p.noteDirectWrite()
		s.uncork()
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
	case p.writing || p.scheduled || p.state >= peerMute:
	case p.state != peerOpen || p.hasOutput():
		p.scheduled = true
		p.s.tasks.Add(1)
		go p.writeTask()
	case p.s.phase == draining:
		p.s.wakeAll(&p.s.changed)
	}
}

// writeLoop writes until nothing is left. It takes the lock itself.
func (p *peer) writeLoop() {
	s := p.s
	defer s.tasks.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.crowded {
		// Let the callers that one read has woken share one write.
		s.mu.Unlock()
		runtime.Gosched()
		s.mu.Lock()
	}
	p.scheduled = false
	if p.writing || p.state >= peerMute {
		return // a sender got here first
	}
	p.writing = true
	for p.load() {
		p.writeBatch(true)
	}
	if p.state == peerRetiring {
		s.mu.Unlock()
		_ = p.conn.CloseWrite() // if the connection is broken, the reader will say so
		s.mu.Lock()
	}
	if p.state != peerOpen {
		p.mute()
	}
	p.writing = false
	p.flushLater()
}

// load makes sure that there is a batch to write, and reports whether there is.
func (p *peer) load() bool {
	if p.batch != nil {
		return true
	}
	if p.state >= peerStopping {
		return false
	}
	if p.changes.pending() {
		p.control = p.changes.appendSome(p.control, p.legacy)
	}
	p.s.role.prune(p)
	switch {
	case len(p.control) > 0:
		p.batch, p.control = blockOf(p.control, 0), nil
	case p.out.msgs > 0:
		p.batch = p.out.popBatch()
	}
	p.s.wakeAll(&p.itemSenders)
	if p.out.eased() {
		p.offerRoom()
	}
	return p.batch != nil
}

// offerRoom lets everything that waits for room in p's queue try again.
func (p *peer) offerRoom() {
	s := p.s
	if !p.inRotation {
		p.inRotation = true
		s.rotation.push(p)
	}
	s.offer(p)
	s.role.dispatch()
	s.wakeAll(&s.room)
	if p.paused && s.throttled {
		p.nudge()
	}
}

// writeBatch writes some of the batch, with the lock released. Unless it may
// wait, it writes only what the connection takes at once.
func (p *peer) writeBatch(mayWait bool) {
	s, paced := p.s, p.pulse != nil
	s.mu.Unlock()
	wire := p.wire()
	rest := wire[p.written:]
	if paced {
		// Progress is a sign of life, and shows only when a write returns.
		rest = rest[:min(len(rest), batchSize)]
	}
	var n int
	var err error
	if mayWait {
		n, err = p.conn.Write(rest)
	} else {
		n = p.raw.tryWrite(rest)
	}
	now := s.now()
	s.mu.Lock()

	p.written += n
	p.lastWrite = now
	p.pulse.wrote(n, now)
	switch b := p.batch; {
	case p.written == len(wire):
		if b.msgs > 0 {
			p.out.count.Delivered += uint64(b.msgs)
			p.out.count.DeliveredBytes += uint64(b.len())
		}
		b.release()
		p.endBatch()
	case err != nil:
		if b.msgs > 0 {
			p.broke(err)
		}
		p.abortBatch()
		// The reader goes on, since messages may be waiting in the kernel.
		p.advance(peerStopping, err)
		p.linger()
	}
}

// wire returns the batch as it is written. It is called without the lock.
// Encrypting this late lets queued messages go to another peer, and numbers the
// frames in the order of the wire.
func (p *peer) wire() []byte {
	plain := p.batch.bytes()
	if p.cipher == nil {
		return plain
	}
	if p.sealed == nil {
		p.sealed = newBlock(mechanism.SealedSize(plain))
		p.sealed.buf = p.cipher.Seal(p.sealed.buf, plain)
	}
	return p.sealed.buf
}

// abortBatch accounts for a batch whose write failed, and puts back the
// messages of which no byte was written.
func (p *peer) abortBatch() {
	b, count := p.batch, &p.out.count
	if p.cipher != nil {
		p.written = mechanism.PlainCount(b.bytes(), p.written)
	}
	for b.msgs > 0 && p.written > 0 {
		size := zmtp.MessageSize(b.bytes())
		if p.written >= size {
			count.Delivered++
			count.DeliveredBytes += uint64(size)
		} else {
			count.Dropped.Partial++
		}
		p.written -= size
		b.off += size
		b.msgs--
	}
	if b.msgs > 0 {
		p.out.relink(b)
	} else {
		b.release()
	}
	p.endBatch()
}

func (p *peer) endBatch() {
	p.sealed.release()
	p.batch, p.sealed, p.written = nil, nil, 0
}

// mute ends writing for good, and finds the unwritten messages a fate.
func (p *peer) mute() {
	s := p.s
	p.state = peerMute
	p.control, p.changes = nil, changeLog{}
	if s.phase == closed {
		p.out.count.Dropped.Closed += p.out.clear()
	} else {
		s.role.reclaim(p)
		p.out.count.Dropped.Disconnected += p.out.clear()
	}
	s.wakeAll(&s.changed)
	p.nudge()
}
