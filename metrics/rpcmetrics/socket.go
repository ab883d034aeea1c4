package rpcmetrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/metrics/internal/collect"
	"github.com/skeinmq/skein/socket"
)

// Socket returns a collector of a client's or a server's connections and messages,
// whose metrics have the label socket="name". It is the same as metrics.Socket, and
// the two may share a registry.
//
// A call that a server drops before its interceptors run shows only here, in
// skein_socket_dropped_total with direction="in":
//
//	reason="full"      the server was overloaded
//	reason="closed"    the server was shutting down
//	reason="unwanted"  the caller cancelled the call while it was queued
func Socket(name string, s interface{ Stats() socket.Stats }) prometheus.Collector {
	return collect.Socket(name, s.Stats)
}
