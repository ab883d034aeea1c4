package topic

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestOverlapMeansThatSomeKeyMatchesBoth(t *testing.T) {
	// A shortest common key needs no more words than both patterns have
	// besides their "#", and none that they do not name.
	keys := [][]string{nil}
	for i := 0; len(keys[i]) < 6; i++ {
		for _, word := range []string{"a", "b", ""} {
			keys = append(keys, append(slices.Clone(keys[i]), word))
		}
	}
	keys = slices.DeleteFunc(keys, func(key []string) bool { return slices.Equal(key, []string{""}) })

	pattern := dotted(4, "#", "*", "a", "b", "")
	rapid.Check(t, func(t *rapid.T) {
		a, b := pattern.Draw(t, "a"), pattern.Draw(t, "b")
		as, bs := split(a), split(b)
		want := slices.ContainsFunc(keys, func(key []string) bool { return naiveMatch(as, key) && naiveMatch(bs, key) })
		require.Equal(t, want, Overlap(a, b))
		require.Equal(t, want, Overlap(b, a))
	})
}

func TestOverlapKnowsThatNoKeyIsOneEmptyWord(t *testing.T) {
	assert.False(t, Overlap("*", "#."))
	assert.False(t, Overlap(".#", "*"))
	assert.True(t, Overlap("*.*", "#."))
}

func TestOverlapOfPatternsFullOfHashesIsQuick(t *testing.T) {
	hashes := strings.Repeat("#.a.", 300)
	assert.False(t, Overlap(hashes+"b", hashes+"c"))
	assert.True(t, Overlap(hashes+"b", hashes+"*"))
}

func TestCoversNeverSaysYesWrongly(t *testing.T) {
	pattern := dotted(3, "#", "*", "a", "b")
	rapid.Check(t, func(t *rapid.T) {
		a, b := pattern.Draw(t, "a"), pattern.Draw(t, "b")
		require.True(t, Covers(a, a))
		for _, key := range rapid.SliceOfN(dotted(4, "a", "b", "c"), 30, 30).Draw(t, "keys") {
			require.Equal(t, naiveMatch(split(a), split(key)), Covers(a, key))
			require.False(t, Covers(a, b) && Covers(b, key) && !Covers(a, key))
		}
	})
	assert.True(t, Covers("a.#", "a.*.#"))
	assert.False(t, Covers("a.*", "a.#"))
	assert.False(t, Covers("a.b", "a.*"))
}
