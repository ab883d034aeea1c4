package engine

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/skeinmq/skein/internal/transport"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// lingerTime is how long a connection that is ending may take to end cleanly.
const lingerTime = 5 * time.Second

// longAgo is a deadline that interrupts I/O. Unlike closing the connection,
// setting it cannot block, so it is safe under the lock.
var longAgo = time.Unix(1, 0)

// peerState says what may still be written to a peer. It only moves forward.
type peerState int

const (
	peerOpen     peerState = iota // it takes messages
	peerRetiring                  // its queue is being written, and a half-close follows
	peerStopping                  // at most the batch in progress will be written
	peerMute                      // writing is over, and its queue has been dealt with
	peerGone                      // reading is over too
)

// A peer is one connection, from the end of its handshake until the
// application has read its last message.
type peer struct {
	s      *Socket
	origin *endpoint
	conn   transport.Conn
	framed transport.Framed // nil unless conn is one
	raw    *rawConn         // nil unless conn allows direct I/O
	info   *socket.Peer     // constant once admitted
	legacy bool             // it speaks ZMTP 3.0
	serial uint64
	joined time.Duration

	state    peerState
	cause    error         // the first reason to end the connection
	signal   chan struct{} // wakes the goroutine in run
	lingerer *time.Timer
	reserved int // its share of Socket.budget

	out, in    lane
	inRotation bool // it is in Socket.rotation
	inInbox    bool // it is in Socket.inbox

	writer
	reader
	pulse *pulse // nil until either side sends heartbeats

	// What the roles keep for each peer.
	identity []byte      // Router: the frame that Recv puts first
	topics   *peerTopics // Publisher
	changes  changeLog   // Subscriber
	requests int         // Requester: how many await its reply
	plain    *call       // Requester: the one among them that has no id
}

func newPeer(s *Socket, e *endpoint, conn transport.Conn) *peer {
	p := &peer{s: s, origin: e, conn: conn, info: e.describe(conn), signal: make(chan struct{}, 1)}
	p.out, p.in = newLane(&s.cfg, s.cfg.Overflow), newLane(&s.cfg, s.cfg.Overflow)
	if s.kind.publishes() {
		p.in.policy = socket.Wait // a lost subscription would never be made good
	}
	p.scanner = scanner{cfg: &s.cfg, subscriptions: s.kind.publishes()}
	p.raw = newRawConn(conn, &p.intake)
	p.framed, _ = conn.(transport.Framed)
	p.writeTask = p.writeLoop
	return p
}

// admit makes p one of the socket's peers, then writes the answer that ends
// the handshake. It takes the lock itself.
func (p *peer) admit(answer []byte) error {
	s := p.s
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.origin.ctx.Err() != nil {
		return net.ErrClosed
	}
	p.writing = true // nothing may overtake the answer
	if err := s.role.join(p); err != nil {
		return err
	}
	p.origin.failure = ""
	s.joins++
	p.serial = s.joins
	s.peers[p.info] = p
	s.countPeers(+1)
	if s.cfg.Probe && s.kind.hasIdentity() {
		p.control = zmtp.AppendHeader(p.control, 0, 0)
	}
	p.openPulse()
	p.offerRoom()
	s.mature(p.origin)

	if answer != nil {
		s.mu.Unlock()
		_, err := p.conn.Write(answer)
		s.mu.Lock()
		if err != nil {
			p.fail(err)
		}
	}
	if p.pings() && p.framed != nil {
		p.framed.Ping() // as openPulse would, had it been able to queue one
	}
	p.writing = false
	p.flushLater()
	return nil
}

// countPeers records that a peer has joined or left.
func (s *Socket) countPeers(delta int) {
	if s.sole != nil {
		s.sole.recall()
	}
	s.connected += delta
	s.sole = nil
	if s.connected == 1 {
		for _, p := range s.peers {
			if p.state != peerGone {
				s.sole = p
			}
		}
	}
	s.wakeAll(&s.changed)
}

// run serves an admitted peer until its connection ends, and returns the
// cause. It takes the lock itself.
func (p *peer) run() error {
	s := p.s
	s.report(socket.Event{Kind: socket.Connected, Peer: p.info})
	if p.framed != nil {
		p.watchFrames()
	}

	s.mu.Lock()
	p.startPulse()
	p.readLoop()
	for p.state != peerMute {
		p.sleep(nil)
	}
	s.mu.Unlock()
	_ = p.conn.Close()

	s.mu.Lock()
	p.depart()
	cause, unwritten := p.cause, p.lost()
	s.mu.Unlock()
	if unwritten > 0 {
		s.cfg.Logger.Warn("messages dropped with their connection", "address", p.info.Address, "count", unwritten)
	}
	s.report(socket.Event{Kind: socket.Disconnected, Peer: p.info, Err: cause})
	return cause
}

// sleep releases the lock until p is nudged or timeout fires.
func (p *peer) sleep(timeout <-chan time.Time) {
	p.s.mu.Unlock()
	select {
	case <-p.signal:
	case <-timeout:
	}
	p.s.mu.Lock()
}

// nudge wakes p's goroutine to look at its state again.
func (p *peer) nudge() {
	select {
	case p.signal <- struct{}{}:
	default:
	}
}

// advance moves p on to state, for the given reason.
func (p *peer) advance(state peerState, cause error) {
	if p.cause == nil {
		p.cause = cause
	}
	if p.state >= state {
		return
	}
	p.state = state
	p.s.wakeAll(&p.s.room) // whoever waits for p must choose again
	p.s.offer(p)           // requests held back for their replies' sake
	p.flushLater()
}

// retire ends the connection without loss: p is sent what is queued for it and
// then a half-close, and is read until it closes its side. A plain close would
// answer the peer's next byte with a reset, which destroys data in flight.
func (p *peer) retire() { p.advance(peerRetiring, closedHereError{}) }

// fail ends the connection at once.
func (p *peer) fail(cause error) {
	p.readDone = true
	_ = p.conn.SetDeadline(longAgo)
	p.advance(peerStopping, cause)
	p.nudge()
}

// endOfInput acts on the error that ended reading.
func (p *peer) endOfInput(err error) {
	switch {
	case !errors.Is(err, io.EOF):
		p.broke(err)
		p.fail(err)
		return
	case p.s.kind == Req:
		p.fail(errPeerClosed) // no reply can come, so free the callers at once
		return
	}
	// The peer may have only half-closed. Let the batch in progress finish,
	// however slowly it reads, but make no other message wait for that.
	p.readDone = true
	p.advance(peerStopping, errPeerClosed)
	if p.batch != nil && p.s.phase != closed {
		p.s.role.reclaim(p)
	}
}

// broke notes for Shutdown that messages written to p may never have been read.
func (p *peer) broke(err error) {
	if s := p.s; s.phase == draining && p.out.count.Delivered > 0 {
		s.lastLoss = fmt.Errorf("%s: %w", p.info.Endpoint, err)
	}
}

var errPeerClosed = fmt.Errorf("the peer closed the connection: %w", io.EOF)

// closedHereError is the cause of a connection that the user ended. It is
// net.ErrClosed, whose own text would read like a fault.
type closedHereError struct{}

func (closedHereError) Error() string { return "this socket closed the connection" }
func (closedHereError) Unwrap() error { return net.ErrClosed }

// linger bounds the time that a connection may take to end. Time in which this
// side is not reading does not count.
func (p *peer) linger() {
	if p.lingerer != nil {
		return
	}
	p.lingerer = time.AfterFunc(lingerTime, func() {
		p.s.mu.Lock()
		defer p.s.mu.Unlock()
		switch {
		case p.state == peerGone:
		case p.stalled && !p.readDone:
			p.stalled = p.paused
			p.lingerer.Reset(lingerTime)
		default:
			p.fail(socket.ErrTimeout)
		}
	})
}

// depart takes p out of the socket, all but its unread messages.
func (p *peer) depart() {
	s := p.s
	p.stopReading()
	s.role.leave(p)
	p.state = peerGone
	p.stopPulse()
	if p.lingerer != nil {
		p.lingerer.Stop()
	}
	if p.inRotation {
		s.rotation.remove(p)
	}
	s.release(p, p.reserved)
	s.lastFailure = fmt.Errorf("%s: %w", p.info.Endpoint, p.cause)
	if p.lost() > 0 {
		s.lastLoss = s.lastFailure
	}
	s.countPeers(-1)
	s.unread += departedCost
	if p.in.msgs == 0 {
		s.forget(p)
	}
}

// lost returns how many messages for p were dropped when its connection ended.
func (p *peer) lost() uint64 { return p.out.count.Dropped.Disconnected + p.out.count.Dropped.Partial }

// forget drops the last trace of a departed peer, keeping its counts.
func (s *Socket) forget(p *peer) {
	delete(s.peers, p.info)
	s.unread -= departedCost
	addFlow(&s.past.Out, p.out.count)
	addFlow(&s.past.In, p.in.count)
}
