package selector

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A symbol is a class of token. The symbol of a keyword or an operator is its spelling, in
// upper case.
type symbol string

const (
	symEnd    symbol = "end"
	symName   symbol = "name"
	symString symbol = "string"
	symNumber symbol = "number"
)

var (
	keywords = []symbol{"AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE"}
	// An operator comes before any that is its prefix.
	operators = []symbol{"<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "(", ")", ","}
	// borrowed maps operators of other languages to what their writer meant.
	borrowed = [][2]string{{"!=", "<>"}, {"==", "="}, {"&&", "AND"}, {"||", "OR"}}
)

type token struct {
	symbol symbol
	offset int
	source string // as it was written
}

// content returns a name or a string without its quotes.
func (t token) content() string {
	mark := t.source[:1]
	if mark != `'` && mark != `"` {
		return t.source
	}
	return strings.ReplaceAll(t.source[1:len(t.source)-1], mark+mark, mark)
}

// scan returns the first token of text at or after offset.
func scan(text string, offset int) (token, error) {
	rest := strings.TrimLeftFunc(text[offset:], unicode.IsSpace)
	offset = len(text) - len(rest)
	first, size := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return token{symEnd, offset, ""}, nil
	case first == '\'' || first == '"':
		return scanQuoted(text, offset)
	case isDigit(rest[0]) || first == '.' && len(rest) > 1 && isDigit(rest[1]):
		return token{symNumber, offset, leadingNumber(rest)}, nil
	case startsName(first):
		word := rest[:len(rest)-len(strings.TrimLeftFunc(rest, continuesName))]
		for _, keyword := range keywords {
			// Equal lengths keep out the letters that fold to ASCII, such as ſ.
			if len(word) == len(keyword) && strings.EqualFold(word, string(keyword)) {
				return token{keyword, offset, word}, nil
			}
		}
		return token{symName, offset, word}, nil
	}
	for _, b := range borrowed {
		if strings.HasPrefix(rest, b[0]) {
			return token{}, errorAt(text, offset, "%q is not an operator: write %s", b[0], b[1])
		}
	}
	for _, op := range operators {
		if strings.HasPrefix(rest, string(op)) {
			return token{op, offset, string(op)}, nil
		}
	}
	hint := ""
	switch first {
	case '.', ':':
		hint = ": put a name that contains it in double quotes"
	case '‘', '’', '“', '”', '`':
		hint = `: write 'a string' or "a name" with plain quotes`
	}
	return token{}, errorAt(text, offset, "unexpected character %s%s", quote(rest[:size]), hint)
}

// scanQuoted reads a 'string' or a "name". In both, a doubled quote is a quote.
func scanQuoted(text string, offset int) (token, error) {
	mark, sym := text[offset], symString
	if mark == '"' {
		sym = symName
	}
	for i := offset + 1; i < len(text); i++ {
		if text[i] != mark {
			continue
		}
		i++
		if i < len(text) && text[i] == mark {
			continue
		}
		if text[offset:i] == `""` {
			return token{}, errorAt(text, offset, "a name cannot be empty: write '' for the empty string")
		}
		return token{sym, offset, text[offset:i]}, nil
	}
	return token{}, errorAt(text, offset, "this %s has no closing %c", sym, mark)
}

// leadingNumber returns the number at the start of s, with any letters and dots that follow
// it directly, so that "1st" is one bad number and not a number and a name.
func leadingNumber(s string) string {
	exponent := "eE"
	if isHex(s) {
		exponent = "pP"
	}
	var last rune
	for i, r := range s {
		signed := (r == '+' || r == '-') && strings.ContainsRune(exponent, last)
		if !signed && r != '.' && !continuesName(r) {
			return s[:i]
		}
		last = r
	}
	return s
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// Names are Java's identifiers, less the invisible characters that Java allows
// and no script needs: they would make two names that look the same.
func startsName(r rune) bool {
	return unicode.IsLetter(r) || unicode.In(r, unicode.Nl, unicode.Sc, unicode.Pc)
}

func continuesName(r rune) bool {
	const nonJoiner, joiner = '\u200c', '\u200d'
	return startsName(r) || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc) || r == nonJoiner || r == joiner
}
