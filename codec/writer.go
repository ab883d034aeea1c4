package codec

import (
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A writer appends msgpack to a slice, and checks it. It keeps the first error,
// so that callers check once.
type writer struct {
	out []byte
	err error

	headers int // entries of the header so far
	lastKey int // the offset of the header being written, or 0
}

func (w *writer) check(err error) {
	if err == nil || w.err != nil {
		return
	}
	w.err = err
	if w.lastKey > 0 {
		r := reader{data: w.out, pos: w.lastKey}
		w.err = at("."+string(r.nextValid().data), err)
	}
}

func (w *writer) bool(b bool) { w.out = appendBool(w.out, b) }

func (w *writer) int(n int64) { w.out = appendInt(w.out, n) }

// string writes s. A short ASCII string is checked and copied with the same few loads.
func (w *writer) string(s string) {
	start, n := len(w.out), len(s)
	if n > maxWord || cap(w.out)-start <= maxWord {
		w.anyString(s)
		return
	}
	src, dst := []byte(s), (*[1 + maxWord]byte)(w.out[start:start+1+maxWord])
	var all uint64
	switch le := binary.LittleEndian; {
	case n > 16:
		a, b, c, d := le.Uint64(src), le.Uint64(src[8:]), le.Uint64(src[n-16:]), le.Uint64(src[n-8:])
		le.PutUint64(dst[1:], a)
		le.PutUint64(dst[9:], b)
		le.PutUint64(dst[n-15:], c)
		le.PutUint64(dst[n-7:], d)
		all = a | b | c | d
	case n >= 8:
		a, b := le.Uint64(src), le.Uint64(src[n-8:])
		le.PutUint64(dst[1:], a)
		le.PutUint64(dst[n-7:], b)
		all = a | b
	case n >= 4:
		a, b := le.Uint32(src), le.Uint32(src[n-4:])
		le.PutUint32(dst[1:], a)
		le.PutUint32(dst[n-3:], b)
		all = uint64(a | b)
	case n > 0:
		a, b, c := src[0], src[n>>1], src[n-1]
		dst[1], dst[1+n>>1], dst[n] = a, b, c
		all = uint64(a | b | c)
	}
	if all&highBits != 0 {
		w.anyString(s)
		return
	}
	dst[0] = codeWord | byte(n)
	w.out = w.out[:start+1+n]
}

func (w *writer) anyString(s string) {
	if err := checkString(s); err != nil {
		w.check(err)
		return
	}
	w.out = append(appendStringHead(w.out, len(s)), s...)
}

func (w *writer) value(v *Value) {
	switch v.typ {
	case TypeString:
		w.string(v.data)
	case TypeInt:
		w.int(int64(v.bits))
	case TypeBool:
		w.bool(v.bits != 0)
	case TypeFloat:
		w.out = appendFloat64(w.out, math.Float64frombits(v.bits))
	case TypeBytes:
		w.check(checkLength(len(v.data)))
		w.out = append(appendHead(w.out, msgpcode.Bin8, uint64(len(v.data))), v.data...)
	case TypeUint:
		w.out = appendUint(w.out, v.bits)
	case TypeNil:
		w.out = append(w.out, codeNil)
	case TypeArray, TypeMap:
		w.out = append(w.out, v.data...)
	default:
		w.check(invalid("the zero Value cannot be encoded: use NilValue"))
	}
}

// openMap starts a map whose number of entries is not known yet.
func (w *writer) openMap() (start int) {
	w.out = append(w.out, codeSmallMap)
	return len(w.out) - 1
}

func (w *writer) closeMap(start, entries int) {
	if entries <= maxSmall {
		w.out[start] |= byte(entries)
	} else {
		w.widenMap(start, entries)
	}
}

func (w *writer) widenMap(start, entries int) {
	var head [5]byte
	w.out = slices.Replace(w.out, start, start+1, appendMapHead(head[:0], entries)...)
}

func checkLength(n int) error {
	if uint64(n) > math.MaxUint32 {
		return errLength
	}
	return nil
}

func checkString(s string) error {
	if err := checkLength(len(s)); err != nil || utf8.ValidString(s) {
		return err
	}
	return errUTF8
}
