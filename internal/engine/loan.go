package engine

import (
	"bytes"
	"slices"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// A Loan is a received message that still lies in the block that it was read
// into. The caller reads it with no lock held, and must then call Return.
type Loan struct {
	Peer *socket.Peer
	// Route is set by a ROUTER: the identity, and all the frames but the last. It
	// is a copy, which the caller owns.
	Route [][]byte

	wire  []byte // the frames that are not in Route
	block *block
}

// AppendFrames appends the frames that are not in Route, without copying them.
func (l *Loan) AppendFrames(dst [][]byte) [][]byte {
	dst, _ = zmtp.NextMessage(dst, l.wire)
	return dst
}

// Keepable reports whether the frames stay valid after Return. The block of a
// huge message is never used again.
func (l *Loan) Keepable() bool { return len(l.wire) > maxPooled }

// Return ends the loan.
func (l *Loan) Return() { l.block.release() }

// A Sink is where a received message goes. One of its fields is set.
type Sink struct {
	Msg  *socket.Msg // gets a copy
	Loan *Loan
}

// A Batch is a Sink for several messages. One of its fields is set.
type Batch struct {
	Msgs  []socket.Msg
	Loans []Loan
}

func (b *Batch) sink(i int) Sink {
	if b.Loans != nil {
		return Sink{Loan: &b.Loans[i]}
	}
	return Sink{Msg: &b.Msgs[i]}
}

// handOver gives the application frames, which are the last ones of p's first
// message, behind p's identity if p has one. The message has size bytes.
func (p *peer) handOver(to Sink, frames [][]byte, size int) {
	if to.Loan != nil {
		p.lend(to.Loan, frames, size)
	} else {
		p.copyOut(to.Msg, frames, size)
	}
}

func (p *peer) lend(l *Loan, frames [][]byte, size int) {
	l.Route = nil
	if last := len(frames) - 1; p.identity != nil {
		l.Route, frames = p.s.slab.clone(frames[:last]), frames[last:]
	}
	// A peer may give a short frame a long header, so count the frames to skip.
	b := p.in.head
	wire := b.bytes()[:size]
	for skip := zmtp.CountFrames(wire) - len(frames); skip > 0; skip-- {
		_, _, n := zmtp.NextFrame(wire)
		wire = wire[n:]
	}
	b.views.Add(1)
	l.Peer, l.wire, l.block = p.info, wire, b
	p.countDelivered(size)
}

func (p *peer) copyOut(m *socket.Msg, frames [][]byte, size int) {
	switch {
	case m.Frames == nil && size <= slabMessage && len(frames) <= slabFrames:
		m.Frames = p.s.slab.clone(frames)
	case size > maxPooled:
		// Its block will never be used again, so there is no need to copy.
		m.Frames = slices.Clone(frames)
		if p.identity != nil {
			m.Frames[0] = bytes.Clone(p.identity)
		}
	default:
		m.Set(frames...)
	}
	m.Peer = p.info
	p.countDelivered(size)
}

func (p *peer) countDelivered(size int) {
	if size > maxPooled {
		clear(p.s.frames) // or they would keep a huge block alive
	}
	p.in.count.Delivered++
	p.in.count.DeliveredBytes += uint64(size)
}
