package engine

import (
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// A boundedQueue is a bounded queue that accounts for every message it is given.
//
// Under the Wait policy it never drops: whoever fills it must stop while it is
// choked. Under the other policies it makes its own room.
type boundedQueue struct {
	blockQueue
	maxMsgs, maxSize int
	policy           socket.Overflow

	// congested is set on reaching a limit and cleared at half of it. Were it
	// cleared at one free slot, a saturated lane would pay for a wake-up on
	// every message.
	congested bool

	// latest finds each topic's block under KeepLatest, where every message
	// has a block to itself.
	latest map[string]*block

	count socket.Flow // all but Queued and QueuedBytes
}

func newBoundedQueue(c *socket.Config) boundedQueue {
	return boundedQueue{maxMsgs: c.QueueMessages, maxSize: c.QueueBytes, policy: c.Overflow}
}

func (l *boundedQueue) flow() socket.Flow {
	f := l.count
	f.Queued, f.QueuedBytes = uint64(l.msgs), uint64(l.size)
	return f
}

func (l *boundedQueue) full() bool { return l.msgs >= l.maxMsgs || l.size >= l.maxSize }

// cost returns the memory of the queued messages, near enough.
func (l *boundedQueue) cost() int { return l.size + topicCost*len(l.latest) }

// topicCost is the block and the map entry of a message under KeepLatest.
const topicCost = 400

// blocks reports whether whoever fills l must wait.
func (l *boundedQueue) blocks() bool { return l.congested && l.policy == socket.Wait }

// clearCongestion clears choked if l has drained far enough, and reports whether it did.
func (l *boundedQueue) clearCongestion() bool {
	if !l.congested || !l.halfEmpty(l.msgs, l.size) {
		return false
	}
	l.congested = false
	return true
}

// halfEmpty reports whether l would be, with so many messages and bytes.
func (l *boundedQueue) halfEmpty(msgs, size int) bool {
	return msgs <= l.maxMsgs/2 && size <= l.maxSize/2
}

// noteIfFull must be called whenever messages have been added.
func (l *boundedQueue) noteIfFull() { l.congested = l.congested || l.full() }

// reserve is grow for one message, which l has admitted.
func (l *boundedQueue) reserve(size int) []byte {
	dst := l.grow(size, 1)
	l.noteIfFull()
	return dst
}

// put adds the message that Message.prepare measured, and perhaps encoded.
func (l *boundedQueue) put(m *Message, size int, encoded *block) {
	if encoded != nil {
		l.putBlock(encoded.view())
	} else if l.admit() {
		m.appendTo(l.reserve(size))
	}
}

// putWire adds a copy of one encoded message.
func (l *boundedQueue) putWire(wire []byte) {
	if l.policy == socket.KeepLatest {
		l.putBlock(blockOf(wire, 1))
	} else if l.admit() {
		copy(l.reserve(len(wire))[:len(wire)], wire)
	}
}

// putBlock adds a block of one message, and takes ownership of it.
func (l *boundedQueue) putBlock(b *block) {
	if l.policy == socket.KeepLatest && l.replace(b) || !l.admit() {
		b.release()
		return
	}
	l.link(b)
	l.noteIfFull()
	if l.policy == socket.KeepLatest {
		if l.latest == nil {
			l.latest = make(map[string]*block)
		}
		b.topic = string(topicOf(b.bytes()))
		l.latest[b.topic] = b
	}
}

// putAll adds a block of any number of messages, and takes ownership of it.
func (l *boundedQueue) putAll(b *block) {
	if l.policy != socket.Wait {
		for wire := range b.messages {
			l.putWire(wire)
		}
		b.release()
		return
	}
	l.count.Accepted += uint64(b.msgs)
	if b.len() >= cap(b.buf)/4 {
		l.link(b)
	} else {
		// Else a trickle of short reads would pin a large block each.
		copy(l.grow(b.len(), b.msgs)[:b.len()], b.bytes())
		b.release()
	}
	l.noteIfFull()
}

// admit counts one more message, applies the policy, and reports whether the
// message is to be queued.
func (l *boundedQueue) admit() bool {
	l.count.Accepted++
	return l.policy == socket.Wait || l.makeRoom()
}

func (l *boundedQueue) makeRoom() bool {
	for l.full() {
		l.count.Dropped.Full++
		if l.policy == socket.DropNewest {
			return false
		}
		l.remove(len(l.first()))
	}
	return true
}

// replace swaps the message in b with the queued one of its topic, if there is
// one. The topic keeps its place, so that frequent updates do not starve it.
func (l *boundedQueue) replace(b *block) bool {
	old := l.latest[string(topicOf(b.bytes()))]
	if old == nil {
		return false
	}
	l.size += b.len() - old.len()
	old.buf, b.buf = b.buf, old.buf
	old.owner, b.owner = b.owner, old.owner
	l.count.Accepted++
	l.count.Dropped.Replaced++
	for l.size >= l.maxSize && l.head != old {
		l.count.Dropped.Full++
		l.remove(len(l.first()))
	}
	return true
}

func topicOf(wire []byte) []byte {
	if flags, first, _ := zmtp.NextFrame(wire); flags&zmtp.More != 0 {
		return first
	}
	return nil
}

// first returns the first message, still queued.
func (l *boundedQueue) first() []byte {
	wire := l.head.bytes()
	return wire[:zmtp.MessageSize(wire)]
}

// last returns the last message, of size bytes, still queued.
func (l *boundedQueue) last(size int) []byte { return l.tail.buf[len(l.tail.buf)-size:] }

// filter takes out the messages for which keep reports false, and returns their
// number for the caller to count. It is not for the KeepLatest policy.
func (l *boundedQueue) filter(keep func(wire []byte) bool) uint64 {
	before := l.blockQueue
	l.blockQueue = blockQueue{hint: before.hint}
	for rest := before; rest.head != nil; {
		b := rest.unlink()
		b.filter(keep)
		if b.msgs > 0 {
			l.link(b)
		} else {
			b.release()
		}
	}
	return uint64(before.msgs - l.msgs)
}

// remove takes out the first message, of size bytes. The caller counts it.
func (l *boundedQueue) remove(size int) {
	b := l.head
	if b.msgs == 1 {
		l.pop().release()
		if l.head == nil {
			l.hint = 0
		}
		return
	}
	b.off += size
	b.msgs--
	l.size -= size
	l.msgs--
	if b.selection != nil {
		b.selection.dropped(b, size)
	}
}

// pop takes out the first block. The caller counts its messages, and may read them only
// if the block was writable.
func (l *boundedQueue) pop() *block {
	b := l.unlink()
	if l.latest != nil && l.latest[b.topic] == b {
		delete(l.latest, b.topic)
	}
	if b.selection != nil {
		b.selection.shared.dequeued(b)
	}
	return b
}

// popBatch takes out messages for one write. Small blocks are joined, since a
// copy costs less than a system call.
func (l *boundedQueue) popBatch() *block {
	var batch *block
	switch first := l.head; {
	case first.next != nil && first.len() <= batchSize/8 && first.len()+first.next.len() <= batchSize:
		batch = l.popCopies(min(l.size, batchSize))
	case !first.writable():
		batch = l.popCopies(first.len())
	default:
		batch = l.pop()
	}
	l.hint = min(2*batch.len(), batchSize)
	return batch
}

// popCopies takes out as many blocks as fit in a new one with room for size bytes, which
// must be enough for the first.
func (l *boundedQueue) popCopies(size int) *block {
	batch := newBlock(size)
	for l.head != nil && l.head.len() <= batch.free() {
		batch.appendMessages(l.head)
		l.pop().release()
	}
	return batch
}

// moveFirst passes the first message to dst, whose count it joins.
func (l *boundedQueue) moveFirst(dst *boundedQueue) {
	wire := l.first()
	dst.putWire(wire)
	l.remove(len(wire))
	l.count.Accepted--
}

// moveAll puts all of l's messages, whatever the limits, ahead of dst's.
func (l *boundedQueue) moveAll(dst *boundedQueue) {
	l.count.Accepted -= uint64(l.msgs)
	dst.count.Accepted += uint64(l.msgs)
	for dst.head != nil {
		l.link(dst.unlink())
	}
	dst.blockQueue, l.blockQueue, l.latest = l.blockQueue, blockQueue{}, nil
	dst.noteIfFull()
}

// clear empties l, and returns the number of messages for the caller to count.
func (l *boundedQueue) clear() uint64 {
	n := l.msgs
	for l.head != nil {
		l.pop().release()
	}
	return uint64(n)
}
