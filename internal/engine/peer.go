package engine

import (
	"net"
	"time"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// peerState says what may still be written to a peer. A peer's state only moves forward.
type peerState int

const (
	peerOpen       peerState = iota // the peer takes messages
	peerClosing                     // the send queue is being written, and a half-close follows
	peerStopping                    // at most the batch in progress will be written
	peerWriteEnded                  // writing is over, and the unwritten messages are rerouted or dropped
	peerGone                        // reading is over too
)

// A peer is a connection and its two queues, from the end of its handshake until the
// application has read its last message.
type peer struct {
	s      *Socket
	origin *endpoint
	conn   *connection
	role   peerRole
	info   *socket.Peer     // constant once admitted
	shown  *trust.Handshake // what the peer showed in its handshake; nil unless the socket has a registry
	serial uint64
	joined time.Duration

	state         peerState
	leaving       bool          // the peer is open only to finish its work
	awaited       bool          // Shutdown waits for the peer to close, even if it was sent no message
	replaced      bool          // another goroutine has taken over the dialling of its endpoint
	cause         error         // the first reason to end the connection
	signal        chan struct{} // wakes the goroutine in run
	closeTimer    *time.Timer
	closeDeadline time.Duration // the earliest that closeTimer may end the connection
	reserved      int           // the peer's share of Socket.budget

	out boundedQueue
	in  receiveQueue

	writer
	reader
	heartbeat *heartbeat // nil until either side sends heartbeats
	activity  uint64     // how many reads have brought something from the peer
}

func newPeer(e *endpoint, conn *connection, info *socket.Peer) *peer {
	s := e.s
	p := &peer{s: s, origin: e, conn: conn, info: info, signal: make(chan struct{}, 1)}
	p.out, p.in.boundedQueue = newBoundedQueue(&s.cfg), newBoundedQueue(&s.cfg)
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
	role, err := s.role.join(p)
	if err != nil {
		return err
	}
	p.role, p.origin.failure = role, ""
	s.peers.add(p)
	s.changed.wakeAll()
	if s.cfg.Probe && s.kind.hasIdentity() {
		p.control = zmtp.AppendHeader(p.control, 0, 0)
	}
	p.queueFirstPing()
	p.offerRoom()
	p.origin.endWarmUp()

	if answer != nil {
		s.mu.Unlock()
		_, err := p.conn.Write(answer)
		s.mu.Lock()
		if err != nil {
			p.fail(err)
		}
	}
	if p.pings() && p.conn.framed != nil {
		p.conn.framed.Ping() // queueFirstPing cannot queue a WebSocket ping
	}
	p.writing = false
	p.flushLater()
	return nil
}

// run serves an admitted peer until its connection ends, and returns the
// cause. It takes the lock itself.
func (p *peer) run() error {
	s := p.s
	report(s.ctx, &s.cfg, socket.Event{Kind: socket.Connected, Peer: p.info})
	if p.conn.framed != nil {
		p.watchFrames()
	}

	s.mu.Lock()
	p.startHeartbeat()
	p.readLoop()
	for p.state != peerWriteEnded {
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
	report(s.ctx, &s.cfg, socket.Event{Kind: socket.Disconnected, Peer: p.info, Err: cause})
	return cause
}

// sleep releases the lock until wake is called or timeout fires.
func (p *peer) sleep(timeout <-chan time.Time) {
	p.s.mu.Unlock()
	select {
	case <-p.signal:
	case <-timeout:
	}
	p.s.mu.Lock()
}

// wake makes p's goroutine check its state again.
func (p *peer) wake() {
	select {
	case p.signal <- struct{}{}:
	default:
	}
}

func (p *peer) hasRoom() bool { return p.state == peerOpen && !p.out.congested }

// refuse drops a block of p's messages, and counts them under reason.
func (p *peer) refuse(b *block, reason *uint64) {
	p.in.count.Accepted += uint64(b.msgs)
	*reason += uint64(b.msgs)
	b.release()
}

// dropUnwanted counts a message from p that nothing is waiting for.
func (p *peer) dropUnwanted() {
	p.in.count.Accepted++
	p.in.count.Dropped.Unwanted++
}

func (p *peer) stats() socket.PeerStats {
	stats := socket.PeerStats{Peer: p.info, Out: p.out.flow(), In: p.in.flow()}
	if n := p.conn.batchMessages(); n > 0 {
		stats.Out.Queued += uint64(n)
		stats.Out.QueuedBytes += uint64(p.conn.batch.len())
	}
	p.role.addStats(&stats)
	return stats
}
