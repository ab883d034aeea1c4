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
	s.phase, s.peers.lastLoss = shuttingDown, nil
	begun()
	before := s.peers.totals(s.role.backlog()).Out.Dropped
	s.cork.releaseLater()
	s.room.wakeAll()
	for _, p := range s.peers.all {
		p.wake() // reading no longer waits for the application
	}
	s.role.beginShutdown()

	// Endpoints stay open meanwhile, since queued messages may still need a peer.
	err := s.await(ctx, s.flushed)
	if err == nil {
		s.endConnections((*peer).closeGracefully)
		err = s.await(ctx, s.acknowledged)
	}
	err = cmp.Or(err, s.peers.lastLoss)
	cause := cmp.Or(err, s.peers.lastFailure, errNoEndpoint)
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
	removed := s.endpoints.removeAll()
	for _, p := range s.peers.all {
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
	if backlog := s.role.backlog(); s.role.busy() || backlog != nil && backlog.msgs > 0 && len(s.endpoints.all) > 0 {
		return false
	}
	for _, p := range s.peers.all {
		if p.out.msgs > 0 || p.conn.batchMessages() > 0 {
			return false
		}
	}
	return true
}

// acknowledged reports whether every peer that was sent a message or a go-away has closed its
// side. That close is the only sign that the peer has read everything.
func (s *Socket) acknowledged() bool {
	for _, p := range s.peers.all {
		if p.state != peerGone && (p.out.count.Delivered > 0 || p.awaited) {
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
	removed := s.endpoints.removeAll()
	if backlog := s.role.backlog(); backlog != nil {
		backlog.count.Dropped.Closed += backlog.clear()
	}
	s.inbox.close()
	for _, p := range s.peers.all {
		p.fail(closedHereError{})
	}
	s.room.wakeAll()
	s.changed.wakeAll()
	s.mu.Unlock()

	closeListeners(removed)
	s.tasks.Wait()
	if stats := s.Stats(); first && stats.Out.Dropped.Closed+stats.In.Dropped.Closed > 0 {
		s.cfg.Logger.Warn("messages dropped at close", "unwritten", stats.Out.Dropped.Closed, "unread", stats.In.Dropped.Closed)
	}
	return nil
}
