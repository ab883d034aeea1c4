package jms

import (
	"context"
	"time"

	"github.com/skeinmq/skein/internal/grace"
)

const (
	// A backup works for throttleSlice at a time. If the home has worked too, the backup then rests
	// for throttleFactor times as long as it worked, up to maxThrottleRest.
	throttleSlice   = 20 * time.Millisecond
	throttleFactor  = 3
	maxThrottleRest = 500 * time.Millisecond
)

// An uploadThrottle slows a backup down, to leave most of a busy node's time to its senders and
// consumers. It measures elapsed time, and counts the wait for the client as work, since the client
// may be using the same processors and the same disk.
type uploadThrottle struct {
	server *adminServer
	began  time.Time // the slice
	turns  uint64    // the home's, by then
}

func newUploadThrottle(s *adminServer) *uploadThrottle {
	p := &uploadThrottle{server: s}
	p.begin()
	return p
}

func (p *uploadThrottle) begin() {
	p.began = time.Now()
	p.turns, _ = p.server.home.Activity()
}

// rest is called after each piece, and sleeps if the backup has used up its slice.
func (p *uploadThrottle) rest(ctx context.Context) {
	worked := time.Since(p.began)
	if worked < throttleSlice {
		return
	}
	if turns, syncing := p.server.home.Activity(); turns != p.turns || syncing {
		p.server.uploads.mu.Lock()
		sharers := len(p.server.uploads.open) // two backups together take the share of one
		p.server.uploads.mu.Unlock()
		_ = grace.Sleep(ctx, min(worked*time.Duration((1+throttleFactor)*sharers-1), maxThrottleRest)) // the caller looks at ctx
	}
	p.begin()
}
