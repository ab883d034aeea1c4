// Package latency records durations in constant memory and gives their
// percentiles. It imports no other package of Skein.
package latency

import (
	"math"
	"math/bits"
	"time"
)

// precision is how many bits of a duration are kept after its leading one.
const precision = 8

// Histogram counts durations to within 0.4%. The zero value is empty.
type Histogram struct {
	buckets [(64 - precision) << precision]uint64
	count   uint64
	max     time.Duration
}

// Record adds one duration, which must not be negative.
func (h *Histogram) Record(d time.Duration) {
	shift := max(bits.Len64(uint64(d))-precision-1, 0)
	h.buckets[shift<<precision+int(d>>shift)]++
	h.count++
	h.max = max(h.max, d)
}

// Quantile returns a duration that the fraction q of those recorded do not
// exceed. It rounds up, so that a figure is never better than the truth.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank := uint64(math.Ceil(q * float64(h.count)))
	var seen uint64
	for i, n := range &h.buckets {
		seen += n
		if seen >= rank {
			shift := max(i>>precision-1, 0)
			return min(time.Duration(i-shift<<precision+1)<<shift-1, h.max)
		}
	}
	return h.max
}
