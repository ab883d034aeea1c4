package engine

import (
	"fmt"
	"time"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// The bounds on how often a peer is fed.
const minFeed, maxFeed = 10 * time.Millisecond, time.Second

// A pulse keeps the heartbeats of one connection. Times are from the socket's clock.
//
// Any byte counts as life, and silence counts only while this side is reading.
// A peer's pings may be stuck behind messages that this side has yet to read,
// so a peer that is known to want answers is fed PONGs unasked. Others are not:
// a byte sent to a peer that has finished and closed draws a reset, which
// destroys what its kernel has yet to send.
type pulse struct {
	timer     *time.Timer
	lastHeard time.Duration
	lastPing  time.Duration // ours
	theirPing time.Duration // when theirs last came, or the connection began
	ttl       time.Duration // the silence that their last ping allows, if nothing has followed it
	feed      time.Duration // the most that may pass between our writes; 0 if they do not care
}

// pings reports whether this side sends p heartbeats.
func (p *peer) pings() bool { return p.s.cfg.HeartbeatInterval > 0 && p.conn.pingable() }

// patience is the silence after which p, if we ping it, is given up.
func (p *peer) patience() time.Duration { return p.s.cfg.HeartbeatInterval + p.s.cfg.HeartbeatTimeout }

// openPulse sends the first ping ahead of any message, so that even a peer that
// stops reading at once knows to feed this side.
func (p *peer) openPulse() {
	p.joined = p.s.now()
	if p.pings() && p.conn.framed == nil {
		p.control = zmtp.AppendPing(p.control, p.patience())
	}
}

// startPulse starts this side's heartbeats, once the connection is being read.
func (p *peer) startPulse() {
	if p.pings() {
		p.ensurePulse()
		// Heartbeats are usually set on both sides alike.
		p.pulse.feed = min(max(p.s.cfg.HeartbeatInterval/2, minFeed), maxFeed)
		p.rearm()
	}
}

func (p *peer) ensurePulse() {
	if p.pulse == nil {
		now := p.s.now()
		p.pulse = &pulse{timer: time.AfterFunc(maxFeed, p.tick), lastHeard: now, lastPing: now, theirPing: p.joined}
	}
}

func (p *peer) stopPulse() {
	if p.pulse != nil {
		p.pulse.timer.Stop()
	}
}

// heard notes that bytes have come, and answers the pings among them.
func (p *peer) heard(pinged bool) {
	p.signs++
	if pinged {
		p.ensurePulse()
	}
	h := p.pulse
	if h == nil {
		return
	}
	now := p.s.now()
	h.lastHeard, h.ttl = now, p.conn.ttl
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
	h.feed, h.theirPing = min(max(feed, minFeed), maxFeed), now
	p.rearm()
}

// resumed restarts the count of silence after this side has not been reading.
func (h *pulse) resumed(now time.Duration) {
	if h != nil {
		h.lastHeard = now
	}
}

// wrote counts a large write as a sign of life: the kernel would not go on
// taking those for a peer that has vanished. A small one proves nothing.
func (h *pulse) wrote(n int, now time.Duration) {
	if h != nil && n >= batchSize/4 {
		h.lastHeard = now
	}
}

// sendControl queues commands for p, unless it is not reading the ones it has.
func (p *peer) sendControl(commands []byte) {
	if len(p.control) < maxPongs && p.state < peerStopping {
		p.control = append(p.control, commands...)
		p.flushLater()
	}
}

// beat sends a sign of life: the command, or the transport's own ping.
func (p *peer) beat(command []byte) {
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
	h := p.pulse
	if p.state >= peerStopping {
		return // it cannot answer what this side can no longer send
	}
	now := s.now()
	if p.paused {
		h.lastHeard = now
	}
	switch silence := now - h.lastHeard; {
	case p.pings() && silence >= p.patience(), h.ttl > 0 && silence >= h.ttl:
		p.fail(fmt.Errorf("%w: no heartbeat or message for %v", socket.ErrTimeout, silence.Round(time.Millisecond)))
		return
	case p.pings() && now-h.lastPing >= s.cfg.HeartbeatInterval:
		h.lastPing = now
		p.beat(zmtp.AppendPing(nil, p.patience()))
	case h.lastHeard > p.lastWrite && now-p.lastWrite >= h.feed:
		p.beat(zmtp.AppendCommand(nil, zmtp.Pong))
	}
	p.rearm()
}

func (p *peer) rearm() {
	h := p.pulse
	next := h.feed
	if p.pings() {
		next = min(next, h.lastPing+p.s.cfg.HeartbeatInterval-p.s.now())
	}
	h.timer.Reset(next)
}
