package store

import (
	"bytes"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

// A diskReader is a Reader of Pebble.
type diskReader struct {
	disk *disk
	// lookups are the iterators that serve Get. There is one for each of BulkKinds, after the
	// first, which is for all other keys. An iterator stays in the block of its last key,
	// whereas Pebble's own Get would search every level again.
	lookups [1 + len(BulkKinds)]*pebble.Iterator
	limit   []byte
}

func (d *disk) NewReader() (Reader, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	return &diskReader{disk: d}, nil
}

func (r *diskReader) Get(key []byte) (value []byte, found bool, err error) {
	it, err := r.lookupFor(key[0])
	if err != nil {
		return nil, false, r.disk.check(err)
	}
	found = r.find(it, key)
	if found {
		value, err = it.ValueAndErr()
	} else {
		err = it.Error()
	}
	if err := r.disk.check(err); err != nil {
		return nil, false, err
	}
	return value, found, nil
}

func (r *diskReader) lookupFor(kind byte) (_ *pebble.Iterator, err error) {
	i := 1 + strings.IndexByte(BulkKinds, kind)
	if r.lookups[i] == nil {
		options := pebble.IterOptions{UseL6Filters: kind == ScatteredKind}
		if i > 0 { // so that it opens no table of another kind
			options.LowerBound, options.UpperBound = []byte{userSpace, kind}, []byte{userSpace, kind + 1}
		}
		r.lookups[i], err = r.disk.db.NewIter(&options)
	}
	return r.lookups[i], err
}

// find reports whether key is there, and if so leaves the iterator on it.
func (r *diskReader) find(it *pebble.Iterator, key []byte) bool {
	// The limit is the next possible key, so no step walks over deleted keys beyond it.
	r.limit = append(appendSpaced(r.limit[:0], key), 0)
	target := r.limit[:len(r.limit)-1]
	if key[0] == ScatteredKind {
		return it.SeekPrefixGE(target) // which asks the tables' filters. A key is its own prefix.
	}
	arrived := func(state pebble.IterValidityState) bool {
		return state == pebble.IterValid && bytes.Equal(it.Key(), target)
	}
	// A step costs a fraction of a seek. So try a step if the key differs from the last key
	// only in its final byte: few keys, deleted or not, can then lie between the two.
	if it.Valid() && isJustAfter(it.Key(), target) && arrived(it.NextWithLimit(r.limit)) {
		return true
	}
	return arrived(it.SeekGEWithLimit(target, r.limit))
}

func isJustAfter(last, key []byte) bool {
	end := len(key) - 1
	return len(last) == len(key) && last[end] < key[end] && bytes.Equal(last[:end], key[:end])
}

func (r *diskReader) Scan(from, to []byte, yield func(key, value []byte) bool) (err error) {
	if bytes.Compare(from, to) >= 0 {
		return nil
	}
	d := r.disk
	it, err := d.db.NewIter(&pebble.IterOptions{LowerBound: appendSpaced(nil, from), UpperBound: appendSpaced(nil, to)})
	if err != nil {
		return d.check(err)
	}
	defer func() { err = d.check(it.Close()) }()
	for ok := it.First(); ok; ok = it.Next() {
		value, err := it.ValueAndErr()
		if d.check(err) != nil || !yield(it.Key()[1:], value) {
			break
		}
	}
	return nil
}

func (r *diskReader) Close() (err error) {
	defer r.disk.users.Done()
	for _, it := range r.lookups {
		if it != nil {
			err = errors.Join(err, it.Close())
		}
	}
	return r.disk.check(err)
}
