package backlog

import (
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Due returns when ComeDue may next find something, or zero for never.
func (b *Backlog) Due() wire.Millis { return b.due }

// SuspendExpiry sets whether ComeDue leaves out expired messages.
func (b *Backlog) SuspendExpiry(suspend bool) {
	if b.suspended && !suspend {
		b.due = 1
	}
	b.suspended = suspend
}

// ComeDue returns the delayed messages whose delays are over, and the messages that have
// expired and are not held. It returns them in order of time, as many as the budget allows. The
// caller must remove or move each one.
func (b *Backlog) ComeDue(now wire.Millis, budget Budget) (due []Message) {
	if b.due == 0 || b.due > now {
		return nil
	}
	return b.scanSchedule(now, budget)
}

// scanSchedule is separate from ComeDue because its budget and its result escape to the heap.
// ComeDue would pay for those allocations on every call.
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
		case b.suspended || b.IsHeld(p): // SuspendExpiry and Release set b.due back, so p is found again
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

// getDelayed returns the message at p that is delayed until due, if it is still there.
func (b *Backlog) getDelayed(due wire.Millis, p schema.Position) (m Message, found bool) {
	m.Due, m.Position = due, p
	value, found := b.set.txn.Get(b.set.recordKey(b.id, &m))
	return m, found && len(value) > 0 && b.set.decode(&m, value)
}

// A ScheduleCursor is where a scan of delayed messages continues. The zero value is the start.
type ScheduleCursor struct {
	Due      wire.Millis
	Position schema.Position
}

// ScanDelayed yields the delayed messages in order of time, starting at a cursor, until yield
// returns false or the budget runs out. It moves the cursor past each message for which yield
// returns true, and reports whether it reached the end. yield may change b, and must copy a
// message to keep it.
//
// The schedule has expiries among the delays. ScanDelayed charges the budget for each expiry
// that it skips. yield must charge the budget for each message.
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

// A Budget limits what one turn of the home reads for one purpose. A long scan is so spread
// over many turns, and other work goes on between them.
type Budget struct{ Messages, Bytes int }

// NewBudget returns the Budget of one turn.
func NewBudget() Budget { return Budget{Messages: 1024, Bytes: 4 << 20} }

// Spend charges one message of the given size to b, and reports whether any of b is left.
func (b *Budget) Spend(size int) bool {
	b.Messages--
	b.Bytes -= size
	return b.Left()
}

// Left reports whether any of b is left.
func (b *Budget) Left() bool { return b.Messages > 0 && b.Bytes > 0 }
