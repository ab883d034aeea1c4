// Package metrics shows sockets, nodes and gateways to Prometheus, and answers probes of a
// node's health.
//
// A collector reads Stats once for each scrape, and costs nothing in between.
// Any number of them may share a registry. docs/monitoring.md lists the metrics,
// and says which to alert on.
//
// Of Skein's packages it imports socket, collect, jms and the gateways, and only
// config imports it, so a program that does not use it does not link Prometheus.
// Package rpcmetrics measures the calls of package rpc, and links no node. Package
// gossipmetrics measures a discovery group.
package metrics
