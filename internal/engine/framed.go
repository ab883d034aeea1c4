package engine

import (
	"errors"
	"fmt"

	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
)

// A transport with frames of its own, which is to say WebSocket, has its own
// pings too, and must hold a whole frame before the engine can see any of it.

// watchFrames has such a transport report to the heartbeats and the budget.
// The callbacks take the lock themselves.
func (p *peer) watchFrames() {
	s := p.s
	p.framed.Watch(func(pinged bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !p.readDone {
			p.heard(pinged)
		}
	}, func(size int) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if p.readDone {
			return p.cause
		}
		p.buffered = size
		return p.charge(p.charged)
	})
}

// limitError marks a transport's refusal of a large frame as the limit that it is.
func limitError(err error) error {
	if errors.Is(err, zws.ErrTooLarge) {
		return fmt.Errorf("%w: MaxMessageSize: %w", socket.ErrLimit, err)
	}
	return err
}
