package replica

import (
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A caller is the handler of a link that another node has dialled.
type caller struct {
	instance *instance
	link     *link.Link
	pass     string // the caller's, to echo
	peer     *peer  // nil until the caller has echoed the pass that was sent to this peer
}

func (inst *instance) up(l *link.Link) link.Handler {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	if !l.Dialled {
		c := &caller{instance: inst, link: l}
		inst.callers[c] = struct{}{}
		return c
	}
	p := inst.peers[l.Endpoint]
	if p == nil {
		p = new(peer)
		l.End(errNotReplica)
	}
	p.link, p.statusAt = l, 0
	l.Send(wire.Op{Kind: wire.Pass, Stream: p.pass})
	for c := range inst.callers {
		c.echoTo(p)
	}
	return &dialled{inst, p, l}
}

// echoTo sends c's pass back to p, if c's greeting gave the name of the replica at p.
func (c *caller) echoTo(p *peer) {
	if c.pass != "" && p.link != nil && p.link.Node == c.link.Node {
		p.link.Send(wire.Op{Kind: wire.Echo, Stream: c.pass})
	}
}

// Receive acts on a replica's requests. Until the caller has shown that it is a replica, it
// may send only a Pass and an Echo.
func (c *caller) Receive(ops []wire.Op) {
	inst := c.instance
	inst.mu.Lock()
	defer inst.mu.Unlock()
	for i := range ops {
		var err error
		switch op := &ops[i]; {
		case op.Kind == wire.Pass && c.pass == "" && wire.ValidID(op.Stream):
			c.pass = op.Stream
			for _, p := range inst.peers {
				c.echoTo(p)
			}
		case op.Kind == wire.Echo:
			if p := inst.peerWith(op.Stream); p != nil && c.peer == nil {
				c.peer = p
				inst.sendStatus(c)
			}
		case c.peer == nil:
			err = errNotReplica
		default:
			err = inst.request(c, op)
		}
		if err != nil {
			c.link.End(err)
			return
		}
	}
}

func (*caller) CongestionCleared() {}

func (c *caller) Down() {
	inst := c.instance
	inst.mu.Lock()
	defer inst.mu.Unlock()
	delete(inst.callers, c)
	for id, last := range inst.returns {
		if last == c {
			delete(inst.returns, id)
		}
	}
	if in := inst.incoming; in != nil && in.from == c {
		in.cancel()
	}
}

// A dialled is the handler of a link that this replica has dialled to a peer.
type dialled struct {
	instance *instance
	peer     *peer
	link     *link.Link
}

// Receive acts on the peer's answers.
func (d *dialled) Receive(ops []wire.Op) {
	inst := d.instance
	inst.mu.Lock()
	defer inst.mu.Unlock()
	d.peer.link = d.link // an earlier dial's link may have come up and gone down since
	for i := range ops {
		if err := inst.response(d.peer, &ops[i]); err != nil {
			d.link.End(err)
			return
		}
	}
}

func (*dialled) CongestionCleared() {}

func (d *dialled) Down() {
	inst, p := d.instance, d.peer
	inst.mu.Lock()
	defer inst.mu.Unlock()
	if p.link != d.link {
		return
	}
	hadStatus := p.statusAt != 0
	p.link, p.statusAt = nil, 0
	if id := p.status.ID; hadStatus {
		if out := inst.outgoing[id]; out != nil {
			out.cancel()
		}
		inst.drive(func() { inst.node.ReportUnreachable(id) })
		if id == inst.soft.Lead {
			inst.leaderLost()
		}
	}
	inst.reassess()
}
