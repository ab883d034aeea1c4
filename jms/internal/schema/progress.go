package schema

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A repeat's index and its refusal share a number. Above indexBits is the place of the
// refusal's class in refusals, counted from one.
const indexBits = 16

var refusals = []wire.Code{wire.Invalid, wire.NotFound, wire.Denied, wire.Unroutable, wire.Rejected, wire.Overflowed}

// Progress is how far a stream of sends has got.
type Progress struct {
	// Last is the number of the last message that was stored, at the time At.
	Last uint64
	At   wire.Millis
	// Repeats are its last few messages that were not stored, in order. Of a refusal
	// only the class is kept.
	Repeats []wire.Repeat
}

// Append appends the encoding of p.
func (p *Progress) Append(dst []byte) []byte {
	dst = AppendNumbers(dst, p.Last, uint64(p.At))
	for _, r := range p.Repeats {
		index := uint64(r.Index)
		if r.Refusal != nil {
			index |= uint64(1+max(0, slices.Index(refusals, r.Refusal.Code))) << indexBits
		}
		dst = AppendNumbers(dst, p.Last-r.Seq, index)
	}
	return dst
}

// Decode reads data into p.
func (p *Progress) Decode(data []byte) error {
	d := decoder{rest: data}
	*p = Progress{Last: d.number(), At: wire.Millis(d.number())}
	for len(d.rest) > 0 {
		r, index := wire.Repeat{Seq: p.Last - d.number()}, d.number()
		r.Index = int(index % (1 << indexBits))
		if class := index >> indexBits; class > 0 {
			code := refusals[min(class, uint64(len(refusals)))-1]
			r.Refusal = code.Errorf("the message was refused: %s", code)
		}
		p.Repeats = append(p.Repeats, r)
	}
	return d.err
}
