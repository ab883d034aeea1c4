package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
)

// A row is a workload with its names: one for --rows, and one for the tables.
type row struct {
	name, title string
	driver.Workload
}

// oneToOne is the workload against which many senders are judged.
var oneToOne = stream(64)

var rows = []row{
	{"push-64", "PUSH/PULL, 64 B", oneToOne},
	{"push-1k", "PUSH/PULL, 1 KiB", stream(1 << 10)},
	{"push-64k", "PUSH/PULL, 64 KiB", stream(64 << 10)},
	{"push-1m", "PUSH/PULL, 1 MiB", stream(1 << 20)},
	{"inproc", "inproc, 64 B", driver.Workload{Server: "inproc", Size: 64, Peers: 1}},
	{"inproc-nocopy", "inproc, 64 B, libzmq not copying", driver.Workload{Server: "inproc", Size: 64, Peers: 1, NoCopy: true}},
	{"dealer", "DEALER/ROUTER, 64 in flight", driver.Workload{Server: "router", Client: "dealer", Size: 64, Peers: 1}},
	{"pub", "PUB to 8 SUBs, lossless", driver.Workload{Server: "fanout", Client: "subs", Size: 64, Peers: 8}},
	{"curve-64", "CURVE, 64 B", driver.Workload{Server: "pull", Client: "push", Size: 64, Peers: 1, Curve: true}},
	{"curve-1k", "CURVE, 1 KiB", driver.Workload{Server: "pull", Client: "push", Size: 1 << 10, Peers: 1, Curve: true}},
	{"recv", "PUSH/PULL, 64 B, plain Recv", driver.Workload{Server: "pull", Client: "push", Size: 64, Peers: 1, PlainRecv: true}},
	{"goroutines", "8 goroutines on one PUSH", driver.Workload{Server: "pull", Client: "push", Size: 64, Peers: 8, Shared: true}},
	{"fan-in", "100 PUSHes into one PULL", driver.Workload{Server: "pull", Client: "push", Size: 64, Peers: 100}},
	{"req", "REQ/REP round trip", driver.Workload{Server: "rep", Client: "req", Size: 64, Peers: 1}},
	{"req-one-core", "REQ/REP round trip, one core", driver.Workload{Server: "rep", Client: "req", Size: 64, Peers: 1, OneCore: true}},
	{"paced-10k", "One way at 10,000/s", driver.Workload{Server: "sink", Client: "paced", Size: 64, Peers: 1, Rate: 10_000}},
	{"paced-100k", "One way at 100,000/s", driver.Workload{Server: "sink", Client: "paced", Size: 64, Peers: 1, Rate: 100_000}},
}

func stream(size int) driver.Workload {
	return driver.Workload{Server: "pull", Client: "push", Size: size, Peers: 1}
}

// latency tells whether the row's figures are percentiles, not a rate.
func (r row) latency() bool { return r.Server == "rep" || r.Server == "sink" }

func (r row) manySenders() bool { return r.Server == "pull" && r.Peers > 1 }

// choose returns the items whose names match a pattern, in their own order.
func choose[T any](flag string, patterns []string, items []T, name func(T) string) ([]T, error) {
	matches := func(pattern string, item T) bool {
		ok, _ := path.Match(strings.ToLower(strings.TrimSpace(pattern)), name(item)) // a bad pattern matches nothing
		return ok
	}
	for _, p := range patterns {
		if !slices.ContainsFunc(items, func(item T) bool { return matches(p, item) }) {
			var names []string
			for _, item := range items {
				names = append(names, name(item))
			}
			return nil, fmt.Errorf("%s: nothing matches %q: choose from %s", flag, p, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		return !slices.ContainsFunc(patterns, func(p string) bool { return matches(p, item) })
	}), nil
}
