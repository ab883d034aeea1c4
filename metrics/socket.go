package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/socket"
)

var socketMeasures = []measure[socket.Stats]{
	{"skein_socket_peers", "Connected peers.", func(s socket.Stats) float64 { return float64(len(s.Peers)) }},
	{"skein_socket_subscriptions", "Prefixes that the peers of a PUB or XPUB have subscribed to.", subscriptions},
	{"skein_socket_handler_failures_total", "Requests whose handler failed.", func(s socket.Stats) float64 { return float64(s.HandlerFailures) }},
}

var flowMeasures = []measure[socket.Flow]{
	{"skein_socket_accepted_total", "Messages taken from Send, or from a connection.", func(f socket.Flow) float64 { return float64(f.Accepted) }},
	{"skein_socket_delivered_total", "Messages written to a connection, or handed to the application.", func(f socket.Flow) float64 { return float64(f.Delivered) }},
	{"skein_socket_delivered_bytes_total", "Size of the delivered messages.", func(f socket.Flow) float64 { return float64(f.DeliveredBytes) }},
	{"skein_socket_queued_messages", "Messages that are waiting.", func(f socket.Flow) float64 { return float64(f.Queued) }},
	{"skein_socket_queued_bytes", "Size of the waiting messages.", func(f socket.Flow) float64 { return float64(f.QueuedBytes) }},
}

var dropMeasures = []measure[uint64]{
	{"skein_socket_dropped_total", "Messages discarded, by reason.", func(n uint64) float64 { return float64(n) }},
}

// Socket returns a collector of s, whose metrics have the label socket="name".
// Sockets in one registry need different names. Peers have no series of their
// own, so a socket's number of series is fixed.
func Socket(name string, s interface{ Stats() socket.Stats }) prometheus.Collector {
	owner := prometheus.Labels{"socket": validLabel(name)}
	return &socketCollector{
		stats: s.Stats,
		whole: newFamily(socketMeasures, owner),
		flows: newFamily(flowMeasures, owner, "direction"),
		drops: newFamily(dropMeasures, owner, "direction", "reason"),
	}
}

type socketCollector struct {
	stats func() socket.Stats
	whole family[socket.Stats]
	flows family[socket.Flow]
	drops family[uint64]
}

func (c *socketCollector) Describe(out chan<- *prometheus.Desc) {
	c.whole.describe(out)
	c.flows.describe(out)
	c.drops.describe(out)
}

func (c *socketCollector) Collect(out chan<- prometheus.Metric) {
	stats := c.stats()
	c.whole.emit(out, c.whole.read(stats))
	for direction, flow := range map[string]socket.Flow{"in": stats.In, "out": stats.Out} {
		c.flows.emit(out, c.flows.read(flow), direction)
		for reason, count := range byReason(flow.Dropped) {
			c.drops.emit(out, c.drops.read(count), direction, reason)
		}
	}
}

func byReason(d socket.Drops) map[string]uint64 {
	return map[string]uint64{
		"full": d.Full, "replaced": d.Replaced, "no_peer": d.NoPeer, "disconnected": d.Disconnected,
		"partial": d.Partial, "over_limit": d.OverLimit, "unwanted": d.Unwanted, "closed": d.Closed,
	}
}

func subscriptions(s socket.Stats) (sum float64) {
	for _, p := range s.Peers {
		sum += float64(p.Subscriptions)
	}
	return sum
}
