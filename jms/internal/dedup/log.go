package dedup

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	digestSize = 16
	// expiryStep is how many records one Expire deletes.
	expiryStep = 1024
)

// A Digest is a fixed-size hash of an id, which may have any length.
type Digest [digestSize]byte

// DigestOf returns the Digest of an id within a scope. The scope must have no zero byte.
func DigestOf(scope, id string) Digest {
	var room [128]byte
	sum := sha256.Sum256(append(append(append(room[:0], scope...), 0), id...))
	return Digest(sum[:digestSize])
}

// A Log has the ids of one destination. Its entries are numbered in order. One record in the
// store has the entries of one commit, and never spans two pages.
type Log struct {
	set    *Set
	number uint64
	index  index

	// The entries are numbered in [head, tail). The first was added at the time oldest.
	head, tail uint64
	oldest     wire.Millis
	// unsaved has the digests of the last entries, which were all added at the time unsavedAt.
	unsaved   []byte
	unsavedAt wire.Millis
}

func (s *Set) newLog(number uint64) *Log {
	s.lastNumber = max(s.lastNumber, number)
	return &Log{set: s, number: number, index: index{seed: maphash.MakeSeed()}}
}

// Len returns the number of entries.
func (l *Log) Len() uint64 { return l.tail - l.head }

// End returns the number that the next entry will have.
func (l *Log) End() uint64 { return l.tail }

// Read yields about count entries, starting at the number from. Each call of yield has a run of
// entries that were added at the same time. from must be zero, or what an earlier Read
// returned. The digests are valid only during the call.
func (l *Log) Read(from, count uint64, yield func(at wire.Millis, digests []byte)) (next uint64) {
	l.save()
	next = max(from, l.head)
	l.scan(next, min(next+count, l.tail), func(first uint64, at wire.Millis, digests []byte) bool {
		yield(at, digests)
		next = first + uint64(len(digests)/digestSize)
		return true
	})
	return next
}

// Oldest returns when the first entry was added. The log must not be empty.
func (l *Log) Oldest() wire.Millis { return l.oldest }

// Has reports whether d was added later than the time after.
func (l *Log) Has(d Digest, after wire.Millis) bool {
	return l.index.search(d, func(page uint64) (found bool) {
		first, end := max(page*pageSize, l.head), (page+1)*pageSize
		if end >= l.tail && l.unsavedAt > after && contains(l.unsaved, d) {
			return true
		}
		l.scan(first, min(end, l.tail-uint64(len(l.unsaved)/digestSize)), func(_ uint64, at wire.Millis, digests []byte) bool {
			found = at > after && contains(digests, d)
			return !found
		})
		return found
	})
}

func contains(digests []byte, d Digest) bool {
	for other := range slices.Chunk(digests, digestSize) {
		if Digest(other) == d {
			return true
		}
	}
	return false
}

// Add appends d with the time at. That time may be before the time of an earlier entry. Has
// then still stops finding d at the right time, but Expire deletes d only with the earlier
// entry.
func (l *Log) Add(d Digest, at wire.Millis) {
	if l.tail%pageSize == 0 || at != l.unsavedAt {
		l.save()
	}
	if len(l.unsaved) == 0 {
		l.set.unsaved = append(l.set.unsaved, l)
	}
	l.unsaved, l.unsavedAt = append(l.unsaved, d[:]...), at
	l.enter(d, at)
}

func (l *Log) enter(d Digest, at wire.Millis) {
	if l.Len() == 0 {
		l.oldest = at
	}
	l.index.add(d, l.tail, l.Len())
	l.tail++
}

func (l *Log) save() {
	if s := l.set; len(l.unsaved) > 0 {
		s.value = append(schema.AppendNumbers(s.value[:0], uint64(l.unsavedAt)), l.unsaved...)
		s.txn.Set(l.key(l.tail-uint64(len(l.unsaved)/digestSize)), s.value)
		l.unsaved = l.unsaved[:0]
	}
}

// Expire deletes a limited number of the entries that were added no later than upTo.
func (l *Log) Expire(upTo wire.Millis) {
	if l.Len() == 0 || l.oldest > upTo {
		return
	}
	l.save()
	left := expiryStep
	l.scan(l.head, l.tail, func(first uint64, at wire.Millis, digests []byte) bool {
		l.oldest = at
		if at > upTo || left == 0 {
			return false
		}
		left--
		l.set.txn.Delete(l.key(first), len(digests))
		l.head = first + uint64(len(digests)/digestSize)
		return true
	})
	l.index.forget(l.head)
}

// load builds the index.
func (l *Log) load() {
	l.scan(0, schema.MaxSeq, func(first uint64, at wire.Millis, digests []byte) bool {
		if l.Len() == 0 {
			l.head, l.tail = first, first
		}
		if first != l.tail {
			l.set.txn.Fail(schema.Damaged("some ids of a dedup window are missing"))
		}
		for d := range slices.Chunk(digests, digestSize) {
			l.enter(Digest(d), at)
		}
		return true
	})
}

// scan yields the records whose first entries are numbered in [from, to).
func (l *Log) scan(from, to uint64, yield func(first uint64, at wire.Millis, digests []byte) bool) {
	if from >= to {
		return
	}
	l.set.txn.Scan(l.key(from), l.key(to), func(key, value []byte) bool {
		at, n := binary.Uvarint(value)
		if n <= 0 || n == len(value) || (len(value)-n)%digestSize != 0 {
			l.set.txn.Fail(schema.Damaged("a record of a dedup window is cut short"))
			return false
		}
		return yield(schema.KeyNumber(key, 1), wire.Millis(at), value[n:])
	})
}

func (l *Log) key(entry uint64) []byte { return schema.IDKeys.Key(l.number, entry) }
