package engine

// A message that follows a pause is taken to be alone, and not part of a stream,
// so its caller writes it. A writer can take 100 µs to start.
//
// Quiet on one connection does not prove a pause. A caller that streams to many
// peers, or on many sockets, comes back to each only after its writes to the
// others, and would then write every message alone.

import (
	"sync/atomic"
	"time"
)

const (
	// longPause is quiet on a connection that needs no further proof, but for
	// maxHurried.
	longPause = 50 * time.Microsecond
	// shortPause is about what a write of up to smallWrite bytes takes, so a caller
	// spends at most half of its time on writes that it could have left to the writer.
	shortPause, smallWrite = 8 * time.Microsecond, 8 << 10
	// A caller is in a hurry if its last sends, up to paceWindow of them, came less
	// than hurriedGap apart. It then writes at most maxHurried messages itself.
	burstGap                   = 2 * time.Microsecond
	rateWindow, maxBurstWrites = 32, 8
	// watchedMessages is how many messages can wait for a writer to start before
	// their caller stops looking for a pause. Reading the clock would double the cost
	// of a message in a fast stream.
	watchedMessages = 16
)

// sendRate is what a socket knows of how fast its callers send.
type sendRate struct {
	sends       int           // since looked
	clockRead   time.Duration // when the clock was last read
	burstWrites int           // direct writes since the caller was last not in a hurry

	caughtUp  bool // the last receive left nothing unread, and no write has used that
	manyWoken bool // the last read woke several callers, who are likely to send
}

// lastDirectWrite is when any caller last ended a write, since processStart.
var lastDirectWrite atomic.Int64

// holdsLittle reports whether so little waits for p that its caller may write that
// after a short pause.
func (p *peer) holdsLittle() bool {
	return p.conn.direct() && p.out.msgs < watchedMessages && p.out.size <= smallWrite
}

// hasPaused reports whether the message just queued for p follows a pause.
func (p *peer) hasPaused(now time.Duration) bool {
	s, quiet := p.s, now-p.lastWrite
	inHurry := now-s.sendRate.clockRead < burstGap*time.Duration(min(s.sendRate.sends, rateWindow))
	s.sendRate.sends, s.sendRate.clockRead = 0, now
	if !inHurry {
		s.sendRate.burstWrites = 0
	}
	if quiet > longPause && !p.scheduled {
		s.sendRate.burstWrites++
		return s.sendRate.burstWrites <= maxBurstWrites
	}
	return !inHurry && p.holdsLittle() && quiet > shortPause &&
		s.bornAt+now-time.Duration(lastDirectWrite.Load()) > shortPause
}

// noteDirectWrite keeps the time of the caller's write to p from counting as a pause.
func (p *peer) noteDirectWrite() {
	s := p.s
	s.sendRate.sends, s.sendRate.clockRead = 0, max(s.sendRate.clockRead, p.lastWrite)
	lastDirectWrite.Store(int64(s.bornAt + p.lastWrite))
}
