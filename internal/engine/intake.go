package engine

import (
	"io"

	"github.com/skeinmq/skein/internal/zmtp"
)

const (
	// idleReadSize is the buffer in which a quiet connection waits, if it
	// cannot wait without one.
	idleReadSize = 2 << 10
	// segmentSize is the most that one segment of a huge frame holds.
	segmentSize = 1 << 20
)

// intake is the memory that a connection is read into. It grows with the bytes
// that arrive, never with the sizes that a peer claims.
//
// A frame too large for a pooled block is gathered in pooled segments, and
// joined once all of it is there. So peers that send most of a huge frame and
// are refused leave no garbage: the next one gets their segments.
type intake struct {
	buf      *block   // the unfinished message, or the end of it; nil if there is none
	segments []*block // what precedes buf, while a huge frame is gathered
	gathered int      // the bytes in segments

	standard int  // the usual size of a read, which the budget does not count
	want     int  // the capacity for the next read
	limit    int  // if not zero, how far to fill buf
	gather   bool // the next read starts a segment
	proven   int  // the size of the last large message: the next may have that at once
	filled   bool // the last read filled its buffer
	charged  int  // what the budget counts
}

// held returns the bytes of the unfinished message.
func (in *intake) held() int {
	if in.buf == nil {
		return 0
	}
	return in.gathered + in.buf.len()
}

// plan chooses the memory for the next read, and returns how much of all that
// the intake will then hold is more than a standard read's worth.
func (in *intake) plan(sc *scanner) int {
	in.want, in.limit, in.gather = in.standard, 0, false
	if in.buf == nil {
		return 0
	}
	held, capacity := in.held(), cap(in.buf.buf)
	switch need := max(sc.need, held+1); {
	case in.segments == nil && need <= capacity:
		in.want = capacity
	case need <= maxPooled:
		// Doubling keeps a message of many frames from being copied for each.
		in.want = min(max(in.standard, min(need, max(8*held, in.proven)), 2*sc.kept), maxPooled)
		capacity = max(capacity, blockSize(in.want))
	case in.buf.free() == 0:
		in.want, in.gather = min(max(held, in.standard), segmentSize), true
		capacity += blockSize(in.want)
	default:
		in.want = capacity
	}
	if sc.need > in.standard && sc.kept == 0 {
		// Whatever is read past this message must be copied to the next block.
		in.limit = sc.need - in.gathered + idleReadSize
	}
	return max(0, in.gathered+capacity-blockSize(batchSize))
}

// space carries out the plan, and returns the memory to read into.
func (in *intake) space() []byte {
	switch old := in.buf; {
	case old == nil:
		in.buf = newBlock(max(in.want, idleReadSize))
	case in.gather:
		in.segments, in.gathered = append(in.segments, old), in.gathered+old.len()
		in.buf, in.gather, in.limit = newBlock(in.want), false, 0
	case cap(old.buf) < in.want:
		in.buf = newBlock(in.want)
		in.buf.absorb(old)
	}
	b := in.buf.buf
	if in.limit > len(b) {
		return b[len(b):min(in.limit, cap(b))]
	}
	return b[len(b):cap(b)]
}

// shed gives back a buffer that holds nothing, so that an idle peer costs none.
func (in *intake) shed() {
	if in.buf != nil && in.held() == 0 {
		in.discard()
	}
}

func (in *intake) discard() {
	for _, b := range in.segments {
		b.release()
	}
	in.buf.release()
	in.buf, in.segments, in.gathered = nil, nil, 0
}

// readFrom reads a connection that must be given its buffer before it has data.
func (in *intake) readFrom(r io.Reader) (int, error) {
	if in.buf == nil && !in.filled {
		in.want = idleReadSize
	}
	space := in.space()
	n, err := r.Read(space)
	in.filled = n == len(space)
	return n, err
}

// digest takes in the n bytes that were read into space, and returns a block
// of the messages that are now whole, if any are. Those come before the error.
func (in *intake) digest(sc *scanner, n int) (whole *block, err error) {
	if n == 0 {
		in.shed()
		return nil, nil
	}
	in.buf.buf = in.buf.buf[:len(in.buf.buf)+n]
	if in.held() < sc.need {
		return nil, nil
	}
	if in.segments != nil {
		in.join(sc)
	}
	b := in.buf
	var end int
	b.buf, end, b.msgs, err = sc.scan(b.buf)
	if end == 0 {
		in.shed()
		return nil, err
	}
	in.buf, in.proven = nil, min(end/b.msgs, maxPooled)
	if rest := b.buf[end:]; len(rest) > 0 {
		in.buf = newBlock(max(len(rest), in.standard, min(sc.need, in.proven)))
		in.buf.buf = append(in.buf.buf, rest...)
	}
	b.buf = b.buf[:end]
	return b, err
}

// join copies the segments and buf into one block.
func (in *intake) join(sc *scanner) {
	largest := sc.cfg.MaxMessageSize + sc.cfg.MaxFrames*zmtp.MaxHeaderSize
	joined := newBlock(max(in.held(), min(2*sc.kept, largest)))
	for _, b := range append(in.segments, in.buf) {
		joined.absorb(b)
	}
	in.buf, in.segments, in.gathered = joined, nil, 0
}

// midMessage reports whether part of a message has been read.
func (in *intake) midMessage(sc *scanner) bool {
	return sc.frames > 0 || in.segments != nil || in.held() > 0 && in.buf.buf[0]&zmtp.Command == 0
}
