package jms

import (
	"fmt"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// minRoutes is how many may be kept with nothing under way.
	minRoutes = 1024
	// forgetfulWait is how long unconfirmed messages wait for a home that has no
	// directory. If it restarts, it comes back as another.
	forgetfulWait = 10 * time.Second
)

// A sender is a node's routes and streams.
type sender struct {
	routes  map[routeKey]*route
	stalled map[*route]struct{} // those with messages waiting
	streams map[string]*stream  // by id
	sweepAt int
}

func newSender() sender {
	return sender{routes: map[routeKey]*route{}, stalled: map[*route]struct{}{}, streams: map[string]*stream{}, sweepAt: minRoutes}
}

// hear acts on a home's answer, and reports whether it was for a stream of s.
func (s *sender) hear(from *conn, op *wire.Op) bool {
	stream := s.streams[op.Stream]
	if stream != nil && stream.conn == from {
		stream.hear(op)
	}
	return stream != nil
}

func (s *sender) resume() {
	for r := range s.stalled {
		r.flush()
	}
}

// lost sets aside the streams of a link that has ended.
func (s *sender) lost(c *conn) {
	for _, stream := range s.streams {
		if stream.conn != c {
			continue
		}
		if stream.conn = nil; stream.abandoned() {
			stream.fail(linkLost(stream.home))
		} else if !c.link.Durable {
			stream.giveUp = time.AfterFunc(forgetfulWait, func() {
				c.node.mu.Lock()
				defer c.node.mu.Unlock()
				if stream.conn == nil {
					stream.fail(linkLost(stream.home))
				}
			})
		}
	}
}

// found sends again what a node that is back has not confirmed.
func (s *sender) found(c *conn) {
	for _, stream := range s.streams {
		if stream.home == c.link.Node {
			stream.resend(c)
		}
	}
}

// sweep retires the routes that are idle.
func (s *sender) sweep() {
	for _, r := range s.routes {
		r.retire()
	}
	s.sweepAt = max(minRoutes, 2*len(s.routes))
}

// fail ends everything that is under way.
func (s *sender) fail(cause error) {
	for _, r := range s.routes {
		r.fail(cause)
	}
	for _, stream := range s.streams {
		stream.fail(fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause))
	}
}
