package engine

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/skeinmq/skein/socket"
)

// closeTimeout is how long a connection that is ending may take to end cleanly.
const closeTimeout = 5 * time.Second

// longAgo is a deadline that interrupts I/O. Unlike closing the connection,
// setting it cannot block, so it is safe under the lock.
var longAgo = time.Unix(1, 0)

// advance moves p on to state, for the given reason.
func (p *peer) advance(state peerState, cause error) {
	if p.cause == nil {
		p.cause = cause
	}
	if p.state >= state {
		return
	}
	p.state = state
	p.s.room.wakeAll() // whoever waits for p must choose again
	p.s.inbox.offer(p) // requests held back for their replies' sake
	p.flushLater()
}

// closeGracefully ends the connection without loss: p is sent what is queued for it and
// then a half-close, and is read until it closes its side. A plain close would
// answer the peer's next byte with a reset, which destroys data in flight.
func (p *peer) closeGracefully() { p.advance(peerClosing, closedHereError{}) }

// closeWithTimeout is retire for a peer that then has lingerTime to close its side.
func (p *peer) closeWithTimeout() {
	p.closeGracefully()
	p.startCloseTimer()
	p.closeDeadline = p.s.now() + closeTimeout
	p.closeTimer.Reset(closeTimeout)
}

// fail ends the connection at once.
func (p *peer) fail(cause error) {
	p.readDone = true
	_ = p.conn.SetDeadline(longAgo)
	p.advance(peerStopping, cause)
	p.wake()
}

// endOfInput acts on the error that ended reading.
func (p *peer) endOfInput(err error) {
	switch {
	case !errors.Is(err, io.EOF):
		p.noteBroken(err)
		p.fail(err)
		return
	case p.s.kind.onlyAsks():
		p.fail(errPeerClosed) // no reply can come, so free the callers at once
		return
	}
	// The peer may have only half-closed. Let the batch in progress finish,
	// however slowly it reads, but make no other message wait for that.
	p.readDone = true
	p.advance(peerStopping, errPeerClosed)
	if p.conn.batch != nil && p.s.phase != closed {
		p.role.reclaim()
	}
}

// noteBroken notes for Shutdown that messages written to p may never have been read.
func (p *peer) noteBroken(err error) {
	if s := p.s; s.phase == shuttingDown && p.out.count.Delivered > 0 {
		s.peers.lastLoss = fmt.Errorf("%s: %w", p.info.Endpoint, err)
	}
}

var errPeerClosed = fmt.Errorf("the peer closed the connection: %w", io.EOF)

// closedHereError is the cause of a connection that the user ended. It is
// net.ErrClosed, whose own text would read like a fault.
type closedHereError struct{}

func (closedHereError) Error() string { return "this socket closed the connection" }
func (closedHereError) Unwrap() error { return net.ErrClosed }

// startCloseTimer bounds the time that a connection may take to end. Time in which this
// side is not reading does not count, nor does time in which the role holds p.
func (p *peer) startCloseTimer() {
	if p.closeTimer != nil {
		return
	}
	p.closeTimer = time.AfterFunc(closeTimeout, func() {
		p.s.mu.Lock()
		defer p.s.mu.Unlock()
		switch {
		case p.state == peerGone:
		case p.s.now() < p.closeDeadline: // it fired just as retireInTime set it again
		case p.state == peerOpen && p.role.hasWork():
			p.closeTimer.Reset(closeTimeout)
		case p.state != peerOpen && p.wasPaused && !p.readDone:
			p.wasPaused = p.paused
			p.closeTimer.Reset(closeTimeout)
		default:
			p.fail(socket.ErrTimeout)
		}
	})
}

// depart takes p out of the socket, all but its unread messages.
func (p *peer) depart() {
	s := p.s
	p.stopReading()
	p.role.leave()
	p.state = peerGone
	p.stopHeartbeat()
	if p.closeTimer != nil {
		p.closeTimer.Stop()
	}
	s.budget.release(p, p.reserved)
	s.peers.disconnect(p)
	s.inbox.keepDeparted(p)
	s.changed.wakeAll()
}

// lost returns how many messages for p were dropped when its connection ended.
func (p *peer) lost() uint64 { return p.out.count.Dropped.Disconnected + p.out.count.Dropped.Partial }
