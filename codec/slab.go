package codec

import "strings"

// Keeping a string keeps its slab alive, so slabs are small. Text bodies have
// slabs of their own, so that keeping an ID keeps no body.
const (
	nameSlabSize = 2 << 10
	textSlabSize = 8 << 10
)

// A slab makes one allocation do for many strings. A Builder only ever appends,
// so a string that was cut from it never changes.
type slab struct {
	b    strings.Builder
	size int
}

// cut returns data as a string. Over a quarter of the slab, it has its own memory.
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
