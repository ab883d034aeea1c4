package engine

import (
	"cmp"
	"io"

	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/internal/zmtp"
)

const (
	// idleReadSize is the size of the buffer with which a quiet connection waits, if its
	// transport cannot wait without a buffer.
	idleReadSize = 2 << 10
	// freeBuffer is the size of a standard read's block, which the budget does not count.
	freeBuffer = batchSize + slack
	// minRead is the least room for a read, including the bytes that a cipher has held back.
	minRead = 2 * mechanism.MaxCarry
	// These bound the size of a huge message's segments. The least leaves room for a command,
	// which must be in one piece.
	minSegment, maxSegment = 2 * zmtp.MaxCommandSize, 1 << 20
)

// readBuffer is the memory that a connection is read into. It grows with the bytes that
// arrive, never with the sizes that a peer claims.
//
// A message too large for a pooled block is gathered in pooled segments, which are joined once
// the whole message has come. So a peer that sends most of a huge message and is then refused
// leaves no garbage: the next peer reuses its segments.
type readBuffer struct {
	scanner
	cipher *mechanism.Cipher // nil unless the traffic is encrypted

	buf      *block   // the unfinished message, or the end of it; nil if there is none
	segments []*block // what precedes buf, while a huge message is gathered
	gathered int      // the bytes in segments

	standard  int  // the usual size of a read, which the budget does not count
	lowMemory bool // memory is short, so buffers grow no faster than they fill
	want      int  // the capacity for the next read
	limit     int  // if not zero, how far to fill buf
	gather    bool // the next read starts a segment
	lastSize  int  // the size of the last message; the next may have that much memory at once
	filled    bool // the last read filled its buffer
	charged   int  // the footprint that the budget was last told of
	buffered  int  // the bytes of an unfinished frame that the transport holds
}

// held returns the bytes of the unfinished message.
func (rb *readBuffer) held() int {
	if rb.buf == nil {
		return 0
	}
	return rb.gathered + rb.buf.len()
}

// footprint returns the memory that the read buffer holds.
func (rb *readBuffer) footprint() int {
	if rb.buf == nil {
		return 0
	}
	return rb.gathered + cap(rb.buf.buf)
}

// plan chooses the memory for the next read, and returns the footprint to come.
func (rb *readBuffer) plan() int {
	rb.want, rb.limit, rb.gather = rb.standard, 0, false
	if rb.buf == nil {
		return 0
	}
	have, capacity := rb.buf.len(), cap(rb.buf.buf)
	need := have + rb.missing + minRead
	rb.want = capacity
	switch {
	case need <= capacity:
	case rb.segments == nil && need <= maxPooled:
		room := max(8*have, rb.lastSize)
		if rb.lowMemory {
			room = have + minRead
		}
		rb.want = max(rb.standard, min(need, room))
		capacity = max(capacity, blockSize(rb.want))
	case have+minRead > capacity:
		rb.want, rb.gather = min(max(rb.held(), minSegment), maxSegment), true
		return rb.held() + blockSize(rb.want)
	}
	if need > rb.standard && rb.missing > 0 && !rb.more {
		// Whatever is read past this message must be copied to the next block.
		rb.limit = need + idleReadSize
	}
	return rb.gathered + capacity
}

// space carries out the plan, and returns the memory to read into.
func (rb *readBuffer) space() []byte {
	switch old := rb.buf; {
	case old == nil:
		rb.buf = newBlock(max(rb.want, idleReadSize))
	case rb.gather:
		rb.buf, rb.gather = newBlock(rb.want), false
		rb.buf.buf, old.buf = append(rb.buf.buf, old.buf[rb.kept:]...), old.buf[:rb.kept]
		rb.segments, rb.gathered, rb.kept = append(rb.segments, old), rb.gathered+rb.kept, 0
	case cap(old.buf) < rb.want:
		rb.buf = newBlock(rb.want)
		rb.buf.absorb(old)
	}
	b := rb.buf.buf
	// The next message has not been admitted, so read no more of it than the budget leaves
	// uncounted.
	end := min(cmp.Or(rb.limit, cap(b)), cap(b), len(b)+rb.missing+freeBuffer)
	return b[len(b)+rb.carried() : end]
}

// carried returns the room to leave for bytes that the cipher has held back.
func (rb *readBuffer) carried() int {
	if rb.cipher == nil {
		return 0
	}
	return rb.cipher.Carried()
}

// releaseIfEmpty gives back a buffer that holds nothing, so that an idle peer has no buffer.
func (rb *readBuffer) releaseIfEmpty() {
	if rb.buf != nil && rb.held() == 0 {
		rb.discard()
	}
}

func (rb *readBuffer) discard() {
	for _, b := range rb.segments {
		b.release()
	}
	rb.buf.release()
	rb.buf, rb.segments, rb.gathered = nil, nil, 0
}

// readFrom reads a connection that must be given its buffer before it has data.
func (rb *readBuffer) readFrom(r io.Reader) (int, error) {
	if rb.buf == nil && !rb.filled {
		rb.want = idleReadSize
	}
	space := rb.space()
	n, err := r.Read(space)
	rb.filled = n == len(space)
	return n, err
}

// parse takes in the n bytes that were read into space. It returns a block of the messages
// that are now whole, or nil. Those messages are valid even if there is an error, which
// concerns the bytes after them.
func (rb *readBuffer) parse(n int) (whole *block, err error) {
	if n == 0 {
		rb.releaseIfEmpty()
		return nil, nil
	}
	b := rb.buf
	var openErr error
	if rb.cipher != nil {
		n, openErr = rb.cipher.Open(b.buf[len(b.buf):][:rb.carried()+n])
	}
	data, end, msgs, err := rb.scan(b.buf[:len(b.buf)+n])
	err = cmp.Or(err, openErr)
	b.buf = data
	if end == 0 {
		rb.releaseIfEmpty()
		return nil, err
	}
	rb.buf, rb.lastSize = nil, min((rb.gathered+end)/msgs, maxPooled)
	if rest := data[end:]; len(rest) > 0 {
		rb.buf = newBlock(max(len(rest), rb.standard))
		rb.buf.buf = append(rb.buf.buf, rest...)
	}
	b.buf, b.msgs = data[:end], msgs
	if rb.segments == nil {
		return b, err
	}
	whole = newBlock(rb.gathered + end)
	for _, segment := range append(rb.segments, b) {
		whole.absorb(segment)
	}
	rb.segments, rb.gathered = nil, 0
	return whole, err
}

// midMessage reports whether part of a message has been read.
func (rb *readBuffer) midMessage() bool {
	return rb.frames > 0 || rb.carried() > 0 || rb.held() > 0 && rb.buf.buf[0]&zmtp.Command == 0
}
