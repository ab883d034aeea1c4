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

// Frame returns the one frame that is not in Route, or false if there are more.
func (l *Loan) Frame() (frame []byte, alone bool) {
	flags, frame, _ := zmtp.NextFrame(l.wire)
	return frame, flags&zmtp.More == 0
}

// AppendFrames appends the frames that are not in Route, without copying them.
func (l *Loan) AppendFrames(dst [][]byte) [][]byte {
	dst, _ = zmtp.NextMessage(dst, l.wire)
	return dst
}

// Keepable reports whether the frames stay valid after Return. They do for a huge message,
// whose block is never reused.
func (l *Loan) Keepable() bool { return len(l.wire) > maxPooled }

// Return ends the loan.
func (l *Loan) Return() { l.block.addLoans(-1) }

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

// deliver gives frames to the application, and removes p's first message, which has size
// bytes. The frames are the last ones of that message. If the receive queue has a label, they
// begin with the label.
func (p *peer) deliver(to Sink, frames [][]byte, size int) {
	p.handOver(to, frames, size)
	p.countDelivered(size)
	if size > maxPooled {
		clear(frames) // otherwise the frames would keep a huge block alive
	}
	p.consume(size)
}

// handOver is deliver, but leaves the message in the queue.
func (p *peer) handOver(to Sink, frames [][]byte, size int) {
	if to.Msg != nil {
		p.copyOut(to.Msg, frames, size)
		return
	}
	wanted, wire := len(frames), p.in.head.bytes()[:size]
	if p.in.label != nil {
		wanted = 1
	}
	// A peer may give a short frame a long header, so count the frames to skip.
	for skip := zmtp.CountFrames(wire) - wanted; skip > 0; skip-- {
		_, _, n := zmtp.NextFrame(wire)
		wire = wire[n:]
	}
	p.lend(to.Loan, wire)
	if p.in.label != nil {
		var route socket.Msg
		p.copyOut(&route, frames[:len(frames)-1], min(size-len(wire), maxPooled))
		to.Loan.Route = route.Frames
	}
}

// lend lends frames that lie in the first block of p's queue.
func (p *peer) lend(l *Loan, wire []byte) {
	p.in.head.lent++
	l.Peer, l.wire, l.block = p.info, wire, p.in.head
}

func (p *peer) copyOut(m *socket.Msg, frames [][]byte, size int) {
	switch {
	case m.Frames == nil && fitsSlab(size, len(frames)):
		m.Frames = p.s.inbox.slab.clone(frames, size+len(p.in.label))
	case size > maxPooled:
		// The message's block will never be reused, so there is no need to copy.
		m.Frames = slices.Clone(frames)
		if p.in.label != nil {
			m.Frames[0] = bytes.Clone(p.in.label)
		}
	default:
		m.Set(frames...)
	}
	m.Peer = p.info
}

func (p *peer) countDelivered(size int) {
	p.in.count.Delivered++
	p.in.count.DeliveredBytes += uint64(size)
}
