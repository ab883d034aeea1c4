package engine

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/skeinmq/skein/socket"
)

// standbyTick is how often a peer's goroutine, having left the reading to callers, checks that
// some caller still reads.
//
// While any timer is due before the kernel's next tick, each wait for the network must program
// the hardware timer. In a virtual machine that makes a round trip half as long again. So the
// timers of a conversation are long, except where pings must be answered promptly.
const standbyTick, heartbeatStandbyTick = 20 * time.Millisecond, 2 * time.Millisecond

// readOwner says who reads a connection.
//
// A caller that waits for a socket's only peer reads the connection itself,
// which saves a wake-up on every round trip. The peer's goroutine then stands
// by, and takes over when callers stop coming, so that pings and disconnects
// are still seen.
type readOwner int

const (
	peerReads       readOwner = iota // the peer's goroutine
	nextCallerReads                  // the next caller to wait
	callerReads                      // a caller, right now
)

const (
	// readMemory is shared among the standard read buffers of all peers.
	readMemory = 32 << 20
	// smallMessage is the size of a message that a peer with nothing unread may always send.
	smallMessage = 64 << 10
)

// reader is the receiving half of a peer. Only the goroutine that readOwner names may read the
// connection, and it does so without the lock.
type reader struct {
	readOwner readOwner
	reads     uint64 // how many reads callers have made
	parked    bool   // the goroutine stands by with no timer, and must be woken
	paused    bool   // reading waits for the application
	wasPaused bool   // reading has paused since the close timer last fired
	readDone  bool
	share     int // the budget's charge for the unfinished message
	large     largeMessage
	ticker    *time.Timer

	// A caller's context interrupts its read by setting a deadline. A context that is seen
	// twice in a row belongs to a loop, so it stays watched between reads. Any other context
	// is probably about to be cancelled, and a watch on it would then start a goroutine for
	// nothing.
	lastDone    <-chan struct{}
	unwatch     func() bool // nil unless the context of lastDone is watched
	interrupted bool
}

// readLoop reads the connection, or checks that callers do, until the input ends.
func (p *peer) readLoop() {
	s := p.s
	for !p.readDone || p.readOwner == callerReads {
		switch {
		case p.readOwner != peerReads:
			p.standBy()
		case !p.mayRead():
			p.pause(nil)
			s.admission.lastProgress = s.now() // the pause must not make the peers look stuck
		case s.admission.admits(p) || s.admission.await(p):
			// A lone caller that this read has woken is likely to be back.
			if p.readOnce() && p.conn.direct() && s.peers.sole == p && s.inbox.receivers == 0 {
				p.readOwner = nextCallerReads
			}
		}
	}
}

// mayRead reports whether there is room for what p sends next.
func (p *peer) mayRead() bool {
	in := &p.s.inbox
	switch {
	case p.s.phase == shuttingDown:
		return true // Shutdown must reach the end of the input; receive drops the excess
	case p.in.blocks():
		return false
	case !in.full() || p.in.msgs == 0 && p.conn.held() < smallMessage:
		return true
	case p.in.msgs == 0 && in.empty() && !p.out.congested:
		// All the unread messages are requests from a REP's peers that do not read their
		// replies, and p is not one of those peers.
		return true
	}
	in.throttled = true
	return false
}

// pause sleeps, and keeps that time from counting as the peer's silence.
func (p *peer) pause(timeout <-chan time.Time) {
	p.paused, p.wasPaused = true, true
	p.sleep(timeout)
	p.paused = false
	p.heartbeat.resumed(p.s.now())
}

// after is time.After for the peer's goroutine, with no allocation.
func (p *peer) after(d time.Duration) <-chan time.Time {
	if p.ticker == nil {
		p.ticker = time.NewTimer(d)
	}
	p.ticker.Reset(d)
	return p.ticker.C
}

// standBy sleeps for a tick, and takes the reading back if no caller has read meanwhile.
func (p *peer) standBy() {
	reads, tick := p.reads, standbyTick
	if p.heartbeat != nil {
		tick = heartbeatStandbyTick
	}
	p.sleep(p.after(tick))
	switch {
	case p.reads != reads:
	case p.readOwner == nextCallerReads:
		p.readOwner = peerReads
	case p.readOwner == callerReads:
		p.parked = true // an idle socket uses no CPU
		p.sleep(nil)
		p.parked = false
	}
}

// takeBackReading makes the peer's goroutine the reader again, as soon as possible.
func (p *peer) takeBackReading() {
	switch p.readOwner {
	case nextCallerReads:
		p.readOwner = peerReads
		p.wake()
	case callerReads:
		p.interrupt()
	}
}

func (p *peer) interrupt() {
	if p.readOwner == callerReads && !p.interrupted {
		p.interrupted = true
		_ = p.conn.SetReadDeadline(longAgo)
	}
}

func (p *peer) readAsCaller(ctx context.Context) error {
	s := p.s
	if err := ctx.Err(); err != nil {
		return err
	}
	again := p.watch(ctx)
	p.readOwner = callerReads
	p.readOnce()
	p.readOwner = nextCallerReads
	if !again {
		p.stopWatching()
	}
	p.reads++
	if p.interrupted && !p.readDone {
		_ = p.conn.SetReadDeadline(time.Time{})
	}
	p.interrupted = false
	if p.readDone || s.peers.sole != p || s.inbox.receivers > 0 || s.inbox.readable != nil {
		p.takeBackReading()
	} else if p.parked {
		p.wake()
	}
	return nil
}

// watch makes the end of ctx interrupt a caller's read. If by then another caller is reading,
// that caller just reads again. It reports whether the last read had the same context.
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
	p.conn.standard = min(max(readMemory/max(s.peers.connected, 1), 2*idleReadSize), batchSize)
	p.conn.lowMemory = s.budget.tight()
	if err := p.charge(p.conn.plan()); err != nil {
		p.fail(err)
		return false
	}
	s.mu.Unlock()
	n, readErr := p.conn.fill()
	whole, err := p.conn.parse(n)
	s.mu.Lock()

	if n > 0 {
		p.noteReceived(len(p.conn.pongs) > 0)
		s.admission.progress(p, n)
	}
	if whole != nil {
		s.admission.endMessage(p)
	}
	if whole != nil && s.phase == closed {
		p.refuse(whole, &p.in.count.Dropped.Closed)
	} else if whole != nil {
		asleep := s.inbox.receivers
		p.role.receive(whole)
		woke = s.inbox.receivers < asleep
	}
	if err == nil && !p.readDone {
		err = p.charge(p.conn.footprint())
	}
	if err != nil {
		p.fail(err)
	} else if readErr != nil && (!p.interrupted || !errors.Is(readErr, os.ErrDeadlineExceeded)) {
		p.endOfInput(readErr)
	}
	return woke
}

// charge tells the socket's budget that the read buffer holds size bytes. The budget does not
// count one standard read's worth, or the rounding up of a message of a legal size.
func (p *peer) charge(size int) error {
	s := p.s
	p.conn.charged = size
	share := min(max(0, size-freeBuffer), s.cfg.MaxMessageSize)
	share += min(p.conn.buffered, max(0, s.cfg.MaxMemory-share))
	delta := share - p.share
	p.share = share
	s.admission.recount(p)
	return s.budget.adjust(p, delta)
}

// watchFrames makes a WebSocket connection report to the heartbeats and the budget. WebSocket
// has its own pings, and must hold a whole frame before the engine can see any of it. The
// callbacks take the lock themselves.
func (p *peer) watchFrames() {
	s := p.s
	p.conn.framed.Watch(func(pinged bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !p.readDone {
			p.noteReceived(pinged)
		}
	}, func(size int) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if p.readDone {
			return p.cause
		}
		p.conn.buffered = size
		return p.charge(p.conn.charged)
	})
}

// stopReading frees what reading used, and counts an unfinished message.
func (p *peer) stopReading() {
	if p.conn.midMessage() {
		p.in.count.Accepted++
		if errors.Is(p.cause, socket.ErrLimit) {
			p.in.count.Dropped.OverLimit++
		} else {
			p.in.count.Dropped.Partial++
		}
	}
	p.conn.discard()
	p.s.admission.endMessage(p)
	p.stopWatching()
	if p.ticker != nil {
		p.ticker.Stop()
	}
}
