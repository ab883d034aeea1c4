package zws

import (
	"crypto/rand"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/skeinmq/skein/internal/zmtp"
)

// The header of a WebSocket frame (RFC 6455, section 5.2).
const (
	wsFinal  = 0x80 // in the first byte, beside the opcode
	wsBinary = 0x02
	wsClose  = 0x08
	wsPing   = 0x09
	wsPong   = 0x0A

	wsMasked = 0x80 // in the second byte, beside the length
	wsLen16  = 126
	wsLen64  = 127

	wsMaxHeader = 14
)

// The flags byte that starts each ZWS message.
const (
	zwsMore    = 0x01
	zwsCommand = 0x02
)

// A wsHeader is enough of a frame's header to tell where the frame ends.
type wsHeader struct {
	first   byte
	masked  bool
	size    int // of the header itself
	payload int64
}

// peekHeader reads the header at the start of b. If b holds only part of it,
// size is more than len(b), and the rest means nothing.
func peekHeader(b []byte) wsHeader {
	if len(b) < 2 {
		return wsHeader{size: 2}
	}
	length := b[1] &^ wsMasked
	h := wsHeader{first: b[0], masked: b[1]&wsMasked != 0, size: 2, payload: int64(length)}
	if h.masked {
		h.size += 4
	}
	switch length {
	case wsLen16:
		if h.size += 2; h.size <= len(b) {
			h.payload = int64(binary.BigEndian.Uint16(b[2:]))
		}
	case wsLen64:
		if h.size += 8; h.size <= len(b) {
			h.payload = int64(min(binary.BigEndian.Uint64(b[2:]), math.MaxInt64-wsMaxHeader))
		}
	}
	return h
}

// A wsEncoder turns a stream of ZMTP frames, cut anywhere, into one unfragmented
// WebSocket message for each. A copy of it resumes from the same place.
type wsEncoder struct {
	masked bool   // as a client's frames are
	key    uint32 // turned so that its low byte masks the next one

	head [zmtp.MaxHeaderSize]byte // a ZMTP header that was cut short
	have int
	left uint64 // bytes of the current frame's body still to come
}

// encode appends the encoding of p[:n] to dst. It stops once dst has limit
// bytes, which it passes by no more than a header and the flags.
func (e *wsEncoder) encode(dst, p []byte, limit int) (_ []byte, n int) {
	for n < len(p) && len(dst) < limit {
		if e.left > 0 {
			size := int(min(e.left, uint64(min(len(p)-n, limit-len(dst)))))
			dst = e.appendPayload(dst, p[n:n+size])
			e.left -= uint64(size)
			n += size
			continue
		}
		copied := copy(e.head[e.have:], p[n:])
		flags, size, headSize := zmtp.ParseHeader(e.head[:e.have+copied])
		if headSize == 0 {
			e.have += copied
			return dst, len(p)
		}
		n += headSize - e.have
		e.have, e.left = 0, size
		zws := flags & zmtp.More
		if flags&zmtp.Command != 0 {
			zws |= zwsCommand
		}
		dst = e.appendPayload(e.appendHeader(dst, wsBinary, 1+size), []byte{zws})
	}
	return dst, n
}

// appendControl appends a control frame. No frame may be under way.
func (e *wsEncoder) appendControl(dst []byte, opcode byte, payload []byte) []byte {
	return e.appendPayload(e.appendHeader(dst, opcode, uint64(len(payload))), payload)
}

func (e *wsEncoder) appendHeader(dst []byte, opcode byte, size uint64) []byte {
	var mask byte
	if e.masked {
		mask = wsMasked
	}
	switch dst = append(dst, wsFinal|opcode); {
	case size < wsLen16:
		dst = append(dst, mask|byte(size))
	case size <= math.MaxUint16:
		dst = binary.BigEndian.AppendUint16(append(dst, mask|wsLen16), uint16(size))
	default:
		dst = binary.BigEndian.AppendUint64(append(dst, mask|wsLen64), size)
	}
	if e.masked {
		dst = append(dst, 0, 0, 0, 0)
		key := dst[len(dst)-4:]
		_, _ = rand.Read(key) // never fails
		e.key = binary.LittleEndian.Uint32(key)
	}
	return dst
}

func (e *wsEncoder) appendPayload(dst, p []byte) []byte {
	dst = append(dst, p...)
	if !e.masked {
		return dst
	}
	b := dst[len(dst)-len(p):]
	for wide := uint64(e.key)<<32 | uint64(e.key); len(b) >= 8; b = b[8:] {
		binary.LittleEndian.PutUint64(b, binary.LittleEndian.Uint64(b)^wide)
	}
	for i := range b {
		b[i] ^= byte(e.key)
		e.key = bits.RotateLeft32(e.key, -8)
	}
	return dst
}
