package engine

import (
	"fmt"
	"time"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// The bounds on the interval between unsolicited PONGs.
const minPongInterval, maxPongInterval = 10 * time.Millisecond, time.Second

// A heartbeat is the state of one connection's heartbeats. Its times are from the socket's
// clock.
//
// Any received byte shows that the peer is alive, and silence counts only while this side is
// reading. A peer's pings may be stuck behind messages that this side has yet to read. So a
// peer that is known to expect answers is sent unsolicited PONGs. Other peers are not: a byte
// sent to a peer that has finished and closed causes a reset, which destroys what the peer's
// kernel has yet to send.
type heartbeat struct {
	timer        *time.Timer
	lastAlive    time.Duration
	lastPing     time.Duration // when this side last sent a ping
	theirPing    time.Duration // when the peer's last ping came, or the connection began
	ttl          time.Duration // the silence that the peer's last ping allows, if nothing has followed that ping
	pongInterval time.Duration // the longest that this side may go without writing; 0 if the peer expects nothing
}

// pings reports whether this side sends p heartbeats.
func (p *peer) pings() bool { return p.s.cfg.HeartbeatInterval > 0 && p.conn.pingable() }

// silenceLimit is how long a peer that this side pings may stay silent before it is
// disconnected.
func (p *peer) silenceLimit() time.Duration {
	return p.s.cfg.HeartbeatInterval + p.s.cfg.HeartbeatTimeout
}

// queueFirstPing queues the first ping ahead of any message. So even a peer that stops reading
// at once knows that this side expects PONGs.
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

	// A peer does not send its timeout. But the timeout is seldom less than the interval
	// between the peer's pings, or than a fraction of their time to live.
	interval := (now - h.theirPing) / 2
	if h.ttl > 0 {
		interval = min(interval, h.ttl/4)
	}
	h.pongInterval, h.theirPing = min(max(interval, minPongInterval), maxPongInterval), now
	p.rearm()
}

// resumed restarts the count of silence after this side has not been reading.
func (h *heartbeat) resumed(now time.Duration) {
	if h != nil {
		h.lastAlive = now
	}
}

// wrote counts a large write as a sign of life, since the kernel would not go on taking large
// writes for a peer that has vanished. A small write proves nothing.
func (h *heartbeat) wrote(n int, now time.Duration) {
	if h != nil && n >= batchSize/4 {
		h.lastAlive = now
	}
}

// sendControl queues commands for p, unless too many already wait because p is not reading.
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

// tick is the timer's function. It sends a ping or an unsolicited PONG if one is due, or
// disconnects a silent peer. It takes the lock itself.
func (p *peer) tick() {
	s := p.s
	s.mu.Lock()
	defer s.mu.Unlock()
	h := p.heartbeat
	if p.state >= peerStopping {
		return // the peer cannot answer pings that this side can no longer send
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
