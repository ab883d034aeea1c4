package topic

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Two patterns share the index, so that one can disturb the other.
func FuzzMatch(f *testing.F) {
	f.Add("a.*.c", "a.#", "a.b.c")
	f.Add("#.#.a", "#.*.#", "a.a.a")
	f.Add("", "*", "")
	f.Add("#.", "*.*", ".")
	f.Add("a*.\xff", "#", "*.#")
	f.Add(strings.Repeat("w", inlineBytes)+"1", strings.Repeat("w", inlineBytes)+"2", strings.Repeat("w", inlineBytes)+"2")
	f.Fuzz(func(t *testing.T, a, b, key string) {
		if strings.Count(a+b+key, ".") > 20 {
			t.Skip("naiveMatch is exponential")
		}
		var x Index[int]
		var want []int
		patterns := []string{a, b}
		for i, pattern := range patterns {
			x.Add(pattern, i)
			if naiveMatch(split(pattern), split(key)) {
				want = append(want, i)
			}
		}
		require.Equal(t, Overlap(a, b), Overlap(b, a))
		if len(want) == 2 {
			require.True(t, Overlap(a, b))
		}

		for i, pattern := range patterns {
			require.ElementsMatch(t, want, x.Match(key, nil))
			x.Remove(pattern, i)
			if len(want) > 0 && want[0] == i {
				want = want[1:]
			}
		}
		require.Empty(t, x.Match(key, nil))
		require.Zero(t, x.table.count)
	})
}
