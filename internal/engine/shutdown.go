package engine

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/skeinmq/skein/socket"
)

// Shutdown refuses new messages, writes those that are queued, waits for each
// peer to read them, and closes the socket.
func (s *Socket) Shutdown(ctx context.Context) error { return s.ShutdownAnd(ctx, func() {}) }

// ShutdownAnd is Shutdown, and calls begun with the lock held once the socket takes
// no new work.
func (s *Socket) ShutdownAnd(ctx context.Context, begun func()) error {
	s.mu.Lock()
	if s.phase != running {
		s.mu.Unlock()
		return net.ErrClosed
	}
	s.phase, s.lastLoss = draining, nil
	begun()
	before := s.totals().Out.Dropped
	s.uncorkLater()
	s.wakeAll(&s.room)
	for _, p := range s.peers {
		p.nudge() // reading no longer waits for the application
	}

	// Endpoints stay open meanwhile, since queued messages may still need a peer. A
	// REP's never do, and its callers are better off with another server.
	if s.kind == Rep {
		s.endConnections(s.role.dismiss)
	}
	err := s.await(ctx, s.flushed)
	if err == nil {
		s.endConnections((*peer).retire)
		err = s.await(ctx, s.acknowledged)
	}
	err = cmp.Or(err, s.lastLoss)
	cause := cmp.Or(err, s.lastFailure, errNoEndpoint)
	s.mu.Unlock()

	_ = s.Close()
	after := s.Stats().Out.Dropped
	unwritten := after.Disconnected + after.Partial + after.Closed - (before.Disconnected + before.Partial + before.Closed)
	if err == nil && unwritten == 0 {
		return nil
	}
	return &socket.ShutdownError{Unwritten: int(unwritten), Err: cause}
}

// endConnections removes every endpoint, and calls end for each peer. It releases
// the lock for a while.
func (s *Socket) endConnections(end func(*peer)) {
	removed := s.removeEndpoints(func(*endpoint) bool { return true })
	for _, p := range s.peers {
		if p.state != peerGone {
			end(p)
		}
	}
	s.mu.Unlock()
	closeListeners(removed)
	s.mu.Lock()
}

var errNoEndpoint = errors.New("the socket has no endpoint")

// flushed reports whether every message that can be written has been.
func (s *Socket) flushed() bool {
	if s.role.busy() || s.backlog.msgs > 0 && len(s.endpoints) > 0 {
		return false
	}
	for _, p := range s.peers {
		if p.out.msgs > 0 || p.batch != nil && p.batch.msgs > 0 {
			return false
		}
	}
	return true
}

// acknowledged reports whether every peer that was sent a message or a go-away has
// closed its side, which is the only sign that it has read them all.
func (s *Socket) acknowledged() bool {
	for _, p := range s.peers {
		if p.state != peerGone && (p.out.count.Delivered > 0 || p.caller != nil && p.takesSignals()) {
			return false
		}
	}
	return true
}

// Close ends every connection at once, drops and counts whatever is queued,
// and waits for the socket's goroutines.
func (s *Socket) Close() error {
	s.mu.Lock()
	first := s.phase != closed
	s.phase = closed
	s.cancel()
	removed := s.removeEndpoints(func(*endpoint) bool { return true })
	s.backlog.count.Dropped.Closed += s.backlog.clear()
	s.inbox = ring[*peer]{}
	for _, p := range s.peers {
		s.unread -= p.in.cost()
		p.in.count.Dropped.Closed += p.in.clear()
		if p.state == peerGone {
			s.forget(p)
		} else {
			p.fail(closedHereError{})
		}
	}
	s.wakeAll(&s.room)
	s.wakeAll(&s.arrivals)
	s.signalReadable()
	s.mu.Unlock()

	closeListeners(removed)
	s.tasks.Wait()
	if stats := s.Stats(); first && stats.Out.Dropped.Closed+stats.In.Dropped.Closed > 0 {
		s.cfg.Logger.Warn("messages dropped at close", "unwritten", stats.Out.Dropped.Closed, "unread", stats.In.Dropped.Closed)
	}
	return nil
}
