package store

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
)

// A Layer is a batch that can be read before it is applied. It is safe for use by many
// goroutines.
type Layer struct {
	spans []*span // one for each kind of key, so that a read has few to look at
}

// A span has a layer's changes to the keys of one kind. Most reads are of keys outside the
// range from low to high, so the changes are sorted only when a read needs them.
type span struct {
	parts     [][]byte // of the portable encoding, in order
	low, high []byte
	once      sync.Once
	changes   []change // the last of each key
}

// NewLayer returns a Layer of data that MovePortable has returned. The Layer keeps data.
func NewLayer(data []byte) *Layer {
	var l Layer
	var s *span
	_, n := binary.Uvarint(data)
	for data = data[n:]; len(data) > 0; {
		c, rest, _ := cutChange(data)
		if s == nil || c.key[0] != s.low[0] {
			s = l.spanFor(c.key)
			s.parts = append(s.parts, data[:0])
		}
		if bytes.Compare(c.key, s.high) > 0 {
			s.high = c.key
		} else if bytes.Compare(c.key, s.low) < 0 {
			s.low = c.key
		}
		part := &s.parts[len(s.parts)-1]
		*part, data = (*part)[:len(*part)+len(data)-len(rest)], rest
	}
	return &l
}

// spanFor returns the span for a key's kind, and adds the span if there is none.
func (l *Layer) spanFor(key []byte) *span {
	for _, s := range l.spans {
		if s.low[0] == key[0] {
			return s
		}
	}
	s := &span{low: key, high: key}
	l.spans = append(l.spans, s)
	return s
}

// from returns the span's changes, in order, from a key on.
func (s *span) from(key []byte) []change {
	s.once.Do(s.sort)
	i, _ := slices.BinarySearchFunc(s.changes, key, func(c change, key []byte) int { return bytes.Compare(c.key, key) })
	return s.changes[i:]
}

func (s *span) sort() {
	var all []change
	for _, data := range s.parts {
		for len(data) > 0 {
			var c change
			c, data, _ = cutChange(data)
			all = append(all, c)
		}
	}
	slices.SortStableFunc(all, func(a, b change) int { return bytes.Compare(a.key, b.key) })
	s.changes = all[:0]
	for i, c := range all {
		if i == len(all)-1 || !bytes.Equal(c.key, all[i+1].key) {
			s.changes = append(s.changes, c)
		}
	}
}

// Overlay returns a Reader of base with layers on top, the newest last. It does no harm
// if the first layers are applied to base meanwhile. Closing it closes base.
func Overlay(base Reader, layers []*Layer) Reader {
	if len(layers) == 0 {
		return base
	}
	o := overlay{Reader: base}
	for _, l := range slices.Backward(layers) {
		o.spans = append(o.spans, l.spans...)
	}
	return o
}

type overlay struct {
	Reader
	spans []*span // the newest first
}

func (o overlay) Get(key []byte) ([]byte, bool, error) {
	for _, s := range o.spans {
		if key[0] != s.low[0] || bytes.Compare(key, s.low) < 0 || bytes.Compare(key, s.high) > 0 {
			continue
		}
		if c := s.from(key)[0]; bytes.Equal(c.key, key) {
			return c.value, !c.deleted, nil
		}
	}
	return o.Reader.Get(key)
}

func (o overlay) Scan(from, to []byte, yield func(key, value []byte) bool) error {
	var runs mergedRuns
	for _, s := range o.spans {
		if bytes.Compare(from, s.high) <= 0 && bytes.Compare(to, s.low) > 0 {
			runs = append(runs, s.from(from))
		}
	}
	if len(runs) == 0 {
		return o.Reader.Scan(from, to, yield)
	}
	return scanChanged(o.Reader, from, to, func() (change, bool) {
		c, ok := runs.next()
		return c, ok && bytes.Compare(c.key, to) < 0
	}, yield)
}

// mergedRuns are sorted changes, the newest run first.
type mergedRuns [][]change

// next removes and returns the newest change to the lowest key. It discards the older changes
// to that key.
func (runs mergedRuns) next() (lowest change, ok bool) {
	for _, run := range runs {
		if len(run) > 0 && (!ok || bytes.Compare(run[0].key, lowest.key) < 0) {
			lowest, ok = run[0], true
		}
	}
	for i, run := range runs {
		if len(run) > 0 && bytes.Equal(run[0].key, lowest.key) {
			runs[i] = run[1:]
		}
	}
	return lowest, ok
}

// scanChanged is r.Scan as if some changes had been applied. The function next returns those
// changes in order of key.
func scanChanged(r Reader, from, to []byte, next func() (change, bool), yield func(key, value []byte) bool) error {
	going := true
	c, more := next()
	yieldChange := func() {
		if !c.deleted {
			going = yield(c.key, c.value)
		}
		c, more = next()
	}
	err := r.Scan(from, to, func(key, value []byte) bool {
		for going && more && bytes.Compare(c.key, key) <= 0 {
			replaces := bytes.Equal(c.key, key)
			yieldChange()
			if replaces {
				return going
			}
		}
		going = going && yield(key, value)
		return going
	})
	for err == nil && going && more {
		yieldChange()
	}
	return err
}
