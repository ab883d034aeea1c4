package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/metrics/internal/collect"
)

// An aggregator makes series for sources that come and go, such as queues and links.
// Several sources may share a label. The plain sum of their counters would fall when a
// source went away, which Prometheus would read as a restart. So an aggregator adds up what
// each source has gained since the last scrape.
type aggregator[T any] struct {
	collect.Family[T]
	// identify returns a source's unique id, and the label that the source should have.
	identify func(T) (id, label string)
	// lasting are the labels whose series stay, and keep their counts, while they have no
	// source.
	lasting []string

	sources map[string]source    // by id
	series  map[string][]float64 // by label
}

// A source is a queue or a link as the last scrape saw it.
type source struct {
	label  string
	values []float64
}

func (a *aggregator[T]) collect(out chan<- prometheus.Metric, things []T) {
	series, sources := map[string][]float64{}, make(map[string]source, len(things))
	open := func(label string) {
		if series[label] != nil {
			return
		}
		series[label] = make([]float64, len(a.Measures))
		for i, value := range a.series[label] {
			if a.Measures[i].IsCounter() {
				series[label][i] = value
			}
		}
	}
	for _, label := range a.lasting {
		open(label)
	}
	for _, thing := range things { // sources that are already known keep their labels
		if id, _ := a.identify(thing); a.sources[id].values != nil {
			open(a.sources[id].label)
		}
	}
	for _, thing := range things {
		id, label := a.identify(thing)
		if _, repeated := sources[id]; repeated {
			continue
		}
		before, known := a.sources[id]
		label = collect.ValidLabel(label)
		if known {
			label = before.label
		} else if series[label] == nil && len(series) >= collect.MaxLabels {
			label = collect.Overflow
		}
		open(label)
		sources[id] = source{label, a.Read(thing)}
		a.add(series[label], sources[id].values, before.values)
	}
	a.series, a.sources = series, sources
	for label, values := range series {
		a.Emit(out, values, label)
	}
}

// add adds one source's values to a series. Ages are not summed: the series has the
// greatest.
func (a *aggregator[T]) add(series, now, before []float64) {
	for i, m := range a.Measures {
		switch {
		case strings.HasSuffix(m.Name, "_age_seconds"):
			series[i] = max(series[i], now[i])
		case m.IsCounter() && before != nil && before[i] <= now[i]:
			series[i] += now[i] - before[i]
		default:
			series[i] += now[i]
		}
	}
}
