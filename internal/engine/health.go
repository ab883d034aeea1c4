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

// A standing orders servers for a call. One that is avoided still gets calls if
// there is none better.
type standing int

const (
	trusted standing = iota // or due for a trial
	failing
	hanging
)

func (h *health) ailing() bool { return h.failures >= maxFailures }

// standing returns the standing of a server that is ailing.
func (h *health) standing(now time.Duration) standing {
	switch {
	case now >= h.until:
		return trusted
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
