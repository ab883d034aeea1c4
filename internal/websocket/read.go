package websocket

import (
	"errors"
	"fmt"
	"io"
	"math"
)

// Fragmented is the size of a message that comes in several frames, and so does not
// say how large it is.
const Fragmented = -1

// Next waits for a message, and returns its kind and the size that the peer claims for
// it. The message before must have been read to its end.
//
// The error is io.EOF if the peer has finished in good order between two messages.
// After any error, nothing more may be read.
func (c *Conn) Next() (kind Kind, size int64, err error) {
	opcode, err := c.nextDataFrame()
	switch {
	case err != nil:
		return 0, 0, err
	case opcode == opContinuation:
		return 0, 0, c.violation("continues no message")
	case c.more:
		return Kind(opcode), Fragmented, nil
	}
	return Kind(opcode), int64(c.left), nil
}

// Read reads the current message, and waits only if none of it has arrived. It returns
// io.EOF at the message's end, and io.ErrUnexpectedEOF if the peer finishes before that.
func (c *Conn) Read(p []byte) (int, error) {
	for c.left == 0 {
		if !c.more {
			return 0, io.EOF
		}
		opcode, err := c.nextDataFrame()
		if err != nil {
			return 0, c.cutShort(err)
		}
		if opcode != opContinuation {
			return 0, c.violation("starts a message within another")
		}
	}
	n, err := c.in.Read(p[:min(uint64(len(p)), c.left)])
	if n == 0 {
		return 0, c.cutShort(err)
	}
	c.left -= uint64(n)
	if !c.client {
		c.key = mask(p[:n], c.key)
	}
	return n, nil // an error that came with the bytes will come again
}

// Arrived reports whether reading can go on without waiting. Within a message, that needs
// some of the message to be buffered. Between messages, it needs a whole binary message to
// be buffered.
func (c *Conn) Arrived() bool {
	if c.left > 0 {
		return c.in.Buffered() > 0
	}
	b, _ := c.in.Peek(c.in.Buffered()) // cannot fail
	h, size := parseHeader(b)
	return size <= len(b) && h.first == finalBit|byte(Binary) && h.payload <= uint64(len(b)-size)
}

// nextDataFrame acts on control frames until it has read the header of any other.
func (c *Conn) nextDataFrame() (opcode byte, err error) {
	for {
		h, err := c.readHeader()
		if err != nil {
			return 0, err
		}
		switch opcode := h.first & opcodeBits; opcode {
		case opContinuation, byte(Text), byte(Binary):
			c.left, c.key, c.more = h.payload, h.key, h.first&finalBit == 0
			return opcode, nil
		case opClose, opPing, opPong:
			if err := c.readControl(h); err != nil {
				return 0, err
			}
		default:
			return 0, c.violation(fmt.Sprint("has the unknown opcode ", opcode))
		}
	}
}

func (c *Conn) readHeader() (header, error) {
	b, _ := c.in.Peek(c.in.Buffered()) // cannot fail
	h, size := parseHeader(b)
	for size > len(b) {
		var err error
		b, err = c.in.Peek(size)
		switch {
		case len(b) == 0 && c.isHangUp(err):
			return h, io.EOF // libzmq sends no close frame
		case err != nil:
			return h, c.cutShort(err)
		}
		h, size = parseHeader(b)
	}
	_, _ = c.in.Discard(size) // cannot fail
	switch {
	case h.first&reservedBits != 0:
		return h, c.violation("has a reserved bit set, and no extension was agreed")
	case h.masked && c.client:
		return h, c.violation("is masked, which only a client's may be")
	case !h.masked && !c.client:
		return h, c.violation("is unmasked, which only a server's may be")
	case h.payload > math.MaxInt64:
		return h, c.violation("has a length of more than 63 bits")
	}
	return h, nil
}

// isHangUp reports whether err means that the peer has closed the connection beneath. A
// peer that does so without reading our close frame causes a reset.
func (c *Conn) isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || c.closeSent.Load() && errors.Is(err, errReset)
}

// cutShort returns the error for input that has ended within a frame or a message.
func (c *Conn) cutShort(err error) error {
	if c.isHangUp(err) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// violation returns the error for a frame that breaks the protocol.
func (c *Conn) violation(fault string) error {
	c.closeStatus.Store(statusProtocolError)
	c.closeDue.Store(true)
	return errors.New("a WebSocket frame " + fault)
}
