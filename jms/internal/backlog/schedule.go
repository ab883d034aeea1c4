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
