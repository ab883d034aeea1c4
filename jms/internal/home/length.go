package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// MaxLength and MaxLengthBytes limit the messages that are neither delayed nor held by a
// consumer. A queue that drops its oldest messages first stores each new message, then lets its
// consumers take what they can, and then trims itself. A queue that refuses new messages
// instead is handled in overflow.go.
//
// Some messages have already expired when they arrive, and may still go to a consumer that is
// ready at that moment. Such a message is stored like any other, and is listed in
// buffer.expiredOnArrival, which keeps it from expiring during one pass of delivery.

const overflowReason = "over the queue's length limit"

// An amount is a number of messages, and the total size of their bodies.
type amount struct{ messages, bytes uint64 }

func (l amount) plus(more amount) amount {
	return amount{l.messages + more.messages, l.bytes + more.bytes}
}

func (b *buffer) limitsLength() bool { return b.MaxLength != 0 || b.MaxLengthBytes != 0 }

func (b *buffer) refusesNew() bool {
	return b.limitsLength() && (b.Overflow == wire.RejectNew || b.Overflow == wire.DeadLetterNew)
}

func (b *buffer) ready() amount {
	messages, bytes := b.backlog.Ready()
	return amount{messages, bytes}
}

// tooLong reports whether l is over b's length limits.
func (b *buffer) tooLong(l amount) bool {
	return b.MaxLength != 0 && l.messages > uint64(max(0, b.MaxLength)) ||
		b.MaxLengthBytes != 0 && l.bytes > uint64(max(0, b.MaxLengthBytes))
}

func (b *buffer) needsTrim() bool { return b.limitsLength() && !b.refusesNew() && b.tooLong(b.ready()) }

// arrived must be called when a message has been put at the position p.
func (b *buffer) arrived(p schema.Position, expired bool) {
	if expired {
		if b.expiredOnArrival == nil {
			b.expiredOnArrival = map[schema.Position]bool{}
		}
		b.expiredOnArrival[p] = true
	}
	if expired || b.limitsLength() {
		b.markUrgent()
	}
	b.markDirty()
}

// expiresOnArrival reports whether a message that is new to b has expired at once, and only
// because b's MaxAge allows no waiting.
func (b *buffer) expiresOnArrival(r *schema.Record, due wire.Millis) bool {
	return b.MaxAge < 0 && due == 0 && r.Expires == r.Arrived && r.Deliveries == 0
}

// markUrgent arranges for b to catch up before the turn's next request. Otherwise that request
// might count or take a message that should have been trimmed or expired.
func (b *buffer) markUrgent() {
	if !b.urgent {
		b.urgent = true
		b.home.urgent = append(b.home.urgent, b)
	}
}

// serveUrgent makes each urgent buffer catch up. A buffer that becomes urgent meanwhile, by
// getting a dead letter, waits for the next call. So a cycle of dead letters cannot keep the
// turn from ending.
func (h *Home) serveUrgent() {
	count := len(h.urgent)
	for _, b := range h.urgent[:count] {
		b.urgent = false
		if !b.deleted && (len(b.expiredOnArrival) > 0 || b.needsTrim()) {
			b.outlet.catchUp()
		}
	}
	h.urgent = slices.Delete(h.urgent, 0, count)
}

// clearUrgent empties the list of urgent buffers at the end of a turn. Each of them is also
// dirty, so serveDirty has dealt with it.
func (h *Home) clearUrgent() {
	for _, b := range h.urgent {
		b.urgent = false
	}
	h.urgent = empty(h.urgent)
}

// catchUp leases messages to the consumers that have credit. It then expires the messages that
// had only this one chance, and trims q to its length limits.
func (q *queue) catchUp() {
	if q.returnedOverLimit { // trim first, as RabbitMQ does: the oldest message is often the returned one
		q.returnedOverLimit = false
		q.trim()
	}
	finished := true
	for _, d := range q.dispatchers {
		finished = d.deliver() && finished
	}
	if len(q.expiredOnArrival) > 0 {
		q.expiredOnArrival = nil
		q.runSchedule()
	}
	if finished {
		q.trim()
	} else {
		q.alarm.set(q.home.now)
	}
}

// trim dead-letters the messages that would be delivered next, for as long as q is over its
// length limits.
func (q *queue) trim() {
	h := q.home
	if !q.needsTrim() {
		return
	}
	if !q.canDeadLetter(overflowReason) {
		q.alarm.set(h.now + deadLetterRetry)
		return
	}
	if q.trimmer == nil {
		q.trimmer = &dispatcher{queue: q}
	}
	budget := backlog.Budget{Messages: wire.MaxPayloads, Bytes: wire.MaxBytes} // enough to keep up with any sender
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
		return goesOn() && len(q.trimmer.revisit) == 0
	}
	for goesOn() {
		if !q.trimmer.step(drop) {
			return // the rest wait behind messages of their groups, which consumers hold
		}
	}
	if q.needsTrim() {
		q.alarm.set(h.now)
	}
}
