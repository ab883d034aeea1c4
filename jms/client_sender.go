package jms

import (
	"fmt"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// minRoutes is how many idle routes may be kept before a sweep.
	minRoutes = 1024
	// transientHomeWait is how long unconfirmed messages wait for a home that has no directory. If
	// such a home restarts, it comes back with another id.
	transientHomeWait = 10 * time.Second
)

// A sender holds a client's routes and send streams.
type sender struct {
	routes      map[routeKey]*route
	sendStreams map[string]*sendStream // by id
	sweepAt     int
}

func newSender() sender {
	return sender{routes: map[routeKey]*route{}, sendStreams: map[string]*sendStream{}, sweepAt: minRoutes}
}

// handleAnswer acts on a home's answer, and reports whether it was for one of s's send streams.
func (s *sender) handleAnswer(from *conn, op *wire.Op) bool {
	ss := s.sendStreams[op.Stream]
	if ss != nil && ss.conn == from {
		ss.handleAnswer(op)
	}
	return ss != nil
}

// linkDown suspends the send streams of a link that has ended.
func (s *sender) linkDown(c *conn) {
	for _, ss := range s.sendStreams {
		if ss.conn != c {
			continue
		}
		ss.conn = nil
		if ss.abandoned() {
			ss.fail(linkLost(ss.home))
		} else if !c.link.Durable {
			ss.giveUp = time.AfterFunc(transientHomeWait, func() {
				c.client.mu.Lock()
				defer c.client.mu.Unlock()
				if ss.conn == nil {
					ss.fail(linkLost(ss.home))
				}
			})
		}
		ss.route.flush()
	}
}

// linkUp sends a node that has come back the messages that it has not confirmed.
func (s *sender) linkUp(c *conn) {
	var routes []*route
	for _, ss := range s.sendStreams {
		if ss.home == c.link.Node {
			ss.resend(c)
			routes = append(routes, ss.route)
		}
	}
	for _, r := range routes { // afterwards, since a flush may add a send stream
		r.flush()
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
	for _, ss := range s.sendStreams {
		ss.fail(fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause))
	}
}
