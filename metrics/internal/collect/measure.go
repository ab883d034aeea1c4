package collect

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// A Measure is one metric of a T.
type Measure[T any] struct {
	Name, Help string
	Read       func(T) float64
}

// IsCounter reports whether m is a counter, which it is if its name ends in "_total".
// Otherwise m is a gauge.
func (m Measure[T]) IsCounter() bool { return strings.HasSuffix(m.Name, "_total") }

// A Family is the measures of one kind of thing, for one socket or node.
type Family[T any] struct {
	Measures []Measure[T]
	descs    []*prometheus.Desc
}

// NewFamily returns a family whose metrics all have owner's labels, and whose other
// labels get their values in Emit.
func NewFamily[T any](measures []Measure[T], owner prometheus.Labels, labels ...string) Family[T] {
	f := Family[T]{Measures: measures}
	for _, m := range measures {
		f.descs = append(f.descs, prometheus.NewDesc(m.Name, m.Help, labels, owner))
	}
	return f
}

// Describe sends the description of each measure.
func (f Family[T]) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range f.descs {
		out <- desc
	}
}

// Read returns a value for each measure.
func (f Family[T]) Read(thing T) []float64 {
	values := make([]float64, len(f.Measures))
	for i, m := range f.Measures {
		values[i] = m.Read(thing)
	}
	return values
}

// Emit sends a value for each measure. The labels must be valid UTF-8.
func (f Family[T]) Emit(out chan<- prometheus.Metric, values []float64, labels ...string) {
	for i, m := range f.Measures {
		kind := prometheus.GaugeValue
		if m.IsCounter() {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(f.descs[i], kind, values[i], labels...)
	}
}
