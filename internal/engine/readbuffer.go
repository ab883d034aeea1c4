package engine

import (
	"cmp"
	"io"

	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/internal/zmtp"
)

const (
	// idleReadSize is the buffer in which a quiet connection waits, if it
	// cannot wait without one.
	idleReadSize = 2 << 10
	// freeBuffer is the block of a standard read, which the budget does not count.
	freeBuffer = batchSize + slack
	// minRead is the least room for a read, with what a cipher has held back.
	minRead = 2 * mechanism.MaxCarry
	// The sizes of the segments of a huge message. The least leaves room for
	// a command, which must be in one piece.
	minSegment, maxSegment = 2 * zmtp.MaxCommandSize, 1 << 20
)

// readBuffer is the memory that a connection is read into. It grows with the bytes
// that arrive, never with the sizes that a peer claims.
//
// A message too large for a pooled block is gathered in pooled segments, and
// joined once all of it is there. So peers that send most of a huge message and
// are refused leave no garbage: the next one gets their segments.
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
	lastSize  int  // the size of the last large message: the next may have that at once
	filled    bool // the last read filled its buffer
	charged   int  // the footprint that the budget was last told of
	buffered  int  // what the transport holds of a frame
}

// held returns the bytes of the unfinished message.
func (in *readBuffer) held() int {
	if in.buf == nil {
		return 0
	}
	return in.gathered + in.buf.len()
}

// footprint returns the memory that the intake holds.
func (in *readBuffer) footprint() int {
	if in.buf == nil {
		return 0
	}
	return in.gathered + cap(in.buf.buf)
}

// plan chooses the memory for the next read, and returns the footprint to come.
func (in *readBuffer) plan() int {
	in.want, in.limit, in.gather = in.standard, 0, false
	if in.buf == nil {
		return 0
	}
	have, capacity := in.buf.len(), cap(in.buf.buf)
	need := have + in.missing + minRead
	in.want = capacity
	switch {
	case need <= capacity:
	case in.segments == nil && need <= maxPooled:
		room := max(8*have, in.lastSize)
		if in.lowMemory {
			room = have + minRead
		}
		in.want = max(in.standard, min(need, room))
		capacity = max(capacity, blockSize(in.want))
	case have+minRead > capacity:
		in.want, in.gather = min(max(in.held(), minSegment), maxSegment), true
		return in.held() + blockSize(in.want)
	}
	if need > in.standard && in.missing > 0 && !in.more {
		// Whatever is read past this message must be copied to the next block.
		in.limit = need + idleReadSize
	}
	return in.gathered + capacity
}

// space carries out the plan, and returns the memory to read into.
func (in *readBuffer) space() []byte {
	switch old := in.buf; {
	case old == nil:
		in.buf = newBlock(max(in.want, idleReadSize))
	case in.gather:
		in.buf, in.gather = newBlock(in.want), false
		in.buf.buf, old.buf = append(in.buf.buf, old.buf[in.kept:]...), old.buf[:in.kept]
		in.segments, in.gathered, in.kept = append(in.segments, old), in.gathered+in.kept, 0
	case cap(old.buf) < in.want:
		in.buf = newBlock(in.want)
		in.buf.absorb(old)
	}
	b := in.buf.buf
	// What is read of the next message has not been admitted, so it must be free.
	end := min(cmp.Or(in.limit, cap(b)), cap(b), len(b)+in.missing+freeBuffer)
	return b[len(b)+in.carried() : end]
}

// carried returns the room to leave for bytes that the cipher has held back.
func (in *readBuffer) carried() int {
	if in.cipher == nil {
		return 0
	}
	return in.cipher.Carried()
}

// releaseIfEmpty gives back a buffer that holds nothing, so that an idle peer costs none.
func (in *readBuffer) releaseIfEmpty() {
	if in.buf != nil && in.held() == 0 {
		in.discard()
	}
}

func (in *readBuffer) discard() {
	for _, b := range in.segments {
		b.release()
	}
	in.buf.release()
	in.buf, in.segments, in.gathered = nil, nil, 0
}

// readFrom reads a connection that must be given its buffer before it has data.
func (in *readBuffer) readFrom(r io.Reader) (int, error) {
	if in.buf == nil && !in.filled {
		in.want = idleReadSize
	}
	space := in.space()
	n, err := r.Read(space)
	in.filled = n == len(space)
	return n, err
}

// parse takes in the n bytes that were read into space, and returns a block
// of the messages that are now whole, if any are. Those come before the error.
func (in *readBuffer) parse(n int) (whole *block, err error) {
	if n == 0 {
		in.releaseIfEmpty()
		return nil, nil
	}
	b := in.buf
	var openErr error
	if in.cipher != nil {
		n, openErr = in.cipher.Open(b.buf[len(b.buf):][:in.carried()+n])
	}
	data, end, msgs, err := in.scan(b.buf[:len(b.buf)+n])
	err = cmp.Or(err, openErr)
	b.buf = data
	if end == 0 {
		in.releaseIfEmpty()
		return nil, err
	}
	in.buf, in.lastSize = nil, min((in.gathered+end)/msgs, maxPooled)
	if rest := data[end:]; len(rest) > 0 {
		in.buf = newBlock(max(len(rest), in.standard))
		in.buf.buf = append(in.buf.buf, rest...)
	}
	b.buf, b.msgs = data[:end], msgs
	if in.segments == nil {
		return b, err
	}
	whole = newBlock(in.gathered + end)
	for _, segment := range append(in.segments, b) {
		whole.absorb(segment)
	}
	in.segments, in.gathered = nil, 0
	return whole, err
}

// midMessage reports whether part of a message has been read.
func (in *readBuffer) midMessage() bool {
	return in.frames > 0 || in.carried() > 0 || in.held() > 0 && in.buf.buf[0]&zmtp.Command == 0
}
