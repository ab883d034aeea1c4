package websocket

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
)

// messagePart is how much of a message WriteMessage copies and writes at a time.
const messagePart = 64 << 10

// NewEncoder returns an Encoder for c's side of the connection.
func (c *Conn) NewEncoder() Encoder {
	if !c.client {
		return Encoder{}
	}
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // never fails
	return Encoder{keys: rand.NewChaCha8(seed)}
}

// WriteFrames writes, in one write, what e has encoded since the last call. It returns
// how many of those bytes were written. After an error, every later write fails.
func (c *Conn) WriteFrames(frames []byte, e *Encoder) (n int, err error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.sendPending()
	if c.writeErr != nil {
		return 0, c.writeErr
	}
	n, err = c.out.Write(frames)
	c.midFrame, c.writeErr = e.left > 0, err
	c.sendPending() // its error is for the next write
	return n, err
}

// WriteMessage writes p as one unfragmented message.
func (c *Conn) WriteMessage(kind Kind, p []byte) error {
	e := c.NewEncoder()
	buf := e.AppendHeader(make([]byte, 0, MaxHeaderSize+min(len(p), messagePart)), kind, uint64(len(p)))
	for {
		n := min(len(p), messagePart)
		if _, err := c.WriteFrames(e.AppendPayload(buf, p[:n]), &e); err != nil || n == len(p) {
			return err
		}
		buf, p = buf[:0], p[n:]
	}
}
