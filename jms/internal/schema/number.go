package schema

import (
	"encoding/binary"
	"fmt"

	"github.com/skeinmq/skein/jms/internal/store"
)

// Damaged returns a [store.ErrDamaged] that says what is wrong.
func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", store.ErrDamaged, fmt.Sprintf(format, args...))
}

var errCutShort = Damaged("a record is cut short")

// AppendNumbers appends each number as a varint.
func AppendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// DecodeNumbers is the inverse of AppendNumbers. It ignores any data after the numbers.
func DecodeNumbers(data []byte, numbers ...*uint64) error {
	d := decoder{rest: data}
	for _, n := range numbers {
		*n = d.number()
	}
	return d.err
}

func oneIf(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// A decoder reads fields in order. After an error, every further field is zero.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.rest, d.err = nil, errCutShort
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) text(size uint64) string {
	if size > uint64(len(d.rest)) {
		d.rest, d.err = nil, errCutShort
		return ""
	}
	text := string(d.rest[:size])
	d.rest = d.rest[size:]
	return text
}
