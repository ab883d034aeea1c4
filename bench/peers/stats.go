package main

import (
	"math"
	"slices"
	"strconv"
)

// A summary is the median and range of one figure over the rounds.
type summary struct{ median, low, high float64 }

// summarize needs at least one value.
func summarize(values []float64) summary {
	v := slices.Sorted(slices.Values(values))
	n := len(v)
	return summary{(v[(n-1)/2] + v[n/2]) / 2, v[0], v[n-1]}
}

// A metric picks one figure from a sample.
type metric func(sample) float64

func rate(s sample) float64 { return s.Rate }

func cpuTime(s sample) float64 { return s.cpu }

// summary reports false for a cell that is nil, has failed or has not run.
func (c *cell) summary(m metric) (summary, bool) {
	if c == nil || c.err != nil || len(c.samples) == 0 {
		return summary{}, false
	}
	values := make([]float64, len(c.samples))
	for i, s := range c.samples {
		values[i] = m(s)
	}
	return summarize(values), true
}

// ratio divides the median of a by that of b.
func ratio(a, b *cell, m metric) (float64, bool) {
	x, okA := a.summary(m)
	y, okB := b.summary(m)
	return x.median / y.median, okA && okB && y.median > 0
}

// digits prints v with three significant digits, or all its whole ones.
func digits(v float64) string {
	if v <= 0 {
		return "0"
	}
	return strconv.FormatFloat(v, 'f', max(0, 2-int(math.Floor(math.Log10(v)))), 64)
}
