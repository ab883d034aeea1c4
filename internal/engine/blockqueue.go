package engine

// A blockQueue is a list of blocks of encoded messages. An empty queue holds no memory.
type blockQueue struct {
	head, tail *block
	msgs, size int
	// hint is the size for the next block. It follows the traffic, so that a busy peer gets
	// large batches and a quiet peer costs little memory.
	hint int
}

// grow adds size bytes, holding msgs messages, to the end of q. It returns an
// empty slice with that capacity, to which the caller must append them.
func (q *blockQueue) grow(size, msgs int) []byte {
	b := q.tail
	if b == nil || b.free() < size {
		b = q.extend(size)
	}
	end := len(b.buf)
	b.buf = b.buf[:end+size]
	b.msgs += msgs
	q.msgs += msgs
	q.size += size
	return b.buf[end : end : end+size]
}

func (q *blockQueue) extend(size int) *block {
	switch {
	case q.tail == nil:
	case q.tail.owner != nil:
		q.hint = 0 // another view may follow, and would leave a large block nearly empty
	default:
		q.hint = min(4*cap(q.tail.buf), batchSize)
	}
	b := newBlock(max(size, q.hint))
	q.link(b)
	return b
}

// connect makes second follow first in q. A nil first makes second the head, and a nil
// second makes first the tail.
func (q *blockQueue) connect(first, second *block) {
	if first == nil {
		q.head = second
	} else {
		first.next = second
	}
	if second == nil {
		q.tail = first
	} else {
		second.prev = first
	}
}

// link adds b to the end of q, which now owns it.
func (q *blockQueue) link(b *block) {
	q.connect(q.tail, b)
	q.connect(b, nil)
	q.msgs += b.msgs
	q.size += b.len()
}

// relink puts b back at the front of q.
func (q *blockQueue) relink(b *block) {
	q.connect(b, q.head)
	q.connect(nil, b)
	q.msgs += b.msgs
	q.size += b.len()
}

// unlink removes the first block, and gives it to the caller.
func (q *blockQueue) unlink() *block {
	b := q.head
	q.connect(nil, b.next)
	b.next = nil
	q.msgs -= b.msgs
	q.size -= b.len()
	return b
}
