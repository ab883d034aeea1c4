package jms

import (
	"context"
	"time"

	"github.com/skeinmq/skein/internal/grace"
)

const (
	// A backup works for paceSlice at a time. If the home has worked too, the backup then
	// rests for paceRest times as long as it worked, up to maxPaceRest.
	paceSlice   = 20 * time.Millisecond
	paceRest    = 3
	maxPaceRest = 500 * time.Millisecond
)

// An uploadPace leaves most of a busy node's time to its senders and consumers. It goes by the
// clock, and counts the wait for the client as work, since the client may be using the same
// processors and the same disk.
type uploadPace struct {
	node  *Node
	began time.Time // the slice
	turns uint64    // the home's, by then
}

func newUploadPace(n *Node) *uploadPace {
	p := &uploadPace{node: n}
	p.begin()
	return p
}

func (p *uploadPace) begin() {
	p.began = time.Now()
	p.turns, _ = p.node.home.Activity()
}

// rest is called after each piece.
func (p *uploadPace) rest(ctx context.Context) {
	worked := time.Since(p.began)
	if worked < paceSlice {
		return
	}
	if turns, syncing := p.node.home.Activity(); turns != p.turns || syncing {
		p.node.uploads.mu.Lock()
		sharers := len(p.node.uploads.open) // two backups together take the share of one
		p.node.uploads.mu.Unlock()
		_ = grace.Sleep(ctx, min(worked*time.Duration((1+paceRest)*sharers-1), maxPaceRest)) // the caller looks at ctx
	}
	p.begin()
}
