package engine

import (
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// This file is all the code that a small message in the middle of a burst goes through.
//
// Invariant: each function does just what the general path would, in a case where nothing but
// counters changes: no block is taken or given up, no limit is crossed, and no goroutine needs
// waking. In any other case the function does nothing, and reports false. Package pattern's
// BenchmarkStream measures this path.

// quickSize returns the size of m's frame. It reports false unless m has just one frame, of at
// most small bytes.
func (m *Message) quickSize(small int) (n int, ok bool) {
	if m.AppendLast != nil {
		return m.LastSize, len(m.Frames) == 0 && m.LastSize <= small
	}
	if len(m.Frames) != 1 {
		return 0, false
	}
	return len(m.Frames[0]), len(m.Frames[0]) <= small
}

// putQuickly appends a message of one frame, of n bytes, to a block that is
// already due to be written.
func (p *peer) putQuickly(m *Message, n int) bool {
	l, size := &p.out, zmtp.FrameSize(n)
	b := l.tail
	if b == nil || b.free() < size || l.msgs+1 >= l.maxMsgs || l.size+size >= l.maxSize || l.policy == socket.KeepLatest ||
		!p.hasRoom() || !p.due() && !p.staysCorked(size) {
		return false
	}
	buf := zmtp.AppendHeader(b.buf, 0, n)
	if m.AppendLast != nil {
		buf = m.AppendLast(buf)
	} else {
		buf = append(buf, m.Frames[0]...)
	}
	b.buf = buf
	b.msgs++
	l.msgs++
	l.size += size
	l.count.Accepted++
	p.s.sendRate.sends++
	return true
}

// sendQuickly is Send for one small frame. It takes the lock itself.
func (b *Balancer) sendQuickly(m *Message) bool {
	n, ok := m.quickSize(b.smallFrame)
	if !ok {
		return false
	}
	b.mu.Lock()
	sent := b.phase == running && b.started && b.unassigned.msgs == 0 && b.rotation.n > 0 && b.rotation.at(0).putQuickly(m, n)
	if sent {
		b.rotation.rotate()
	}
	b.mu.Unlock()
	return sent
}

// sendQuickly is Send for one small frame. It takes the lock itself.
func (r *Router) sendQuickly(identity []byte, m *Message) bool {
	n, ok := m.quickSize(r.smallFrame)
	if !ok {
		return false
	}
	r.mu.Lock()
	p := r.find(identity)
	sent := r.phase == running && p != nil && p.putQuickly(m, n)
	r.mu.Unlock()
	return sent
}

// takeQuickly is Recv for a message of one frame that is not the last of its block.
func (in *inbox) takeQuickly(to Sink) bool {
	if in.empty() || in.inArrivalOrder {
		return false
	}
	p := in.first()
	l, b := &p.in, p.in.head
	flags, frame, size := zmtp.NextFrame(b.bytes())
	if flags&zmtp.More != 0 || b.msgs == 1 || size > batchSize || in.filter != nil && !in.filter.Matches(frame) {
		return false
	}
	if l.congested && l.halfEmpty(l.msgs-1, l.size-size) || in.throttled && in.unread-size <= in.resumeUnread() {
		return false
	}
	switch m := to.Msg; {
	case p.in.label != nil:
		p.handOver(to, [][]byte{p.in.label, frame}, size)
	case m == nil:
		p.lend(to.Loan, b.bytes()[:size])
	case m.Frames == nil && fitsSlab(size, 1):
		m.Frames, m.Peer = in.slab.clone([][]byte{frame}, size), p.info
	default:
		m.Set(frame)
		m.Peer = p.info
	}
	if in.ready.n > hardwarePrefetches && (b.off+size)/prefetchSize != b.off/prefetchSize {
		in.prefetch(b.bytes())
	}
	b.off += size
	b.msgs--
	l.msgs--
	l.size -= size
	p.countDelivered(size)
	in.unread -= size
	p.s.sendRate.caughtUp = false
	in.ready.rotate()
	return true
}

// A processor prefetches only so many sequences of memory at once. When the inbox rotates
// among more peers than that, each message would wait for its own cache miss.
const hardwarePrefetches, prefetchSize, cacheLine = 16, 1 << 10, 64

// prefetch reads from each cache line of a peer's next messages, so that their
// misses overlap.
func (in *inbox) prefetch(wire []byte) {
	for i := 0; i < min(len(wire), prefetchSize+2*cacheLine); i += cacheLine {
		in.prefetched ^= wire[i]
	}
}
