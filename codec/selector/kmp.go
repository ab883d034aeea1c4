package selector

// maxPlain is the longest needle, in bytes, that is left to [strings.Cut]. That
// is faster on ordinary text, but on repetitive text it can compare the whole
// needle again every few bytes.
const maxPlain = 64

// A kmp finds a needle of any length in time that grows only with the text, by
// the method of Knuth, Morris and Pratt.
type kmp struct {
	needle string
	border []int // for needle[:i+1], the length of the longest proper prefix that is also a suffix
}

func newKMP(needle string) *kmp {
	k := &kmp{needle: needle, border: make([]int, len(needle))}
	for i := 1; i < len(needle); i++ {
		k.border[i] = k.advance(k.border[i-1], needle[i])
	}
	return k
}

// advance returns how many bytes of the needle are matched once c is read.
func (k *kmp) advance(matched int, c byte) int {
	for k.needle[matched] != c {
		if matched == 0 {
			return 0
		}
		matched = k.border[matched-1]
	}
	return matched + 1
}

// cut returns what follows the needle's leftmost place in s.
func (k *kmp) cut(s string) (rest string, ok bool) {
	matched := 0
	for i := range len(s) {
		matched = k.advance(matched, s[i])
		if matched == len(k.needle) {
			return s[i+1:], true
		}
	}
	return "", false
}
