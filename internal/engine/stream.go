package engine

import (
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// This file is all that a small message in the middle of a stream goes through.
//
// Invariant: each function does just what the general path would, in a case
// where nothing but counters changes: no block is taken or given up, no limit
// is crossed, and nobody needs waking. In any other case it does nothing, and
// reports false. BenchmarkStream measures them.

// putQuickly appends a message of one frame, of n bytes, to a block that a writer
// is already due to take.
func (p *peer) putQuickly(m *Message, n int) bool {
	l, size := &p.out, zmtp.FrameSize(n)
	b := l.tail
	if b == nil || b.free() < size || l.msgs+1 >= l.maxMsgs || l.size+size >= l.maxSize || l.policy == socket.KeepLatest ||
		!p.hasRoom() || !p.writing && (!p.scheduled || p.s.caughtUp) {
		return false
	}
	if buf := zmtp.AppendHeader(b.buf, 0, n); m.AppendLast != nil {
		b.buf = m.AppendLast(buf)
	} else {
		b.buf = append(buf, m.Frames[0]...)
	}
	b.msgs++
	l.msgs++
	l.size += size
	l.count.Accepted++
	return true
}

// sendQuickly is Send for one small frame. It takes the lock itself.
func (b *Balancer) sendQuickly(m *Message) bool {
	n := m.LastSize
	if len(m.Frames) == 1 && m.AppendLast == nil {
		n = len(m.Frames[0])
	} else if len(m.Frames) > 0 || m.AppendLast == nil {
		return false
	}
	if n > b.smallFrame {
		return false
	}
	b.mu.Lock()
	sent := b.phase == running && b.started && b.backlog.msgs == 0 && b.rotation.n > 0 && b.rotation.at(0).putQuickly(m, n)
	if sent {
		b.rotation.rotate()
	}
	b.mu.Unlock()
	return sent
}

// takeQuickly is Recv for a message of one frame that is not the last of its
// block, on a socket that neither filters nor adds to what it receives.
func (s *Socket) takeQuickly(to Sink) bool {
	if s.inbox.n == 0 || !s.verbatim {
		return false
	}
	p := s.inbox.at(0)
	l, b := &p.in, p.in.head
	flags, frame, size := zmtp.NextFrame(b.bytes())
	if flags&zmtp.More != 0 || b.msgs == 1 || size > batchSize {
		return false
	}
	if l.choked && l.halfEmpty(l.msgs-1, l.size-size) || s.throttled && s.unread-size <= s.resumeUnread() {
		return false
	}
	switch m := to.Msg; {
	case m == nil:
		b.views.Add(1)
		*to.Loan = Loan{Peer: p.info, wire: b.bytes()[:size], block: b}
	case m.Frames == nil && size <= slabMessage:
		m.Frames, m.Peer = s.slab.clone([][]byte{frame}), p.info
	default:
		m.Set(frame)
		m.Peer = p.info
	}
	if s.inbox.n > followedStreams && (b.off+size)/warmSize != b.off/warmSize {
		s.warm(b.bytes())
	}
	b.off += size
	b.msgs--
	l.msgs--
	l.size -= size
	l.count.Delivered++
	l.count.DeliveredBytes += uint64(size)
	s.unread -= size
	s.caughtUp = false
	s.inbox.rotate()
	return true
}

// A processor fetches ahead in only so many streams of memory. With more peers
// than that taking turns, each message would wait for its own cache miss.
const followedStreams, warmSize, cacheLine = 16, 1 << 10, 64

// warm reads from each cache line of a peer's next messages, so that their
// misses overlap.
func (s *Socket) warm(wire []byte) {
	for i := 0; i < min(len(wire), warmSize+2*cacheLine); i += cacheLine {
		s.warmed ^= wire[i]
	}
}
