package engine

import (
	"sync/atomic"
	"time"
)

// A message that follows a pause is taken to be alone, and not part of a burst,
// so its caller writes it. A writer can take 100 µs to start.
const (
	// longPause is a pause on one connection.
	longPause = 50 * time.Microsecond
	// shortPause is about what a write takes, so a caller spends at most half of its
	// time on writes that it could have left to the writer. It is a pause in all of
	// the process's direct writes. Otherwise a caller that streams to several peers
	// would take its writes to the others for a pause, and write every message alone.
	shortPause = 8 * time.Microsecond
	// watchedMessages is how many messages can wait for a writer to start before
	// their caller stops looking for a pause. Reading the clock would double the cost
	// of a message in a fast stream.
	watchedMessages = 16
)

var (
	processStart = time.Now()
	// lastDirectWrite is when a caller last ended a write, since processStart.
	lastDirectWrite atomic.Int64
)

// hasPaused reports whether a message that is sent to p now follows a pause.
func (p *peer) hasPaused(now time.Duration) bool {
	quiet := now - p.lastWrite
	if quiet > longPause && !p.scheduled {
		return true
	}
	return quiet > shortPause && p.s.bornAt+now-time.Duration(lastDirectWrite.Load()) > shortPause
}

// noteDirectWrite records the write that the caller has just made to p.
func (p *peer) noteDirectWrite() { lastDirectWrite.Store(int64(p.s.bornAt + p.lastWrite)) }
