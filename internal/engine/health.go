package engine

import "time"

const (
	// maxFailures is how many calls in a row a server may fail before it is avoided.
	maxFailures = 3
	// An avoided server is tried with one call after each pause. The pauses double, from
	// minAvoidance up to maxAvoidance.
	minAvoidance, maxAvoidance = time.Second, 30 * time.Second
)

// health tracks the outcomes of a server's latest calls. It reads no clock.
type health struct {
	failures int           // in a row
	timedOut bool          // the latest call had no answer at all
	pause    time.Duration // between trial calls
	until    time.Duration // when the next trial call is due
}

// A healthRank orders servers for a call, the best first. A server that is avoided still gets
// calls if there is no better one.
type healthRank int

const (
	healthy healthRank = iota // or due for a trial call
	failing
	hanging
)

func (h *health) unhealthy() bool { return h.failures >= maxFailures }

// healthRank returns the rank of a server that is unhealthy.
func (h *health) healthRank(now time.Duration) healthRank {
	switch {
	case now >= h.until:
		return healthy
	case h.timedOut:
		return hanging
	}
	return failing
}

func (h *health) succeeded() { h.failures = 0 }

func (h *health) failed(now time.Duration, timedOut bool) {
	h.failures++
	if h.failures == maxFailures {
		h.pause = minAvoidance
	}
	h.timedOut, h.until = timedOut, now+h.pause
}

// tried notes that an unhealthy server has been given a call.
func (h *health) tried(now time.Duration) {
	if now >= h.until {
		h.pause = min(2*h.pause, maxAvoidance)
		h.until = now + h.pause
	}
}
