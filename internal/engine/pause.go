package engine

// This file is how a socket tells a lone message from the start of a burst.
//
// A message that follows a pause is taken to be alone, so its caller writes it directly. A
// writer goroutine can take 100 µs to start.
//
// Quiet on one connection does not prove a pause. A caller that sends a burst to many peers,
// or on many sockets, comes back to each connection only after its writes to the others. If
// that counted as a pause, the caller would write every message by itself.

import (
	"sync/atomic"
	"time"
)

const (
	// longPause is how long a connection must be quiet for that alone to count as a pause.
	// Only maxBurstWrites overrides it.
	longPause = 50 * time.Microsecond
	// shortPause is about what a write of up to smallWrite bytes takes, so a caller
	// spends at most half of its time on writes that it could have left to the writer.
	shortPause, smallWrite = 8 * time.Microsecond, 8 << 10
	// A caller is in a burst if its last sends, up to rateWindow of them, came less than
	// burstGap apart on average. It then writes at most maxBurstWrites messages itself.
	burstGap                   = 2 * time.Microsecond
	rateWindow, maxBurstWrites = 32, 8
	// watchedMessages is how many messages can wait for a writer to start before their caller
	// stops looking for a pause. Reading the clock would double the cost of a message in a
	// burst.
	watchedMessages = 16
)

// sendRate tracks how fast a socket's callers send.
type sendRate struct {
	sends       int           // since clockRead
	clockRead   time.Duration // when the clock was last read
	burstWrites int           // direct writes since the burst began

	caughtUp  bool // the last receive left nothing unread, and no direct write has followed
	manyWoken bool // the last read woke several callers, who are likely to send
}

// lastDirectWrite is when any caller last ended a write, since processStart.
var lastDirectWrite atomic.Int64

// holdsLittle reports whether p's send queue is so short that a caller may write it directly
// after a short pause.
func (p *peer) holdsLittle() bool {
	return p.conn.direct() && p.out.msgs < watchedMessages && p.out.size <= smallWrite
}

// hasPaused reports whether the message just queued for p follows a pause.
func (p *peer) hasPaused(now time.Duration) bool {
	s, quiet := p.s, now-p.lastWrite
	inBurst := now-s.sendRate.clockRead < burstGap*time.Duration(min(s.sendRate.sends, rateWindow))
	s.sendRate.sends, s.sendRate.clockRead = 0, now
	if !inBurst {
		s.sendRate.burstWrites = 0
	}
	if quiet > longPause && !p.scheduled {
		s.sendRate.burstWrites++
		return s.sendRate.burstWrites <= maxBurstWrites
	}
	return !inBurst && p.holdsLittle() && quiet > shortPause &&
		s.bornAt+now-time.Duration(lastDirectWrite.Load()) > shortPause
}

// noteDirectWrite keeps the time of the caller's write to p from counting as a pause.
func (p *peer) noteDirectWrite() {
	s := p.s
	s.sendRate.sends, s.sendRate.clockRead = 0, max(s.sendRate.clockRead, p.lastWrite)
	lastDirectWrite.Store(int64(s.bornAt + p.lastWrite))
}
