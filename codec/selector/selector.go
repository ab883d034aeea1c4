// Package selector owns message selectors: the conditions, in the subset of
// SQL-92 that JMS 2.0 defines, by which a consumer chooses its messages.
//
//	region IN ('eu', 'uk') AND JMSPriority > 4 AND "content-type" LIKE 'text/%'
//
// A selector reads headers and properties, never the body. What is missing is
// NULL, a comparison with NULL is unknown, and a message matches only if the
// whole condition is true. docs/selectors.md describes the language.
//
// [Parse] is safe on text from anyone. Of Skein, the package imports only
// [codec] and internal/wellknown.
package selector

import "github.com/skeinmq/skein/codec"

// Parse refuses a selector past these limits.
const (
	// MaxLength is the longest selector, in bytes.
	MaxLength = 256 << 10

	// MaxDepth is how deeply parentheses, NOT and signs may nest. A chain such
	// as "a OR b OR c" has no depth, however long it is.
	MaxDepth = 100
)

// A Selector is a parsed condition on messages. It is immutable, and safe for
// use by many goroutines. A nil or zero Selector matches every message.
type Selector struct {
	text string
	root expr // nil if text is blank
}

// Parse compiles a selector. Blank text gives one that matches every message.
// Any error is a [*SyntaxError].
func Parse(text string) (*Selector, error) {
	root, err := parse(text)
	if err != nil {
		return nil, err
	}
	return &Selector{text: text, root: root}, nil
}

// Match reports whether the condition is true of m, rather than false or
// unknown. It allocates only for a string that it tries to convert and cannot.
func (s *Selector) Match(m *codec.Message) bool {
	return s == nil || s.root == nil || s.root.eval(m).is(true)
}

// String returns the text that was given to [Parse].
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}
