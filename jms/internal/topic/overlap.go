package topic

import "slices"

// Overlap reports whether some key matches both patterns. Its time is bounded
// by the product of their lengths in words.
func Overlap(a, b string) bool {
	as, bs := split(a), split(b)
	// Such patterns could share only a key that is one empty word, and no key is: the empty
	// string has no words.
	if a == oneWord && slices.Contains(bs, "") || b == oneWord && slices.Contains(as, "") {
		return false
	}

	// row[j] tells whether as[i:] overlaps bs[j:], and below does so for i+1.
	row, below := make([]bool, len(bs)+1), make([]bool, len(bs)+1)
	for i := len(as); i >= 0; i-- {
		row, below = below, row
		for j := len(bs); j >= 0; j-- {
			moreA, moreB := i < len(as), j < len(bs)
			switch {
			case moreA && as[i] == anyWords, moreB && bs[j] == anyWords:
				// The "#" ends here, or it matches the other pattern's next word.
				row[j] = moreA && below[j] || moreB && row[j+1]
			case moreA && moreB:
				row[j] = below[j+1] && (as[i] == bs[j] || as[i] == oneWord || bs[j] == oneWord)
			default:
				row[j] = !moreA && !moreB
			}
		}
	}
	return row[0]
}

// Covers reports whether pattern a matches pattern b, when b is read as a key. In that key, a
// "*" is matched only by a wildcard, and a "#" only by a "#". If Covers returns true, every key
// that matches b also matches a.
func Covers(a, b string) bool {
	as, bs := split(a), split(b)
	// row[j] tells whether as[i:] covers bs[j:], and below does so for i+1.
	row, below := make([]bool, len(bs)+1), make([]bool, len(bs)+1)
	row[len(bs)] = true
	for _, word := range slices.Backward(as) {
		row, below = below, row
		for j := len(bs); j >= 0; j-- {
			if more := j < len(bs); word == anyWords {
				row[j] = below[j] || more && row[j+1]
			} else {
				row[j] = more && below[j+1] && (word == bs[j] || word == oneWord && bs[j] != anyWords)
			}
		}
	}
	return row[0]
}
