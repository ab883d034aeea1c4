// Package payload makes the messages of a benchmark and checks them, so that
// a library cannot earn a figure by losing or damaging them.
//
// A message is an 8-byte sequence number followed by fixed pseudo-random
// bytes. A stream ends with a marker of the same size, whose number is the
// count of messages before it: a lost tail is seen like any other gap.
//
// It imports no other package of Skein.
package payload

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// MinSize is the smallest message: the sequence number alone.
const MinSize = 8

// endFlag is set in the sequence number of the end marker.
const endFlag = 1 << 63

func template(size int) []byte {
	buf := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(buf) // never fails
	return buf
}

// Source makes one stream's messages, all in the same buffer.
type Source struct {
	buf   []byte
	count uint64
}

// NewSource returns a source of messages of size bytes, at least MinSize.
func NewSource(size int) *Source { return &Source{buf: template(size)} }

// Next returns the next message, which is valid until the next call.
func (s *Source) Next() []byte {
	binary.LittleEndian.PutUint64(s.buf, s.count)
	s.count++
	return s.buf
}

// End returns the marker that ends the stream.
func (s *Source) End() []byte {
	binary.LittleEndian.PutUint64(s.buf, s.count|endFlag)
	return s.buf
}

// Count returns how many messages Next has made.
func (s *Source) Count() uint64 { return s.count }

// Checker verifies that what arrives is what a Source made, whole and in order.
type Checker struct {
	size  int
	body  []byte
	count uint64
}

// NewChecker returns a checker for messages of size bytes, at least MinSize.
func NewChecker(size int) *Checker { return &Checker{size: size, body: template(size)[MinSize:]} }

// Check verifies the next message, and reports whether it is the end marker.
func (c *Checker) Check(msg []byte) (end bool, err error) {
	if len(msg) != c.size {
		return false, fmt.Errorf("message %d is corrupt: it has %d bytes, not %d", c.count, len(msg), c.size)
	}
	if !bytes.Equal(msg[MinSize:], c.body) {
		return false, fmt.Errorf("message %d is corrupt: its bytes are not those that were sent", c.count)
	}
	switch seq := binary.LittleEndian.Uint64(msg); {
	case seq == c.count:
		c.count++
		return false, nil
	case seq == c.count|endFlag:
		return true, nil
	case seq&^endFlag < c.count:
		return false, fmt.Errorf("message %d was repeated: it arrived in place of message %d", seq&^endFlag, c.count)
	default:
		return false, fmt.Errorf("message %d was lost: message %d arrived in its place", c.count, seq&^endFlag)
	}
}

// Count returns how many messages have passed, the end marker aside.
func (c *Checker) Count() uint64 { return c.count }
