package store

import (
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestSortedAgreesWithAMapWhateverTheHint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s sorted
		model := map[string]string{}
		var hint place
		// run acts on some keys that lie a step apart, as a queue's do.
		run := func(t *rapid.T, act func(key []byte)) {
			first, step := rapid.IntRange(0, 1000).Draw(t, "first"), rapid.IntRange(-3, 3).Draw(t, "step")
			for i := range rapid.IntRange(1, 400).Draw(t, "count") {
				act(binary.BigEndian.AppendUint16(nil, uint16(first+i*step)))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				value := rapid.StringN(0, 2, -1).Draw(t, "value")
				run(t, func(key []byte) { hint, model[string(key)] = s.set(key, []byte(value), hint), value })
			},
			"delete": func(t *rapid.T) {
				run(t, func(key []byte) {
					hint = s.delete(key, hint)
					delete(model, string(key))
				})
			},
			"lose the place": func(t *rapid.T) {
				hint = place{rapid.IntRange(0, 20).Draw(t, "page"), rapid.IntRange(0, pageSize).Draw(t, "index")}
			},
			"": func(t *rapid.T) {
				var keys []string
				for _, page := range s.pages {
					require.NotEmpty(t, page)
					for _, e := range page {
						keys = append(keys, string(e.key()))
						if string(e.value()) != model[string(e.key())] {
							t.Fatalf("the key %x has the value %q", e.key(), e.value())
						}
					}
				}
				require.True(t, slices.Equal(slices.Sorted(maps.Keys(model)), keys))
			},
		})
	})
}

func TestSortedKeepsFewPagesForTheFewKeysThatAreLeft(t *testing.T) {
	var s sorted
	key := func(i int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(i)) }
	for i := range 100_000 {
		s.set(key(i), nil, place{})
	}
	for i := range 100_000 {
		if i%100 != 0 {
			s.delete(key(i), place{})
		}
	}
	assert.Less(t, len(s.pages), 1000/(pageSize/4))
}
