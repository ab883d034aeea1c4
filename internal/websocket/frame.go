package websocket

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
)

// A Kind is the type of a message.
type Kind byte

// The kinds of message, which are also the opcodes of their first frames.
const (
	Text   Kind = 0x1
	Binary Kind = 0x2
)

// The header of a frame (RFC 6455, section 5.2).
const (
	finalBit     = 0x80 // in the first byte
	reservedBits = 0x70
	opcodeBits   = 0x0F

	opContinuation = 0x0
	opClose        = 0x8
	opPing         = 0x9
	opPong         = 0xA

	maskBit  = 0x80 // in the second byte, beside the length
	length16 = 126
	length64 = 127

	maxControlPayload = 125
)

// MaxHeaderSize is the size of the longest header of a frame.
const MaxHeaderSize = 14

type header struct {
	first   byte
	masked  bool
	key     uint32
	payload uint64 // the peer's claim
}

// parseHeader reads the header at the start of b, and returns its size. If that is more
// than len(b), the header is incomplete and h means nothing.
func parseHeader(b []byte) (h header, size int) {
	if len(b) < 2 {
		return h, 2
	}
	h = header{first: b[0], masked: b[1]&maskBit != 0, payload: uint64(b[1] &^ maskBit)}
	size = 2
	switch h.payload {
	case length16:
		size += 2
		if size <= len(b) {
			h.payload = uint64(binary.BigEndian.Uint16(b[2:]))
		}
	case length64:
		size += 8
		if size <= len(b) {
			h.payload = binary.BigEndian.Uint64(b[2:])
		}
	}
	if h.masked {
		size += 4
		if size <= len(b) {
			h.key = binary.LittleEndian.Uint32(b[size-4:])
		}
	}
	return h, size
}

// An Encoder appends unfragmented messages to buffers, for [Conn.WriteFrames]. A payload
// may come in parts, and span buffers. A copy of an Encoder resumes from the same place.
type Encoder struct {
	keys *rand.ChaCha8 // nil for a server, which does not mask
	key  uint32
	left uint64
}

// Left returns how many bytes of the current message's payload are still to come.
func (e *Encoder) Left() uint64 { return e.left }

// AppendHeader starts a message whose payload has size bytes. Left must be 0.
func (e *Encoder) AppendHeader(dst []byte, kind Kind, size uint64) []byte {
	var masked byte
	if e.keys != nil {
		masked = maskBit
	}
	dst = append(dst, finalBit|byte(kind))
	switch {
	case size < length16:
		dst = append(dst, masked|byte(size))
	case size <= math.MaxUint16:
		dst = binary.BigEndian.AppendUint16(append(dst, masked|length16), uint16(size))
	default:
		dst = binary.BigEndian.AppendUint64(append(dst, masked|length64), size)
	}
	e.left = size
	if e.keys != nil {
		e.key = uint32(e.keys.Uint64())
		dst = binary.LittleEndian.AppendUint32(dst, e.key)
	}
	return dst
}

// AppendPayload appends the next part of the payload, of at most Left bytes.
func (e *Encoder) AppendPayload(dst, p []byte) []byte {
	dst = append(dst, p...)
	e.left -= uint64(len(p))
	if e.keys != nil {
		e.key = mask(dst[len(dst)-len(p):], e.key)
	}
	return dst
}

func (e *Encoder) appendControl(dst []byte, opcode Kind, payload []byte) []byte {
	return e.AppendPayload(e.AppendHeader(dst, opcode, uint64(len(payload))), payload)
}

// mask masks or unmasks b, starting with the low byte of key. It returns the key for
// the bytes that follow b.
func mask(b []byte, key uint32) uint32 {
	le, wide := binary.LittleEndian, uint64(key)<<32|uint64(key)
	for ; len(b) >= 32; b = b[32:] {
		le.PutUint64(b, le.Uint64(b)^wide)
		le.PutUint64(b[8:], le.Uint64(b[8:])^wide)
		le.PutUint64(b[16:], le.Uint64(b[16:])^wide)
		le.PutUint64(b[24:], le.Uint64(b[24:])^wide)
	}
	for i := range b {
		b[i] ^= byte(key)
		key = bits.RotateLeft32(key, -8)
	}
	return key
}
