package engine

import (
	"context"
	"fmt"

	"github.com/skeinmq/skein/socket"
)

// Balancer gives each message to one peer, in turn. It is the role of PUSH,
// DEALER and PAIR.
//
// A message belongs to no peer until one is connected and has room. Until then
// it waits in the backlog, where the unwritten messages of a dead peer go too.
type Balancer struct{ *Socket }

// NewBalancer returns a PUSH, DEALER or PAIR socket.
func NewBalancer(kind Kind, cfg socket.Config) *Balancer {
	b := &Balancer{New(kind, cfg)}
	b.role = b
	return b
}

// Send queues a message, and waits while there is no room for it.
func (b *Balancer) Send(ctx context.Context, m *Message) error {
	if ctx.Err() == nil && b.sendQuickly(m) {
		return nil
	}
	return b.sendWhen(ctx, m, func(size int, encoded *block) (bool, error) {
		if b.backlog.msgs == 0 {
			if p := b.next(); p != nil {
				p.out.put(m, size, encoded)
				p.flush()
				return true, nil
			}
		}
		switch drops := b.cfg.Overflow != socket.Wait; {
		case drops && b.cfg.Immediate && b.connected == 0:
			b.dropUnaddressed()
		case drops || b.mayHold():
			b.backlog.put(m, size, encoded)
		default:
			return false, nil
		}
		return true, nil
	})
}

// mayHold reports whether a message that no peer can take may wait in the
// backlog for a peer that is being dialled.
func (s *Socket) mayHold() bool {
	return !s.cfg.Immediate && !s.backlog.choked && s.dialers > 0 && (s.connected == 0 || s.warmingUp())
}

// next returns the peer whose turn it is, or nil if none has room. A peer with
// no room leaves the rotation, so that it costs nothing until it has.
func (b *Balancer) next() *peer {
	if b.warmingUp() {
		return nil
	}
	for b.rotation.n > 0 {
		if p := b.rotation.at(0); p.hasRoom() {
			b.rotation.rotate()
			b.started = true
			return p
		}
		b.rotation.pop().inRotation = false
	}
	return nil
}

func (p *peer) hasRoom() bool { return p.state == peerOpen && !p.out.choked }

func (b *Balancer) join(*peer) error {
	if b.kind == Pair && b.openPeers() > 0 {
		return fmt.Errorf("%w: a PAIR socket has one peer, and that is connected", socket.ErrRejected)
	}
	return nil
}

func (b *Balancer) receive(p *peer, msgs *block) {
	if b.kind == Push {
		p.refuse(msgs, &p.in.count.Dropped.Unwanted)
	} else {
		b.Socket.receive(p, msgs)
	}
}

func (b *Balancer) dispatch() {
	for b.backlog.msgs > 0 {
		p := b.next()
		if p == nil {
			break
		}
		b.backlog.moveFirst(&p.out)
		p.flushLater()
	}
	b.backlog.eased()
}

func (b *Balancer) reclaim(p *peer) {
	if b.cfg.Overflow == socket.KeepLatest && b.openPeers() > 0 {
		return // they could follow, or replace, later messages of their topics
	}
	p.out.moveAll(&b.backlog)
	b.dispatch()
}

func (b *Balancer) leave(*peer) { b.wakeAll(&b.room) } // the backlog may now take their messages
