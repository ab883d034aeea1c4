package selector_test

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/codec/selector"
)

func refusal(t *testing.T, text string) *selector.SyntaxError {
	t.Helper()
	s, err := selector.Parse(text)
	var syntax *selector.SyntaxError
	require.ErrorAs(t, err, &syntax, "%.200s", text)
	require.Nil(t, s)
	return syntax
}

var mistakes = []struct {
	text   string
	column int
	reason string
}{
	{"n >", 4, `expected a value after ">"`},
	{"= 1", 1, `expected a value, found "="`},
	{"größe = 1 AMD b", 11, `unexpected "AMD" after "1"`},
	{"a = 1\r\nAND", 11, `expected a value after "AND"`},
	{"(a = 1", 7, `expected ")"`},
	{"a < b < c", 7, `unexpected "<"`},
	{"a != 1", 3, "write <>"},
	{"a && b", 3, "write AND"},
	{"a = NULL", 5, "write IS NULL"},
	{"a IS 1", 6, "expected NULL"},
	{"a NOT NULL", 7, "expected BETWEEN, IN or LIKE"},
	{"a = 'it''s", 5, "no closing '"},
	{`"a = 1`, 1, `no closing "`},
	{`a = ""`, 5, "write '' for the empty string"},
	{"a = ‘x’", 5, "plain quotes"},
	{"a.b = 1", 2, "double quotes"},
	{"a\u200b = 1", 2, `unexpected character "\u200b"`},
	{"a = '\xff'", 6, "not UTF-8"},
	{"1 + 2", 1, "expected a condition, found a number"},
	{"a AND 'x'", 7, "expected a condition, found a string"},
	{"a + 'x' = 1", 5, "expected a number, found a string"},
	{"a > 'x'", 5, "compares only numbers"},
	{"a BETWEEN 'a' AND 'z'", 11, "expected a number"},
	{"a BETWEEN 1 OR 2", 13, "expected AND"},
	{"'x' LIKE 'x'", 1, "expected a name before LIKE"},
	{"a IN ()", 7, "expected a string"},
	{"a IN (1)", 7, "expected a string"},
	{"a IN ('x' 'y')", 11, `expected "," or ")"`},
	{"a LIKE b", 8, "expected a string"},
	{"a LIKE 'x' ESCAPE ''", 19, "one character"},
	{"a LIKE 'x' ESCAPE '!!'", 19, "one character"},
	{"a LIKE 'x!' ESCAPE '!'", 8, "ends with its escape character"},
	{"a LIKE '!x' ESCAPE '!'", 8, "must come before %, _ or itself"},
	{"a = 08", 5, "a leading 0 means octal"},
}

func TestSyntaxErrorsGiveTheColumnAndTheCause(t *testing.T) {
	for _, c := range mistakes {
		err := refusal(t, c.text)
		assert.Equal(t, c.column, err.Column, c.text)
		assert.Contains(t, err.Reason, c.reason, c.text)
	}
	assert.EqualError(t, refusal(t, "n >"), `selector: column 4: expected a value after ">"`)
}

func TestNumbersThatJavaRefusesAreRefused(t *testing.T) {
	for reason, numbers := range map[string][]string{
		"is not a number": {"1st", "1.2.3", "1e", "1.5L", "0x", "0x1.8", "0b2", "0o17", "0x_1", "1_", "1_.5", "99999999999999999999x"},
		"is out of range": {"9223372036854775808", "-9223372036854775809", "0x10000000000000000", "1e309", "1e39f", "1e-400", "1e-46f", "0xep-2000"},
	} {
		for _, number := range numbers {
			t.Run(number, func(t *testing.T) { assert.Contains(t, refusal(t, "a = "+number).Reason, reason) })
		}
	}
}

func TestErrorsCiteTheSelectorShortAndEscaped(t *testing.T) {
	reason := refusal(t, "a '\x1b[2J\n"+strings.Repeat("x", 1000)+"'").Reason
	assert.Contains(t, reason, `\x1b[2J\n`)
	assert.Less(t, len(reason), 100)
}

func TestLengthIsLimited(t *testing.T) {
	longest := "flag" + strings.Repeat(" ", selector.MaxLength-len("flag"))
	assert.True(t, parse(t, longest).Match(sample()))
	assert.Contains(t, refusal(t, longest+" ").Reason, "the limit is 262144")
}

func TestNestingIsLimited(t *testing.T) {
	for _, c := range []struct{ open, close string }{{"(", ")"}, {"NOT ", ""}, {"-", ""}} {
		nest := func(depth int) string {
			return strings.Repeat(c.open, depth) + "n = 7" + strings.Repeat(c.close, depth)
		}
		assert.True(t, parse(t, nest(selector.MaxDepth)).Match(sample()), c.open)
		for _, depth := range []int{selector.MaxDepth + 1, 50_000} {
			err := refusal(t, nest(depth))
			assert.Equal(t, selector.MaxDepth*len(c.open)+1, err.Column)
			assert.Contains(t, err.Reason, "more than 100 deep")
		}
	}
}

func TestChainsHaveNoDepth(t *testing.T) {
	const n = 10_000
	for _, text := range []string{
		strings.Repeat("(n = 0) OR ", n) + "flag",
		strings.Repeat("NOT FALSE AND ", n) + "flag",
		strings.Repeat("1 + ", n) + "0 = " + strconv.Itoa(n),
		"region IN (" + strings.Repeat("'x', ", n) + "'eu')",
	} {
		assert.True(t, parse(t, text).Match(sample()), "%.30s", text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(typical)
	f.Add(`NOT (-n / 0x1F <= 1.5e3f OR "content-type" NOT LIKE '%t_s%!%' ESCAPE '!') AND blob IS NULL`)
	for _, c := range mistakes {
		f.Add(c.text)
	}
	messages := []*codec.Message{sample(), {}}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := selector.Parse(text)
		if err != nil {
			syntax := refusal(t, text)
			require.Positive(t, syntax.Column)
			require.LessOrEqual(t, syntax.Column, utf8.RuneCountInString(text)+1)
			require.NotEmpty(t, syntax.Reason)
			require.Empty(t, strings.TrimFunc(syntax.Reason, strconv.IsPrint))
			return
		}
		require.Equal(t, text, s.String())

		// Blank text has no negation, nor has text that is at a limit.
		negation, err := selector.Parse("NOT (" + text + ")")
		for _, m := range messages {
			if s.Match(m) && err == nil {
				require.False(t, negation.Match(m))
			}
		}
	})
}
