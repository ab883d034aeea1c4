package engine

import (
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// A boundedQueue is a queue of messages with limits and counters. Each peer has two: its send
// queue and its receive queue.
//
// Under the Wait policy the queue never drops a message, so whoever fills it must stop while
// it is congested. Under the other policies a full queue drops messages, and counts them.
type boundedQueue struct {
	blockQueue
	maxMsgs, maxSize int
	policy           socket.Overflow

	// congested is set when the queue reaches a limit, and cleared when it is half empty. If
	// it were cleared at one free slot, a saturated queue would pay for a wake-up on every
	// message.
	congested bool

	// latest finds each topic's block under KeepLatest, where every message
	// has a block to itself.
	latest map[string]*block

	count socket.Flow // every counter but Queued and QueuedBytes, which flow fills in
}

func newBoundedQueue(c *socket.Config) boundedQueue {
	return boundedQueue{maxMsgs: c.QueueMessages, maxSize: c.QueueBytes, policy: c.Overflow}
}

func (q *boundedQueue) flow() socket.Flow {
	f := q.count
	f.Queued, f.QueuedBytes = uint64(q.msgs), uint64(q.size)
	return f
}

func (q *boundedQueue) full() bool { return q.msgs >= q.maxMsgs || q.size >= q.maxSize }

// cost returns an estimate of the memory that the queued messages take.
func (q *boundedQueue) cost() int { return q.size + topicCost*len(q.latest) }

// topicCost is the memory of a message's block and map entry under KeepLatest.
const topicCost = 400

// blocks reports whether whoever fills q must wait.
func (q *boundedQueue) blocks() bool { return q.congested && q.policy == socket.Wait }

// clearCongestion clears congested if q is half empty, and reports whether it did.
func (q *boundedQueue) clearCongestion() bool {
	if !q.congested || !q.halfEmpty(q.msgs, q.size) {
		return false
	}
	q.congested = false
	return true
}

// halfEmpty reports whether q would be half empty if it held msgs messages and size bytes.
func (q *boundedQueue) halfEmpty(msgs, size int) bool {
	return msgs <= q.maxMsgs/2 && size <= q.maxSize/2
}

// noteIfFull must be called whenever messages have been added.
func (q *boundedQueue) noteIfFull() { q.congested = q.congested || q.full() }

// reserve is grow for one message, which q has admitted.
func (q *boundedQueue) reserve(size int) []byte {
	dst := q.grow(size, 1)
	q.noteIfFull()
	return dst
}

// put adds a message, given the size and the encoded block that Message.prepare returned.
func (q *boundedQueue) put(m *Message, size int, encoded *block) {
	if encoded != nil {
		q.putBlock(encoded.view())
	} else if q.admit() {
		m.appendTo(q.reserve(size))
	}
}

// putWire adds a copy of one encoded message.
func (q *boundedQueue) putWire(wire []byte) {
	if q.policy == socket.KeepLatest {
		q.putBlock(blockOf(wire, 1))
	} else if q.admit() {
		copy(q.reserve(len(wire))[:len(wire)], wire)
	}
}

// putBlock adds a block of one message, and takes ownership of it.
func (q *boundedQueue) putBlock(b *block) {
	if q.policy == socket.KeepLatest && q.replace(b) || !q.admit() {
		b.release()
		return
	}
	q.link(b)
	q.noteIfFull()
	if q.policy == socket.KeepLatest {
		if q.latest == nil {
			q.latest = make(map[string]*block)
		}
		b.topic = string(topicOf(b.bytes()))
		q.latest[b.topic] = b
	}
}

// putAll adds a block of any number of messages, and takes ownership of it.
func (q *boundedQueue) putAll(b *block) {
	if q.policy != socket.Wait {
		for wire := range b.messages {
			q.putWire(wire)
		}
		b.release()
		return
	}
	q.count.Accepted += uint64(b.msgs)
	if b.len() >= cap(b.buf)/4 {
		q.link(b)
	} else {
		// Copy the messages. Otherwise each of many short reads would keep a large block
		// alive.
		copy(q.grow(b.len(), b.msgs)[:b.len()], b.bytes())
		b.release()
	}
	q.noteIfFull()
}

// admit counts one more message, applies the policy, and reports whether the
// message is to be queued.
func (q *boundedQueue) admit() bool {
	q.count.Accepted++
	return q.policy == socket.Wait || q.makeRoom()
}

func (q *boundedQueue) makeRoom() bool {
	for q.full() {
		q.count.Dropped.Full++
		if q.policy == socket.DropNewest {
			return false
		}
		q.remove(len(q.first()))
	}
	return true
}

// replace swaps the message in b with the queued message of the same topic, and reports
// whether there was one. The topic keeps its place in the queue, so that frequent updates do
// not starve it.
func (q *boundedQueue) replace(b *block) bool {
	old := q.latest[string(topicOf(b.bytes()))]
	if old == nil {
		return false
	}
	q.size += b.len() - old.len()
	old.buf, b.buf = b.buf, old.buf
	old.owner, b.owner = b.owner, old.owner
	q.count.Accepted++
	q.count.Dropped.Replaced++
	for q.size >= q.maxSize && q.head != old {
		q.count.Dropped.Full++
		q.remove(len(q.first()))
	}
	return true
}

func topicOf(wire []byte) []byte {
	if flags, first, _ := zmtp.NextFrame(wire); flags&zmtp.More != 0 {
		return first
	}
	return nil
}

// first returns the first message, and leaves it in the queue.
func (q *boundedQueue) first() []byte {
	wire := q.head.bytes()
	return wire[:zmtp.MessageSize(wire)]
}

// last returns the last message, which has size bytes, and leaves it in the queue.
func (q *boundedQueue) last(size int) []byte { return q.tail.buf[len(q.tail.buf)-size:] }

// filter takes out the messages for which keep reports false, and returns their
// number for the caller to count. It is not for the KeepLatest policy.
func (q *boundedQueue) filter(keep func(wire []byte) bool) uint64 {
	before := q.blockQueue
	q.blockQueue = blockQueue{hint: before.hint}
	for rest := before; rest.head != nil; {
		b := rest.unlink()
		b.filter(keep)
		if b.msgs > 0 {
			q.link(b)
		} else {
			b.release()
		}
	}
	return uint64(before.msgs - q.msgs)
}

// remove takes out the first message, of size bytes. The caller counts it.
func (q *boundedQueue) remove(size int) {
	b := q.head
	if b.msgs == 1 {
		q.pop().release()
		if q.head == nil {
			q.hint = 0
		}
		return
	}
	b.off += size
	b.msgs--
	q.size -= size
	q.msgs--
	if b.selection != nil {
		b.selection.dropped(b, size)
	}
}

// pop takes out the first block. The caller counts the block's messages. It may read them only
// if the block was writable.
func (q *boundedQueue) pop() *block {
	b := q.unlink()
	if q.latest != nil && q.latest[b.topic] == b {
		delete(q.latest, b.topic)
	}
	if b.selection != nil {
		b.selection.shared.dequeued(b)
	}
	return b
}

// popBatch takes out messages for one write. Small blocks are joined, since a
// copy costs less than a system call.
func (q *boundedQueue) popBatch() *block {
	var batch *block
	switch first := q.head; {
	case first.next != nil && first.len() <= batchSize/8 && first.len()+first.next.len() <= batchSize:
		batch = q.popCopies(min(q.size, batchSize))
	case !first.writable():
		batch = q.popCopies(first.len())
	default:
		batch = q.pop()
	}
	q.hint = min(2*batch.len(), batchSize)
	return batch
}

// popCopies takes out as many blocks as fit in a new one with room for size bytes, which
// must be enough for the first.
func (q *boundedQueue) popCopies(size int) *block {
	batch := newBlock(size)
	for q.head != nil && q.head.len() <= batch.free() {
		batch.appendMessages(q.head)
		q.pop().release()
	}
	return batch
}

// moveFirst moves the first message to dst. The message then counts as accepted by dst, and
// not by q.
func (q *boundedQueue) moveFirst(dst *boundedQueue) {
	wire := q.first()
	dst.putWire(wire)
	q.remove(len(wire))
	q.count.Accepted--
}

// moveAll puts all of q's messages, whatever the limits, ahead of dst's.
func (q *boundedQueue) moveAll(dst *boundedQueue) {
	q.count.Accepted -= uint64(q.msgs)
	dst.count.Accepted += uint64(q.msgs)
	for dst.head != nil {
		q.link(dst.unlink())
	}
	dst.blockQueue, q.blockQueue, q.latest = q.blockQueue, blockQueue{}, nil
	dst.noteIfFull()
}

// clear empties q, and returns the number of messages for the caller to count.
func (q *boundedQueue) clear() uint64 {
	n := q.msgs
	for q.head != nil {
		q.pop().release()
	}
	return uint64(n)
}
