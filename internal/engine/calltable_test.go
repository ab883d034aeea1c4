package engine

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCallTableAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, model := newCallTable(), map[uint32]*Call{}
		table.lastID = math.MaxUint32 - 8 // the ids wrap around
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				c := new(Call)
				table.add(c)
				require.NotContains(t, model, c.id)
				model[c.id] = c
			},
			"remove": func(t *rapid.T) {
				if len(model) == 0 {
					t.Skip("nothing to remove")
				}
				id := rapid.SampledFrom(slices.Sorted(maps.Keys(model))).Draw(t, "id")
				table.remove(model[id])
				delete(model, id)
				require.Nil(t, table.find(id))
			},
			"": func(t *rapid.T) {
				require.Equal(t, len(model), table.n)
				require.Len(t, slices.Collect(table.all), len(model))
				for id, c := range model {
					require.Same(t, c, table.find(id))
					require.Nil(t, table.find(id+1<<20), "another id with the same slot")
				}
			},
		})
	})
}
