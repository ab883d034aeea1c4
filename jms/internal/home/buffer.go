package home

import (
	"cmp"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// roomDelay is how long a little room may stand before senders hear of it.
const roomDelay wire.Millis = 100

// A buffer holds messages until its outlet takes them. It holds senders back when
// it is full, ends delays, expires messages, and dead-letters them.
type buffer struct {
	wire.Queue
	home    *Home
	storage *storage
	backlog *backlog.Backlog
	outlet  outlet
	// destination is what senders know the buffer as.
	destination  string
	counts       wire.Counts
	dedup        *dedupWindow    // or nil
	regrouped    backlog.Cursors // how far regroup has got
	regroupStall string          // what it last logged that it waits for

	// blocked are the streams that wait for room, until wakeBy at the latest.
	blocked waitingStreams
	wakeBy  wire.Millis

	// fleeting has the messages that have expired as they arrived: see length.go.
	fleeting map[schema.Position]bool

	alarm    alarm
	servedIn uint64 // the last turn that served it
	routedIn uint64 // the last routing that chose it

	dirty, pressed, deleted bool
}

// An outlet takes the messages out of a buffer.
type outlet interface {
	// drain passes on what it can now, and sets the buffer's alarm for the rest.
	drain()
	// catchUp is the part of drain that may run between two messages of a turn.
	catchUp()
	// demand returns how many messages it would take at once, up to a number.
	demand(upTo uint64) uint64
	// occupancy returns how much of the backlog counts against the limits.
	occupancy() (messages, bytes uint64)
	// preparePurge ends the holds that should not keep a message from a purge.
	preparePurge()
}

func (h *Home) newBuffer(s *storage, stored *backlog.Backlog, def wire.Queue, destination string, o outlet) *buffer {
	b := &buffer{Queue: def, home: h, storage: s, backlog: stored, outlet: o, destination: destination, blocked: waitingStreams{}}
	b.alarm = h.newAlarm(b.markDirty)
	b.noteOrder()
	b.backlog.SetMeasuring(b.MaxLengthBytes != 0)
	b.markDirty()
	return b
}

func (b *buffer) durable() bool { return b.storage.durable() }

// markDirty has b served before the turn ends.
func (b *buffer) markDirty() {
	if !b.dirty {
		b.dirty = true
		b.home.dirty = append(b.home.dirty, b)
	}
}

// serve does whatever b's contents and the time now allow.
func (b *buffer) serve() {
	if !b.backlog.Measure(backlog.NewBudget()) {
		b.alarm.set(b.home.now)
	}
	if len(b.fleeting) == 0 { // otherwise that comes after they have had their chance
		b.runSchedule()
	}
	b.outlet.drain()
	if !b.deleted {
		b.offerRoom()
		b.alarm.set(b.backlog.Due())
	}
}

// full reports whether b has reached a limit, so a message of any size can pass.
func (b *buffer) full() bool { return b.exceeds(b.MaxMessages, b.MaxBytes) }

func (b *buffer) exceeds(maxMessages, maxBytes int64) bool {
	messages, bytes := b.outlet.occupancy()
	return messages >= uint64(maxMessages) || bytes >= uint64(maxBytes)
}

// runSchedule acts on a budget's worth of what has come due.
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
		case m.DeadLetterReason != "": // its record has grown already
			b.deadLetter(m, m.Cause, m.DeadLetterReason)
		default:
			r := m.Record
			// If it came due before a crash, it may have been delivered then.
			r.Redelivered = r.Redelivered || m.Due <= h.opened && b.backlog.History(m).Redelivered
			if r.Group == "" && !isDeadLetter(m) { // it may be from before b was ordered
				r.Group = b.groupOfStored(b.backlog, m)
			}
			b.requeue(m, r, 0)
		}
	}
}

// offerRoom wakes senders once there is some room to fill, or any room has stood
// for a while. At each free place, a saturated queue would pay a round trip for
// every message.
func (b *buffer) offerRoom() {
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

// block has a stream wait until b has room.
func (b *buffer) block(in *inboundStream) {
	in.waitAmong(b.blocked)
	b.home.crowded[b] = struct{}{}
}

// unblock tells the streams that wait for b to try again.
func (b *buffer) unblock() {
	b.wakeBy = 0
	b.blocked.release()
	delete(b.home.crowded, b)
}

// destroy ends b, and counts its messages as dropped.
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
