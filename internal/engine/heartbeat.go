package engine

import (
	"fmt"
	"time"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// The bounds on how often a peer is fed.
const minPongInterval, maxPongInterval = 10 * time.Millisecond, time.Second

// A heartbeat keeps the heartbeats of one connection. Times are from the socket's clock.
//
// Any byte counts as life, and silence counts only while this side is reading.
// A peer's pings may be stuck behind messages that this side has yet to read,
// so a peer that is known to want answers is fed PONGs unasked. Others are not:
// a byte sent to a peer that has finished and closed draws a reset, which
// destroys what its kernel has yet to send.
type heartbeat struct {
	timer        *time.Timer
	lastAlive    time.Duration
	lastPing     time.Duration // ours
	theirPing    time.Duration // when theirs last came, or the connection began
	ttl          time.Duration // the silence that their last ping allows, if nothing has followed it
	pongInterval time.Duration // the most that may pass between our writes; 0 if they do not care
}

// pings reports whether this side sends p heartbeats.
func (p *peer) pings() bool { return p.s.cfg.HeartbeatInterval > 0 && p.conn.pingable() }

// silenceLimit is the silence after which p, if we ping it, is given up.
func (p *peer) silenceLimit() time.Duration {
	return p.s.cfg.HeartbeatInterval + p.s.cfg.HeartbeatTimeout
}

// queueFirstPing sends the first ping ahead of any message, so that even a peer that
// stops reading at once knows to feed this side.
func (p *peer) queueFirstPing() {
	p.joined = p.s.now()
	if p.pings() && p.conn.framed == nil {
		p.control = zmtp.AppendPing(p.control, p.silenceLimit())
	}
}

// startHeartbeat starts this side's heartbeats, once the connection is being read.
func (p *peer) startHeartbeat() {
	if p.pings() {
		p.ensureHeartbeat()
		// Heartbeats are usually set on both sides alike.
		p.heartbeat.pongInterval = min(max(p.s.cfg.HeartbeatInterval/2, minPongInterval), maxPongInterval)
		p.rearm()
	}
}

func (p *peer) ensureHeartbeat() {
	if p.heartbeat == nil {
		now := p.s.now()
		p.heartbeat = &heartbeat{timer: time.AfterFunc(maxPongInterval, p.tick), lastAlive: now, lastPing: now, theirPing: p.joined}
	}
}

func (p *peer) stopHeartbeat() {
	if p.heartbeat != nil {
		p.heartbeat.timer.Stop()
	}
}

// noteReceived notes that bytes have come, and answers the pings among them.
func (p *peer) noteReceived(pinged bool) {
	p.activity++
	if pinged {
		p.ensureHeartbeat()
	}
	h := p.heartbeat
	if h == nil {
		return
	}
	now := p.s.now()
	h.lastAlive, h.ttl = now, p.conn.ttl
	if !pinged {
		return
	}
	if len(p.conn.pongs) > 0 {
		p.sendControl(p.conn.pongs)
		p.conn.pongs = p.conn.pongs[:0]
	}

	// A peer's timeout is not on the wire. It is seldom less than the interval
	// between its pings, or than a part of their time to live.
	feed := (now - h.theirPing) / 2
	if h.ttl > 0 {
		feed = min(feed, h.ttl/4)
	}
	h.pongInterval, h.theirPing = min(max(feed, minPongInterval), maxPongInterval), now
	p.rearm()
}

// resumed restarts the count of silence after this side has not been reading.
func (h *heartbeat) resumed(now time.Duration) {
	if h != nil {
		h.lastAlive = now
	}
}

// wrote counts a large write as a sign of life: the kernel would not go on
// taking those for a peer that has vanished. A small one proves nothing.
func (h *heartbeat) wrote(n int, now time.Duration) {
	if h != nil && n >= batchSize/4 {
		h.lastAlive = now
	}
}

// sendControl queues commands for p, unless it is not reading the ones it has.
func (p *peer) sendControl(commands []byte) {
	if len(p.control) < maxPongs && p.state < peerStopping {
		p.control = append(p.control, commands...)
		p.flushLater()
	}
}

// sendHeartbeat sends a sign of life: the command, or the transport's own ping.
func (p *peer) sendHeartbeat(command []byte) {
	if p.conn.framed == nil {
		p.sendControl(command)
	} else {
		p.lastWrite = p.s.now()
		p.conn.framed.Ping()
	}
}

// tick pings, feeds or gives up the peer. It takes the lock itself.
func (p *peer) tick() {
	s := p.s
	s.mu.Lock()
	defer s.mu.Unlock()
	h := p.heartbeat
	if p.state >= peerStopping {
		return // it cannot answer what this side can no longer send
	}
	now := s.now()
	if p.paused {
		h.lastAlive = now
	}
	switch silence := now - h.lastAlive; {
	case p.pings() && silence >= p.silenceLimit(), h.ttl > 0 && silence >= h.ttl:
		p.fail(fmt.Errorf("%w: no heartbeat or message for %v", socket.ErrTimeout, silence.Round(time.Millisecond)))
		return
	case p.pings() && now-h.lastPing >= s.cfg.HeartbeatInterval:
		h.lastPing = now
		p.sendHeartbeat(zmtp.AppendPing(nil, p.silenceLimit()))
	case h.lastAlive > p.lastWrite && now-p.lastWrite >= h.pongInterval:
		p.sendHeartbeat(zmtp.AppendCommand(nil, zmtp.Pong))
	}
	p.rearm()
}

func (p *peer) rearm() {
	h := p.heartbeat
	next := h.pongInterval
	if p.pings() {
		next = min(next, h.lastPing+p.s.cfg.HeartbeatInterval-p.s.now())
	}
	h.timer.Reset(next)
}
