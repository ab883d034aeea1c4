package jms

import (
	"fmt"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// minRoutes is how many may be kept with nothing under way.
	minRoutes = 1024
	// transientHomeWait is how long unconfirmed messages wait for a home that has no
	// directory. If it restarts, it comes back as another.
	transientHomeWait = 10 * time.Second
)

// A sender is a node's routes and streams.
type sender struct {
	routes      map[routeKey]*route
	sendStreams map[string]*sendStream // by id
	sweepAt     int
}

func newSender() sender {
	return sender{routes: map[routeKey]*route{}, sendStreams: map[string]*sendStream{}, sweepAt: minRoutes}
}

// handleAnswer acts on a home's answer, and reports whether it was for a stream of s.
func (s *sender) handleAnswer(from *conn, op *wire.Op) bool {
	stream := s.sendStreams[op.Stream]
	if stream != nil && stream.conn == from {
		stream.handleAnswer(op)
	}
	return stream != nil
}

// linkDown sets aside the streams of a link that has ended.
func (s *sender) linkDown(c *conn) {
	for _, stream := range s.sendStreams {
		if stream.conn != c {
			continue
		}
		stream.conn = nil
		if stream.abandoned() {
			stream.fail(linkLost(stream.home))
		} else if !c.link.Durable {
			stream.giveUp = time.AfterFunc(transientHomeWait, func() {
				c.client.mu.Lock()
				defer c.client.mu.Unlock()
				if stream.conn == nil {
					stream.fail(linkLost(stream.home))
				}
			})
		}
		stream.route.flush()
	}
}

// linkUp sends again what a node that is back has not confirmed.
func (s *sender) linkUp(c *conn) {
	var routes []*route
	for _, stream := range s.sendStreams {
		if stream.home == c.link.Node {
			stream.resend(c)
			routes = append(routes, stream.route)
		}
	}
	for _, r := range routes { // afterwards, since a flush may add a stream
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
	for _, stream := range s.sendStreams {
		stream.fail(fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause))
	}
}
