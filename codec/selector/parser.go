package selector

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/internal/wellknown"
)

// A class is what the parser knows of an expression's type.
type class string

const (
	className      class = "a name" // which may hold any type
	classCondition class = "a condition"
	classNumber    class = "a number"
	classString    class = "a string"
)

type operand struct {
	expr   expr
	class  class
	offset int
}

// A parser keeps its first error and from then on sees only the end of the
// text, so the grammar unwinds with no check at each step.
type parser struct {
	text     string
	previous token
	next     token
	depth    int
	converts bool // the text starts with wellknown.ConvertStrings
	err      error
}

// parse returns nil for blank text.
func parse(text string) (expr, error) {
	if len(text) > MaxLength {
		return nil, errorAt(text, MaxLength, "the selector has %d bytes, and the limit is %d", len(text), MaxLength)
	}
	for i, r := range text {
		if _, size := utf8.DecodeRuneInString(text[i:]); r == utf8.RuneError && size == 1 {
			return nil, errorAt(text, i, "the selector is not UTF-8")
		}
	}
	p := parser{text: text, converts: strings.HasPrefix(text, wellknown.ConvertStrings)}
	if p.converts {
		p.next.offset = len(wellknown.ConvertStrings)
	}
	p.take()
	if p.at(symEnd) {
		return nil, p.err
	}
	root := p.or()
	if !p.at(symEnd) {
		p.fail(p.next.offset, "unexpected %s after %s", quote(p.next.source), quote(p.previous.source))
	}
	condition := p.as(classCondition, root)
	return condition, p.err
}

func (p *parser) at(symbols ...symbol) bool { return slices.Contains(symbols, p.next.symbol) }

// take returns the next token and moves past it.
func (p *parser) take() token {
	p.previous = p.next
	if p.err == nil {
		p.next, p.err = scan(p.text, p.next.offset+len(p.next.source))
	}
	if p.err != nil {
		p.next = token{symbol: symEnd}
	}
	return p.previous
}

func (p *parser) accept(s symbol) bool {
	if !p.at(s) {
		return false
	}
	p.take()
	return true
}

// expect takes a token whose symbol must be s. In the error, what describes that symbol.
func (p *parser) expect(s symbol, what string) (token, bool) {
	if !p.at(s) {
		p.missing(what)
		return token{}, false
	}
	return p.take(), true
}

func (p *parser) missing(what string) {
	if p.previous.source != "" {
		what += " after " + quote(p.previous.source)
	}
	if !p.at(symEnd) {
		what += ", found " + quote(p.next.source)
	}
	p.fail(p.next.offset, "expected %s", what)
}

func (p *parser) fail(offset int, format string, args ...any) {
	if p.err == nil {
		p.err = errorAt(p.text, offset, format, args...)
	}
	p.next = token{symbol: symEnd}
}

// as returns o's expression, and fails if o could never be of the class want.
func (p *parser) as(want class, o operand) expr {
	if o.class != want && o.class != className {
		p.fail(o.offset, "expected %s, found %s", want, o.class)
	}
	if p.converts && o.class == className {
		return converted{o.expr}
	}
	return o.expr
}

// nested runs rule one level further in than the token just taken.
func (p *parser) nested(rule func() operand) operand {
	if p.depth == MaxDepth {
		p.fail(p.previous.offset, "the selector nests more than %d deep", MaxDepth)
		return operand{}
	}
	p.depth++
	o := rule()
	p.depth--
	return o
}
