package latency

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestQuantilesAreCloseAndNeverTooLow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := rapid.SliceOfN(rapid.Int64Min(0), 1, 200).Draw(t, "samples")
		var h Histogram
		for _, ns := range samples {
			h.Record(time.Duration(ns))
		}
		slices.Sort(samples)
		for _, q := range []float64{0.5, 0.99, 1} {
			exact := samples[int(math.Ceil(q*float64(len(samples))))-1]
			got := int64(h.Quantile(q))
			require.GreaterOrEqual(t, got, exact)
			require.LessOrEqual(t, got-exact, exact/250)
		}
	})
}
