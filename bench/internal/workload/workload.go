// Package workload describes one row of a benchmark and its result, apart
// from the library that runs it. It imports only its siblings payload and
// latency.
package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/bench/internal/latency"
	"github.com/skeinmq/skein/bench/internal/payload"
)

// The patterns.
const (
	PushPull     = "push-pull"
	PubSub       = "pub-sub"
	DealerRouter = "dealer-router"
	ReqRep       = "req-rep"
	RPC          = "rpc"
)

// The transports.
const (
	TCP    = "tcp"
	IPC    = "ipc"
	Inproc = "inproc"
)

// Patterns and Transports list the names in the order of a report.
var (
	Patterns   = []string{PushPull, PubSub, DealerRouter, ReqRep, RPC}
	Transports = []string{TCP, IPC, Inproc}
)

// The limits bound the memory and time that a client can ask of a server.
const (
	MaxSize        = 16 << 20
	MaxSubscribers = 64
	MaxFanOutBytes = 256 << 20 // size times subscribers
	MaxInFlight    = 65536
	MaxCallers     = 1024
	MaxCallBytes   = 128 << 20 // size times callers; well within what an rpc.Server takes by default
	MaxDuration    = 5 * time.Minute
)

// Workload is what one row measures.
type Workload struct {
	Pattern     string `json:"pattern"`
	Transport   string `json:"transport"`
	Size        int    `json:"size"` // bytes of payload
	Envelope    bool   `json:"envelope"`
	Subscribers int    `json:"subscribers,omitempty"` // PubSub only
	InFlight    int    `json:"in_flight,omitempty"`   // DealerRouter only
	Callers     int    `json:"callers,omitempty"`     // RPC only

	// The sender stops after Duration or, unless it is zero, Count messages.
	Duration time.Duration `json:"duration"`
	Count    int64         `json:"count,omitempty"`
}

// Validate says what is wrong with w, if anything.
func (w Workload) Validate() error {
	switch {
	case !slices.Contains(Patterns, w.Pattern):
		return fmt.Errorf("unknown pattern %q: choose from %s", w.Pattern, strings.Join(Patterns, ", "))
	case !slices.Contains(Transports, w.Transport):
		return fmt.Errorf("unknown transport %q: choose from %s", w.Transport, strings.Join(Transports, ", "))
	case w.Size < payload.MinSize || w.Size > MaxSize:
		return fmt.Errorf("size %s is out of range: choose from %s, which holds the sequence number, to %s",
			FormatSize(w.Size), FormatSize(payload.MinSize), FormatSize(MaxSize))
	case w.Duration <= 0 || w.Duration > MaxDuration:
		return fmt.Errorf("duration %v is out of range: choose more than 0 and at most %v", w.Duration, MaxDuration)
	case w.Count < 0:
		return fmt.Errorf("count %d is out of range: choose at least 1", w.Count)
	case w.Pattern == PubSub && (w.Subscribers < 1 || w.Subscribers > MaxSubscribers):
		return fmt.Errorf("%d subscribers is out of range: choose from 1 to %d", w.Subscribers, MaxSubscribers)
	case w.Pattern == PubSub && w.Size*w.Subscribers > MaxFanOutBytes:
		return fmt.Errorf("%s to each of %d subscribers is more than %s: lower one of them",
			FormatSize(w.Size), w.Subscribers, FormatSize(MaxFanOutBytes))
	case w.Pattern == DealerRouter && (w.InFlight < 1 || w.InFlight > MaxInFlight):
		return fmt.Errorf("%d in flight is out of range: choose from 1 to %d", w.InFlight, MaxInFlight)
	case w.Pattern == RPC && (w.Callers < 1 || w.Callers > MaxCallers):
		return fmt.Errorf("%d callers is out of range: choose from 1 to %d", w.Callers, MaxCallers)
	case w.Pattern == RPC && w.Size*w.Callers > MaxCallBytes:
		return fmt.Errorf("%s from each of %d callers is more than %s: lower one of them",
			FormatSize(w.Size), w.Callers, FormatSize(MaxCallBytes))
	}
	return nil
}

// String names the row, as in "push-pull tcp 1 KiB envelope".
func (w Workload) String() string {
	name := w.Pattern + " " + w.Transport + " " + FormatSize(w.Size)
	if w.Envelope {
		name += " envelope"
	}
	if w.InFlight > 0 && w.Pattern != DealerRouter {
		name += fmt.Sprintf(", %d in flight", w.InFlight)
	}
	return name
}

// FormatSize writes n bytes in the largest unit that is exact.
func FormatSize(n int) string {
	switch {
	case n > 0 && n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	case n > 0 && n%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d B", n)
}

// Result is what was measured.
type Result struct {
	// Messages arrived and were checked within Elapsed. Each subscriber's
	// copy counts as one, and so does a request with its reply.
	Messages uint64
	Elapsed  time.Duration
	// RoundTrips is nil unless the pattern is ReqRep.
	RoundTrips *latency.Histogram
}
