package store

import (
	"runtime"
	"slices"
)

// Go cannot preempt a single copy of memory, and once the garbage collector wants to start,
// the whole process waits for the copy to end. For the largest batch that takes seconds, which
// is long enough for a replica set to replace its leader. So large copies go in steps of
// copyStep bytes.
const copyStep = 1 << 20

// grow is slices.Grow for a buffer that may be very large.
func grow(data []byte, more int) []byte {
	if size := len(data) + more; size > cap(data) && size > copyStep {
		const slack = 4 << 10 // for the small records that follow a large one
		return appendInSteps(make([]byte, 0, size+len(data)/2+slack), data)
	}
	return slices.Grow(data, more)
}

// appendBytes is append for bytes that may be very many.
func appendBytes(dst, src []byte) []byte {
	if len(dst)+len(src) <= copyStep {
		return append(dst, src...)
	}
	return appendInSteps(grow(dst, len(src)), src)
}

func appendInSteps(dst, src []byte) []byte {
	for len(src) > copyStep {
		dst, src = append(dst, src[:copyStep]...), src[copyStep:]
		runtime.Gosched()
	}
	return append(dst, src...)
}
