package engine

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/skeinmq/skein/socket"
)

// standbyTick is how often a peer's goroutine, having left the reading to
// callers, checks that one still does it.
//
// While any timer is due before the kernel's next tick, each wait for the
// network must program the hardware's, which in a virtual machine costs a round
// trip half as much again. So the timers of a conversation are long, except
// where pings must be answered promptly.
const standbyTick, pulseStandbyTick = 20 * time.Millisecond, 2 * time.Millisecond

// turn says who reads a connection.
//
// A caller that waits for a socket's only peer reads the connection itself,
// which saves a wake-up on every round trip. The peer's goroutine then stands
// by, and takes over when callers stop coming, so that pings and disconnects
// are still seen.
type turn int

const (
	ownTurn    turn = iota // the peer's goroutine
	openTurn               // the next caller to wait
	callerTurn             // a caller, right now
)

// reader is the receiving half of a peer. Only whoever has the turn touches
// the intake, and may do so without the lock.
type reader struct {
	intake

	turn     turn
	reads    uint64 // by callers
	dozing   bool   // the goroutine stands by with no timer, and needs a nudge
	paused   bool   // reading waits for the application
	stalled  bool   // it has, since linger last looked
	readDone bool
	share    int // of the budget, for its unfinished message
	large    largeMessage
	ticker   *time.Timer

	// A caller's context interrupts its read through a deadline. A context that
	// comes twice is a loop's, and its watch is kept between reads. Any other is
	// about to be cancelled, which would start a goroutine for nothing.
	lastDone    <-chan struct{}
	unwatch     func() bool // nil unless the context of lastDone is watched
	interrupted bool
}

// readLoop reads, or sees that callers do, until the input ends.
func (p *peer) readLoop() {
	s := p.s
	for !p.readDone || p.turn == callerTurn {
		switch {
		case p.turn != ownTurn:
			p.standBy()
		case !s.mayRead(p):
			p.pause(nil)
			s.lastProgress = s.now() // it was not the peers that were stuck
		case s.admitted(p) || s.awaitAdmission(p):
			// A lone caller that this read has woken is likely to be back.
			if p.readOnce() && p.raw != nil && s.sole == p && s.receivers == 0 {
				p.turn = openTurn
			}
		}
	}
}

// pause sleeps, and keeps the time from counting against the peer.
func (p *peer) pause(timeout <-chan time.Time) {
	p.paused, p.stalled = true, true
	p.sleep(timeout)
	p.paused = false
	p.pulse.resumed(p.s.now())
}

// after is time.After for the peer's goroutine, with no allocation.
func (p *peer) after(d time.Duration) <-chan time.Time {
	if p.ticker == nil {
		p.ticker = time.NewTimer(d)
	}
	p.ticker.Reset(d)
	return p.ticker.C
}

// standBy sleeps for a tick, and takes the turn if no caller has used it.
func (p *peer) standBy() {
	reads, tick := p.reads, standbyTick
	if p.pulse != nil {
		tick = pulseStandbyTick
	}
	p.sleep(p.after(tick))
	switch {
	case p.reads != reads:
	case p.turn == openTurn:
		p.turn = ownTurn
	case p.turn == callerTurn:
		p.dozing = true // an idle socket uses no CPU
		p.sleep(nil)
		p.dozing = false
	}
}

// recall gives the turn back to the peer's goroutine, as soon as may be.
func (p *peer) recall() {
	switch p.turn {
	case openTurn:
		p.turn = ownTurn
		p.nudge()
	case callerTurn:
		p.interrupt()
	}
}

func (p *peer) interrupt() {
	if p.turn == callerTurn && !p.interrupted {
		p.interrupted = true
		_ = p.conn.SetReadDeadline(longAgo)
	}
}

// awaitInput waits until a message may have arrived for whoever waits on list.
// As after wait, a caller that gets nil must look again.
func (s *Socket) awaitInput(ctx context.Context, list *waitList) error {
	if s.cork.corked.n > 0 && s.inbox.n == 0 {
		s.uncork()
		return nil
	}
	if p := s.sole; p != nil && p.turn == openTurn {
		if ctx != NoWait && p.in.msgs == 0 && !p.readDone && s.mayRead(p) {
			return p.readAsCaller(ctx)
		}
		p.recall()
	}
	return s.wait(ctx, list, true)
}

func (p *peer) readAsCaller(ctx context.Context) error {
	s := p.s
	if err := ctx.Err(); err != nil {
		return err
	}
	again := p.watch(ctx)
	p.turn = callerTurn
	p.readOnce()
	p.turn = openTurn
	if !again {
		p.stopWatching()
	}
	p.reads++
	if p.interrupted && !p.readDone {
		_ = p.conn.SetReadDeadline(time.Time{})
	}
	p.interrupted = false
	if p.readDone || s.sole != p || s.receivers > 0 || s.readable != nil {
		p.recall()
	} else if p.dozing {
		p.nudge()
	}
	return nil
}

// watch makes the end of ctx interrupt a caller's read. If by then the read is
// another caller's, that one just reads again. It reports whether the last read had
// the same context.
func (p *peer) watch(ctx context.Context) (again bool) {
	done := ctx.Done()
	again, p.lastDone = done == p.lastDone, done
	if !again {
		p.stopWatching()
	}
	if done != nil && p.unwatch == nil {
		p.unwatch = context.AfterFunc(ctx, func() {
			p.s.mu.Lock()
			defer p.s.mu.Unlock()
			p.interrupt()
		})
	}
	return again
}

func (p *peer) stopWatching() {
	if p.unwatch != nil {
		p.unwatch()
		p.unwatch = nil
	}
}

// readOnce makes one read, with the lock released, and passes on what it
// brought. It reports whether that woke a waiting caller.
func (p *peer) readOnce() (woke bool) {
	s := p.s
	p.standard, p.thrifty = s.readSize(), s.reserved > s.cfg.MaxMemory/4
	if err := p.charge(p.plan()); err != nil {
		p.fail(err)
		return false
	}
	s.mu.Unlock()
	var n int
	var readErr error
	if p.raw != nil {
		n, readErr = p.raw.read()
	} else {
		n, readErr = p.readFrom(p.conn)
	}
	whole, err := p.digest(n)
	s.mu.Lock()

	if n > 0 {
		p.heard(len(p.pongs) > 0)
		s.progress(p, n)
	}
	if whole != nil {
		s.endMessage(p)
	}
	if whole != nil && s.phase == closed {
		p.refuse(whole, &p.in.count.Dropped.Closed)
	} else if whole != nil {
		asleep := s.receivers
		s.role.receive(p, whole)
		woke = s.receivers < asleep
	}
	if err == nil && !p.readDone {
		err = p.charge(p.footprint())
	}
	if err != nil {
		p.fail(err)
	} else if readErr != nil && (!p.interrupted || !errors.Is(readErr, os.ErrDeadlineExceeded)) {
		p.endOfInput(limitError(readErr))
	}
	return woke
}

// charge tells the socket's budget that the intake holds size bytes. A standard
// read's worth is free, and so is the rounding up of a message of a legal size.
func (p *peer) charge(size int) error {
	s := p.s
	p.charged = size
	share := min(max(0, size-freeBuffer), s.cfg.MaxMessageSize)
	share += min(p.buffered, max(0, s.cfg.MaxMemory-share))
	delta := share - p.share
	p.share = share
	s.recount(p)
	if delta <= 0 {
		s.release(p, -delta)
		return nil
	}
	return s.reserve(p, delta)
}

// stopReading frees what reading used, and counts an unfinished message.
func (p *peer) stopReading() {
	if p.midMessage() {
		p.in.count.Accepted++
		if errors.Is(p.cause, socket.ErrLimit) {
			p.in.count.Dropped.OverLimit++
		} else {
			p.in.count.Dropped.Partial++
		}
	}
	p.discard()
	p.s.endMessage(p)
	p.stopWatching()
	if p.ticker != nil {
		p.ticker.Stop()
	}
}
