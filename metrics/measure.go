package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// A measure is one metric of a T. It is a counter if its name ends in "_total",
// and otherwise a gauge.
type measure[T any] struct {
	name, help string
	read       func(T) float64
}

func (m measure[T]) counts() bool { return strings.HasSuffix(m.name, "_total") }

// A family is the measures of one kind of thing, for one socket or node.
type family[T any] struct {
	measures []measure[T]
	descs    []*prometheus.Desc
}

func newFamily[T any](measures []measure[T], owner prometheus.Labels, labels ...string) family[T] {
	f := family[T]{measures: measures}
	for _, m := range measures {
		f.descs = append(f.descs, prometheus.NewDesc(m.name, m.help, labels, owner))
	}
	return f
}

func (f family[T]) describe(out chan<- *prometheus.Desc) {
	for _, desc := range f.descs {
		out <- desc
	}
}

func (f family[T]) read(thing T) []float64 {
	values := make([]float64, len(f.measures))
	for i, m := range f.measures {
		values[i] = m.read(thing)
	}
	return values
}

// emit sends a value for each measure. The labels must be valid UTF-8.
func (f family[T]) emit(out chan<- prometheus.Metric, values []float64, labels ...string) {
	for i, m := range f.measures {
		kind := prometheus.GaugeValue
		if m.counts() {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(f.descs[i], kind, values[i], labels...)
	}
}

func validLabel(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
