package topic

import "strings"

const (
	oneWord  = "*"
	anyWords = "#"
)

// cut splits s, which has at least one word, after its first.
func cut(s string) (word, rest string, more bool) {
	return strings.Cut(s, ".")
}

func split(s string) []string {
	if s == "" {
		return nil
	}
	return strings.Split(s, ".")
}
