package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// maxLabels bounds the queues, and the peers, that have series of their own.
	maxLabels = 1000
	// overflow is the label of those that come after.
	overflow = "~other"
)

// A ledger gives series to things that come and go, several of which may share
// a label. A plain sum of their counters would fall when one went, which
// Prometheus reads as a restart. So a ledger adds up what each has gained since
// the last scrape.
type ledger[T any] struct {
	family[T]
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
		series[label] = make([]float64, len(l.measures))
		for i, value := range l.series[label] {
			if l.measures[i].counts() {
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
		if label = validLabel(label); known {
			label = before.label
		} else if series[label] == nil && len(series) >= maxLabels {
			label = overflow
		}
		open(label)
		members[id] = member{label, l.read(thing)}
		l.add(series[label], members[id].values, before.values)
	}
	l.series, l.members = series, members
	for label, values := range series {
		l.emit(out, values, label)
	}
}

// add enters one member's values in a series. Ages do not add up: the greatest
// stands for all.
func (l *ledger[T]) add(series, now, before []float64) {
	for i, m := range l.measures {
		switch {
		case strings.HasSuffix(m.name, "_age_seconds"):
			series[i] = max(series[i], now[i])
		case m.counts() && before != nil && before[i] <= now[i]:
			series[i] += now[i] - before[i]
		default:
			series[i] += now[i]
		}
	}
}
