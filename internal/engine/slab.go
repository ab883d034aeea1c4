package engine

const (
	// A slab serves messages of up to slabMessage bytes and slabFrames frames.
	slabMessage, slabFrames = 256, 4
	// Keeping one such message keeps alive at most about 4 KiB of others.
	slabBytes, slabSlices = 2 << 10, 16
)

// A slab is memory for the small messages that callers will own. It makes one
// allocation do for many messages, each of which would otherwise take two.
type slab struct {
	bytes  []byte
	slices [][]byte
}

// clone returns a copy of frames. Too much for a slab gets memory of its own.
func (s *slab) clone(frames [][]byte) [][]byte {
	size := 0
	for _, f := range frames {
		size += len(f)
	}
	if len(s.bytes) < size || s.bytes == nil {
		s.bytes = make([]byte, max(size, slabBytes))
	}
	if len(s.slices) < len(frames) {
		s.slices = make([][]byte, max(len(frames), slabSlices))
	}
	out := s.slices[:len(frames):len(frames)]
	s.slices = s.slices[len(frames):]
	for i, f := range frames {
		n := copy(s.bytes, f)
		out[i], s.bytes = s.bytes[:n:n], s.bytes[n:]
	}
	if size > slabBytes || len(frames) > slabSlices {
		*s = slab{} // or the socket and later messages would keep this one alive
	}
	return out
}
