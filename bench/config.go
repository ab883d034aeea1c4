package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/bench/internal/driver"
	"github.com/skeinmq/skein/bench/internal/workload"
)

// Config chooses what [Run] measures: one row for each combination of
// pattern, transport, size and envelope. A field left zero has its default.
type Config struct {
	// Patterns are any of push-pull, pub-sub, dealer-router, req-rep, rpc and
	// durable. The default is all.
	Patterns []string
	// Transports are any of tcp, ipc and inproc. The default is all.
	Transports []string
	// Sizes are bytes of payload, from 8 B to 16 MiB. The default is 64 B,
	// 1 KiB and 64 KiB.
	Sizes []int
	// Envelopes holds false for plain frames and true for envelopes. The
	// default is both. A call is always an envelope, so rpc has rows only for true.
	Envelopes []bool

	// Duration is how long each row sends, up to 5 minutes. By default the
	// socket rows share 20 seconds, none taking more than 2, and a durable row
	// sends for 1.
	Duration time.Duration
	// Count is how many messages each row sends, in place of a Duration.
	Count int64
	// Subscribers is the number of SUB sockets in pub-sub. The default is 4.
	Subscribers int
	// InFlight is how many requests dealer-router keeps unanswered. The
	// default is 64.
	InFlight int
	// Callers is how many goroutines make calls in rpc. The default is 64, or as
	// many as keep their payloads within 128 MiB.
	Callers int

	// Connect is the endpoint of a running [Serve] to measure against. It
	// decides the transport.
	Connect string
	// Command starts the second process that tcp and ipc rows need when there
	// is no Connect. It gets an endpoint as one more argument, and must
	// [Serve] there, print the address as a line on its standard output, and
	// exit when its standard input ends.
	Command []string
	// HomeCommand is like Command, for the durable rows, which are left out
	// without it. Its last argument is a directory, for [ServeHome].
	HomeCommand []string
	// Dir is where durable rows make their directories. The default is the
	// system's temporary directory, which may be in memory.
	Dir string

	// Progress, if set, is called before each row, numbered from 1.
	Progress func(row, rows int, name string)
}

const (
	defaultSubscribers = 4
	defaultInFlight    = 64
	defaultCallers     = 64

	// The default run is bounded by time, so that it is short on any machine.
	budget      = 20 * time.Second
	shortestRow = 20 * time.Millisecond
	longestRow  = 2 * time.Second
)

// plan lists the rows in the order of the report, having checked them all.
func (c Config) plan() ([]workload.Workload, error) {
	if c.Duration != 0 && c.Count != 0 {
		return nil, errors.New("choose a duration or a count, not both")
	}
	transports, err := c.transports()
	if err != nil {
		return nil, err
	}
	// These go first, so that a directory that cannot be used fails at once.
	rows, err := c.durableRows(transports)
	if err != nil {
		return nil, err
	}
	for _, pattern := range chosen(normalize(c.Patterns), workload.Patterns) {
		if pattern == durablePattern {
			continue
		}
		if !slices.Contains(workload.Patterns, pattern) {
			return nil, fmt.Errorf("unknown pattern %q: choose from %s, %s", pattern, strings.Join(workload.Patterns, ", "), durablePattern)
		}
		envelopes, err := c.envelopes(pattern)
		if err != nil {
			return nil, err
		}
		for _, transport := range transports {
			for _, size := range chosen(c.Sizes, []int{64, 1 << 10, 64 << 10}) {
				for _, envelope := range envelopes {
					w := c.row(pattern, transport, size, envelope)
					if err := w.Validate(); err != nil {
						return nil, err
					}
					if transport != workload.Inproc && c.Connect == "" && len(c.Command) == 0 {
						return nil, fmt.Errorf("%s rows need a second process: set Command or Connect", transport)
					}
					rows = append(rows, w)
				}
			}
		}
	}
	return rows, nil
}

// envelopes returns those of c's choices that the pattern has rows for. It may
// have none, unless it was asked for by name.
func (c Config) envelopes(pattern string) ([]bool, error) {
	asked := chosen(c.Envelopes, []bool{false, true})
	switch {
	case pattern != workload.RPC:
		return asked, nil
	case slices.Contains(asked, true):
		return []bool{true}, nil
	case len(c.Patterns) > 0:
		return nil, errors.New("every call of rpc is an envelope: leave out the choice of no envelopes")
	}
	return nil, nil
}

func (c Config) transports() ([]string, error) {
	asked := normalize(c.Transports)
	if c.Connect == "" {
		return chosen(asked, workload.Transports), nil
	}
	only := []string{driver.Transport(c.Connect)}
	if !slices.Contains(workload.Transports, only[0]) {
		return nil, fmt.Errorf("connect %q: write tcp://HOST:PORT or ipc://PATH", c.Connect)
	}
	if !slices.Equal(chosen(asked, only), only) {
		return nil, fmt.Errorf("the server at %s is reached over %s alone: leave out the transports", c.Connect, only[0])
	}
	return only, nil
}

func (c Config) row(pattern, transport string, size int, envelope bool) workload.Workload {
	w := workload.Workload{
		Pattern: pattern, Transport: transport, Size: size, Envelope: envelope,
		Duration: cmp.Or(c.Duration, workload.MaxDuration), Count: c.Count,
	}
	switch pattern {
	case workload.PubSub:
		w.Subscribers = cmp.Or(c.Subscribers, defaultSubscribers)
	case workload.DealerRouter:
		w.InFlight = cmp.Or(c.InFlight, defaultInFlight)
	case workload.RPC:
		w.Callers = cmp.Or(c.Callers, min(defaultCallers, workload.MaxCallBytes/max(size, 1)))
	}
	return w
}

// share divides what is left of the budget among the rows still to run, so
// that time spent on set-up and on draining queues is made up later.
func share(spent time.Duration, rows int) time.Duration {
	return min(max((budget-spent)/time.Duration(rows), shortestRow), longestRow)
}

// chosen returns the values without repeats, or the defaults if there are none.
func chosen[T comparable](values, defaults []T) []T {
	if len(values) == 0 {
		return defaults
	}
	var unique []T
	for _, v := range values {
		if !slices.Contains(unique, v) {
			unique = append(unique, v)
		}
	}
	return unique
}

func normalize(names []string) []string {
	clean := make([]string, len(names))
	for i, name := range names {
		clean[i] = strings.ToLower(strings.TrimSpace(name))
	}
	return clean
}
