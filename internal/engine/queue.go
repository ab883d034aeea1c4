package engine

// A queue is a list of blocks of encoded messages. An empty one holds no memory.
type queue struct {
	head, tail *block
	msgs, size int
	// hint is the size for the next block. It follows the traffic, so that a
	// busy peer gets large batches and a quiet one costs little.
	hint int
}

// grow adds size bytes, holding msgs messages, to the end of q. It returns an
// empty slice with that capacity, to which the caller must append them.
func (q *queue) grow(size, msgs int) []byte {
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

func (q *queue) extend(size int) *block {
	if q.tail != nil {
		q.hint = min(4*cap(q.tail.buf), batchSize)
	}
	b := newBlock(max(size, q.hint))
	q.link(b)
	return b
}

// link adds b to the end of q, which now owns it.
func (q *queue) link(b *block) {
	if q.tail == nil {
		q.head = b
	} else {
		q.tail.next = b
	}
	q.tail = b
	q.msgs += b.msgs
	q.size += b.len()
}

// relink puts b back at the front of q.
func (q *queue) relink(b *block) {
	if q.head == nil {
		q.tail = b
	}
	q.head, b.next = b, q.head
	q.msgs += b.msgs
	q.size += b.len()
}

// unlink removes the first block, and gives it to the caller.
func (q *queue) unlink() *block {
	b := q.head
	q.head, b.next = b.next, nil
	if q.head == nil {
		q.tail = nil
	}
	q.msgs -= b.msgs
	q.size -= b.len()
	return b
}
