package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
)

func rated(rates ...float64) (samples []sample) {
	for _, r := range rates {
		samples = append(samples, sample{Result: driver.Result{Rate: r}})
	}
	return samples
}

func TestSummaryIsTheMedianAndRange(t *testing.T) {
	assert.Equal(t, summary{5, 5, 5}, summarize([]float64{5}))
	assert.Equal(t, summary{3, 1, 100}, summarize([]float64{100, 1, 3}))
	assert.Equal(t, summary{2.5, 1, 9}, summarize([]float64{9, 2, 1, 3}))
}

func TestRatioNeedsTwoCellsThatPassed(t *testing.T) {
	a := &cell{samples: rated(6, 60, 1)}
	assert.Equal(t, "3.00×", formatRatio(ratio(a, &cell{samples: rated(2)}, rate)))
	for _, b := range []*cell{nil, {}, {samples: rated(0)}, {samples: rated(2), err: errors.New("lost")}} {
		assert.Equal(t, dash, formatRatio(ratio(a, b, rate)))
	}
}

func TestFiguresKeepThreeDigits(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 0.1234: "0.123", 4.321: "4.32", 43.21: "43.2", 4321.4: "4321"} {
		assert.Equal(t, want, digits(v))
	}
}
