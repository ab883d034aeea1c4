package topic

import "strings"

const (
	oneWord  = "*"
	anyWords = "#"
)

// cut splits s, which has at least one word, after its first.
func cut(s string) (word, rest string, more bool) {
	if i := strings.IndexByte(s, '.'); i >= 0 {
		return s[:i], s[i+1:], true
	}
	return s, "", false
}

func split(s string) []string {
	if s == "" {
		return nil
	}
	return strings.Split(s, ".")
}
