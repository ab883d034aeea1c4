package home

import (
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxSleep is the longest that an alarm's timer runs, so that a change of the clock is noticed.
const maxSleep = time.Minute

// An alarm runs a function in a turn of its own, at the earliest time for which the alarm has
// been set. The alarm may ring early, and it forgets all later times when it rings. So the
// function must check the time, and set the alarm again for whatever is not yet due.
type alarm struct {
	home  *Home
	ring  func()
	timer *time.Timer
	at    wire.Millis
}

func (h *Home) newAlarm(ring func()) alarm { return alarm{home: h, ring: ring} }

// set makes the alarm ring no later than at. A time of zero is ignored.
func (a *alarm) set(at wire.Millis) {
	if at == 0 || a.at != 0 && a.at <= at {
		return
	}
	a.at = at
	wait := min((at - a.home.now).Duration(), maxSleep)
	if a.timer == nil {
		a.timer = time.AfterFunc(wait, a.fire)
	} else {
		a.timer.Reset(wait)
	}
}

func (a *alarm) fire() {
	_ = a.home.turn(func() { // a failure has gone to Config.Failed
		a.at = 0
		a.ring()
	})
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
