package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/amqp"
	"github.com/skeinmq/skein/jms/gateway/stomp"
	"github.com/skeinmq/skein/metrics/internal/collect"
)

var bridgeMeasures = []collect.Measure[gateway.Stats]{
	{Name: "skein_bridge_up", Help: "1 while every route of the bridge is working.", Read: func(s gateway.Stats) float64 { return oneIf(s.Err == nil) }},
	{Name: "skein_bridge_sent_total", Help: "Messages that the other side has confirmed.", Read: func(s gateway.Stats) float64 { return float64(s.Sent) }},
	{Name: "skein_bridge_received_total", Help: "Messages that the node has confirmed.", Read: func(s gateway.Stats) float64 { return float64(s.Received) }},
	{Name: "skein_bridge_dead_lettered_total", Help: "Messages that could not be mapped, or were refused.", Read: func(s gateway.Stats) float64 { return float64(s.DeadLettered) }},
	{Name: "skein_bridge_dropped_total", Help: "Echoes, and XMPP messages that no route takes.", Read: func(s gateway.Stats) float64 { return float64(s.Dropped) }},
}

var stompMeasures = []collect.Measure[stomp.Stats]{
	{Name: "skein_stomp_connections", Help: "Connected STOMP clients.", Read: func(s stomp.Stats) float64 { return float64(s.Connections) }},
	{Name: "skein_stomp_errors_total", Help: "Connections that were refused, or ended with an ERROR.", Read: func(s stomp.Stats) float64 { return float64(s.Errors) }},
	{Name: "skein_stomp_dropped_total", Help: "Messages that were read and not confirmed.", Read: func(s stomp.Stats) float64 { return float64(s.Dropped) }},
}

var amqpMeasures = []collect.Measure[amqp.Stats]{
	{Name: "skein_amqp_connections", Help: "Connected AMQP clients.", Read: func(s amqp.Stats) float64 { return float64(s.Connections) }},
	{Name: "skein_amqp_channels", Help: "Open channels of AMQP clients.", Read: func(s amqp.Stats) float64 { return float64(s.Channels) }},
	{Name: "skein_amqp_blocked_connections", Help: "Connections whose messages wait for room in a queue or on a disk.", Read: func(s amqp.Stats) float64 { return float64(s.Blocked) }},
	{Name: "skein_amqp_errors_total", Help: "Connections that were refused, and connections and channels that were closed with an error.", Read: func(s amqp.Stats) float64 { return float64(s.Errors) }},
	{Name: "skein_amqp_unroutable_total", Help: "Messages that no queue took, whether returned or not.", Read: func(s amqp.Stats) float64 { return float64(s.Unroutable) }},
	{Name: "skein_amqp_dropped_total", Help: "Messages from AMQP clients that were refused, or lost with their channel or connection.", Read: func(s amqp.Stats) float64 { return float64(s.Dropped) }},
}

// Bridge returns a collector of b, whose metrics have the label bridge="name".
func Bridge(name string, b interface{ Stats() gateway.Stats }) prometheus.Collector {
	return &single[gateway.Stats]{collect.NewFamily(bridgeMeasures, prometheus.Labels{"bridge": collect.ValidLabel(name)}), b.Stats}
}

// Stomp returns a collector of a STOMP listener. A registry can have only one such
// collector.
func Stomp(l *stomp.Listener) prometheus.Collector {
	return &single[stomp.Stats]{collect.NewFamily(stompMeasures, nil), l.Stats}
}

// AMQP returns a collector of an AMQP listener. A registry can have only one such
// collector.
func AMQP(l *amqp.Listener) prometheus.Collector {
	return &single[amqp.Stats]{collect.NewFamily(amqpMeasures, nil), l.Stats}
}

// A single is the collector of one source of stats, with no labels that vary.
type single[T any] struct {
	collect.Family[T]
	stats func() T
}

func (s *single[T]) Collect(out chan<- prometheus.Metric) { s.Emit(out, s.Read(s.stats())) }
