package collect

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/socket"
)

var socketMeasures = []Measure[socket.Stats]{
	{Name: "skein_socket_peers", Help: "Connected peers.", Read: func(s socket.Stats) float64 { return float64(len(s.Peers)) }},
	{Name: "skein_socket_subscriptions", Help: "Prefixes that the peers of a PUB or XPUB have subscribed to.", Read: subscriptions},
	{Name: "skein_socket_handler_failures_total", Help: "Requests whose handler failed.", Read: func(s socket.Stats) float64 { return float64(s.HandlerFailures) }},
}

var flowMeasures = []Measure[socket.Flow]{
	{Name: "skein_socket_accepted_total", Help: "Messages taken from Send, or from a connection.", Read: func(f socket.Flow) float64 { return float64(f.Accepted) }},
	{Name: "skein_socket_delivered_total", Help: "Messages written to a connection, or handed to the application.", Read: func(f socket.Flow) float64 { return float64(f.Delivered) }},
	{Name: "skein_socket_delivered_bytes_total", Help: "Size of the delivered messages.", Read: func(f socket.Flow) float64 { return float64(f.DeliveredBytes) }},
	{Name: "skein_socket_queued_messages", Help: "Messages that are waiting.", Read: func(f socket.Flow) float64 { return float64(f.Queued) }},
	{Name: "skein_socket_queued_bytes", Help: "Size of the waiting messages.", Read: func(f socket.Flow) float64 { return float64(f.QueuedBytes) }},
}

var dropMeasures = []Measure[uint64]{
	{Name: "skein_socket_dropped_total", Help: "Messages discarded, by reason.", Read: func(n uint64) float64 { return float64(n) }},
}

// Socket returns a collector of one socket's stats, with the label socket="name".
func Socket(name string, stats func() socket.Stats) prometheus.Collector {
	owner := prometheus.Labels{"socket": ValidLabel(name)}
	return &socketCollector{
		stats: stats,
		whole: NewFamily(socketMeasures, owner),
		flows: NewFamily(flowMeasures, owner, "direction"),
		drops: NewFamily(dropMeasures, owner, "direction", "reason"),
	}
}

type socketCollector struct {
	stats func() socket.Stats
	whole Family[socket.Stats]
	flows Family[socket.Flow]
	drops Family[uint64]
}

func (c *socketCollector) Describe(out chan<- *prometheus.Desc) {
	c.whole.Describe(out)
	c.flows.Describe(out)
	c.drops.Describe(out)
}

func (c *socketCollector) Collect(out chan<- prometheus.Metric) {
	stats := c.stats()
	c.whole.Emit(out, c.whole.Read(stats))
	for direction, flow := range map[string]socket.Flow{"in": stats.In, "out": stats.Out} {
		c.flows.Emit(out, c.flows.Read(flow), direction)
		for reason, count := range byReason(flow.Dropped) {
			c.drops.Emit(out, c.drops.Read(count), direction, reason)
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
