package selector_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/codec"
)

func like(pattern string) string { return "s LIKE '" + strings.ReplaceAll(pattern, "'", "''") + "'" }

func holding(s string) *codec.Message {
	var m codec.Message
	m.SetProperty("s", codec.StringValue(s))
	return &m
}

// referenceLike is the definition of LIKE, as a table. An escape of -1 is none.
func referenceLike(pattern, s string, escape rune) bool {
	text := []rune(s)
	fits := make([]bool, len(text)+1) // whether the pattern so far matches text[:i]
	fits[0] = true
	escaped := false
	for _, r := range pattern {
		if r == escape && !escaped {
			escaped = true
			continue
		}
		next := make([]bool, len(fits))
		for i := range next {
			if r == '%' && !escaped {
				next[i] = fits[i] || i > 0 && next[i-1]
			} else {
				next[i] = i > 0 && fits[i-1] && (r == text[i-1] || r == '_' && !escaped)
			}
		}
		fits, escaped = next, false
	}
	return fits[len(text)]
}

func TestLikeMatchesWholeStringsByCharacter(t *testing.T) {
	for _, c := range []struct {
		pattern, s string
		match      bool
	}{
		{"12%3", "12993", true},
		{"12%3", "1234", false},
		{"l_se", "lose", true},
		{"l_se", "loose", false},
		{"", "", true},
		{"%", "", true},
		{"_", "", false},
		{"a%a", "a", false},
		{"a", "A", false},
		{"_", "😀", true},
		{"a_b%", "a\nb\n", true},
		{".*", "ab", false},
		{`\_`, `\a`, true},
	} {
		assert.Equal(t, c.match, parse(t, like(c.pattern)).Match(holding(c.s)), "%+v", c)
	}
}

func TestAnyCharacterCanBeTheEscape(t *testing.T) {
	assertAll(t, holding("_a%"), yes,
		`s LIKE '\_a\%' ESCAPE '\'`, "s LIKE 'é_%' ESCAPE 'é'", "s LIKE '_a%%' ESCAPE '%'",
		"s LIKE 'a_aaa%' ESCAPE 'a'", "s LIKE '''_%' ESCAPE ''''", "s NOT LIKE '_!_%' ESCAPE '!'")
}

func joined(most int, parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, most), func(p []string) string {
		return strings.Join(p, "")
	})
}

func TestLikeAgreesWithItsDefinition(t *testing.T) {
	patterns := joined(8, "%", "_", "a", "b", "é", "%a_b%", "!%", "!_", "!!")
	filler := joined(4, "a", "b", "é", "😀", "%", "_", "!")
	rapid.Check(t, func(t *rapid.T) {
		pattern := patterns.Draw(t, "pattern")
		s := parse(t, like(pattern)+" ESCAPE '!'")
		for range 20 {
			// Text that is made from the pattern matches it, or nearly does.
			text := strings.NewReplacer(
				"!%", "%", "!_", "_", "!!", "!", "%", filler.Draw(t, "for %"), "_", filler.Draw(t, "for _"),
			).Replace(pattern)
			for _, text := range []string{text, filler.Draw(t, "text")} {
				require.Equal(t, referenceLike(pattern, text, '!'), s.Match(holding(text)), text)
			}
		}
	})
}

// Long pieces have searches of their own, which text full of false starts tries
// the hardest.
func TestLikeFindsLongPiecesAsItsDefinitionDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := "a" + joined(4, "a", "b", "é").Draw(t, "unit")
		needle := []rune(strings.Repeat(unit, 256))[:rapid.IntRange(60, 256).Draw(t, "length")]
		place := rapid.IntRange(0, len(needle)-1)
		needle[len(needle)-1-place.Draw(t, "odd one")] = 'b'
		whole := string(needle)
		starts := []string{whole, string(needle[:len(needle)-1]), string(needle[:place.Draw(t, "cut")]), unit, "b"}
		text := joined(5, starts...).Draw(t, "text")
		needle[place.Draw(t, "gap")] = '_'
		for _, piece := range []string{whole, string(needle)} {
			for _, pattern := range []string{"%" + piece + "%", "%" + piece + "%b%", "%" + piece + "%" + piece + "%"} {
				require.Equal(t, referenceLike(pattern, text, -1), parse(t, like(pattern)).Match(holding(text)), pattern)
			}
		}
	})
}

func TestLikeLimitsOnlyAnUnanchoredStretchWithGaps(t *testing.T) {
	stretch := func(n int) string { return "a" + strings.Repeat("_", n-2) + "a" }
	m := holding(strings.Repeat("a", 1000))
	assertAll(t, m, yes, like("%_"+stretch(256)+"_%"), like(stretch(900)+"%"), like("%"+stretch(900)))
	assert.Contains(t, refusal(t, like("%"+stretch(257)+"%")).Reason, "the limit is 256")
}

// worstLikes are patterns that almost match, at every place, a text that
// repeats the unit.
var worstLikes = []struct{ name, pattern, unit string }{
	{"percents", strings.Repeat("%a", 10_000) + "%b%", "a"},
	{"gaps", "%" + strings.Repeat("a_", 127) + "ab%", "a"},
	{"wide gaps", "%" + cyrillic + "_" + cyrillic + "!%", cyrillic},
	{"short literal", "%" + strings.Repeat("a", 63) + "b%", "a"},
	{"long literal", "%" + strings.Repeat("abcdefghijklmnopq", 15_000) + "!%", "abcdefghijklmnopq"},
}

const cyrillic = "абвгдеёжзийклмнопрстуфхцчшщъыьэюяАБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯ"

// A matcher that backtracks would never finish.
func TestLikeSettlesItsWorstPatterns(t *testing.T) {
	for _, c := range worstLikes {
		assert.False(t, parse(t, like(c.pattern)).Match(holding(strings.Repeat(c.unit, 20_000))), c.name)
	}
}

// BenchmarkWorstLike should take under 20 ms for its megabyte of text,
// however long the pattern is.
func BenchmarkWorstLike(b *testing.B) {
	for _, c := range worstLikes {
		b.Run(c.name, func(b *testing.B) {
			text := strings.Repeat(c.unit, 1<<20/len(c.unit))
			s, m := parse(b, like(c.pattern)), holding(text)
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				if s.Match(m) {
					b.Fatal("matched")
				}
			}
		})
	}
}

func FuzzLike(f *testing.F) {
	f.Add("a%b_c%_d", "axbécyzd")
	f.Add("%_a_é_%'", "aaaéé'")
	f.Add("%"+strings.Repeat("ab", 40)+"c%", strings.Repeat("ab", 50)+"c")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if len(pattern) > 256 || !utf8.ValidString(pattern) || !utf8.ValidString(text) {
			t.Skip()
		}
		require.Equal(t, referenceLike(pattern, text, -1), parse(t, like(pattern)).Match(holding(text)))
	})
}
