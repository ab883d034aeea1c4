package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms"
)

// Destination checks the name of a queue or an exchange, or a pattern of topics.
func Destination(d jms.Destination) error {
	name := d.Name()
	if d.IsTopic() {
		return cmp.Or(ForeignName(name), pattern(name), List(name))
	}
	if hasWildcard(name) {
		return fmt.Errorf("%.80q is one name, since only topics have wildcards: write each name in full", name)
	}
	return cmp.Or(ForeignName(name), List(name))
}

// hasWildcard reports whether text seems meant as a pattern. A # within a word does not
// count, as in "C#" and "#general".
func hasWildcard(text string) bool {
	words := strings.Split(text, ".")
	return strings.Contains(text, "*") || slices.Contains(words, "#") || len(words) > 1 && slices.Contains(words, ">")
}

// pattern checks a pattern of words between dots, in which * and # are wildcards.
func pattern(text string) error {
	for word := range strings.SplitSeq(text, ".") {
		switch {
		case word == "*" || word == "#":
		case strings.ContainsAny(word, "*#") || word == ">" || slices.Contains(strings.Split(word, "/"), "+"):
			return fmt.Errorf(`in %.80q, %.80q matches only itself: a wildcard is a whole word between dots, * for one word or # for any number`, text, word)
		}
	}
	if strings.HasSuffix(text, ".") {
		return fmt.Errorf("%.80q is no prefix, and matches only itself: write %.80q for all that start so", text, text+"#")
	}
	return nil
}

// Typo warns of a name that is not among declared, and is one typing mistake away from a
// declared name.
func Typo(name string, declared []string) error { return typo(name, declared, "") }

// maxCompared bounds the work when a node starts, since each name is compared with every
// declared name.
const maxCompared = 1000

func typo(name string, declared []string, except string) error {
	if len(declared) > maxCompared || slices.Contains(declared, name) {
		return nil
	}
	for _, other := range declared {
		if other != except && oneTypoApart(name, other) {
			return fmt.Errorf("%q is not declared here: did you mean %q?", name, other)
		}
	}
	return nil
}

// oneTypoApart reports whether a and b differ only in letter case, or in one
// character, or in the order of two. Names in a series, such as "jobs1" and
// "jobs2" or "zone-a" and "zone-b", differ on purpose.
func oneTypoApart(a, b string) bool {
	if strings.EqualFold(a, b) || strings.ReplaceAll(a, "_", "-") == strings.ReplaceAll(b, "_", "-") {
		return true
	}
	if min(len(a), len(b)) < 4 {
		return false
	}
	x, y := []rune(a), []rune(b)
	var before, after rune // the common characters beside the difference
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		before, x, y = x[0], x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && x[len(x)-1] == y[len(y)-1] {
		after, x, y = x[len(x)-1], x[:len(x)-1], y[:len(y)-1]
	}
	if strings.ContainsAny(string(x)+string(y), "0123456789") || endsWord(before) && endsWord(after) {
		return false
	}
	return len(x) <= 1 && len(y) <= 1 || len(x) == 2 && len(y) == 2 && x[0] == y[1] && x[1] == y[0]
}

func endsWord(r rune) bool { return r == 0 || strings.ContainsRune(".-_/", r) }
