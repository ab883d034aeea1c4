package metrics

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// series are values by a metric's name and its labels' values, between spaces.
// The label of the node or socket is left out. A histogram has its count.
type series map[string]float64

func scrape(t *testing.T, c prometheus.Collector) series {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(c))
	families, err := registry.Gather()
	require.NoError(t, err)
	s := series{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			key := []string{family.GetName()}
			for _, label := range m.GetLabel() {
				if name := label.GetName(); name != "node" && name != "socket" {
					key = append(key, label.GetValue())
				}
			}
			s[strings.Join(key, " ")] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return s
}

// of returns the series of one metric, by their labels.
func (s series) of(name string) series {
	out := series{}
	for key, value := range s {
		if labels, ok := strings.CutPrefix(key, name+" "); ok {
			out[labels] = value
		}
	}
	return out
}

// expect compares one metric with its text, as Prometheus would read it.
func expect(t *testing.T, c prometheus.Collector, name, text string) {
	t.Helper()
	assert.NoError(t, testutil.CollectAndCompare(c, strings.NewReader(text+"\n"), name))
}
