package codec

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
	_     uint8 // a power of two is quicker to index
}

var forms = func() (f [256]form) {
	for i := range uint8(128) {
		f[i] = form{typ: TypeInt, fixed: i}
	}
	for i := range uint8(32) {
		f[msgpcode.FixedStrLow+i] = form{typ: TypeString, fixed: i}
		f[msgpcode.NegFixedNumLow+i] = form{typ: TypeInt, fixed: msgpcode.NegFixedNumLow + i}
	}
	for i := range uint8(16) {
		f[msgpcode.FixedMapLow+i] = form{typ: TypeMap, fixed: i}
		f[msgpcode.FixedArrayLow+i] = form{typ: TypeArray, fixed: i}
	}
	// In each family, the next code doubles the size.
	for i := range uint8(5) {
		f[msgpcode.FixExt1+i] = form{typ: typeExtension, fixed: 1 << i}
	}
	for i := range uint8(4) {
		f[msgpcode.Uint8+i] = form{typ: TypeUint, width: 1 << i}
		f[msgpcode.Int8+i] = form{typ: TypeInt, width: 1 << i}
	}
	for i := range uint8(3) {
		f[msgpcode.Str8+i] = form{typ: TypeString, width: 1 << i}
		f[msgpcode.Bin8+i] = form{typ: TypeBytes, width: 1 << i}
		f[msgpcode.Ext8+i] = form{typ: typeExtension, width: 1 << i}
	}
	for i := range uint8(2) {
		f[msgpcode.False+i] = form{typ: TypeBool, fixed: i}
		f[msgpcode.Float+i] = form{typ: TypeFloat, width: 4 << i}
		f[msgpcode.Array16+i] = form{typ: TypeArray, width: 2 << i}
		f[msgpcode.Map16+i] = form{typ: TypeMap, width: 2 << i}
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
	data, pos := r.data, r.pos
	if uint(pos) >= uint(len(data)) {
		return 0, 0, errTruncated
	}
	f := forms[data[pos]]
	n, end := uint64(f.fixed), pos+1+int(f.width)
	switch {
	case f.width == 0:
	case end > len(data):
		return 0, 0, errTruncated
	case end >= 8: // the number is the end of the eight bytes that end with it
		n = binary.BigEndian.Uint64(data[end-8:end]) & (math.MaxUint64 >> ((64 - 8*f.width) & 63))
	default:
		for _, b := range data[pos+1 : end] {
			n = n<<8 | uint64(b)
		}
	}
	r.pos = end

	switch left := uint64(len(data) - end); f.typ {
	case TypeString, TypeBytes, TypeArray, TypeMap:
		if n > left {
			return 0, 0, errTruncated
		}
	case typeExtension:
		n++
		if n > left { // the length leaves out the byte of type
			return 0, 0, errTruncated
		}
	case TypeInt:
		shift := (64 - 8*max(f.width, 1)) & 63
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

// word reads a string of at most maxWord bytes, if such a string comes next. Most of an
// envelope is such strings, and word is small enough to inline.
func (r *reader) word() (data []byte, ok bool) {
	if data, pos := r.data, r.pos; uint(pos) < uint(len(data)) {
		if n := data[pos] - codeWord; n <= maxWord && pos+int(n) < len(data) {
			r.pos = pos + 1 + int(n)
			return data[pos+1 : r.pos], true
		}
	}
	return nil, false
}

// skip passes over run, if that is what comes next.
func (r *reader) skip(run []byte) bool {
	if end := r.pos + len(run); end <= len(r.data) && string(r.data[r.pos:end]) == string(run) {
		r.pos = end
		return true
	}
	return false
}

// peek returns the type of the next value, or TypeMissing. It gives TypeUint for
// any integer in an unsigned encoding.
func (r *reader) peek() Type {
	if uint(r.pos) < uint(len(r.data)) {
		return forms[r.data[r.pos]].typ
	}
	return TypeMissing
}

// take returns the data whose length head gave.
func (r *reader) take(n uint64) []byte {
	start := r.pos
	r.pos += int(n)
	return r.data[start:r.pos]
}

// token returns the whole token whose type and number or length head has just returned.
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

// skipContents passes over whatever is inside t, in valid data, and counts it.
func (r *reader) skipContents(t token) (values int) {
	for left := t.children(); left > 0; left-- {
		left += r.nextValid().children()
		values++
	}
	return values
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

// isMap reports whether a value starts a map. An empty array stands for an empty
// map, since Lua and PHP have one type for both.
func isMap(typ Type, n uint64) bool { return typ == TypeMap || typ == TypeArray && n == 0 }

// whole turns a float that is exactly an integer into that integer, for the sake of
// languages that have only one type of number. It returns any other token unchanged.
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

// timestampType is the extension type of msgpack's timestamps.
const timestampType = -1

// maxSeconds bounds a timestamp: time.Time counts seconds from the year 1, and
// would wrap past this.
const maxSeconds = math.MaxInt64 - 62_135_596_800

func (t token) isTime() bool { return t.typ == typeExtension && int8(t.bits) == timestampType }

// time decodes msgpack's timestamp extension.
func (t token) time() (time.Time, error) {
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
