// Package metrics shows sockets and nodes to Prometheus.
//
// A collector reads Stats once for each scrape, and costs nothing in between.
// Any number of them may share a registry. docs/operations.md lists the metrics,
// and says which to alert on.
//
// Of Skein's packages it imports socket and jms, and no other imports it but the
// command, so a program that does not use it does not link Prometheus.
package metrics
