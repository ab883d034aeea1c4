package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/metrics/internal/collect"
)

// A ledger gives series to things that come and go, several of which may share
// a label. A plain sum of their counters would fall when one went, which
// Prometheus reads as a restart. So a ledger adds up what each has gained since
// the last scrape.
type ledger[T any] struct {
	collect.Family[T]
	// identify returns what tells a thing from others, and the label that it wants.
	identify func(T) (id, label string)
	// lasting are the labels that stay, and go on counting, with no member.
	lasting []string

	members map[string]member    // by id
	series  map[string][]float64 // by label
}

// A member is a thing as the last scrape saw it.
type member struct {
	label  string
	values []float64
}

func (l *ledger[T]) collect(out chan<- prometheus.Metric, things []T) {
	series, members := map[string][]float64{}, make(map[string]member, len(things))
	open := func(label string) {
		if series[label] != nil {
			return
		}
		series[label] = make([]float64, len(l.Measures))
		for i, value := range l.series[label] {
			if l.Measures[i].Counts() {
				series[label][i] = value
			}
		}
	}
	for _, label := range l.lasting {
		open(label)
	}
	for _, thing := range things { // a newcomer takes no label from these
		if id, _ := l.identify(thing); l.members[id].values != nil {
			open(l.members[id].label)
		}
	}
	for _, thing := range things {
		id, label := l.identify(thing)
		if _, repeated := members[id]; repeated {
			continue
		}
		before, known := l.members[id]
		label = collect.ValidLabel(label)
		if known {
			label = before.label
		} else if series[label] == nil && len(series) >= collect.MaxLabels {
			label = collect.Overflow
		}
		open(label)
		members[id] = member{label, l.Read(thing)}
		l.add(series[label], members[id].values, before.values)
	}
	l.series, l.members = series, members
	for label, values := range series {
		l.Emit(out, values, label)
	}
}

// add enters one member's values in a series. Ages do not add up: the greatest
// stands for all.
func (l *ledger[T]) add(series, now, before []float64) {
	for i, m := range l.Measures {
		switch {
		case strings.HasSuffix(m.Name, "_age_seconds"):
			series[i] = max(series[i], now[i])
		case m.Counts() && before != nil && before[i] <= now[i]:
			series[i] += now[i] - before[i]
		default:
			series[i] += now[i]
		}
	}
}
