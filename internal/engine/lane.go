package engine

import (
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// A lane is a bounded queue that accounts for every message it is given.
//
// Under the Wait policy it never drops: whoever fills it must stop while it is
// choked. Under the other policies it makes its own room.
type lane struct {
	queue
	maxMsgs, maxSize int
	policy           socket.Overflow

	// choked is set on reaching a limit and cleared at half of it. Were it
	// cleared at one free slot, a saturated lane would pay for a wake-up on
	// every message.
	choked bool

	// latest finds each topic's block under KeepLatest, where every message
	// has a block to itself.
	latest map[string]*block

	count socket.Flow // all but Queued and QueuedBytes
}

func newLane(c *socket.Config) lane {
	return lane{maxMsgs: c.QueueMessages, maxSize: c.QueueBytes, policy: c.Overflow}
}

func (l *lane) flow() socket.Flow {
	f := l.count
	f.Queued, f.QueuedBytes = uint64(l.msgs), uint64(l.size)
	return f
}

func (l *lane) full() bool { return l.msgs >= l.maxMsgs || l.size >= l.maxSize }

// cost returns the memory of the queued messages, near enough.
func (l *lane) cost() int { return l.size + topicCost*len(l.latest) }

// topicCost is the block and the map entry of a message under KeepLatest.
const topicCost = 400

// blocks reports whether whoever fills l must wait.
func (l *lane) blocks() bool { return l.choked && l.policy == socket.Wait }

// eased clears choked if l has drained far enough, and reports whether it did.
func (l *lane) eased() bool {
	if !l.choked || !l.halfEmpty(l.msgs, l.size) {
		return false
	}
	l.choked = false
	return true
}

// halfEmpty reports whether l would be, with so many messages and bytes.
func (l *lane) halfEmpty(msgs, size int) bool { return msgs <= l.maxMsgs/2 && size <= l.maxSize/2 }

// put adds the message that Message.prepare measured, and perhaps encoded.
func (l *lane) put(m *Message, size int, encoded *block) {
	if encoded != nil {
		l.putBlock(encoded.view())
	} else if l.admit() {
		m.appendTo(l.grow(size, 1))
		l.choked = l.choked || l.full()
	}
}

// putWire adds a copy of one encoded message.
func (l *lane) putWire(wire []byte) {
	if l.policy == socket.KeepLatest {
		l.putBlock(blockOf(wire, 1))
	} else if l.admit() {
		copy(l.grow(len(wire), 1)[:len(wire)], wire)
		l.choked = l.choked || l.full()
	}
}

// putBlock adds a block of one message, and takes ownership of it.
func (l *lane) putBlock(b *block) {
	if l.policy == socket.KeepLatest && l.replace(b) || !l.admit() {
		b.release()
		return
	}
	l.link(b)
	l.choked = l.choked || l.full()
	if l.policy == socket.KeepLatest {
		if l.latest == nil {
			l.latest = make(map[string]*block)
		}
		b.topic = string(topicOf(b.bytes()))
		l.latest[b.topic] = b
	}
}

// putAll adds a block of any number of messages, and takes ownership of it.
func (l *lane) putAll(b *block) {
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
	l.choked = l.choked || l.full()
}

// admit counts one more message, applies the policy, and reports whether the
// message is to be queued.
func (l *lane) admit() bool {
	l.count.Accepted++
	return l.policy == socket.Wait || l.makeRoom()
}

func (l *lane) makeRoom() bool {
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
func (l *lane) replace(b *block) bool {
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
func (l *lane) first() []byte {
	wire := l.head.bytes()
	return wire[:zmtp.MessageSize(wire)]
}

// last returns the last message, of size bytes, still queued.
func (l *lane) last(size int) []byte { return l.tail.buf[len(l.tail.buf)-size:] }

// filter takes out the messages for which keep reports false, and returns their
// number for the caller to count. It is not for the KeepLatest policy.
func (l *lane) filter(keep func(wire []byte) bool) uint64 {
	before := l.queue
	l.queue = queue{hint: before.hint}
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
func (l *lane) remove(size int) {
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
}

// pop takes out the first block. The caller counts its messages.
func (l *lane) pop() *block {
	b := l.unlink()
	if l.latest != nil && l.latest[b.topic] == b {
		delete(l.latest, b.topic)
	}
	return b
}

// popBatch takes out messages for one write. Small blocks are joined, since a
// copy costs less than a system call.
func (l *lane) popBatch() *block {
	b := l.pop()
	if l.head != nil && b.len() <= batchSize/8 && b.len()+l.head.len() <= batchSize {
		batch := newBlock(min(b.len()+l.size, batchSize))
		batch.absorb(b)
		for l.head != nil && l.head.len() <= batch.free() {
			batch.absorb(l.pop())
		}
		b = batch
	}
	l.hint = min(2*b.len(), batchSize)
	return b
}

// moveFirst passes the first message to dst, whose count it joins.
func (l *lane) moveFirst(dst *lane) {
	wire := l.first()
	dst.putWire(wire)
	l.remove(len(wire))
	l.count.Accepted--
}

// moveAll puts all of l's messages, whatever the limits, ahead of dst's.
func (l *lane) moveAll(dst *lane) {
	l.count.Accepted -= uint64(l.msgs)
	dst.count.Accepted += uint64(l.msgs)
	for dst.head != nil {
		l.link(dst.unlink())
	}
	dst.queue, l.queue, l.latest = l.queue, queue{}, nil
	dst.choked = dst.choked || dst.full()
}

// clear empties l, and returns the number of messages for the caller to count.
func (l *lane) clear() uint64 {
	n := l.msgs
	for l.head != nil {
		l.pop().release()
	}
	return uint64(n)
}
