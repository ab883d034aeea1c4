package store

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"
)

// A diskReader is a Reader of Pebble.
type diskReader struct {
	disk *disk
	// lookup serves every Get. An iterator stays in the block of the last key,
	// where Pebble's own Get would search every level again.
	lookup *pebble.Iterator
	limit  []byte
}

func (d *disk) NewReader() (Reader, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	return &diskReader{disk: d}, nil
}

func (r *diskReader) Get(key []byte) (value []byte, found bool, err error) {
	if r.lookup == nil {
		if r.lookup, err = r.disk.db.NewIter(nil); err != nil {
			return nil, false, r.disk.check(err)
		}
	}
	found = r.find(key)
	if found {
		value, err = r.lookup.ValueAndErr()
	} else {
		err = r.lookup.Error()
	}
	if err := r.disk.check(err); err != nil {
		return nil, false, err
	}
	return value, found, nil
}

// find reports whether key is there, and if so leaves r.lookup on it.
func (r *diskReader) find(key []byte) bool {
	// The limit is the next possible key, so no step walks over deleted keys beyond it.
	r.limit = append(appendSpaced(r.limit[:0], key), 0)
	it, target := r.lookup, r.limit[:len(r.limit)-1]
	arrived := func(state pebble.IterValidityState) bool {
		return state == pebble.IterValid && bytes.Equal(it.Key(), target)
	}
	// A step costs a fraction of a seek. It is tried for a key that differs from the
	// last only in its end, and so has few keys between, deleted or not.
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
	if r.lookup != nil {
		err = r.lookup.Close()
	}
	return r.disk.check(err)
}
