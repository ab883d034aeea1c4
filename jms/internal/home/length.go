package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// MaxLength and MaxLengthBytes bound the messages that are neither delayed nor with a
// consumer. A queue that drops its oldest stores each new message, lets its consumers take
// what they can, and then trims itself. One that refuses new messages does so in overflow.go.
//
// A message is fleeting if it has expired as it arrives, and may still go to a consumer that
// is ready for it. It is stored like any other, and kept from expiring for one delivery pass.

const overflowReason = "over the queue's length limit"

// A load is some messages, and the bytes of their bodies.
type load struct{ messages, bytes uint64 }

func (l load) plus(more load) load { return load{l.messages + more.messages, l.bytes + more.bytes} }

func (b *buffer) limitsLength() bool { return b.MaxLength != 0 || b.MaxLengthBytes != 0 }

func (b *buffer) refusesNew() bool {
	return b.limitsLength() && (b.Overflow == wire.RejectNew || b.Overflow == wire.DeadLetterNew)
}

func (b *buffer) ready() load {
	messages, bytes := b.backlog.Ready()
	return load{messages, bytes}
}

// tooLong reports whether b's limits forbid a load.
func (b *buffer) tooLong(l load) bool {
	return b.MaxLength != 0 && l.messages > uint64(max(0, b.MaxLength)) ||
		b.MaxLengthBytes != 0 && l.bytes > uint64(max(0, b.MaxLengthBytes))
}

func (b *buffer) needsTrim() bool { return b.limitsLength() && !b.refusesNew() && b.tooLong(b.ready()) }

// arrived follows the coming of a message to the position p.
func (b *buffer) arrived(p schema.Position, fleeting bool) {
	if fleeting {
		if b.fleeting == nil {
			b.fleeting = map[schema.Position]bool{}
		}
		b.fleeting[p] = true
	}
	if fleeting || b.limitsLength() {
		b.markPressed()
	}
	b.markDirty()
}

// isFleeting reports whether b's MaxAge alone has ended the life of a message that is new to it.
func (b *buffer) isFleeting(r *schema.Record, due wire.Millis) bool {
	return b.MaxAge < 0 && due == 0 && r.Expires == r.Arrived && r.Deliveries == 0
}

// markPressed has b catch up before the next request, which might otherwise count or take a
// message that should have gone.
func (b *buffer) markPressed() {
	if !b.pressed {
		b.pressed = true
		b.home.pressed = append(b.home.pressed, b)
	}
}

// relievePressed has each pressed buffer catch up. Those that its dead letters press wait
// for the next call, so that a cycle cannot hold up the turn.
func (h *Home) relievePressed() {
	count := len(h.pressed)
	for _, b := range h.pressed[:count] {
		b.pressed = false
		if !b.deleted && (len(b.fleeting) > 0 || b.needsTrim()) {
			b.outlet.catchUp()
		}
	}
	h.pressed = slices.Delete(h.pressed, 0, count)
}

// forgetPressed ends the turn's list. Each of its buffers is dirty, and is served instead.
func (h *Home) forgetPressed() {
	for _, b := range h.pressed {
		b.pressed = false
	}
	h.pressed = empty(h.pressed)
}

// catchUp leases messages to the consumers that have credit, and then takes away what may
// not wait for another.
func (q *queue) catchUp() {
	if q.gotBack { // as in RabbitMQ, where the oldest that is dropped is often that very message
		q.gotBack = false
		q.trim()
	}
	finished := true
	for _, v := range q.views {
		finished = v.deliver() && finished
	}
	if len(q.fleeting) > 0 {
		q.fleeting = nil
		q.runSchedule()
	}
	if finished {
		q.trim()
	} else {
		q.alarm.set(q.home.now)
	}
}

// trim dead-letters the messages that are next in line, while q is over its limits.
func (q *queue) trim() {
	h := q.home
	if !q.needsTrim() {
		return
	}
	if !q.canDeadLetter(overflowReason) {
		q.alarm.set(h.now + deadLetterRetry)
		return
	}
	if q.front == nil {
		q.front = &view{queue: q}
	}
	budget := backlog.Budget{Messages: wire.MaxPayloads, Bytes: wire.MaxBytes} // so that it keeps up with any sender
	goesOn := func() bool { return budget.Left() && !h.turnIsFull() && q.tooLong(q.ready()) }
	drop := func(m *backlog.Message) (more bool) {
		budget.Spend(m.Size)
		switch {
		case q.backlog.IsHeld(m.Position) || q.backlog.Waits(m):
		case m.Expired(h.now):
			q.expire(m)
		default:
			q.deadLetter(m, schema.Overflowed, overflowReason)
		}
		return goesOn() && len(q.front.revisit) == 0
	}
	for goesOn() {
		if !q.front.step(drop) {
			return // the rest wait behind messages of their groups that consumers have
		}
	}
	if q.needsTrim() {
		q.alarm.set(h.now)
	}
}
