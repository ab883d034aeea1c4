package backlog

import (
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Due returns when ComeDue may next find something, or zero for never.
func (b *Backlog) Due() wire.Millis { return b.due }

// SuspendExpiry keeps expired messages out of ComeDue, or ends that.
func (b *Backlog) SuspendExpiry(suspend bool) {
	if b.suspended && !suspend {
		b.due = 1
	}
	b.suspended = suspend
}

// ComeDue returns, in order of time, the delayed messages whose delay is over and
// the free ones that have expired, as many as a budget allows. The caller must
// remove or move each.
func (b *Backlog) ComeDue(now wire.Millis, budget Budget) (due []Message) {
	if b.due == 0 || b.due > now {
		return nil
	}
	return b.scanSchedule(now, budget)
}

// scanSchedule is a function of its own because its budget and result are allocated as it starts.
func (b *Backlog) scanSchedule(now wire.Millis, budget Budget) (due []Message) {
	from := schema.ScheduleKeys.Key(b.id, uint64(b.due))
	b.due = 0
	b.set.txn.Scan(from, schema.ScheduleKeys.Key(b.id+1), func(key, value []byte) bool {
		at, p := wire.Millis(schema.KeyNumber(key, 1)), schema.Position(schema.KeyNumber(key, 2))
		if at > now || !budget.Left() {
			b.due = at
			return false
		}
		m := Message{Position: p, Due: at}
		var found bool
		switch {
		case len(value) > 0:
			found = b.set.decode(&m, value)
		case b.suspended || b.IsHeld(p): // the end of either brings the schedule back here
			return true
		default:
			m, found = b.Get(p)
		}
		if found {
			due = append(due, m)
		} else { // format 1 could leave the expiry of a message that had gone
			b.set.txn.Delete(key, 0)
		}
		budget.Spend(m.Size)
		return true
	})
	return due
}

// GetDelayed returns the message at p that is delayed until due, if it is still there.
func (b *Backlog) GetDelayed(due wire.Millis, p schema.Position) (m Message, found bool) {
	m.Due, m.Position = due, p
	value, found := b.set.txn.Get(b.set.recordKey(b.id, &m))
	return m, found && len(value) > 0 && b.set.decode(&m, value)
}

// A ScheduleCursor is where a scan of delayed messages goes on. The zero value is the start.
type ScheduleCursor struct {
	Due      wire.Millis
	Position schema.Position
}

// ScanDelayed yields the delayed messages in order of time, from a cursor on, until yield
// returns false or the budget runs out. It moves the cursor past each message for which
// yield returns true, and reports whether it reached the end. Yield may change b, and must
// copy a message to keep it.
//
// Expiries lie among the delays, and each that is passed over costs a part of the budget.
// What a message costs is for yield to spend.
func (b *Backlog) ScanDelayed(at *ScheduleCursor, budget *Budget, yield func(*Message) bool) (ended bool) {
	if b.state.Delayed == 0 {
		return true
	}
	ended = true
	b.set.txn.Scan(schema.ScheduleKeys.Key(b.id, uint64(at.Due), uint64(at.Position)), schema.ScheduleKeys.Key(b.id+1), func(key, value []byte) bool {
		m := Message{Due: wire.Millis(schema.KeyNumber(key, 1)), Position: schema.Position(schema.KeyNumber(key, 2))}
		after := ScheduleCursor{m.Due, m.Position + 1}
		switch {
		case !budget.Left():
			ended = false
		case len(value) == 0:
			budget.Spend(0)
		default:
			ended = b.set.decode(&m, value) && yield(&m)
		}
		if ended {
			*at = after
		}
		return ended
	})
	return ended
}

// A Budget bounds what one turn reads for one purpose, so that a long scan takes
// turns with everything else.
type Budget struct{ Messages, Bytes int }

// NewBudget returns the Budget of one turn.
func NewBudget() Budget { return Budget{Messages: 1024, Bytes: 4 << 20} }

// Spend takes a message from b, and reports whether any of b is left.
func (b *Budget) Spend(size int) bool {
	b.Messages--
	b.Bytes -= size
	return b.Left()
}

// Left reports whether any of b is left.
func (b *Budget) Left() bool { return b.Messages > 0 && b.Bytes > 0 }
