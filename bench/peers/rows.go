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

var rows = []row{
	{"envelope-64", "Envelope, 64 B", envelopes(stream(64))},
	{"envelope-1k", "Envelope, 1 KiB", envelopes(stream(1 << 10))},
	{"envelope-64k", "Envelope, 64 KiB", envelopes(stream(64 << 10))},
	{"envelope-clock", "Envelope, 64 B, with time.Now and strconv", envelopes(withClock)},
	{"envelope-batch", "Envelope, 64 B, in batches", envelopes(inBatches)},
	{"envelope-recv", "Envelope, 64 B, plain RecvMessage", envelopes(plainRecv)},
	{"push-64", "PUSH/PULL, 64 B", stream(64)},
	{"push-1k", "PUSH/PULL, 1 KiB", stream(1 << 10)},
	{"push-64k", "PUSH/PULL, 64 KiB", stream(64 << 10)},
	{"push-1m", "PUSH/PULL, 1 MiB", stream(1 << 20)},
	{"inproc", "inproc, 64 B", driver.Workload{Server: "inproc", Size: 64, Peers: 1}},
	{"inproc-nocopy", "inproc, 64 B, libzmq not copying", driver.Workload{Server: "inproc", Size: 64, Peers: 1, NoCopy: true}},
	{"dealer", "DEALER/ROUTER, 64 in flight", driver.Workload{Server: "router", Client: "dealer", Size: 64, Peers: 1}},
	{"pub", "PUB to 8 SUBs, lossless", driver.Workload{Server: "fanout", Client: "subs", Size: 64, Peers: 8}},
	{"curve-64", "CURVE, 64 B", driver.Workload{Server: "pull", Client: "push", Size: 64, Peers: 1, Curve: true}},
	{"curve-1k", "CURVE, 1 KiB", driver.Workload{Server: "pull", Client: "push", Size: 1 << 10, Peers: 1, Curve: true}},
	{"batch", "PUSH/PULL, 64 B, in batches", inBatches},
	{"recv", "PUSH/PULL, 64 B, plain Recv", plainRecv},
	{"goroutines", "8 goroutines on one PUSH", driver.Workload{Server: "pull", Client: "push", Size: 64, Peers: 8, Shared: true}},
	{"fan-in", "100 PUSHes into one PULL", driver.Workload{Server: "pull", Client: "push", Size: 64, Peers: 100}},
	{"req-64", "64 goroutines on one REQ", driver.Workload{Server: "rep", Client: driver.Requesters, Size: 64, Peers: 64, Shared: true}},
	{"req", "REQ/REP round trip", driver.Workload{Server: "rep", Client: "req", Size: 64, Peers: 1}},
	{"req-one-core", "REQ/REP round trip, one core", driver.Workload{Server: "rep", Client: "req", Size: 64, Peers: 1, OneCore: true}},
	{"paced-10k", "One way at 10,000/s", driver.Workload{Server: "sink", Client: "paced", Size: 64, Peers: 1, Rate: 10_000}},
	{"paced-100k", "One way at 100,000/s", driver.Workload{Server: "sink", Client: "paced", Size: 64, Peers: 1, Rate: 100_000}},
	{"call-64", "64 callers", driver.Workload{Server: driver.Service, Client: driver.Callers, Peers: 64}},
	{"call-1", "One caller", driver.Workload{Server: driver.Service, Client: driver.Callers, Peers: 1}},
	{"call-stream", "Items of a server stream", driver.Workload{Server: driver.Service, Client: driver.Lister, Peers: 1}},
	{"object", "Reusing buffers", driver.Workload{Server: driver.Object, Peers: 1}},
	{"object-fresh", "With new memory each time", driver.Workload{Server: driver.Object, Peers: 1, Fresh: true}},
}

var (
	withClock = driver.Workload{Server: "pull", Client: "push", Size: 64, Peers: 1, Clock: true}
	inBatches = driver.Workload{Server: "pull", Client: "push", Size: 64, Peers: 1, Batch: true}
	plainRecv = driver.Workload{Server: "pull", Client: "push", Size: 64, Peers: 1, Fresh: true}
)

func envelopes(w driver.Workload) driver.Workload {
	w.Envelope = true
	return w
}

func stream(size int) driver.Workload {
	return driver.Workload{Server: "pull", Client: "push", Size: size, Peers: 1}
}

func everyRow(row) bool { return true }

// inOverview tells whether the row's rate is among the few that open the manual's page.
func (r row) inOverview() bool {
	return r.calls() || slices.Contains([]string{"envelope-64", "envelope-1k", "push-64", "push-1k", "push-1m", "dealer", "pub"}, r.name)
}

// latency tells whether the row's figures are percentiles, not a rate.
func (r row) latency() bool { return r.Client == "req" || r.Server == "sink" }

// throughput tells whether the row's figure is a rate of messages between sockets.
func (r row) throughput() bool { return r.sockets() && !r.latency() }

// sockets tells whether the row is of messages between sockets, not of calls or codecs.
func (r row) sockets() bool { return !r.calls() && r.Server != driver.Object }

// calls tells whether the row is of typed calls.
func (r row) calls() bool { return r.Server == driver.Service }

// skeinOnly tells whether no other library can do the row.
func (r row) skeinOnly() bool { return r.Client == driver.Requesters }

// warmsUp tells whether a run begins with messages that are not timed.
func (r row) warmsUp() bool { return r.latency() || r.calls() || r.Client == driver.Requesters }

// baseline returns the workload on Skein that a row of envelopes, or of many
// senders, is compared with: bare messages of that size, from one sender.
func (r row) baseline() (w driver.Workload, ok bool) {
	return stream(r.Size), r.Envelope || r.Server == "pull" && r.Peers > 1
}

// withBaselines returns chosen, and the rows that are their baselines.
func withBaselines(chosen []row) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return !slices.ContainsFunc(chosen, func(c row) bool {
			w, ok := c.baseline()
			return c == r || ok && w == r.Workload
		})
	})
}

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
