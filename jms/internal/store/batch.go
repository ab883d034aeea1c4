package store

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// maxKeptBatch is the largest buffer that a Batch keeps for its next use. A sender's
// full window of small messages fits in it.
const maxKeptBatch = 2 << 20

// userSpace is put before every key of the store's user. That leaves all other keys for the
// store itself.
const userSpace = 'u'

// appendSpaced appends key in the form in which Pebble stores it, after userSpace.
func appendSpaced(dst, key []byte) []byte { return append(append(dst, userSpace), key...) }

// A Batch is a list of changes to be applied as one. The zero value is empty.
// Its methods copy their arguments.
type Batch struct {
	// data is in Pebble's encoding, so that it is logged without another copy.
	data  []byte
	count uint32
	freed uint64 // bytes that the deletions have made garbage
}

// A change sets a key to a value, or deletes it.
type change struct {
	key, value []byte
	deleted    bool
}

// Set gives key a value.
func (b *Batch) Set(key, value []byte) {
	b.begin(pebble.InternalKeyKindSet, key, len(value))
	b.data = appendBytes(binary.AppendUvarint(b.data, uint64(len(value))), value)
}

// Delete removes key, if it is there. Size is the approximate size of the key's value. The
// store adds these sizes up, to know when space is worth reclaiming.
func (b *Batch) Delete(key []byte, size int) {
	b.begin(pebble.InternalKeyKindDelete, key, 0)
	b.freed += uint64(len(key) + size)
}

// Empty reports whether b has no changes.
func (b *Batch) Empty() bool { return b.count == 0 }

// Clone returns a copy of b.
func (b *Batch) Clone() *Batch { return &Batch{slices.Clone(b.data), b.count, b.freed} }

// append adds the changes of another batch. Neither batch may be empty.
func (b *Batch) append(other *Batch) {
	b.data = appendBytes(b.data, other.data[batchrepr.HeaderLen:])
	b.count += other.count
	b.freed += other.freed
}

// begin appends a change up to its key, and makes room for a value.
func (b *Batch) begin(kind pebble.InternalKeyKind, key []byte, valueSize int) {
	b.data = grow(b.data, batchrepr.HeaderLen+2+2*binary.MaxVarintLen64+len(key)+valueSize)
	if b.count == 0 {
		b.data = b.data[:batchrepr.HeaderLen]
	}
	b.count++
	b.data = binary.AppendUvarint(append(b.data, byte(kind)), uint64(1+len(key)))
	b.data = appendSpaced(b.data, key)
}

// changes yields the changes that were made after b.data had the length since. Their bytes
// stay valid until b is applied.
func (b *Batch) changes(since int) iter.Seq[change] {
	return func(yield func(change) bool) {
		if b.Empty() {
			return
		}
		for r := batchrepr.Reader(b.data[max(since, batchrepr.HeaderLen):]); ; {
			kind, key, value, ok, _ := r.Next() // Set and Delete write nothing malformed
			if !ok || !yield(change{key[1:], value, kind == pebble.InternalKeyKindDelete}) {
				return
			}
		}
	}
}

// encoded returns b in Pebble's encoding, with its header filled in. The batch must not be
// empty.
func (b *Batch) encoded() []byte {
	batchrepr.SetSeqNum(b.data, 0)
	batchrepr.SetCount(b.data, b.count)
	return b.data
}

func (b *Batch) reset() {
	if cap(b.data) > maxKeptBatch {
		b.data = nil
	}
	*b = Batch{data: b.data[:0]}
}
