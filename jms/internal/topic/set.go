package topic

import "slices"

// scanLimit is the size up to which a scan is as quick as a map.
const scanLimit = 16

// A set holds distinct values in an order that depends only on the calls made.
// Each operation takes amortized constant time.
type set[T comparable] struct {
	list  []T
	place map[T]int // each value's index in list; nil while the set is small
}

func (s *set[T]) index(v T) int {
	if s.place == nil {
		return slices.Index(s.list, v)
	}
	if i, ok := s.place[v]; ok {
		return i
	}
	return -1
}

func (s *set[T]) add(v T) {
	if s.index(v) >= 0 {
		return
	}
	s.list = append(s.list, v)
	if s.place != nil {
		s.place[v] = len(s.list) - 1
	} else {
		s.reindex()
	}
}

func (s *set[T]) remove(v T) {
	i, last := s.index(v), len(s.list)-1
	if i < 0 {
		return
	}
	s.list[i] = s.list[last]
	if s.place != nil {
		s.place[s.list[i]] = i
		delete(s.place, v)
	}
	s.list = slices.Delete(s.list, last, last+1)
	// Neither a slice nor a map gives memory back by itself.
	if len(s.list) < cap(s.list)/4 {
		s.list = slices.Clone(s.list)
		s.reindex()
	}
}

func (s *set[T]) reindex() {
	s.place = nil
	if len(s.list) > scanLimit {
		s.place = make(map[T]int, len(s.list))
		for i, v := range s.list {
			s.place[v] = i
		}
	}
}
