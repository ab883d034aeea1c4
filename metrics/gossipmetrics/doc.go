// Package gossipmetrics shows a discovery group to Prometheus. docs/monitoring.md lists
// the metrics.
//
// Of Skein's packages it imports discovery and collect. It is apart from package metrics so
// that a program that does not gossip links no gossip library.
package gossipmetrics
