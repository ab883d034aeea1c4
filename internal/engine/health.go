package engine

import "time"

const (
	// maxFailures is how many calls in a row a server may fail before it is avoided.
	maxFailures = 3
	// It is then tried with one call after each pause, and the pauses double.
	minAvoidance, maxAvoidance = time.Second, 30 * time.Second
)

// health is what a server's latest calls say about it. It reads no clock.
type health struct {
	failures int           // in a row
	timedOut bool          // the latest had no answer at all
	pause    time.Duration // between trials
	until    time.Duration // when the next is due
}

// A healthRank orders servers for a call. One that is avoided still gets calls if
// there is none better.
type healthRank int

const (
	healthy healthRank = iota // or due for a trial
	failing
	hanging
)

func (h *health) unhealthy() bool { return h.failures >= maxFailures }

// healthRank returns the standing of a server that is ailing.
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

// tried notes that a server which is ailing has been given a call.
func (h *health) tried(now time.Duration) {
	if now >= h.until {
		h.pause = min(2*h.pause, maxAvoidance)
		h.until = now + h.pause
	}
}
