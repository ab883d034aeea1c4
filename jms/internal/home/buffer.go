package home

import (
	"cmp"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// roomDelay is the longest that blocked senders wait to be told of a small amount of room.
const roomDelay wire.Millis = 100

// A buffer holds messages until its outlet takes them. The buffer blocks senders when it is
// full, releases delayed messages when they are due, and expires and dead-letters messages.
// Queues, subscriptions and the queues of the outbox are each built on a buffer.
type buffer struct {
	wire.Queue
	home    *Home
	storage *storage
	backlog *backlog.Backlog
	outlet  outlet
	// destination is the name by which senders know the buffer.
	destination  string
	counts       wire.Counts
	dedup        *dedupWindow    // or nil
	regrouped    backlog.Cursors // how far regroup has got
	regroupStall string          // the reason for waiting that regroup last logged

	// blocked has the send streams that wait for room. Once there is any room, they are woken
	// no later than wakeBy.
	blocked blockedSendStreams
	wakeBy  wire.Millis

	// expiredOnArrival has the messages that get one chance of delivery although they have
	// expired: see length.go.
	expiredOnArrival map[schema.Position]bool

	alarm    alarm
	servedIn uint64 // the number of the last turn that served the buffer
	routedIn uint64 // the number of the last routing that chose the buffer

	dirty, urgent, deleted bool
}

// An outlet takes the messages out of a buffer.
type outlet interface {
	// passOn passes on all the messages that can go now, and sets the buffer's alarm for the
	// time when more can.
	passOn()
	// catchUp is the part of passOn that may run in the middle of a turn, between two messages.
	// It enforces the length limits.
	catchUp()
	// demand returns how many messages the outlet would take immediately, counting no further
	// than upTo.
	demand(upTo uint64) uint64
	// occupancy returns how much of the backlog counts against the limits.
	occupancy() (messages, bytes uint64)
	// preparePurge ends the holds that should not protect a message from a purge.
	preparePurge()
}

func (h *Home) newBuffer(s *storage, stored *backlog.Backlog, def wire.Queue, destination string, o outlet) *buffer {
	b := &buffer{Queue: def, home: h, storage: s, backlog: stored, outlet: o, destination: destination, blocked: blockedSendStreams{}}
	b.alarm = h.newAlarm(b.markDirty)
	b.noteOrder()
	b.backlog.SetMeasuring(b.MaxLengthBytes != 0)
	b.markDirty()
	return b
}

func (b *buffer) durable() bool { return b.storage.durable() }

// markDirty arranges for b to be served before the turn ends.
func (b *buffer) markDirty() {
	if !b.dirty {
		b.dirty = true
		b.home.dirty = append(b.home.dirty, b)
	}
}

// serve does all the work that b's contents and the current time allow.
func (b *buffer) serve() {
	if !b.backlog.Measure(backlog.NewBudget()) {
		b.alarm.set(b.home.now)
	}
	if len(b.expiredOnArrival) == 0 { // otherwise catchUp runs the schedule, after offering those messages
		b.runSchedule()
	}
	b.outlet.passOn()
	if !b.deleted {
		b.wakeSendersIfRoom()
		b.alarm.set(b.backlog.Due())
	}
}

// full reports whether b has reached MaxMessages or MaxBytes. Until then b takes a message of
// any size, so no message is too large for an empty buffer.
func (b *buffer) full() bool { return b.exceeds(b.MaxMessages, b.MaxBytes) }

func (b *buffer) exceeds(maxMessages, maxBytes int64) bool {
	messages, bytes := b.outlet.occupancy()
	return messages >= uint64(maxMessages) || bytes >= uint64(maxBytes)
}

// runSchedule ends the delays and expires the messages that have come due, as many as one
// budget allows.
func (b *buffer) runSchedule() {
	h := b.home
	canExpire := b.canExpire()
	b.backlog.SuspendExpiry(!canExpire)
	if !canExpire {
		b.alarm.set(h.now + deadLetterRetry)
	}
	due := b.backlog.ComeDue(h.now, h.newBudget())
	for i := range due {
		switch m := &due[i]; {
		case m.Due == 0:
			b.expire(m)
		case m.DeadLetterReason != "": // its record has already grown, so the disk's room is not checked
			b.deadLetter(m, m.Cause, m.DeadLetterReason)
		default:
			r := m.Record
			// A message that came due before a crash may have been delivered before that crash.
			r.Redelivered = r.Redelivered || m.Due <= h.opened && b.backlog.History(m).Redelivered
			if r.Group == "" && !isDeadLetter(m) { // it may have arrived before b was made ordered
				r.Group = b.groupOfStored(b.backlog, m)
			}
			b.requeue(m, r, 0)
		}
	}
}

// wakeSendersIfRoom wakes the blocked senders once a sixteenth of b is free, or once any room
// has been free for roomDelay. If senders were woken for each free place, a saturated queue
// would pay a round trip for every message.
func (b *buffer) wakeSendersIfRoom() {
	if len(b.blocked) == 0 || b.full() {
		return
	}
	b.wakeBy = cmp.Or(b.wakeBy, b.home.now+roomDelay)
	if b.wakeBy <= b.home.now || !b.exceeds(b.MaxMessages-b.MaxMessages/16, b.MaxBytes-b.MaxBytes/16) {
		b.unblock()
	} else {
		b.alarm.set(b.wakeBy)
	}
}

// block makes a send stream wait until b has room.
func (b *buffer) block(in *sendStream) {
	in.waitAmong(b.blocked)
	b.home.blocking[b] = struct{}{}
}

// unblock tells the send streams that wait for b to try again.
func (b *buffer) unblock() {
	b.wakeBy = 0
	b.blocked.release()
	delete(b.home.blocking, b)
}

// destroy deletes b and its messages, which count as dropped.
func (b *buffer) destroy() {
	if messages := b.backlog.Len(); messages > 0 {
		b.home.dropped += messages
		b.home.cfg.Logger.Warn("deleted a queue with messages", "queue", b.Name, "messages", messages)
	}
	b.deleted = true
	b.alarm.stop()
	b.unblock()
	b.backlog.Delete()
}
