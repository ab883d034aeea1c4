package home

import (
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/offer"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxHeld bounds the bytes that wait at the gate for one peer.
const maxHeld = 8 << 20

// A Peer is the Home's side of one link, and a [link.Handler].
type Peer struct {
	home *Home
	link *link.Link

	offer     *offer.Set // what it is a home of, for the outbox
	consumers map[uint64]*consumer
	inflows   map[string]*inflow
	held      int                 // bytes that wait at the gate
	starved   map[*queue]struct{} // have messages for it once there is room
	gone      bool                // its link has ended
}

// Up starts serving l.
func (h *Home) Up(l *link.Link) *Peer {
	p := &Peer{
		home:      h,
		link:      l,
		offer:     offer.New(l.Node),
		consumers: map[uint64]*consumer{},
		inflows:   map[string]*inflow{},
		starved:   map[*queue]struct{}{},
	}
	p.turn(func() {
		h.peers[l.Node] = p
		p.tell(wire.Op{Kind: wire.Homes, Add: h.destinations()})
	})
	return p
}

// Receive acts on requests, and on what another home tells the outbox.
func (p *Peer) Receive(ops []wire.Op) {
	requests := make([]request, len(ops))
	for i := range ops {
		requests[i] = p.prepare(&ops[i])
	}
	p.turn(func() {
		for i := 0; i < len(requests) && !p.gone; i++ {
			p.handle(&requests[i])
		}
	})
}

// Eased goes on with what waited for the link.
func (p *Peer) Eased() { p.turn(p.resume) }

// Down frees all that the peer held.
func (p *Peer) Down() {
	p.turn(func() {
		p.gone = true
		delete(p.home.peers, p.link.Node)
		for _, c := range slices.Collect(maps.Values(p.consumers)) {
			c.detach(true)
		}
		for _, in := range p.inflows {
			in.stopWaiting()
		}
		p.home.outbox.lost(p)
	})
}

// Tell sends op after all that the Home has promised so far.
func (p *Peer) Tell(op wire.Op) { p.turn(func() { p.tell(op) }) }

// errBackedUp refuses a small request for a large answer.
var errBackedUp = wire.Full.Errorf("the link is backed up: ask again")

// Ready reports whether p's link has room for a large answer.
func (p *Peer) Ready() (err error) {
	p.turn(func() {
		if p.congested() {
			err = errBackedUp
		}
	})
	return err
}

// turn has nobody to return an error to: Config.Failed has had it.
func (p *Peer) turn(work func()) { _ = p.home.turn(work) }

// tell sends op at the end of the turn.
func (p *Peer) tell(op wire.Op) {
	if !p.gone {
		p.held += op.Size()
		p.home.answers = append(p.home.answers, answer{p, op})
	}
}

// hasRoom reports whether p can be sent messages. If not, q is served once it can.
func (p *Peer) hasRoom(q *queue) bool {
	if !p.congested() {
		return true
	}
	p.starved[q] = struct{}{}
	return false
}

func (p *Peer) congested() bool { return p.held >= maxHeld || p.link.Congested() }

func (p *Peer) resume() {
	for q := range p.starved {
		q.stir()
	}
	clear(p.starved)
}

// resumeSoon is resume for a turn that is over, and whose answers made the room.
func (p *Peer) resumeSoon() {
	if len(p.starved) > 0 && !p.congested() {
		for q := range p.starved {
			q.alarm.set(q, p.home.now)
		}
		clear(p.starved)
	}
}
