package engine

const (
	// A slab serves messages of up to slabMessage bytes and slabFrames frames.
	slabMessage, slabFrames = 256, 4
	// Keeping one such message keeps alive at most about 4 KiB of others.
	slabBytes, slabSlices = 2 << 10, 16
)

// A slab is memory for the small messages that callers will own. One allocation serves many
// messages, each of which would otherwise take two allocations.
type slab struct {
	bytes  []byte
	slices [][]byte
}

// fitsSlab reports whether a slab serves a message of so many bytes and frames.
func fitsSlab(size, frames int) bool { return size <= slabMessage && frames <= slabFrames }

// clone returns a copy of frames, which hold at most size bytes, and fit a slab.
func (s *slab) clone(frames [][]byte, size int) [][]byte {
	if len(s.bytes) < size {
		s.bytes = make([]byte, slabBytes)
	}
	if len(s.slices) < len(frames) {
		s.slices = make([][]byte, slabSlices)
	}
	out := s.slices[:len(frames):len(frames)]
	s.slices = s.slices[len(frames):]
	for i, f := range frames {
		n := copy(s.bytes, f)
		out[i], s.bytes = s.bytes[:n:n], s.bytes[n:]
	}
	return out
}
