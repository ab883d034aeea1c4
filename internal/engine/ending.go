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

// longAgo is a deadline that interrupts I/O. Setting a deadline cannot block, as closing the
// connection can, so it is safe while the lock is held.
var longAgo = time.Unix(1, 0)

// advance moves p forward to state, and records the cause unless p already has one.
func (p *peer) advance(state peerState, cause error) {
	if p.cause == nil {
		p.cause = cause
	}
	if p.state >= state {
		return
	}
	p.state = state
	p.s.room.wakeAll() // whoever waits for p must choose again
	p.s.inbox.offer(p) // a REP may have held back p's requests, for want of room for the replies
	p.flushLater()
}

// closeGracefully ends the connection without loss. It writes p's send queue, then half-closes
// the connection, and reads until the peer closes its side. After a plain close the kernel
// would answer the peer's next byte with a reset, which destroys data in flight.
func (p *peer) closeGracefully() { p.advance(peerClosing, closedHereError{}) }

// closeWithTimeout is closeGracefully, but gives the peer only closeTimeout to close its side.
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
	// The peer may have only half-closed. Let the batch in progress finish, however slowly the
	// peer reads, but reroute the other messages so that they do not wait for that.
	p.readDone = true
	p.advance(peerStopping, errPeerClosed)
	if p.conn.batch != nil && p.s.phase != closed {
		p.role.reclaim()
	}
}

// noteBroken tells Shutdown that messages written to p may never have been read.
func (p *peer) noteBroken(err error) {
	if s := p.s; s.phase == shuttingDown && p.out.count.Delivered > 0 {
		s.peers.lastLoss = fmt.Errorf("%s: %w", p.info.Endpoint, err)
	}
}

var errPeerClosed = fmt.Errorf("the peer closed the connection: %w", io.EOF)

// closedHereError is the cause of a connection that the user ended. It wraps net.ErrClosed,
// whose own text would read like a fault.
type closedHereError struct{}

func (closedHereError) Error() string { return "this socket closed the connection" }
func (closedHereError) Unwrap() error { return net.ErrClosed }

// startCloseTimer bounds the time that a connection may take to end. The timer starts again if
// this side has paused its reading meanwhile, or if the role still has work for p.
func (p *peer) startCloseTimer() {
	if p.closeTimer != nil {
		return
	}
	p.closeTimer = time.AfterFunc(closeTimeout, func() {
		p.s.mu.Lock()
		defer p.s.mu.Unlock()
		switch {
		case p.state == peerGone:
		case p.s.now() < p.closeDeadline: // the timer fired just as closeWithTimeout reset it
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

// depart takes p out of the socket. Only p's unread messages stay.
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
