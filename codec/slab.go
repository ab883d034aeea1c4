package codec

import "strings"

// A string keeps its whole slab from being collected, so slabs are small. Text bodies have
// slabs of their own, so that a program that keeps an ID does not also keep bodies.
const (
	nameSlabSize = 2 << 10
	textSlabSize = 8 << 10
)

// A slab is one allocation that holds many strings. A Builder only ever appends, so a
// string that was cut from a slab never changes.
type slab struct {
	b    strings.Builder
	size int
}

// cut returns a copy of data as a string. A string larger than a quarter of the slab gets
// an allocation of its own.
func (s *slab) cut(data []byte) string {
	if len(data) > s.size/4 || len(data) == 0 {
		return string(data)
	}
	if s.b.Cap()-s.b.Len() < len(data) {
		s.b.Reset()
		s.b.Grow(s.size)
	}
	start := s.b.Len()
	s.b.Write(data)
	return s.b.String()[start:]
}
