package selector

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

func isHex(s string) bool { return strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") }

// parseNumber reads a literal in Java's syntax, where every integer is a long.
// It needs the sign because the least long has no positive twin. An error is
// [strconv.ErrRange] or [strconv.ErrSyntax], perhaps wrapped.
func parseNumber(s string, negative bool) (value, error) {
	marks := ".eEfFdD"
	if isHex(s) {
		marks = ".pP"
	}
	if strings.ContainsAny(s, marks) {
		v, err := parseApproximate(s)
		if negative {
			v = v.negated()
		}
		return v, err
	}

	if last := s[len(s)-1]; last == 'l' || last == 'L' {
		s = s[:len(s)-1]
	}
	n, err := strconv.ParseUint(s, 0, 64)
	if err != nil {
		return null, err
	}
	// Hex, octal and binary may set the sign bit, and decimal may not.
	if s[0] != '0' && n > math.MaxInt64 && (!negative || n != -math.MinInt64) {
		return null, strconv.ErrRange
	}
	if negative {
		n = -n
	}
	return long(int64(n)), nil
}

func parseApproximate(s string) (value, error) {
	k, size := kindDouble, 64
	switch s[len(s)-1] {
	case 'f', 'F':
		k, size, s = kindFloat, 32, s[:len(s)-1]
	case 'd', 'D':
		s = s[:len(s)-1]
	}
	f, err := strconv.ParseFloat(s, size)
	return approximate(k, f), err
}

// number compiles the literal at the parser's position.
func (p *parser) number(negative bool) expr {
	t := p.take()
	v, err := parseNumber(t.source, negative)
	switch {
	case errors.Is(err, strconv.ErrRange):
		p.fail(t.offset, "the number %s is out of range", quote(t.source))
	case err != nil && t.source[0] == '0' && strings.Trim(t.source, "0123456789") == "":
		p.fail(t.offset, "%s is not a number: a leading 0 means octal", quote(t.source))
	case err != nil:
		p.fail(t.offset, "%s is not a number", quote(t.source))
	}
	return literal(v)
}
