package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/stomp"
)

var bridgeMeasures = []measure[gateway.Stats]{
	{"skein_bridge_up", "1 while every route of the bridge is working.", func(s gateway.Stats) float64 { return oneIf(s.Err == nil) }},
	{"skein_bridge_sent_total", "Messages that the other side has confirmed.", func(s gateway.Stats) float64 { return float64(s.Sent) }},
	{"skein_bridge_received_total", "Messages that the node has confirmed.", func(s gateway.Stats) float64 { return float64(s.Received) }},
	{"skein_bridge_dead_lettered_total", "Messages that could not be mapped, or were refused.", func(s gateway.Stats) float64 { return float64(s.DeadLettered) }},
	{"skein_bridge_dropped_total", "Echoes, and XMPP messages that no route takes.", func(s gateway.Stats) float64 { return float64(s.Dropped) }},
}

var stompMeasures = []measure[stomp.Stats]{
	{"skein_stomp_connections", "Connected STOMP clients.", func(s stomp.Stats) float64 { return float64(s.Connections) }},
	{"skein_stomp_errors_total", "Connections that were refused, or ended with an ERROR.", func(s stomp.Stats) float64 { return float64(s.Errors) }},
	{"skein_stomp_dropped_total", "Messages that were read and not confirmed.", func(s stomp.Stats) float64 { return float64(s.Dropped) }},
}

// Bridge returns a collector of b, whose metrics have the label bridge="name".
func Bridge(name string, b interface{ Stats() gateway.Stats }) prometheus.Collector {
	return &single[gateway.Stats]{newFamily(bridgeMeasures, prometheus.Labels{"bridge": validLabel(name)}), b.Stats}
}

// Stomp returns a collector of a STOMP listener. A registry takes one.
func Stomp(l *stomp.Listener) prometheus.Collector {
	return &single[stomp.Stats]{newFamily(stompMeasures, nil), l.Stats}
}

// A single collects one thing that has no parts.
type single[T any] struct {
	family[T]
	stats func() T
}

func (s *single[T]) Describe(out chan<- *prometheus.Desc) { s.describe(out) }
func (s *single[T]) Collect(out chan<- prometheus.Metric) { s.emit(out, s.read(s.stats())) }
