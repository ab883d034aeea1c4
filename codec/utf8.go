package codec

import (
	"encoding/binary"
	"unicode/utf8"
)

// highBits are clear in eight bytes of ASCII.
const highBits = 0x8080808080808080

// validUTF8 is utf8.Valid, but quicker on the short ASCII strings that make up
// most of an envelope. It reads those in a few pieces, which may overlap.
func validUTF8(b []byte) bool {
	var all uint64
	switch le, n := binary.LittleEndian, len(b); {
	case n > 64:
		all = highBits
	case n >= 8:
		all = le.Uint64(b[n-8:])
		for rest := b; len(rest) > 8; rest = rest[8:] {
			all |= le.Uint64(rest)
		}
	case n >= 4:
		all = uint64(le.Uint32(b) | le.Uint32(b[n-4:]))
	case n > 0:
		all = uint64(b[0] | b[n>>1] | b[n-1])
	}
	return all&highBits == 0 || utf8.Valid(b)
}

// ends returns the first and the last few bytes of b, as two numbers. Two strings of the
// same length, up to 16 bytes, are equal if and only if their ends are.
func ends(b []byte) (first, last uint64) {
	switch n := len(b); {
	case n >= 8:
		return binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[n-8:])
	case n >= 4:
		return uint64(binary.LittleEndian.Uint32(b)), uint64(binary.LittleEndian.Uint32(b[n-4:]))
	case n > 0:
		return uint64(b[0]) | uint64(b[n>>1])<<8, uint64(b[n-1])
	}
	return 0, 0
}
