package engine

import (
	"net"
	"time"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
)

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
	conn   duplex.Conn
	framed zws.Conn        // nil unless conn is one
	raw    *rawConn        // nil unless conn allows direct I/O
	info   *socket.Peer    // constant once admitted
	legacy bool            // it speaks ZMTP 3.0
	hello  *callwire.Hello // what it has said of itself, or nil
	serial uint64
	joined time.Duration

	state       peerState
	leaving     bool          // it is open only to finish its calls
	replaced    bool          // another goroutine has taken over the dialling of its endpoint
	challenged  bool          // it has been pinged, and not heard from since
	cause       error         // the first reason to end the connection
	signal      chan struct{} // wakes the goroutine in run
	lingerer    *time.Timer
	lingerUntil time.Duration // the earliest that lingerer may end the connection
	reserved    int           // its share of Socket.budget

	out, in     lane
	itemSenders waitList // streams that wait for out to shorten
	inRotation  bool     // it is in Socket.rotation
	inInbox     bool     // it is in Socket.inbox

	writer
	reader
	pulse *pulse // nil until either side sends heartbeats

	// What the roles keep for each peer.
	identity []byte       // Router: the frame that Recv puts first
	topics   *peerTopics  // Publisher
	changes  changeLog    // Subscriber
	server   *serverState // Requester
	caller   *callerState // Replier
}

func newPeer(s *Socket, e *endpoint, conn duplex.Conn) *peer {
	p := &peer{s: s, origin: e, conn: conn, info: e.describe(conn), signal: make(chan struct{}, 1)}
	p.out, p.in = newLane(&s.cfg, s.cfg.Overflow), newLane(&s.cfg, s.cfg.Overflow)
	if s.kind.publishes() {
		p.in.policy = socket.Wait // a lost subscription would never be made good
	}
	p.scanner = scanner{cfg: &s.cfg, subscriptions: s.kind.publishes()}
	p.raw = newRawConn(conn, &p.intake)
	p.framed, _ = conn.(zws.Conn)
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
