package selector

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// These are not valid runes, so no character of a selector equals them.
const (
	noEscape rune = -1
	anyChar  rune = -2 // an unescaped _
)

// A likePattern is a pattern of LIKE, cut at each %. Every piece has a fixed
// number of characters, so the leftmost place for one is always as good as any
// other, and matching never goes back.
type likePattern struct {
	head   []rune // anchored at the start
	open   bool   // whether there is a %; if not, head is the whole pattern
	middle []piece
	tail   []rune // anchored at the end
}

// A piece is the part of a pattern between two %. A _ next to a % only skips a character,
// so before and after count the _ at the piece's ends, and the search is for the rest.
type piece struct {
	before, after int
	text          string    // what to find, if it has no _
	long          *kmp      // finds text, if that is longer than maxPlain
	gapped        *shiftAnd // what to find, if it has a _
}

func compileLike(source string, escape rune) (*likePattern, error) {
	parts, err := splitLike(source, escape)
	if err != nil {
		return nil, err
	}
	last := len(parts) - 1
	p := &likePattern{head: parts[0], open: last > 0}
	if !p.open {
		return p, nil
	}
	p.tail = parts[last]
	for _, part := range parts[1:last] {
		var c piece
		for ; len(part) > 0 && part[0] == anyChar; part = part[1:] {
			c.before++
		}
		for ; len(part) > 0 && part[len(part)-1] == anyChar; part = part[:len(part)-1] {
			c.after++
		}
		switch {
		case !slices.Contains(part, anyChar):
			c.text = string(part)
			if len(c.text) > maxPlain {
				c.long = newKMP(c.text)
			}
		case len(part) > maxGapped:
			return nil, fmt.Errorf("between two %%, a stretch with _ inside has %d characters, and the limit is %d", len(part), maxGapped)
		default:
			c.gapped = newShiftAnd(part)
		}
		if c != (piece{}) {
			p.middle = append(p.middle, c)
		}
	}
	return p, nil
}

// splitLike cuts source at each %, and resolves its escapes.
func splitLike(source string, escape rune) ([][]rune, error) {
	var parts [][]rune
	var part []rune
	escaped := false
	for _, r := range source {
		switch {
		case escaped && r != '%' && r != '_' && r != escape:
			return nil, fmt.Errorf("the escape character must come before %%, _ or itself, not %q", string(r))
		case escaped:
			part, escaped = append(part, r), false
		case r == escape:
			escaped = true
		case r == '%':
			parts, part = append(parts, part), nil
		case r == '_':
			part = append(part, anyChar)
		default:
			part = append(part, r)
		}
	}
	if escaped {
		return nil, fmt.Errorf("the pattern ends with its escape character %q", string(escape))
	}
	return append(parts, part), nil
}

func (p *likePattern) match(s string) bool {
	for _, want := range p.head {
		r, size := utf8.DecodeRuneInString(s)
		if size == 0 || want != r && want != anyChar {
			return false
		}
		s = s[size:]
	}
	if !p.open {
		return s == ""
	}
	for _, want := range slices.Backward(p.tail) {
		r, size := utf8.DecodeLastRuneInString(s)
		if size == 0 || want != r && want != anyChar {
			return false
		}
		s = s[:len(s)-size]
	}
	ok := true
	for i := 0; ok && i < len(p.middle); i++ {
		s, ok = p.middle[i].cut(s)
	}
	return ok
}

// cut returns what follows the piece's leftmost place in s.
func (c *piece) cut(s string) (rest string, ok bool) {
	if s, ok = skip(s, c.before); !ok {
		return "", false
	}
	switch {
	case c.gapped != nil:
		s, ok = c.gapped.cut(s)
	case c.long != nil:
		s, ok = c.long.cut(s)
	default:
		_, s, ok = strings.Cut(s, c.text)
	}
	if !ok {
		return "", false
	}
	return skip(s, c.after)
}

func skip(s string, chars int) (rest string, ok bool) {
	for ; chars > 0 && s != ""; chars-- {
		_, size := utf8.DecodeRuneInString(s)
		s = s[size:]
	}
	return s, chars == 0
}
