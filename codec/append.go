package codec

// This file appends msgpack values, each in its shortest encoding. Callers have checked
// that strings are UTF-8, and that lengths fit in 32 bits.

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// The largest lengths that fit in a value's first byte. This package calls a string that
// short (msgpack's fixstr) a word.
const (
	maxWord  = 31 // bytes of a string
	maxSmall = 15 // elements of an array, or entries of a map
)

// The msgpack library declares its type codes as variables. These are the codes that every
// envelope needs, as constants, which are quicker.
const (
	codeSmallMap   = 0x80
	codeSmallArray = 0x90
	codeWord       = 0xa0
	codeNil        = 0xc0
	codeBytes8     = 0xc4
	codeUint64     = 0xcf
)

// appendHead appends a type code and then n, in the smallest of 1, 2, 4 and 8 bytes that
// holds n. firstCode is the code for one byte: in each family of codes, the next code
// doubles the width.
func appendHead(b []byte, firstCode byte, n uint64) []byte {
	switch {
	case n <= math.MaxUint8:
		return append(b, firstCode, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(b, firstCode+1), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(b, firstCode+2), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(b, firstCode+3), n)
}

func appendBool(b []byte, v bool) []byte {
	if v {
		return append(b, msgpcode.True)
	}
	return append(b, msgpcode.False)
}

func appendUint(b []byte, n uint64) []byte {
	if n <= math.MaxInt8 {
		return append(b, byte(n))
	}
	return appendHead(b, msgpcode.Uint8, n)
}

func appendInt(b []byte, n int64) []byte {
	switch {
	case n > math.MaxInt8:
		return appendHead(b, msgpcode.Uint8, uint64(n))
	case n >= -32:
		return append(b, byte(n))
	case n >= math.MinInt8:
		return append(b, msgpcode.Int8, byte(n))
	case n >= math.MinInt16:
		return binary.BigEndian.AppendUint16(append(b, msgpcode.Int16), uint16(n))
	case n >= math.MinInt32:
		return binary.BigEndian.AppendUint32(append(b, msgpcode.Int32), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(b, msgpcode.Int64), uint64(n))
}

func appendFloat32(b []byte, f float32) []byte {
	return binary.BigEndian.AppendUint32(append(b, msgpcode.Float), math.Float32bits(f))
}

func appendFloat64(b []byte, f float64) []byte {
	return binary.BigEndian.AppendUint64(append(b, msgpcode.Double), math.Float64bits(f))
}

// appendWord appends a string of at most maxWord bytes. The compiler inlines it, so
// appending a constant string takes only a few stores.
func appendWord(b []byte, s string) []byte { return append(append(b, codeWord|byte(len(s))), s...) }

func appendStringHead(b []byte, n int) []byte {
	if n <= maxWord {
		return append(b, codeWord|byte(n))
	}
	return appendHead(b, msgpcode.Str8, uint64(n))
}

func appendArrayHead(b []byte, n int) []byte {
	return appendCount(b, codeSmallArray, msgpcode.Array16, n)
}
func appendMapHead(b []byte, n int) []byte { return appendCount(b, codeSmallMap, msgpcode.Map16, n) }

func appendCount(b []byte, smallCode, code16 byte, n int) []byte {
	switch {
	case n <= maxSmall:
		return append(b, smallCode|byte(n))
	case n <= math.MaxUint16:
		return append(b, code16, byte(n>>8), byte(n))
	}
	return append(b, code16+1, byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
}

func appendExtension(b []byte, typ int8, data []byte) []byte {
	code := msgpcode.FixExt1
	for size := 1; size <= 16; size, code = 2*size, code+1 {
		if len(data) == size {
			return append(append(b, code, byte(typ)), data...)
		}
	}
	return append(append(appendHead(b, msgpcode.Ext8, uint64(len(data))), byte(typ)), data...)
}

// appendTimestamp appends the shortest of the timestamp extension's three forms.
func appendTimestamp(b []byte, t time.Time) []byte {
	var room [12]byte
	data := room[:0]
	switch sec, nsec := uint64(t.Unix()), uint64(t.Nanosecond()); {
	case sec>>32 == 0 && nsec == 0:
		data = binary.BigEndian.AppendUint32(data, uint32(sec))
	case sec>>34 == 0:
		data = binary.BigEndian.AppendUint64(data, nsec<<34|sec)
	default:
		data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(data, uint32(nsec)), sec)
	}
	return appendExtension(b, timestampType, data)
}
