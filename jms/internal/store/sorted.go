package store

import (
	"bytes"
	"slices"
	"sort"
)

// pageSize is the most entries that a page of a sorted has.
const pageSize = 128

// A sorted holds keys and values in order, in pages. Queues are written and read in runs of
// neighbouring keys, so a search first tries the place where the last search ended, whereas a
// B-tree would start from its root.
//
// Invariant: no page is empty.
type sorted struct{ pages [][]entry }

// An entry has a key and then its value, in one allocation.
type entry struct {
	data    []byte
	keySize int
}

func (e *entry) key() []byte   { return e.data[:e.keySize:e.keySize] }
func (e *entry) value() []byte { return e.data[e.keySize:] }

// A place is the position of an entry. The end of a sorted is the place after its last page.
type place struct{ page, index int }

// find returns the place of the first entry whose key is not less than key, and whether
// the two are equal. Any place will do as the hint.
func (s *sorted) find(key []byte, hint place) (_ place, found bool) {
	if hint.page < len(s.pages) && hint.index < len(s.pages[hint.page]) {
		page := s.pages[hint.page]
		order := bytes.Compare(page[hint.index].key(), key)
		if order == 0 || order > 0 && hint.index > 0 && bytes.Compare(page[hint.index-1].key(), key) < 0 {
			return hint, order == 0
		}
	}
	p := sort.Search(len(s.pages), func(p int) bool {
		return bytes.Compare(s.pages[p][len(s.pages[p])-1].key(), key) >= 0
	})
	if p == len(s.pages) {
		return place{page: p}, false
	}
	page := s.pages[p]
	i := sort.Search(len(page), func(i int) bool { return bytes.Compare(page[i].key(), key) >= 0 })
	return place{p, i}, bytes.Equal(page[i].key(), key)
}

// next returns the place after an entry's.
func (s *sorted) next(at place) place {
	if at.index+1 < len(s.pages[at.page]) {
		return place{at.page, at.index + 1}
	}
	return place{page: at.page + 1}
}

// set copies a key and its value in, and returns a hint for the next key.
func (s *sorted) set(key, value []byte, hint place) place {
	e := entry{bytes.Join([][]byte{key, value}, nil), len(key)}
	at, found := s.find(key, hint)
	switch {
	case found:
		s.pages[at.page][at.index] = e
		return s.next(at)
	case len(s.pages) == 0:
		s.pages = append(s.pages, nil)
	case at.page == len(s.pages):
		at = place{at.page - 1, len(s.pages[at.page-1])}
	}
	if len(s.pages[at.page]) == pageSize {
		at = s.split(at)
	}
	s.pages[at.page] = slices.Insert(s.pages[at.page], at.index, e)
	return s.next(at)
}

// split halves the full page that at is in, and returns the new place of the same entry.
func (s *sorted) split(at place) place {
	const half = pageSize / 2
	page := s.pages[at.page]
	upper := append(make([]entry, 0, pageSize), page[half:]...)
	clear(page[half:])
	s.pages[at.page] = page[:half]
	s.pages = slices.Insert(s.pages, at.page+1, upper)
	if at.index > half {
		return place{at.page + 1, at.index - half}
	}
	return at
}

// delete removes a key, if it is there, and returns a hint for the next key.
func (s *sorted) delete(key []byte, hint place) place {
	at, found := s.find(key, hint)
	if !found {
		return at
	}
	page := s.pages[at.page]
	if at.index < len(page)/2 { // move the shorter side
		copy(page[1:], page[:at.index])
		page[0] = entry{}
		page = page[1:]
	} else {
		page = slices.Delete(page, at.index, at.index+1)
	}
	s.pages[at.page] = page
	switch {
	case len(page) == 0:
		s.pages = slices.Delete(s.pages, at.page, at.page+1)
	case at.page > 0 && len(s.pages[at.page-1])+len(page) <= pageSize/2: // merge pages that are nearly empty
		at = place{at.page - 1, len(s.pages[at.page-1]) + at.index}
		s.pages[at.page] = append(s.pages[at.page], page...)
		s.pages = slices.Delete(s.pages, at.page+1, at.page+2)
	}
	return at
}
