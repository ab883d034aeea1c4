package discovery

import (
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/hashicorp/memberlist"
)

// exchange runs until Close. It gossips this member's stamp, asks other members for their records
// when their stamps show a newer version, and answers the members that ask.
func (g *Group) exchange() {
	tick := time.NewTicker(g.cfg.Pace / 2)
	defer tick.Stop()
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-g.due:
		case <-tick.C:
		}
		g.mu.Lock()
		unannounced := g.self.stamp.Version < g.self.recordVersion
		for _, p := range g.peers {
			if p != g.self && !p.sending {
				g.sendDue(p)
			}
		}
		g.mu.Unlock()
		if unannounced {
			// The only possible error is that gossip has not carried the update yet, which it will.
			_ = g.list.UpdateNode(time.Nanosecond)
		}
	}
}

// sendDue starts to send p whatever is due: a request for p's record, this member's record, or
// both. If the message is lost, the request is made again. It is called with mu held.
func (g *Group) sendDue(p *peer) {
	m := g.message()
	m.Ask = p.recordVersion < p.stamp.Version && time.Now().After(p.askAt)
	if m.Ask {
		p.askAt = time.Now().Add(g.cfg.Pace)
	}
	if p.wantsRecord {
		m.Record = g.encoded
	} else if !m.Ask {
		return
	}
	p.wantsRecord, p.sending = false, true
	to := p.node()
	g.running.Go(func() {
		if err := g.list.SendReliable(to, m.encode()); err != nil {
			g.cfg.Logger.Debug("cannot reach a member", "member", to.Name, "cause", err)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		p.sending = false
		g.wakeExchange()
	})
}

// message returns a message with only this member's name and stamp. It is called with mu held.
func (g *Group) message() message {
	return message{From: g.cfg.Name, Stamp: stamp{g.self.stamp.Life, g.self.recordVersion}}
}

func (m message) encode() []byte {
	data, _ := json.Marshal(m) // its Record came from Marshal, and nothing else can fail
	return data
}

func (d delegate) NotifyMsg(data []byte) {
	var m message
	malformed := len(data) > maxMessage || json.Unmarshal(data, &m) != nil
	d.mu.Lock()
	defer d.mu.Unlock()
	if malformed {
		d.counts.refused++
		d.cfg.Logger.Warn("refused a message that is malformed or too large", "bytes", len(data))
		return
	}
	if m.Bye {
		d.noteLateGoodbye(&m)
	}
	p := d.peers[m.From]
	if p == nil || p == d.self || p.stamp.Life != m.Stamp.Life {
		return // the sender will ask again, and by then gossip may have introduced it
	}
	p.leaving = p.leaving || m.Bye
	if m.Ask {
		// This member's own request may have been ignored because the sender did not know it yet.
		// The sender knows it now, so ask again at once.
		if p.recordVersion == 0 && m.Record == nil {
			p.askAt = time.Time{}
		}
		p.wantsRecord, d.nameAccepted = true, true
		d.wakeExchange()
	}
	if m.Record == nil || m.Stamp.Version <= p.recordVersion {
		return
	}
	p.recordVersion = m.Stamp.Version // even if the record is bad, since asking again would not mend it
	r, err := decodeRecord(m.Record, p.addr.Addr(), d.addr.Addr())
	if err != nil {
		d.counts.refused++
		d.cfg.Logger.Warn("refused a member's record", "member", p.name, "cause", err)
		return
	}
	p.record = r
	d.failed.forgetReplacedBy(p)
	d.notifyChanged()
}

// leave tells the group that this member is leaving. A member that misses the message finds out
// when its probes go unanswered.
func (g *Group) leave() {
	g.mu.Lock()
	bye, impostor := g.message(), g.everConflicted && !g.nameAccepted
	g.mu.Unlock()
	if impostor {
		return // the others would think that the name's real owner had left
	}
	bye.Bye = true
	g.sayGoodbye(bye)
	_ = g.list.Leave(2 * g.cfg.Pace)
	g.sayGoodbye(bye) // a lost packet would have this member reported as failed for a day
}

// sayGoodbye tells the others that this member leaves on purpose, unless its node has failed.
func (g *Group) sayGoodbye(bye message) {
	if node := g.cfg.Node; node != nil && node.Err() != nil && !errors.Is(node.Err(), net.ErrClosed) {
		return
	}
	var others []*memberlist.Node
	g.mu.Lock()
	for _, p := range g.peers {
		if p != g.self {
			others = append(others, p.node())
		}
	}
	g.mu.Unlock()
	for _, to := range others {
		_ = g.list.SendBestEffort(to, bye.encode())
	}
}
