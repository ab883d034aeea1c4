package store

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// maxKeptBatch is the largest buffer that a Batch keeps for its next use.
const maxKeptBatch = 1 << 20

// userSpace goes before every key of the store's user, which leaves other keys
// for the store itself.
const userSpace = 'u'

// spaced returns key as Pebble has it.
func spaced(key []byte) []byte { return slices.Concat([]byte{userSpace}, key) }

// A Batch is a list of changes to be applied as one. The zero value is empty.
// Its methods copy their arguments.
type Batch struct {
	// data is in Pebble's encoding, so that it is logged without another copy.
	data  []byte
	count uint32
}

// Set gives key a value, which is parts joined.
func (b *Batch) Set(key []byte, parts ...[]byte) {
	size := 0
	for _, p := range parts {
		size += len(p)
	}
	b.begin(pebble.InternalKeyKindSet, key, size)
	b.data = binary.AppendUvarint(b.data, uint64(size))
	for _, p := range parts {
		b.data = append(b.data, p...)
	}
}

// Delete removes key, if it is there.
func (b *Batch) Delete(key []byte) { b.begin(pebble.InternalKeyKindDelete, key, 0) }

// DeleteRange removes the keys in [from, to).
func (b *Batch) DeleteRange(from, to []byte) {
	if bytes.Compare(from, to) >= 0 {
		return
	}
	b.begin(pebble.InternalKeyKindRangeDelete, from, len(to))
	b.appendKey(to)
}

// Empty reports whether b has no changes.
func (b *Batch) Empty() bool { return b.count == 0 }

// begin appends a change up to its key, and makes room for a value.
func (b *Batch) begin(kind pebble.InternalKeyKind, key []byte, valueSize int) {
	b.data = slices.Grow(b.data, batchrepr.HeaderLen+1+2*binary.MaxVarintLen64+len(key)+valueSize)
	if b.count == 0 {
		b.data = b.data[:batchrepr.HeaderLen]
	}
	b.count++
	b.data = append(b.data, byte(kind))
	b.appendKey(key)
}

func (b *Batch) appendKey(key []byte) {
	b.data = binary.AppendUvarint(b.data, uint64(1+len(key)))
	b.data = append(append(b.data, userSpace), key...)
}

// encoded returns a batch that is not empty, with its header filled in.
func (b *Batch) encoded() []byte {
	batchrepr.SetSeqNum(b.data, 0)
	batchrepr.SetCount(b.data, b.count)
	return b.data
}

func (b *Batch) reset() {
	if cap(b.data) > maxKeptBatch {
		b.data = nil
	}
	b.data, b.count = b.data[:0], 0
}
