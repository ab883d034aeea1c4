package rpcmetrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/metrics/internal/collect"
	"github.com/skeinmq/skein/pattern/rpc"
)

// buckets are those that OpenTelemetry advises for calls, in seconds. Prometheus's
// default ones start at 5 ms, which most calls are far below.
var buckets = []float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60}

// vectors are the metrics of one client or server.
type vectors struct {
	calls, sent, received *prometheus.CounterVec
	inFlight              *prometheus.GaugeVec
	duration              *prometheus.HistogramVec
}

func newVectors(side, name string) *vectors {
	prefix, owner := "skein_rpc_"+side+"_", prometheus.Labels{"socket": collect.ValidLabel(name)}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help, ConstLabels: owner}, labels)
	}
	return &vectors{
		calls:    counter("calls_total", "Calls that have ended, by code.", "method", "kind", "code"),
		sent:     counter("items_sent_total", "Items given to a stream to send.", "method", "kind"),
		received: counter("items_received_total", "Items taken from a stream.", "method", "kind"),
		inFlight: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: prefix + "calls_in_flight", Help: "Calls that have started and not ended.", ConstLabels: owner,
		}, []string{"method", "kind"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "call_duration_seconds", Help: "How long calls took, their streams included.", ConstLabels: owner, Buckets: buckets,
		}, []string{"method", "kind"}),
	}
}

func (v *vectors) all() []prometheus.Collector {
	return []prometheus.Collector{v.calls, v.sent, v.received, v.inFlight, v.duration}
}

// methodSeries are one method's series. They are looked up once, so that a call that
// succeeds hashes no labels.
type methodSeries struct {
	succeeded prometheus.Counter
	byCode    *prometheus.CounterVec
	inFlight  prometheus.Gauge
	duration  prometheus.Observer
	// These are nil for a unary method.
	countSent, countReceived func(item any) error
}

func (v *vectors) seriesOf(method string, kind rpc.Kind) *methodSeries {
	labels := prometheus.Labels{"method": collect.ValidLabel(method), "kind": string(kind)}
	m := &methodSeries{byCode: v.calls.MustCurryWith(labels), inFlight: v.inFlight.With(labels), duration: v.duration.With(labels)}
	m.succeeded = m.byCode.WithLabelValues(string(rpc.OK))
	if kind != rpc.KindUnary {
		m.countSent, m.countReceived = countingHook(v.sent.With(labels)), countingHook(v.received.With(labels))
	}
	return m
}

func countingHook(items prometheus.Counter) func(any) error {
	return func(any) error {
		items.Inc()
		return nil
	}
}

func (m *methodSeries) end(code rpc.Code, took time.Duration) {
	m.duration.Observe(took.Seconds())
	if code == rpc.OK {
		m.succeeded.Inc()
	} else {
		m.byCode.WithLabelValues(string(code)).Inc()
	}
	m.inFlight.Dec()
}
