package selector

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Java's literals are not quite Go's, so these decide what strconv may read.
const (
	digits    = `\d([\d_]*\d)?`
	hexDigits = `[\da-f]([\da-f_]*[\da-f])?`
)

var (
	exactSyntax       = regexp.MustCompile(`(?i)^(` + digits + `|0x` + hexDigits + `|0b[01]([01_]*[01])?)l?$`)
	approximateSyntax = regexp.MustCompile(`(?i)^(` +
		mantissa(digits) + `(e[+-]?` + digits + `)?|` +
		`0x` + mantissa(hexDigits) + `p[+-]?` + digits + `)[fd]?$`)
)

func mantissa(run string) string { return `(` + run + `\.?|(` + run + `)?\.` + run + `)` }

func isHex(s string) bool { return strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") }

// parseNumber reads a literal in Java's syntax, where every integer is a long.
// It needs the sign because the least long has no positive counterpart. An error is
// [strconv.ErrRange] or [strconv.ErrSyntax], perhaps wrapped.
func parseNumber(s string, negative bool) (value, error) {
	plain := strings.ToLower(strings.ReplaceAll(s, "_", ""))
	switch {
	case exactSyntax.MatchString(s):
		return parseExact(plain, negative)
	case !approximateSyntax.MatchString(s):
		return null, strconv.ErrSyntax
	}
	v, err := parseApproximate(plain)
	if negative {
		v = v.negated()
	}
	return v, err
}

func parseExact(s string, negative bool) (value, error) {
	n, err := strconv.ParseUint(strings.TrimSuffix(s, "l"), 0, 64)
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
	case 'f':
		k, size, s = kindFloat, 32, s[:len(s)-1]
	case 'd':
		s = s[:len(s)-1]
	}
	f, err := strconv.ParseFloat(s, size)
	exponent := "e"
	if isHex(s) {
		exponent = "p"
	}
	// Java refuses a literal that rounds to zero, and strconv does not.
	if significand, _, _ := strings.Cut(s, exponent); f == 0 && strings.Trim(significand, "0x.") != "" {
		return null, strconv.ErrRange
	}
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
