package engine

import (
	"sync/atomic"
	"time"
)

const (
	// quickHandler is about what it costs to pass work to another goroutine.
	quickHandler = 20 * time.Microsecond
	// trustAfter is how many quick runs in a row it first takes to expect more.
	// Each slowHandler that comes against expectation makes it take more.
	trustAfter, maxTrustAfter = 32, 1 << 20
	slowHandler               = time.Millisecond
	// forgiveAfter is how long that lasts. A busy machine makes any handler slow
	// now and then, and would otherwise end the expectation for good.
	forgiveAfter = 10 * time.Second
)

// A Habit is what a server has learnt of how long one handler takes. The zero
// Habit expects it to be slow.
type Habit struct {
	expectQuick atomic.Bool // the rest is guarded by the socket's lock

	quick     int           // how many runs in a row were
	needed    int           // how many must be, if that is more than trustAfter
	surprised time.Duration // when a run was last slow against expectation
}

// ran notes a run of the handler that has just ended.
func (h *Habit) ran(now, took time.Duration) {
	if now-h.surprised > forgiveAfter {
		h.needed = 0
	}
	if took > slowHandler {
		h.wasSlow(now)
	}
	if h.quick++; took > quickHandler {
		h.quick = 0
	}
	if expect := h.quick >= max(h.needed, trustAfter); expect != h.expectQuick.Load() {
		h.expectQuick.Store(expect)
	}
}

// wasSlow acts on a run that has taken a slowHandler, and may still be running.
func (h *Habit) wasSlow(now time.Duration) {
	if h.expectQuick.Swap(false) {
		h.needed, h.surprised = min(16*max(h.needed, trustAfter), maxTrustAfter), now
	}
	h.quick = 0
}
