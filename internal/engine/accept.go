package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/skeinmq/skein/internal/descriptor"
	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/socket"
)

const (
	// acceptRetry is the pause after a failed accept. File descriptors may free up meanwhile.
	acceptRetry = 100 * time.Millisecond
	// slowHandshake is the age from which a handshake may be aborted, to free its descriptor
	// for a new client. Without this minimum, many good clients that came together would abort
	// each other's handshakes.
	slowHandshake = time.Second
)

// A pendingHandshake is an accepted connection that is not yet a peer.
type pendingHandshake struct {
	began time.Duration
	abort context.CancelCauseFunc
}

// acceptLoop accepts connections until the endpoint is removed. It runs without the lock.
func (e *endpoint) acceptLoop() {
	for {
		accepted, err := e.listener.Accept()
		if err != nil {
			e.reportFailure(socket.AcceptFailed, e.describe(nil), err)
			if errors.Is(err, net.ErrClosed) || grace.Sleep(e.ctx, acceptRetry) != nil {
				return
			}
			continue
		}
		conn := duplex.Adapt(accepted)
		if err := e.accept(conn); err != nil {
			_ = conn.Close()
			e.reportFailure(socket.Refused, e.describe(conn), err)
		}
	}
}

// accept starts to serve conn, if the limits allow. It takes the lock itself.
func (e *endpoint) accept(conn duplex.Conn) error {
	s := e.s
	var shortage error
	if schemename.UsesTCP(e.addr.Scheme) || e.addr.Scheme == "ipc" || duplex.ShowsDescriptor(conn) {
		shortage = descriptor.AdmitClient(conn)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if shortage != nil {
		// Silent clients must not lock others out, so a slow handshake is aborted. The client
		// that is refused here will dial again, and then get that descriptor.
		if oldest := s.endpoints.handshakes.Front(); oldest != nil && s.now()-oldest.Value.(pendingHandshake).began >= slowHandshake {
			s.endpoints.abortOldestHandshake("file descriptors ran short")
		}
		return fmt.Errorf("%w: %w", socket.ErrLimit, shortage)
	}
	crowded := s.endpoints.accepted >= s.cfg.MaxConnections
	if crowded && s.endpoints.handshakes.Len() == 0 {
		return fmt.Errorf("%w: the socket has its %d connections of MaxConnections", socket.ErrLimit, s.cfg.MaxConnections)
	}
	if crowded || s.endpoints.handshakes.Len() >= s.cfg.MaxHandshakes {
		s.endpoints.abortOldestHandshake("MaxHandshakes or MaxConnections was reached")
	}
	ctx, abort := context.WithCancelCause(e.ctx)
	entry := s.endpoints.handshakes.PushBack(pendingHandshake{s.now(), abort})
	s.endpoints.accepted++

	s.tasks.Go(func() {
		p, err := e.establishAccepted(ctx, conn)
		s.mu.Lock()
		s.endpoints.handshakes.Remove(entry)
		s.mu.Unlock()
		abort(nil)
		if err == nil {
			_ = p.run() // reported as an event
		}
		s.mu.Lock()
		s.endpoints.accepted--
		s.mu.Unlock()
	})
	return nil
}

// establishAccepted turns an accepted connection into a peer, or reports why it cannot. A
// CURVE client that binds tries its next server key each time that the server dials again, and
// reports a failure only after it has tried every key.
func (e *endpoint) establishAccepted(ctx context.Context, conn duplex.Conn) (*peer, error) {
	search := e.newKeySearch()
	p, info, err := e.establish(ctx, conn, search)
	if missed, first := search.record(err); missed {
		if !first || int(e.missedKeys.Add(1))%len(search.keys) != 0 {
			return nil, err
		}
		err = search.exhausted(err)
	}
	if err != nil {
		e.reportFailure(socket.Refused, info, err)
		return nil, err
	}
	e.missedKeys.Store(0)
	return p, nil
}

// abortOldestHandshake aborts the oldest handshake, which is the least likely to finish.
func (es *endpointSet) abortOldestHandshake(when string) {
	oldest := es.handshakes.Remove(es.handshakes.Front()).(pendingHandshake)
	oldest.abort(fmt.Errorf("%w: the handshake was the oldest in progress when %s", socket.ErrLimit, when))
}
