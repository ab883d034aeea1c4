// Package rpcmetrics shows the calls of package rpc to Prometheus.
//
// A [Collector] is an interceptor that measures the calls of one client or server.
// [Socket] adds what no interceptor sees, such as the calls that an overloaded server
// refuses. docs/call-monitoring.md lists the metrics, and says which to alert on.
//
// Of Skein's packages it imports rpc, socket and collect. Unlike package metrics, it
// does not link the node or its store.
package rpcmetrics
