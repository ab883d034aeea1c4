package topic

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/internal/testenv"
)

// naiveMatch is the definition of matching, with no care for time.
func naiveMatch(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return naiveMatch(pattern[1:], key) || len(key) > 0 && naiveMatch(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && naiveMatch(pattern[1:], key[1:])
}

func dotted(maxWords int, words ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(words), 0, maxWords), func(w []string) string {
		return strings.Join(w, ".")
	})
}

func TestMatchesAsRabbitMQDoes(t *testing.T) {
	var file struct {
		Cases []struct {
			Pattern, Key string
			Match        bool
		}
	}
	require.NoError(t, json.Unmarshal(testenv.Cases(t, "topic-cases.json"), &file))
	require.NotEmpty(t, file.Cases)
	var all Index[string]
	for _, c := range file.Cases {
		all.Add(c.Pattern, c.Pattern)
	}
	for _, c := range file.Cases {
		var alone Index[string]
		alone.Add(c.Pattern, c.Pattern)
		assert.Equal(t, c.Match, len(alone.Match(c.Key, nil)) == 1, "alone: %+v", c)
		assert.Equal(t, c.Match, slices.Contains(all.Match(c.Key, nil), c.Pattern), "together: %+v", c)
		assert.Equal(t, c.Match, Overlap(c.Pattern, c.Key), "overlap: %+v", c)
	}
}

func TestEmptyWordsAndLiteralWildcards(t *testing.T) {
	for _, c := range []struct {
		pattern, key string
		match        bool
	}{
		{"", "", true},
		{"", "a", false},
		{"*", "", false},
		{"*.*", ".", true},
		{"a.*.b", "a..b", true},
		{"a", "a.", false},
		{"a*", "ab", false},
		{"a*", "a*", true},
		{"a", "*", false},
		{"*", "*", true},
		{"#", "#", true},
		{"a", "A", false},
	} {
		var x Index[int]
		x.Add(c.pattern, 1)
		assert.Equal(t, c.match, slices.Equal(x.Match(c.key, nil), []int{1}), "%+v", c)
	}
}

func TestIndexAgreesWithNaiveMatcher(t *testing.T) {
	type pair struct {
		pattern string
		value   int
	}
	inline := strings.Repeat("w", inlineBytes)
	text := dotted(5, "a", "#", "*", "b", "", inline, inline+"1", inline+"2")
	rapid.Check(t, func(t *rapid.T) {
		var x, twin Index[pair]
		var added []pair
		model := map[pair]bool{}
		draw := func(t *rapid.T) pair {
			p := pair{text.Draw(t, "pattern"), rapid.IntRange(0, 2).Draw(t, "value")}
			if len(added) > 0 && rapid.Bool().Draw(t, "again") {
				p.pattern = rapid.SampledFrom(added).Draw(t, "earlier").pattern
			}
			return p
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				p := draw(t)
				x.Add(p.pattern, p)
				twin.Add(p.pattern, p)
				model[p], added = true, append(added, p)
			},
			"remove": func(t *rapid.T) {
				p := draw(t)
				x.Remove(p.pattern, p)
				twin.Remove(p.pattern, p)
				delete(model, p)
			},
			"": func(t *rapid.T) {
				key := text.Draw(t, "key")
				var want []pair
				for p := range model {
					if naiveMatch(split(p.pattern), split(key)) {
						want = append(want, p)
					}
				}
				got := x.Match(key, nil)
				require.ElementsMatch(t, want, got)
				require.Equal(t, got, twin.Match(key, nil), "the order is not deterministic")
			},
		})
		for _, p := range added {
			x.Remove(p.pattern, p)
		}
		require.Zero(t, x.table.count)
		require.Zero(t, x.root.flags)
	})
}

func TestRemovingPatternsKeepsTheRestAndFreesMemory(t *testing.T) {
	const n = 20_000
	name := func(i int) string { return fmt.Sprintf("site%d.device%d", i%97, i) }
	var x Index[int]
	for i := range n {
		x.Add(name(i)+".#", i)
	}
	for i := range n {
		require.Equal(t, []int{i}, x.Match(name(i), nil))
		x.Remove(name(i)+".#", i)
		require.Empty(t, x.Match(name(i), nil))
	}
	assert.Len(t, x.table.nodes, minSlots)
}

func TestOnePatternHoldsManyValues(t *testing.T) {
	const n = 100_000
	var x Index[int]
	for i := range 2 * n {
		x.Add("a.*", i%n)
	}
	var want []int
	for i := range n {
		if i%1000 == 0 {
			want = append(want, i)
		} else {
			x.Remove("a.*", i)
			x.Remove("a.*", i)
		}
	}
	assert.ElementsMatch(t, want, x.Match("a.b", nil))
}

func TestPatternsFullOfHashesAreMatchedOnceAndQuickly(t *testing.T) {
	var x Index[int]
	x.Add(strings.Repeat("#.", 200)+"#", 1)
	x.Add(strings.Repeat("#.a.", 200)+"#", 2)
	x.Add(strings.Repeat("#.*.", 200)+"b", 3)
	assert.ElementsMatch(t, []int{1, 2}, x.Match(strings.Repeat("a.", 500)+"a", nil))
}

func TestMatchAppendsWithoutAllocating(t *testing.T) {
	var x Index[int]
	for i, pattern := range []string{"a.b.c", "a.*.c", "a.#", "#.c", "#.b.#", "x"} {
		x.Add(pattern, i)
	}
	dst := append(make([]int, 0, 8), -1)
	assert.Zero(t, testing.AllocsPerRun(100, func() { dst = x.Match("a.b.c", dst[:1]) }))
	assert.ElementsMatch(t, []int{-1, 0, 1, 2, 3, 4}, dst)
}
