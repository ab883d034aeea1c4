package discovery

import (
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/hashicorp/memberlist"
)

// exchange gossips this member's stamp, asks for the records that are behind
// their stamps, and answers those who ask.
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
		unannounced := g.self.stamp.Version < g.self.held
		for _, p := range g.peers {
			if p != g.self && !p.sending {
				g.converse(p)
			}
		}
		g.mu.Unlock()
		if unannounced {
			// The only error is that gossip has not yet carried it, and it will.
			_ = g.list.UpdateNode(time.Nanosecond)
		}
	}
}

// converse starts to send p what is due, if anything is. It is called with mu
// held. What is lost is asked for again.
func (g *Group) converse(p *peer) {
	m := g.message()
	m.Ask = p.held < p.stamp.Version && time.Now().After(p.askAt)
	if m.Ask {
		p.askAt = time.Now().Add(g.cfg.Pace)
	}
	if p.owed {
		m.Record = g.encoded
	} else if !m.Ask {
		return
	}
	p.owed, p.sending = false, true
	to := p.node()
	g.running.Go(func() {
		if err := g.list.SendReliable(to, m.encode()); err != nil {
			g.cfg.Logger.Debug("cannot reach a member", "member", to.Name, "cause", err)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		p.sending = false
		g.wake()
	})
}

// message is called with mu held.
func (g *Group) message() message {
	return message{From: g.cfg.Name, Stamp: stamp{g.self.stamp.Life, g.self.held}}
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
		return // it asks again, and by then gossip may have told of it
	}
	p.leaving = p.leaving || m.Bye
	if m.Ask {
		// If this member asked before it was known there, it need wait no longer.
		if p.held == 0 && m.Record == nil {
			p.askAt = time.Time{}
		}
		p.owed, d.admitted = true, true
		d.wake()
	}
	if m.Record == nil || m.Stamp.Version <= p.held {
		return
	}
	p.held = m.Stamp.Version // even if it is bad, since asking again would not mend it
	r, err := decodeRecord(m.Record, p.addr.Addr(), d.addr.Addr())
	if err != nil {
		d.counts.refused++
		d.cfg.Logger.Warn("refused a member's record", "member", p.name, "cause", err)
		return
	}
	p.record = r
	d.failed.forgetReplacedBy(p)
	d.raise()
}

// leave does its best: those who do not hear will find the member silent.
func (g *Group) leave() {
	g.mu.Lock()
	bye, impostor := g.message(), g.namesake && !g.admitted
	g.mu.Unlock()
	if impostor {
		return // it would be taken for the departure of the name's owner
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
