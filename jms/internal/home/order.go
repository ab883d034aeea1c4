package home

import (
	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// groupOf returns the message group that m joins as it enters b, or "" for none.
func (b *buffer) groupOf(m *codec.Message) schema.Group {
	if !b.backlog.Grouped() {
		return ""
	}
	return schema.GroupNamed(wire.GroupOf(m))
}

// groupOfStored is groupOf for a message that lies in a backlog.
func (b *buffer) groupOfStored(in *backlog.Backlog, m *backlog.Message) schema.Group {
	if !b.backlog.Grouped() {
		return ""
	}
	decoded := in.Decode(m)
	return b.groupOf(&decoded)
}

// isDeadLetter reports whether m has been dead-lettered. A dead letter belongs to no message
// group, so that each can be inspected and redriven by itself.
func isDeadLetter(m *backlog.Message) bool {
	return m.Amendment != nil && m.Amendment.DeadReason != "" || m.Origin != ""
}

// noteOrder must be called after b.Ordered may have changed. Messages that have joined message
// groups stay in them.
func (b *buffer) noteOrder() {
	if !b.Ordered || b.backlog.Len() == 0 {
		b.backlog.SetGrouped(b.Ordered)
		b.regrouped, b.regroupStall = backlog.Cursors{}, ""
	}
}

// regrouping reports whether b was made ordered while it had messages, and some of those have
// yet to join their message groups. Until they have, b delivers nothing, and new messages wait
// behind the old ones.
func (b *buffer) regrouping() bool { return b.Ordered && !b.backlog.Grouped() }

// regroup makes those messages join their groups, the oldest first, as many as one budget
// allows. It stops at a message that a consumer holds, or that the disk has no room to move. It
// reports whether the budget ran out, so that another turn is needed.
func (b *buffer) regroup() (needsTurn bool) {
	budget := b.home.newBudget()
	b.backlog.SetGrouped(b.backlog.ScanByAge(&b.regrouped, func(m *backlog.Message) bool {
		if !budget.Left() {
			return false
		}
		budget.Spend(m.Size)
		if m.Group != "" || isDeadLetter(m) {
			return true
		}
		decoded, r, history := b.backlog.Decode(m), m.Record, b.backlog.History(m)
		r.Group = schema.GroupNamed(wire.GroupOf(&decoded))
		switch {
		case r.Group == "":
		case b.backlog.IsHeld(m.Position):
			b.logStall("its consumers settle the messages that they have")
			return false
		case !b.canGrow(groupGrowth):
			b.logStall("the disk has room, or the queue is declared as not ordered")
			b.alarm.set(b.home.now + deadLetterRetry)
			return false
		default:
			r.Deliveries, r.Redelivered, r.OutOfPlace = history.Deliveries, history.Redelivered, true
			b.backlog.Move(m, b.backlog, r, 0)
		}
		return true
	}))
	return !budget.Left()
}

// logStall logs what regroup is waiting for, unless it logged the same reason last time.
func (b *buffer) logStall(until string) {
	if b.regroupStall != until {
		b.regroupStall = until
		b.home.cfg.Logger.Warn("a queue that has been made ordered delivers nothing for now", "queue", b.Name, "until", until)
	}
}
