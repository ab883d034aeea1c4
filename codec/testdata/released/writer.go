package released

import (
	"math"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// The most that msgpack's one-byte heads can count.
const (
	maxWord     = 31
	maxSmallMap = 15
)

// A writer appends msgpack to a slice through the library's typed calls. It
// keeps the first error, so that callers check once.
type writer struct {
	enc *msgpack.Encoder
	out appender
	err error
}

// Writers are pooled because making a library encoder allocates.
var writers = sync.Pool{New: func() any { return &writer{enc: msgpack.NewEncoder(nil)} }}

func newWriter(dst []byte) *writer {
	w := writers.Get().(*writer)
	w.out = dst
	w.enc.Reset(&w.out)
	return w
}

// finish returns the output. The writer must not be used again.
func (w *writer) finish() []byte {
	out := w.out
	w.out, w.err = nil, nil
	writers.Put(w)
	return out
}

func (w *writer) check(err error) {
	if err != nil && w.err == nil {
		w.err = err
	}
}

// checkLen guards the library, which would wrap a length at 32 bits.
func (w *writer) checkLen(n int) {
	if uint64(n) > math.MaxUint32 {
		w.check(errLength)
	}
}

func (w *writer) null()             { w.check(w.enc.EncodeNil()) }
func (w *writer) bool(b bool)       { w.check(w.enc.EncodeBool(b)) }
func (w *writer) int(n int64)       { w.check(w.enc.EncodeInt(n)) }
func (w *writer) arrayHeader(n int) { w.check(w.enc.EncodeArrayLen(n)) }
func (w *writer) mapHeader(n int)   { w.check(w.enc.EncodeMapLen(n)) }

// word writes a valid string of at most maxWord bytes. Most of an envelope is
// such strings, and the library makes five calls for each.
func (w *writer) word(s string) {
	w.out = append(w.out, msgpcode.FixedStrLow|byte(len(s)))
	w.out = append(w.out, s...)
}

func (w *writer) string(s string) {
	if !validUTF8(s) {
		w.check(errUTF8)
	}
	if len(s) <= maxWord {
		w.word(s)
		return
	}
	w.checkLen(len(s))
	w.check(w.enc.EncodeString(s))
}

// bytes differs from the library's EncodeBytes, which writes nil for nil.
func (w *writer) bytes(b []byte) {
	w.checkLen(len(b))
	w.check(w.enc.EncodeBytesLen(len(b)))
	w.out = append(w.out, b...)
}

func (w *writer) value(v Value) {
	switch v.typ {
	case TypeNil:
		w.null()
	case TypeBool:
		w.bool(v.bits != 0)
	case TypeInt:
		w.int(int64(v.bits))
	case TypeUint:
		w.check(w.enc.EncodeUint(v.bits))
	case TypeFloat:
		w.check(w.enc.EncodeFloat64(math.Float64frombits(v.bits)))
	case TypeString:
		w.string(v.data)
	case TypeBytes:
		w.checkLen(len(v.data))
		w.check(w.enc.EncodeBytesLen(len(v.data)))
		w.out = append(w.out, v.data...)
	case TypeArray, TypeMap:
		w.out = append(w.out, v.data...)
	default:
		w.check(invalid("the zero Value cannot be encoded: use NilValue"))
	}
}

// An appender is the library encoder's destination.
type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}

func (a *appender) WriteByte(c byte) error {
	*a = append(*a, c)
	return nil
}
