package codec

// Invariant: skimEntries passes only what validateMap would. It makes no call,
// which keeps its state in registers. BenchmarkUnmarshalObject measures it.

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

// skimEntries passes over up to limit entries of a map, for as long as each has
// an ASCII word as a key that is plainly new, and another or a number as its
// value. It returns how many it passed.
func (r *reader) skimEntries(seen *keySet, limit uint64) (passed uint64) {
	data, pos := r.data, r.pos
	for ; passed < limit && pos < len(data); passed++ {
		keyLen := int(data[pos] - codeWord)
		value := pos + 1 + keyLen
		if keyLen == 0 || keyLen > maxWord || value >= len(data) || value < 8 {
			break
		}
		all := orBytes(data, pos+1, value)
		end := value + int(scalarSizes[data[value]])
		if n := int(data[value] - codeWord); n <= maxWord && value+n < len(data) {
			end = value + 1 + n
			all |= orBytes(data, value+1, end)
		}
		if end == value || end > len(data) || all&highBits != 0 || !seen.addNew(pos, quickHash(keyLen, data[pos+1], data[value-1])) {
			break
		}
		pos = end
	}
	r.pos = pos
	return passed
}

// orBytes folds data[start:end] into eight bytes, by OR. end must be at least 8.
func orBytes(data []byte, start, end int) (all uint64) {
	for ; end-start > 8; start += 8 {
		all |= binary.LittleEndian.Uint64(data[start : start+8])
	}
	return all | binary.LittleEndian.Uint64(data[end-8:end])>>uint(64-8*(end-start))
}
