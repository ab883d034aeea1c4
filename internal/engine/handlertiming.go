package engine

import (
	"sync/atomic"
	"time"
)

const (
	// quickHandler is the longest run that counts as quick. It is about what it costs to pass
	// work to another goroutine.
	quickHandler = 20 * time.Microsecond
	// slowHandler is longer than a busy machine usually stalls a quick handler.
	slowHandler = 10 * time.Millisecond

	// A quick run adds one to a handler's score. Any other run subtracts one for each
	// scoreUnit that it took. So a handler keeps its score as long as its slower runs delay
	// the requests behind them by less than a scoreUnit for each run, on average.
	scoreUnit = 2 * time.Microsecond
	// scoreRange is how far the score can rise above the needed score, and fall below zero.
	scoreRange = 2000
	// minScore is the score at which a handler is first expected to be quick. Each run that
	// was expected to be quick, and took over slowHandler, raises the needed score, up to
	// maxScore.
	minScore, maxScore = 32, 1 << 20
	// penaltyTime is how long the needed score stays raised.
	penaltyTime = 10 * time.Second
)

// A HandlerTiming scores the recent run times of one handler, to predict whether its next run
// will be quick. The zero HandlerTiming predicts a slow run.
type HandlerTiming struct {
	expectQuick atomic.Bool // the other fields are guarded by the socket's lock

	score    int
	needed   int           // the score that is needed, or zero for minScore
	raisedAt time.Duration // when needed was last raised
	blocked  int           // runs that were expected to be quick, and are still going on
}

// ran notes a run of the handler that has just ended, and whether it was expected
// to be quick.
func (h *HandlerTiming) ran(now, took time.Duration, expected bool) {
	if h.needed > 0 && now-h.raisedAt > penaltyTime {
		h.needed, h.score = 0, min(max(h.score, 0), minScore+scoreRange)
	}
	needed := max(h.needed, minScore)
	switch {
	case took <= quickHandler:
		h.score = min(h.score+1, needed+scoreRange)
	case took > slowHandler && expected:
		h.score, h.needed, h.raisedAt = 0, min(16*needed, maxScore), now
	default:
		h.score = max(h.score-int(min(took, time.Second)/scoreUnit), -scoreRange)
	}
	if expect := h.score >= needed && h.blocked == 0; expect != h.expectQuick.Load() {
		h.expectQuick.Store(expect)
	}
}

// block notes a run that was expected to be quick, and is still going on. No other
// run is expected to be quick until unblock has been called for it.
func (h *HandlerTiming) block() {
	h.blocked++
	h.expectQuick.Store(false)
}

func (h *HandlerTiming) unblock() { h.blocked-- }
