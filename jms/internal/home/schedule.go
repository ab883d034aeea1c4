package home

import (
	"bytes"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxSleep bounds an alarm, so that a change of the clock is noticed.
const maxSleep = time.Minute

// An alarm is a queue's one timer, set for the earliest thing it must do.
type alarm struct {
	timer *time.Timer
	at    wire.Millis
}

// set has q woken by a time, if that is not zero.
func (a *alarm) set(q *queue, at wire.Millis) {
	if at == 0 || a.at != 0 && a.at <= at {
		return
	}
	a.at = at
	wait := min((at - q.home.now).Duration(), maxSleep)
	if a.timer == nil {
		a.timer = time.AfterFunc(wait, func() { _ = q.home.turn(q.wake) }) // nobody to tell of a stopped Home
	} else {
		a.timer.Reset(wait)
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

func (q *queue) wake() {
	if q.alarm.at = 0; q.deleted {
		return
	}
	if q.due != 0 && q.due <= q.home.now {
		if q.runSchedule(); q.Home != "" {
			q.stirSource()
		}
	}
	if q.timeout != 0 && q.timeout <= q.home.now {
		q.reclaimOverdue()
	}
	q.alarm.set(q, earliest(q.due, q.timeout))
	q.stir()
}

func (q *queue) scheduleKey(at wire.Millis, p position) []byte {
	return numberKey(scheduleKeys, q.id, uint64(at), uint64(p))
}

// schedule notes that at a time a record joins p's band or, if none is given,
// that the message at p expires.
func (q *queue) schedule(at wire.Millis, p position, record ...[]byte) {
	q.shelf.batch.Set(q.scheduleKey(at, p), record...)
	q.due = earliest(q.due, at)
	q.alarm.set(q, at)
}

// runSchedule acts on a budget's worth of what has come due.
func (q *queue) runSchedule() {
	type entry struct{ key, value []byte }
	var entries []entry
	from, b := q.scheduleKey(q.due, 0), newBudget()
	q.due = 0
	q.shelf.scan(from, numberKey(scheduleKeys, q.id+1), func(key, value []byte) bool {
		if at := wire.Millis(keyNumber(key, 1)); at > q.home.now || !b.left() {
			q.due = at
			return false
		}
		b.spend(len(value))
		entries = append(entries, entry{bytes.Clone(key), bytes.Clone(value)})
		return true
	})

	for _, e := range entries {
		p := position(keyNumber(e.key, 2))
		if len(e.value) > 0 {
			r := q.home.decodeRecord(e.value)
			q.delayed--
			q.count(-1, len(r.envelope))
			if r.doom != "" {
				q.bury(p.band(), &r, r.doom)
			} else {
				q.put(p.band(), &r, 0)
			}
		} else if _, leased := q.leased[p]; !leased {
			if r, found := q.fetch(p); found {
				q.expire(p, &r)
			}
		}
		q.shelf.batch.Delete(e.key)
	}
}
