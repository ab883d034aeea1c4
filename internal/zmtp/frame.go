// Package zmtp encodes and parses ZMTP 3.0 and 3.1 (ZeroMQ RFCs 23 and 37):
// the greeting, frames and commands. It is bytes in and bytes out, with no I/O.
//
// It imports no other package of Skein.
package zmtp

import "encoding/binary"

// The flags of a frame.
const (
	More    = 0x01
	Long    = 0x02
	Command = 0x04
)

// MaxHeaderSize is the size of a long frame's flags and length.
const MaxHeaderSize = 9

// ParseHeader reads the frame header at the start of b, and returns its flags,
// the size of the body that follows, and its own length, which is 0 if b holds
// only part of it. The size is the peer's claim: check it before using it.
func ParseHeader(b []byte) (flags byte, size uint64, n int) {
	if len(b) < 2 {
		return 0, 0, 0
	}
	if b[0]&Long == 0 {
		return b[0], uint64(b[1]), 2
	}
	if len(b) < MaxHeaderSize {
		return 0, 0, 0
	}
	return b[0], binary.BigEndian.Uint64(b[1:]), MaxHeaderSize
}

// AppendHeader appends the header of a frame whose body has size bytes. It
// chooses the Long flag itself.
func AppendHeader(dst []byte, flags byte, size int) []byte {
	if size <= 0xFF {
		return append(dst, flags&^Long, byte(size))
	}
	return binary.BigEndian.AppendUint64(append(dst, flags|Long), uint64(size))
}

// FrameSize returns the encoded size of a frame whose body has size bytes.
func FrameSize(size int) int {
	if size <= 0xFF {
		return 2 + size
	}
	return MaxHeaderSize + size
}

// AppendMessage appends frames as one message.
func AppendMessage(dst []byte, frames [][]byte) []byte {
	for i, f := range frames {
		flags := byte(More)
		if i == len(frames)-1 {
			flags = 0
		}
		dst = append(AppendHeader(dst, flags, len(f)), f...)
	}
	return dst
}

// AppendLeading appends frames that more of their message will follow.
func AppendLeading(dst []byte, frames [][]byte) []byte {
	for _, f := range frames {
		dst = append(AppendHeader(dst, More, len(f)), f...)
	}
	return dst
}

// The functions below walk bytes that are known to be whole frames, because
// this package encoded them or the caller has checked them.

// NextFrame returns the first frame of wire, and its encoded size.
func NextFrame(wire []byte) (flags byte, body []byte, n int) {
	start, end := 2, 2+int(wire[1])
	if wire[0]&Long != 0 {
		start, end = MaxHeaderSize, MaxHeaderSize+int(binary.BigEndian.Uint64(wire[1:]))
	}
	return wire[0], wire[start:end:end], end
}

// NextMessage appends the frames of wire's first message to dst, without
// copying them, and returns its encoded size.
func NextMessage(dst [][]byte, wire []byte) (frames [][]byte, n int) {
	for {
		flags, body, size := NextFrame(wire[n:])
		dst, n = append(dst, body), n+size
		if flags&More == 0 {
			return dst, n
		}
	}
}

// MessageSize returns the encoded size of wire's first message.
func MessageSize(wire []byte) (n int) {
	for {
		flags, _, size := NextFrame(wire[n:])
		n += size
		if flags&More == 0 {
			return n
		}
	}
}

// CountFrames returns the number of frames in wire.
func CountFrames(wire []byte) (frames int) {
	for ; len(wire) > 0; frames++ {
		_, _, size := NextFrame(wire)
		wire = wire[size:]
	}
	return frames
}
