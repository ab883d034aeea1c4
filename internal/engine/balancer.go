package engine

import (
	"context"
	"fmt"

	"github.com/skeinmq/skein/socket"
)

// Balancer gives each message to one peer, in round robin. It is the role of PUSH, DEALER and
// PAIR.
//
// A message belongs to no peer until a peer is connected and has room. Until then the message
// waits in the backlog. The unwritten messages of a dead peer go there too.
type Balancer struct {
	Socket
	basicRole
	unassigned boundedQueue        // the backlog
	rotation   ring[*balancedPeer] // the peers that had room when last checked, the next one first
	started    bool                // a message has been given to a peer
}

type balancedPeer struct {
	basicPeer
	balancer   *Balancer
	inRotation bool
}

// NewBalancer returns a PUSH, DEALER or PAIR socket.
func NewBalancer(kind Kind, cfg socket.Config) *Balancer {
	b := new(Balancer)
	b.setUp(kind, cfg, b)
	b.unassigned = newBoundedQueue(&b.cfg)
	return b
}

// Send queues a message, and waits while there is no room for it.
func (b *Balancer) Send(ctx context.Context, m *Message) error {
	if ctx.Err() == nil && b.sendQuickly(m) {
		return nil
	}
	return b.sendWhen(ctx, m, func(size int, encoded *block) (bool, error) {
		if b.unassigned.msgs == 0 {
			if p := b.next(); p != nil {
				p.out.put(m, size, encoded)
				p.flush()
				return true, nil
			}
		}
		switch drops := b.cfg.Overflow != socket.Wait; {
		case drops && b.cfg.Immediate && b.peers.connected == 0:
			b.peers.dropUnaddressed()
		case drops || b.mayHold():
			b.unassigned.put(m, size, encoded)
		default:
			return false, nil
		}
		return true, nil
	})
}

// mayHold reports whether a message that no peer can take may wait in the
// backlog for a peer that is being dialled.
func (b *Balancer) mayHold() bool {
	return !b.cfg.Immediate && !b.unassigned.congested && b.endpoints.dialers > 0 && (b.peers.connected == 0 || b.warmingUp())
}

// warmingUp reports whether messages should wait for the first dials to end.
func (b *Balancer) warmingUp() bool { return !b.started && b.endpoints.firstDials > 0 }

// next returns the next peer of the rotation, or nil if no peer has room. A peer with no room
// leaves the rotation, so that it costs nothing until it has room again.
func (b *Balancer) next() *peer {
	if b.warmingUp() {
		return nil
	}
	for b.rotation.n > 0 {
		if p := b.rotation.at(0); p.hasRoom() {
			b.rotation.rotate()
			b.started = true
			return p.peer
		}
		b.rotation.pop().inRotation = false
	}
	return nil
}

func (b *Balancer) join(p *peer) (peerRole, error) {
	if !b.wantsPeer() {
		return nil, fmt.Errorf("%w: a PAIR socket has one peer, and that is connected", socket.ErrRejected)
	}
	if old := b.predecessor(); old != nil {
		old.startCloseTimer()
	}
	return &balancedPeer{basicPeer: basicPeer{p}, balancer: b}, nil
}

// predecessor returns a PAIR's former peer that is still in the middle of a write, or nil. The
// unwritten rest of that batch may return to the backlog, and must be sent first. So the new
// peer is given nothing until then.
func (b *Balancer) predecessor() *peer {
	if b.kind != Pair {
		return nil
	}
	for _, p := range b.peers.all {
		if p.state == peerStopping {
			return p
		}
	}
	return nil
}

// wantsPeer keeps a PAIR from dialling while it has a peer. The PAIR would refuse the new
// connection, but only after the other side had written messages to it.
func (b *Balancer) wantsPeer() bool { return b.kind != Pair || b.peers.open() == 0 }

func (b *Balancer) backlog() *boundedQueue { return &b.unassigned }

func (b *Balancer) dispatch() {
	for b.unassigned.msgs > 0 {
		p := b.next()
		if p == nil {
			break
		}
		b.unassigned.moveFirst(&p.out)
		p.flushLater()
	}
	b.unassigned.clearCongestion()
}

func (p *balancedPeer) receive(b *block) {
	if p.s.kind == Push {
		p.refuse(b, &p.in.count.Dropped.Unwanted)
	} else {
		p.basicPeer.receive(b)
	}
}

func (p *balancedPeer) gainRoom() {
	if !p.inRotation && p.balancer.predecessor() == nil {
		p.inRotation = true
		p.balancer.rotation.push(p)
	}
}

func (p *balancedPeer) reclaim() {
	b := p.balancer
	// Under KeepLatest, a rerouted message could follow or replace a later message of its
	// topic. So the messages are rerouted only if no other peer is open.
	if b.cfg.Overflow != socket.KeepLatest || b.peers.open() == 0 {
		p.out.moveAll(&b.unassigned)
	}
	if b.kind == Pair {
		for _, successor := range b.peers.all {
			if successor.hasRoom() {
				successor.offerRoom()
			}
		}
	}
	b.dispatch()
}

func (p *balancedPeer) leave() {
	if p.inRotation {
		p.balancer.rotation.remove(p)
	}
	p.s.room.wakeAll() // the backlog may now take the waiting senders' messages
}
