package schema

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// The index of a repeat and the class of its refusal are stored in one number. The low
// indexBits are the index. The bits above are the class's place in refusals, counted from one.
const indexBits = 16

var refusals = []wire.Code{wire.Invalid, wire.NotFound, wire.Denied, wire.Unroutable, wire.Rejected, wire.Overflowed}

// Progress is how far a send stream has got.
type Progress struct {
	// Last is the number of the last message that was stored, at the time At.
	Last uint64
	At   wire.Millis
	// Repeats lists, in order, the latest messages that were not stored. For a refusal, only
	// its class is kept.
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
