package selector

import (
	"slices"
	"unicode/utf8"
)

// maxGapped is the longest needle of a shiftAnd. No simple search with
// wildcards is linear for needles of any length; up to this one, the state
// fits in four registers.
const maxGapped = 256

type bitset [maxGapped / 64]uint64

// A shiftAnd finds a needle that has wildcards, reading each character once.
// Bit i of its state is set if the text so far ends with the needle's first
// i+1 characters.
type shiftAnd struct {
	last  int                  // the bit that means found
	chars []rune               // the needle's, sorted and distinct, so anyChar is first
	masks []bitset             // for each of chars, the places where it fits
	ascii [utf8.RuneSelf]uint8 // indexes into masks
}

// newShiftAnd needs a needle that contains anyChar, whose mask also serves for
// every character that the needle lacks.
func newShiftAnd(needle []rune) *shiftAnd {
	a := &shiftAnd{last: len(needle) - 1, chars: slices.Compact(slices.Sorted(slices.Values(needle)))}
	a.masks = make([]bitset, len(a.chars))
	for i, r := range a.chars {
		if 0 <= r && r < utf8.RuneSelf {
			a.ascii[r] = uint8(i)
		}
		for place, want := range needle {
			if want == r || want == anyChar {
				a.masks[i][place/64] |= 1 << (place % 64)
			}
		}
	}
	return a
}

// cut returns what follows the needle's leftmost place in s.
func (a *shiftAnd) cut(s string) (rest string, ok bool) {
	var found bitset
	found[a.last/64] = 1 << (a.last % 64)
	var s0, s1, s2, s3 uint64
	for i := 0; i < len(s); {
		mask := &a.masks[0]
		if c := s[i]; c < utf8.RuneSelf {
			mask = &a.masks[a.ascii[c]]
			i++
		} else {
			r, size := utf8.DecodeRuneInString(s[i:])
			if j, ok := slices.BinarySearch(a.chars, r); ok {
				mask = &a.masks[j]
			}
			i += size
		}
		s3 = (s3<<1 | s2>>63) & mask[3]
		s2 = (s2<<1 | s1>>63) & mask[2]
		s1 = (s1<<1 | s0>>63) & mask[1]
		s0 = (s0<<1 | 1) & mask[0]
		if s0&found[0]|s1&found[1]|s2&found[2]|s3&found[3] != 0 {
			return s[i:], true
		}
	}
	return "", false
}
