package engine

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/internal/zmtp"
)

const (
	// batchSize is the most that one read or write moves, unless a single
	// message is larger. At 1 KiB a message, 64 KiB batches are a third slower.
	batchSize = 256 << 10

	// Blocks are pooled in sizes that are powers of two.
	minClass, maxClass = 8, 22
	// From slackClass up, blocks have slack bytes added, so that a payload whose size is a
	// power of two fits with its header.
	slackClass, slack = 16, 8 << 10
	maxPooled         = 1<<maxClass + slack
)

// A block holds whole encoded messages in buf[off:]. No message spans two blocks.
type block struct {
	buf  []byte
	off  int
	msgs int

	prev, next *block // the block's neighbours in a blockQueue

	topic string // the block's key in boundedQueue.latest, under KeepLatest

	// A view is a block that has no memory of its own: its buf is a slice of its owner's.
	// Views let one copy of a message wait in many queues. The owner counts its views, and is
	// recycled once it and all of them have been released.
	owner *block
	views atomic.Int32
	// selection is nil unless this is a queued view of a sharedBlock. Then buf[off:]
	// starts with the view's first message, but may have gaps after that.
	selection *selection

	// lent counts the Loans that were made from the block, and is guarded by the socket's
	// lock. Each Return subtracts one from onLoan, and release adds lent to it. So onLoan
	// comes back to zero only at the last of those calls, which recycles the block. Counting
	// in two fields saves each message an atomic instruction.
	lent   int32
	onLoan atomic.Int32
}

var (
	blockPools [maxClass + 1]sync.Pool
	viewPool   = sync.Pool{New: func() any { return new(block) }}
)

// classOf returns the smallest class whose blocks hold n bytes.
func classOf(n int) int {
	if n > 1<<slackClass {
		return max(slackClass, bits.Len(uint(n-slack-1)))
	}
	return bits.Len(uint(max(n, 1<<minClass) - 1))
}

// blockSize returns the capacity of newBlock(n).
func blockSize(n int) int {
	switch class := classOf(n); {
	case class > maxClass:
		return n
	case class >= slackClass:
		return 1<<class + slack
	default:
		return 1 << class
	}
}

// newBlock returns an empty block with room for n bytes. It needs no lock.
func newBlock(n int) *block {
	if n <= maxPooled {
		if b, ok := blockPools[classOf(n)].Get().(*block); ok {
			return b
		}
	}
	return &block{buf: make([]byte, 0, blockSize(n))}
}

// blockOf returns a block that holds a copy of wire, which is msgs messages.
func blockOf(wire []byte, msgs int) *block {
	b := newBlock(len(wire))
	b.buf, b.msgs = append(b.buf, wire...), msgs
	return b
}

func (b *block) bytes() []byte { return b.buf[b.off:] }
func (b *block) free() int     { return cap(b.buf) - len(b.buf) }

// len returns the size of b's messages.
func (b *block) len() int {
	if b.selection != nil {
		return len(b.buf) - b.off - b.selection.gapBytes
	}
	return len(b.buf) - b.off
}

// pooled reports whether release lets the block's memory be used again.
func (b *block) pooled() bool { return cap(b.buf) <= maxPooled }

// view returns a block that shares b's messages and has no room to add to them.
func (b *block) view() *block {
	b.views.Add(1)
	v := viewPool.Get().(*block)
	v.buf, v.msgs, v.owner = b.buf[b.off:len(b.buf):len(b.buf)], b.msgs, b
	return v
}

// borrow returns a block of the one message in wire, which must never change. It makes
// no copy. The caller releases only views of the block, so that no pool gets the memory.
func borrow(wire []byte) *block { return &block{buf: wire, msgs: 1} }

// release gives up b, which may be nil. It needs no lock.
func (b *block) release() {
	switch {
	case b == nil:
	case b.owner != nil:
		b.owner.release()
		*b = block{}
		viewPool.Put(b)
	case b.lent > 0:
		b.addLoans(b.lent)
	case b.views.Add(-1) < 0:
		b.recycle()
	}
}

// addLoans adds delta to onLoan, and recycles b at zero. A block that is lent has no views.
func (b *block) addLoans(delta int32) {
	if b.onLoan.Add(delta) == 0 {
		b.recycle()
	}
}

func (b *block) recycle() {
	if b.pooled() {
		*b = block{buf: b.buf[:0]}
		blockPools[classOf(cap(b.buf))].Put(b)
	}
}

// absorb appends the messages of other, for which b has room, and releases it.
func (b *block) absorb(other *block) {
	b.appendMessages(other)
	other.release()
}

// appendMessages appends a copy of the messages of other, for which b has room.
func (b *block) appendMessages(other *block) {
	if other.selection != nil {
		b.buf = other.selection.appendTo(b.buf, other)
	} else {
		b.buf = append(b.buf, other.bytes()...)
	}
	b.msgs += other.msgs
}

// messages yields each encoded message of b.
func (b *block) messages(yield func([]byte) bool) {
	for wire := b.bytes(); len(wire) > 0; {
		n := zmtp.MessageSize(wire)
		if !yield(wire[:n]) {
			return
		}
		wire = wire[n:]
	}
}

// filter takes out the messages for which keep reports false, and closes the gaps.
func (b *block) filter(keep func(wire []byte) bool) {
	end := b.off
	for at := b.off; at < len(b.buf); {
		wire := b.buf[at:]
		wire = wire[:zmtp.MessageSize(wire)]
		switch {
		case keep(wire):
			if end != at {
				copy(b.buf[end:], wire)
			}
			end += len(wire)
		case end == b.off: // nothing is kept yet, so nothing need move
			b.off, end = at+len(wire), at+len(wire)
			b.msgs--
		default:
			b.msgs--
		}
		at += len(wire)
	}
	b.buf = b.buf[:end]
}
