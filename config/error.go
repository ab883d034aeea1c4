package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

const maxMistakes = 20

// An Error is a mistake or a warning about one place in a file, or a failure to do what one
// key asks.
type Error struct {
	File string
	// Line counts from 1.
	Line int
	// Key is a whole path, such as "bindings[2].queue", in which items count from 1. It is
	// empty if no key can be read from the line.
	Key string
	Err error
}

// Error returns "file:line: key: cause".
func (e *Error) Error() string {
	if e.Key == "" {
		return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
	}
	return fmt.Sprintf("%s:%d: %s: %v", e.File, e.Line, e.Key, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// assignment finds a line's key. The value stays out of errors, since it may be
// a secret that is in the wrong place.
var assignment = regexp.MustCompile(`^\s*([\w.-]{1,80})\s*=`)

func syntaxError(file string, text []byte, err error) error {
	e, cause := &Error{File: file, Line: 1}, strings.TrimPrefix(err.Error(), "toml: ")
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		var column int
		e.Line, column = syntax.Position()
		if lines := strings.Split(string(text), "\n"); e.Line <= len(lines) {
			line := lines[e.Line-1]
			if found := assignment.FindStringSubmatch(line); found != nil {
				e.Key = found[1]
			}
			cause = cmp.Or(lookalike(line[min(max(column-1, 0), len(line)):]), cause)
		}
	}
	e.Err = fmt.Errorf("not valid TOML: %s", cause)
	return e
}

// lookalike describes the character at the start of rest if it only looks like TOML's
// syntax, as a typographic quote does, and otherwise returns "". The TOML library's error
// shows only the character's first byte.
func lookalike(rest string) string {
	switch r, _ := utf8.DecodeRuneInString(rest); {
	case r == '\r' && len(rest) > 1:
		return "a line ends with CR alone: save the file with LF or CRLF line ends"
	case r < utf8.RuneSelf:
		return ""
	case unicode.IsSpace(r) || unicode.Is(unicode.Cf, r):
		return fmt.Sprintf("%U is a special space or an invisible character: write a plain space, or remove it", r)
	case unicode.Is(unicode.Quotation_Mark, r):
		return fmt.Sprintf(`%c is a typographic quote: write " or '`, r)
	}
	return ""
}

// report joins errs, in the order of their lines, up to maxMistakes of them.
func report(errs ...error) error { return errors.Join(firstInOrder(errs)...) }

// firstInOrder sorts errs by line, and replaces any after the first maxMistakes with a
// count.
func firstInOrder(errs []error) []error {
	errs = flatten(errs)
	slices.SortStableFunc(errs, func(a, b error) int { return cmp.Compare(lineOf(a), lineOf(b)) })
	if more := len(errs) - maxMistakes; more > 0 {
		errs = append(errs[:maxMistakes], fmt.Errorf("and %d more", more))
	}
	return errs
}

func flatten(errs []error) (flat []error) {
	for _, err := range errs {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			flat = append(flat, flatten(joined.Unwrap())...)
		} else if err != nil {
			flat = append(flat, err)
		}
	}
	return flat
}

func lineOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Line
	}
	return 0
}

// suggest returns a "did you mean" for a word that is not among known, or "" if no known
// word is close.
func suggest(word string, known []string) string {
	word = strings.ToLower(word[:min(len(word), 80)])
	best, least := "", len(word)/3+2
	for _, k := range known {
		if d := distance(word, strings.ToLower(k)); d < least {
			best, least = k, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(": did you mean %q?", best)
}

// distance counts the bytes to add, remove or change to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
