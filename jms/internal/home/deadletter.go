package home

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// deadLetterRetry is how long a message waits when its dead-letter queue has no room.
	deadLetterRetry wire.Millis = 10_000
	// atOnce is a due time that sorts before everything else in a schedule.
	atOnce wire.Millis = 1
)

const expiredReason = "expired"

// expire removes or dead-letters m, whose time to live is over.
func (b *buffer) expire(m *backlog.Message) {
	b.counts.Expired++
	if b.keepsExpired() {
		b.deadLetter(m, schema.Expired, expiredReason)
	} else {
		b.remove(m)
	}
}

func (b *buffer) keepsExpired() bool {
	return b.KeepExpired && !b.DropDeadLetters || b.DeadLetterExchange != ""
}

// limitsDeliveries reports whether MaxDeliveries applies. It does not in a queue that keeps its
// own dead letters, which has nowhere to send a message that reaches the limit.
func (b *buffer) limitsDeliveries() bool { return b.MaxDeliveries > 0 && b.DeadLetters != b.Name }

// exhausted reports whether a message has been delivered as often as it may be.
func (b *buffer) exhausted(deliveries int) bool {
	return b.limitsDeliveries() && deliveries >= b.MaxDeliveries
}

// deadLetterIfExhausted dead-letters m if m has reached MaxDeliveries and the disk has room. It
// reports whether it did.
func (b *buffer) deadLetterIfExhausted(m *backlog.Message, deliveries int, cause string) bool {
	if !b.exhausted(deliveries) {
		return false
	}
	reason := fmt.Sprintf("delivered %d times: %s", deliveries, cmp.Or(cause, "never acknowledged"))
	if !b.canDeadLetter(reason) {
		return false
	}
	b.deadLetter(m, schema.Exhausted, reason)
	return true
}

// deadLetter moves m to b's dead-letter queue, or to all the queues that b's dead-letter
// exchange chooses. While one of those queues has no room, m waits in b as a delayed message,
// which consumers do not see.
//
// deadLetter may be called during a scan of any backlog, so it must remove no message but m.
func (b *buffer) deadLetter(m *backlog.Message, cause schema.Cause, reason string) {
	h := b.home
	r := h.freshRecord(m)
	r.Amendment = &schema.Amendment{DeadReason: wire.Printable(reason), Route: routeOf(m)}
	if b.DeadLetters == b.Name && cause != schema.Overflowed { // m stays here, and keeps its origin
		r.Origin, r.Amendment.DeadOrigin = m.Origin, b.backlog.Decode(m).DeadOrigin
		b.counts.DeadLettered++
		b.counts.Enqueued++
		b.requeue(m, r, 0) // with no expiry, or m would expire again and again
		return
	}
	r.Origin, r.Amendment.DeadOrigin = b.Name, deadOrigin(b.Name)
	targets := b.deadLetterTargets(m, cause, &r.Amendment.Route)
	if len(targets) == 0 {
		b.counts.Dropped++
		b.remove(m)
		return
	}
	if due := b.awaitRoom(m, targets); due != 0 {
		r = m.Record
		r.Expires, r.DeadLetterReason, r.Cause, r.Group = 0, reason, cause, ""
		b.requeue(m, r, due)
		return
	}
	b.distribute(m, r, targets)
}

// awaitRoom returns zero if the dead letter m can go to its targets now, and otherwise the time
// at which to try again. It also moves to the front of targets the one that should take over
// m's stored body.
func (b *buffer) awaitRoom(m *backlog.Message, targets []*buffer) (due wire.Millis) {
	h := b.home
	if !slices.ContainsFunc(targets, func(t *buffer) bool { return b.isTakenBy(t, m) }) &&
		slices.ContainsFunc(targets, func(t *buffer) bool { return !t.drops() }) {
		return h.now + deadLetterRetry // every target refuses m, and to go on would lose it
	}
	if bodyOwner := slices.IndexFunc(targets, func(t *buffer) bool { return t.storage == b.storage && b.isTakenBy(t, m) }); bodyOwner > 0 {
		targets[0], targets[bodyOwner] = targets[bodyOwner], targets[0]
	}
	var copied, toDisk int64
	for i, t := range targets {
		switch {
		case !b.isTakenBy(t, m):
		case t.full() && t != b:
			return h.now + deadLetterRetry
		case i > 0 || t.storage != b.storage:
			copied += int64(m.Size)
			if t.durable() {
				toDisk += int64(m.Size)
			}
		}
	}
	switch {
	case copied > maxCopies || toDisk > 0 && h.disk.txn.Room().New < toDisk:
		return h.now + deadLetterRetry
	case len(targets) > 1 && h.turnIsFull(): // a budget counts each message once, however many copies it makes
		return atOnce
	}
	return 0
}

// distribute removes m from b, and stores a message with the record r in each target that takes
// it. The first such target takes over the stored body, and the others get copies.
func (b *buffer) distribute(m *backlog.Message, r schema.Record, targets []*buffer) {
	var bodyOwner *buffer
	for _, t := range targets {
		switch {
		case !b.isTakenBy(t, m):
			t.counts.Dropped++
		case bodyOwner == nil:
			bodyOwner = t
		default:
			copied, due := b.recordIn(t, m, r)
			b.copyTo(m, t, copied, due)
		}
	}
	if bodyOwner == nil {
		b.remove(m)
		return
	}
	b.counts.DeadLettered++
	r, due := b.recordIn(bodyOwner, m, r)
	b.transfer(m, bodyOwner, r, due)
}

// isTakenBy reports whether target accepts the dead letter m, either now or once target is no
// longer full.
func (b *buffer) isTakenBy(target *buffer, m *backlog.Message) bool {
	return !target.drops() && (target.Overflow != wire.RejectNew || !target.lacksRoomFor(b.backlog, m))
}

// recordIn returns the record and the due time with which target stores the dead letter m,
// given m's new record r.
func (b *buffer) recordIn(target *buffer, m *backlog.Message, r schema.Record) (_ schema.Record, due wire.Millis) {
	if target.Overflow == wire.DeadLetterNew && target.lacksRoomFor(b.backlog, m) {
		return markForDeadLetter(r), b.home.now
	}
	return r, 0
}

// deadOrigin returns the DeadOrigin header for a dead letter of a buffer.
func deadOrigin(name string) string {
	if destination, posted := strings.CutPrefix(name, wire.OutboxPrefix); posted {
		return destination
	}
	return wire.QueuePrefix + name
}
