package engine

import (
	"sync/atomic"
	"time"
)

const (
	// quickHandler is about what it costs to pass work to another goroutine.
	quickHandler = 20 * time.Microsecond
	// slowHandler is longer than a busy machine usually stalls a quick one.
	slowHandler = 10 * time.Millisecond

	// A quick run adds one to a handler's score, and any other run takes off one for
	// each scoreUnit that it took. So a handler keeps its score while its other runs
	// delay the requests behind it by less than a scoreUnit on average.
	scoreUnit = 2 * time.Microsecond
	// scoreRange is how far the score can rise above what is needed, and fall below zero.
	scoreRange = 2000
	// minScore is the score at which a handler is first expected to be quick. Each
	// slowHandler that comes against expectation raises what is needed, up to maxScore.
	minScore, maxScore = 32, 1 << 20
	// forgiveAfter is how long that lasts.
	forgiveAfter = 10 * time.Second
)

// A Habit is what a server has learnt of how long one handler takes. The zero
// Habit expects it to be slow.
type Habit struct {
	expectQuick atomic.Bool // the rest is guarded by the socket's lock

	score     int
	needed    int           // if that is more than minScore
	surprised time.Duration // when needed was last raised
}

// ran notes a run of the handler that has just ended, and whether it was expected
// to be quick.
func (h *Habit) ran(now, took time.Duration, expected bool) {
	if h.needed > 0 && now-h.surprised > forgiveAfter {
		h.needed, h.score = 0, max(h.score, 0)
	}
	needed := max(h.needed, minScore)
	switch {
	case took <= quickHandler:
		h.score = min(h.score+1, needed+scoreRange)
	case took > slowHandler && expected:
		h.score, h.needed, h.surprised = 0, min(16*needed, maxScore), now
	default:
		h.score = max(h.score-int(min(took, time.Second)/scoreUnit), -scoreRange)
	}
	if expect := h.score >= needed; expect != h.expectQuick.Load() {
		h.expectQuick.Store(expect)
	}
}

// lingers notes a run that was to be quick, and is still going on. Until some run
// ends, the next ones are not expected to be quick.
func (h *Habit) lingers() { h.expectQuick.Store(false) }
