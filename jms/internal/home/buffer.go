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

	alarm    alarm
	servedIn uint64 // the last turn that served it
	routedIn uint64 // the last routing that chose it

	dirty, deleted bool
}

// An outlet takes the messages out of a buffer.
type outlet interface {
	// drain passes on what it can now, and sets the buffer's alarm for the rest.
	drain()
	// occupancy returns how much of the backlog counts against the limits.
	occupancy() (messages, bytes uint64)
	// preparePurge ends the holds that should not keep a message from a purge.
	preparePurge()
}

func (h *Home) newBuffer(s *storage, stored *backlog.Backlog, def wire.Queue, destination string, o outlet) *buffer {
	b := &buffer{Queue: def, home: h, storage: s, backlog: stored, outlet: o, destination: destination, blocked: waitingStreams{}}
	b.alarm = h.newAlarm(b.markDirty)
	b.noteOrder()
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
	b.runSchedule()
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

// add stores a new message, which is delayed unless due is zero.
func (b *buffer) add(band int, r schema.Record, envelope []byte, due wire.Millis) {
	b.backlog.Add(band, b.withLife(r), envelope, due)
	b.counts.Enqueued++
	b.markDirty()
}

// withLife gives b's TimeToLive to the record of a new message that has no expiry.
func (b *buffer) withLife(r schema.Record) schema.Record {
	if r.Expires == 0 && b.TimeToLive > 0 {
		r.Expires = r.Arrived + b.TimeToLive
	}
	return r
}

func (b *buffer) remove(m *backlog.Message) {
	b.backlog.Remove(m)
	b.markDirty()
}

// requeue puts m at the end of its band with the record r or, unless due is
// zero, delays it.
func (b *buffer) requeue(m *backlog.Message, r schema.Record, due wire.Millis) {
	b.backlog.Move(m, b.backlog, r, due)
	b.markDirty()
}

// transfer moves m to another buffer, where it is a new message with the record r.
func (b *buffer) transfer(m *backlog.Message, to *buffer, r schema.Record, due wire.Millis) {
	b.backlog.Move(m, to.backlog, to.withLife(r), due)
	to.counts.Enqueued++
	b.markDirty()
	to.markDirty()
}

// copyTo is transfer, but leaves m where it is.
func (b *buffer) copyTo(m *backlog.Message, to *buffer, r schema.Record) {
	b.backlog.Copy(m, to.backlog, m.Position.Band(), to.withLife(r))
	to.counts.Enqueued++
	to.markDirty()
}

// canTransfer reports whether the disk has room for what transfer would add to it.
func (b *buffer) canTransfer(m *backlog.Message, to *buffer) bool {
	return to.storage == b.storage || to.storage.txn.Room().New >= int64(m.Size)
}

// renewed returns m's record as that of a message that has just arrived.
func (h *Home) renewed(m *backlog.Message) schema.Record {
	return schema.Record{Arrived: h.now, Body: m.Body, Size: m.Size, Amendment: m.Amendment}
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

// unblock tells the streams that wait for b to try again.
func (b *buffer) unblock() {
	b.wakeBy = 0
	b.blocked.release()
}

// configure gives b new settings, and reports whether they differ from the old.
func (b *buffer) configure(def wire.Queue) (changed bool) {
	def = withDefaults(def, b.storage)
	if def == b.Queue {
		return false
	}
	b.Queue = def
	b.noteOrder()
	b.markDirty()
	b.unblock() // it may have room now, or drop
	return true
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
