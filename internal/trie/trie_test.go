package trie

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTrieAgreesWithASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var root Trie[int]
		model := map[string]bool{}
		word := rapid.StringMatching(`[ab]{0,6}`)
		t.Repeat(map[string]func(*rapid.T){
			"toggle": func(t *rapid.T) {
				prefix := word.Draw(t, "prefix")
				require.Equal(t, model[prefix], root.Find(prefix) != nil)
				if model[prefix] {
					root.Remove(prefix)
					delete(model, prefix)
				} else {
					root.Insert(prefix)
					model[prefix] = true
				}
			},
			"": func(t *rapid.T) {
				topic, prefixes := word.Draw(t, "topic"), slices.Collect(maps.Keys(model))
				want := slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(topic, p) })
				require.Equal(t, want, root.Matches([]byte(topic)))
				require.Equal(t, len(model) == 0, root.Empty())
				var walked []string
				root.Walk(func(p string, _ int) { walked = append(walked, p) })
				require.ElementsMatch(t, prefixes, walked)
				require.LessOrEqual(t, root.nodes(), 2*len(model)+1, "removed prefixes leave no nodes")
			},
		})
	})
}

func (t *Trie[V]) nodes() int {
	n := 1
	for _, child := range t.children {
		n += child.nodes()
	}
	return n
}
