package selector

import (
	"fmt"
	"strconv"
	"unicode/utf8"
)

// A SyntaxError tells where and why text is not a selector.
type SyntaxError struct {
	// Column counts characters from 1 at the start of the text, across line
	// breaks. It is one past the last character if the text ends too soon.
	Column int

	// Reason is one printable line. What it cites of the selector is quoted,
	// escaped and kept short.
	Reason string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("selector: column %d: %s", e.Column, e.Reason)
}

func errorAt(text string, offset int, format string, args ...any) error {
	return &SyntaxError{
		Column: utf8.RuneCountInString(text[:offset]) + 1,
		Reason: fmt.Sprintf(format, args...),
	}
}

// quote makes a piece of a selector fit for a log or a terminal.
func quote(s string) string {
	const longest = 40
	if utf8.RuneCountInString(s) > longest {
		return fmt.Sprintf("%.*q...", longest, s)
	}
	return strconv.Quote(s)
}
