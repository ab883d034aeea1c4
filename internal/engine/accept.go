package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/skeinmq/skein/internal/transport"
	"github.com/skeinmq/skein/socket"
)

// acceptRetry is the pause after a failed accept, in which descriptors may free up.
const acceptRetry = 100 * time.Millisecond

// acceptLoop takes e's connections until it is removed. It runs without the lock.
func (s *Socket) acceptLoop(e *endpoint) {
	for {
		conn, err := e.listener.Accept()
		if err != nil {
			s.reportFailure(e, socket.AcceptFailed, e.describe(nil), err)
			if errors.Is(err, net.ErrClosed) || !sleep(e.ctx, acceptRetry) {
				return
			}
		} else if err := s.accept(e, conn); err != nil {
			_ = conn.Close()
			s.reportFailure(e, socket.Refused, e.describe(conn), err)
		}
	}
}

// accept starts to serve conn, if the limits allow. It takes the lock itself.
func (s *Socket) accept(e *endpoint, conn transport.Conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	crowded := s.accepted >= s.cfg.MaxConnections
	if crowded && s.handshakes.Len() == 0 {
		return fmt.Errorf("%w: the socket has its %d connections of MaxConnections", socket.ErrLimit, s.cfg.MaxConnections)
	}
	if crowded || s.handshakes.Len() >= s.cfg.MaxHandshakes {
		// The oldest is the likeliest never to finish.
		abort := s.handshakes.Remove(s.handshakes.Front()).(context.CancelCauseFunc)
		abort(fmt.Errorf("%w: the handshake was the oldest in progress when MaxHandshakes or MaxConnections was reached", socket.ErrLimit))
	}
	ctx, abort := context.WithCancelCause(e.ctx)
	entry := s.handshakes.PushBack(abort)
	s.accepted++

	s.tasks.Go(func() {
		p, err := s.establish(ctx, e, conn)
		s.mu.Lock()
		s.handshakes.Remove(entry)
		s.mu.Unlock()
		abort(nil)
		if err == nil {
			_ = p.run() // reported as an event
		}
		s.mu.Lock()
		s.accepted--
		s.mu.Unlock()
	})
	return nil
}
