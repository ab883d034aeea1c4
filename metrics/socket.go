package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/metrics/internal/collect"
	"github.com/skeinmq/skein/socket"
)

// Socket returns a collector of s, whose metrics have the label socket="name".
// Sockets in one registry need different names. Peers have no series of their
// own, so a socket's number of series is fixed.
func Socket(name string, s interface{ Stats() socket.Stats }) prometheus.Collector {
	return collect.Socket(name, s.Stats)
}
