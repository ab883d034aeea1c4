package transport

import "sync"

const (
	blockSize  = 32 << 10
	queueLimit = 512 << 10
)

type block = [blockSize]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// A blockQueue is a ring of queueLimit bytes, of which only the blocks with
// unread bytes are in memory: an empty one holds none. The zero value is empty.
type blockQueue struct {
	ring  [queueLimit / blockSize]*block
	start int // offset in the ring of the first unread byte
	size  int // unread bytes
}

// write appends as much of p as fits, and returns how much that is.
func (q *blockQueue) write(p []byte) (n int) {
	// The part of the first block that has been read is not reused, so that
	// finishing a block always frees it.
	p = p[:min(len(p), queueLimit-q.start%blockSize-q.size)]
	for n < len(p) {
		at := (q.start + q.size) % queueLimit
		b := &q.ring[at/blockSize]
		if *b == nil {
			*b = blocks.Get().(*block)
		}
		copied := copy((*b)[at%blockSize:], p[n:])
		n += copied
		q.size += copied
	}
	return n
}

// read moves the oldest bytes into p, and returns how many.
func (q *blockQueue) read(p []byte) (n int) {
	p = p[:min(len(p), q.size)]
	for n < len(p) {
		i := q.start / blockSize
		copied := copy(p[n:], q.ring[i][q.start%blockSize:])
		n += copied
		q.size -= copied
		q.start = (q.start + copied) % queueLimit
		if q.size == 0 {
			q.start = 0
		}
		if q.start%blockSize == 0 {
			blocks.Put(q.ring[i])
			q.ring[i] = nil
		}
	}
	return n
}

// discard empties the queue.
func (q *blockQueue) discard() {
	for _, b := range q.ring {
		if b != nil {
			blocks.Put(b)
		}
	}
	*q = blockQueue{}
}
