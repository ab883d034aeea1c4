package codec

// This file is a fast path of validateMap, for short ASCII keys and values.
//
// Invariant: validateShortEntries accepts only what the general code in validateMap would.
// It calls no function that is not inlined, which keeps its state in registers.
// BenchmarkUnmarshalObject measures it.

import "encoding/binary"

// scalarSizes gives the size of a value that needs no check, by its first byte, or 0.
var scalarSizes = func() (sizes [256]uint8) {
	for code, f := range forms {
		switch f.typ {
		case TypeNil, TypeBool, TypeInt, TypeUint, TypeFloat:
			sizes[code] = 1 + f.width
		}
	}
	return sizes
}()

// validateShortEntries validates and skips up to limit entries of a map, and returns how
// many. It stops at the first entry that needs the general code: the key must be short
// ASCII whose quickHash is new, and the value must be a short ASCII string or a scalar of
// fixed size.
func (r *reader) validateShortEntries(seen *keySet, limit uint64) (passed uint64) {
	rest := r.data[r.pos:]
	for ; passed < limit && len(rest) > 0; passed++ {
		value := 1 + int(rest[0]-codeWord) // the offset after the key
		if value < 2 || value > 17 || value >= len(rest) {
			break
		}
		key := rest[1:value]
		first, last := ends(key)
		all, hash := first|last, quickHash(len(key), key[0], key[len(key)-1])

		end := value + int(scalarSizes[rest[value]])
		if n := int(rest[value] - codeWord); n <= maxWord && value+n < len(rest) {
			end = value + 1 + n
			text := rest[value+1 : end]
			first, last = ends(text)
			all |= first | last
			if len(text) > 16 {
				all |= binary.LittleEndian.Uint64(text[8:]) | binary.LittleEndian.Uint64(text[len(text)-16:])
			}
		}
		if end == value || end > len(rest) || all&highBits != 0 || !seen.addNew(len(r.data)-len(rest), hash) {
			break
		}
		rest = rest[end:]
	}
	r.pos = len(r.data) - len(rest)
	return passed
}
