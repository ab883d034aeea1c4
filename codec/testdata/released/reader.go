package released

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A token is a scalar, or the head of an array or map. It keeps no trace of
// which of msgpack's encodings the writer chose.
type token struct {
	typ  Type
	bits uint64 // a bool, a number, a count of elements or entries, or an extension's type
	data []byte // of a string, bytes or an extension; part of the input
}

// A reader splits msgpack into tokens. It never allocates, and never looks
// past the end of data.
type reader struct {
	data   []byte
	pos    int
	nested int // values announced by the arrays and maps entered so far
}

// A form describes the tokens that start with one byte.
type form struct {
	typ   Type  // TypeMissing for the one byte that msgpack leaves unused
	width uint8 // bytes in the number or length that follows
	fixed uint8 // the number or length, if width is 0
}

var forms = func() (f [256]form) {
	for i := range uint8(128) {
		f[i] = form{TypeInt, 0, i}
	}
	for i := range uint8(32) {
		f[msgpcode.FixedStrLow+i] = form{TypeString, 0, i}
		f[msgpcode.NegFixedNumLow+i] = form{TypeInt, 0, msgpcode.NegFixedNumLow + i}
	}
	for i := range uint8(16) {
		f[msgpcode.FixedMapLow+i] = form{TypeMap, 0, i}
		f[msgpcode.FixedArrayLow+i] = form{TypeArray, 0, i}
	}
	// In each family, the next code doubles the size.
	for i := range uint8(5) {
		f[msgpcode.FixExt1+i] = form{typeExtension, 0, 1 << i}
	}
	for i := range uint8(4) {
		f[msgpcode.Uint8+i] = form{TypeUint, 1 << i, 0}
		f[msgpcode.Int8+i] = form{TypeInt, 1 << i, 0}
	}
	for i := range uint8(3) {
		f[msgpcode.Str8+i] = form{TypeString, 1 << i, 0}
		f[msgpcode.Bin8+i] = form{TypeBytes, 1 << i, 0}
		f[msgpcode.Ext8+i] = form{typeExtension, 1 << i, 0}
	}
	for i := range uint8(2) {
		f[msgpcode.False+i] = form{TypeBool, 0, i}
		f[msgpcode.Float+i] = form{TypeFloat, 4 << i, 0}
		f[msgpcode.Array16+i] = form{TypeArray, 2 << i, 0}
		f[msgpcode.Map16+i] = form{TypeMap, 2 << i, 0}
	}
	f[msgpcode.Nil] = form{typ: TypeNil}
	return f
}()

// head reads a value's type and its number or length. A length is never more
// than the bytes left. The caller must take the data that follows, if any.
//
// Unmarshal calls head directly: a token is too big for registers, and copying
// tokens about would be a large part of its time.
func (r *reader) head() (Type, uint64, error) {
	rest := r.data[r.pos:]
	if len(rest) == 0 {
		return 0, 0, errTruncated
	}
	f := &forms[rest[0]]
	size := 1 + int(f.width)
	if size > len(rest) {
		return 0, 0, errTruncated
	}
	n := uint64(f.fixed)
	for _, b := range rest[1:size] {
		n = n<<8 | uint64(b)
	}
	r.pos += size

	switch left := uint64(len(rest) - size); f.typ {
	case TypeString, TypeBytes, TypeArray, TypeMap:
		if n > left {
			return 0, 0, errTruncated
		}
	case typeExtension:
		if n++; n > left { // the length leaves out the byte of type
			return 0, 0, errTruncated
		}
	case TypeInt:
		shift := 64 - 8*max(f.width, 1)
		n = uint64(int64(n<<shift) >> shift)
	case TypeUint:
		if n <= math.MaxInt64 {
			return TypeInt, n, nil
		}
	case TypeFloat:
		if f.width == 4 {
			n = math.Float64bits(float64(math.Float32frombits(uint32(n))))
		}
	case TypeMissing:
		return 0, 0, errUnusedByte
	}
	return f.typ, n, nil
}

// take returns the data whose length head gave.
func (r *reader) take(n uint64) []byte {
	start := r.pos
	r.pos += int(n)
	return r.data[start:r.pos]
}

// token completes what head began.
func (r *reader) token(typ Type, n uint64) token {
	switch typ {
	case TypeString, TypeBytes:
		return token{typ: typ, data: r.take(n)}
	case typeExtension:
		data := r.take(n)
		return token{typ: typ, bits: uint64(data[0]), data: data[1:]}
	}
	return token{typ: typ, bits: n}
}

func (r *reader) next() (token, error) {
	typ, n, err := r.head()
	return r.token(typ, n), err
}

// nextValid is next for data that has passed validate.
func (r *reader) nextValid() token {
	t, _ := r.next()
	return t
}

// skipContents passes over whatever is inside t, in valid data.
func (r *reader) skipContents(t token) {
	for left := t.children(); left > 0; left-- {
		left += r.nextValid().children()
	}
}

// len returns the number of an array's elements or of a map's entries.
func (t token) len() int { return int(t.bits) }

// children returns the number of values directly inside t.
func (t token) children() uint64 {
	switch t.typ {
	case TypeArray:
		return t.bits
	case TypeMap:
		return 2 * t.bits
	}
	return 0
}

// whole turns a float that is exactly an integer into that integer, for the
// sake of languages that have one type of number. It leaves other tokens be.
func (t token) whole() token {
	f := math.Float64frombits(t.bits)
	switch {
	case t.typ != TypeFloat || f != math.Trunc(f) || f < -1<<63 || f >= 1<<64:
		return t
	case f >= 1<<63:
		return token{typ: TypeUint, bits: uint64(f)}
	}
	return token{typ: TypeInt, bits: uint64(int64(f))}
}

// String describes t in an error, safely for a log.
func (t token) String() string {
	switch t.typ {
	case TypeString:
		return fmt.Sprintf("string %.40q", t.data)
	case TypeBool, TypeInt, TypeUint, TypeFloat:
		s, _ := Value{typ: t.typ, bits: t.bits}.AsString()
		return t.typ.String() + " " + s
	}
	return t.typ.String()
}

func (t token) isTime() bool { return t.typ == typeExtension && int8(t.bits) == -1 }

// time decodes msgpack's timestamp extension.
func (t token) time() (time.Time, error) {
	// time.Time counts seconds from the year 1, and would wrap past this.
	const maxSeconds = math.MaxInt64 - 62_135_596_800

	var sec, nsec int64
	switch len(t.data) {
	case 4:
		sec = int64(binary.BigEndian.Uint32(t.data))
	case 8:
		n := binary.BigEndian.Uint64(t.data)
		sec, nsec = int64(n&(1<<34-1)), int64(n>>34)
	case 12:
		sec, nsec = int64(binary.BigEndian.Uint64(t.data[4:])), int64(binary.BigEndian.Uint32(t.data))
	default:
		return time.Time{}, invalid("a timestamp has 4, 8 or 12 bytes, not %d", len(t.data))
	}
	if nsec >= 1e9 || sec > maxSeconds {
		return time.Time{}, invalid("a timestamp of %d s and %d ns is out of range", sec, nsec)
	}
	return time.Unix(sec, nsec).UTC(), nil
}
