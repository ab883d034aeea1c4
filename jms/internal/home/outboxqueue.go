package home

import (
	"cmp"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// outboxIdle is how long an empty queue of the outbox is kept.
const outboxIdle wire.Millis = 60_000

// An outboxQueue is a buffer of the messages that were posted to one destination.
// Priority, delay and expiry work there as anywhere. A batch at a time is bound to
// each of the destination's homes, by that home's lane.
type outboxQueue struct {
	*buffer
	outbox *outbox
	lanes  map[string]*lane // by home
	// In each band, the messages before the cursor are bound or passed over. A batch
	// for a home that is down stays at the head, with all that has been deleted since
	// behind it.
	cursors [schema.Bands]uint64
	// rewindAt is when the cursors may go back for what passOver has left.
	rewindAt wire.Millis

	homes      []*Peer // as of the outbox's generation
	generation uint64
	nextHome   int
	deleteAt   wire.Millis // set while it is empty
}

// occupancy leaves out what is bound, so that a home that is down does not stop
// posts to the others.
func (q *outboxQueue) occupancy() (messages, bytes uint64) {
	bound, boundBytes := q.backlog.Held()
	return q.backlog.Len() - bound, q.backlog.Bytes() - boundBytes
}

// preparePurge has nothing to do: a home may have what is bound.
func (*outboxQueue) preparePurge() {}

// drain binds and sends what it can.
func (q *outboxQueue) drain() {
	q.bindMessages()
	for home, l := range q.lanes {
		l.send()
		if l.stream == "" && q.home.peers[home] == nil {
			delete(q.lanes, home)
		}
	}
	if q.backlog.Len() > 0 {
		q.deleteAt = 0
		return
	}
	delete(q.outbox.busy, q)
	q.deleteAt = cmp.Or(q.deleteAt, q.home.now+outboxIdle)
	if q.deleteAt > q.home.now {
		q.alarm.set(q.deleteAt)
	} else {
		q.delete()
	}
}

// bindMessages gives a batch to each home that can have one, starting with each
// in turn.
func (q *outboxQueue) bindMessages() {
	if q.generation != q.outbox.generation {
		q.generation, q.homes = q.outbox.generation, q.outbox.homesOf(q.destination)
	}
	first := q.nextHome
	for i := 0; i < len(q.homes) && q.backlog.Free() > 0; i++ {
		at := (first + i) % len(q.homes)
		p := q.homes[at]
		if l := q.laneFor(p.Node); l.idle() && p.hasRoom(q) {
			l.bind(p)
			q.nextHome = at + 1
		}
	}
}

// nextBatch returns up to count of the next free messages, which the caller must bind.
func (q *outboxQueue) nextBatch(count int) (batch []*backlog.Message) {
	budget, size := backlog.NewBudget(), 0
	take := func(m *backlog.Message) (more bool) {
		held := q.backlog.IsHeld(m.Position)
		switch {
		case held:
		case m.Expired(q.home.now):
			if q.canExpire() {
				q.expire(m)
			}
		case size+m.Size > wire.MaxBytes:
			return false
		default:
			batch, size = append(batch, new(*m)), size+m.Size
		}
		q.cursors[m.Position.Band()] = m.Position.Seq() + 1
		return held || budget.Spend(m.Size) && len(batch) < count
	}
	for band := range schema.Bands {
		if !q.backlog.ScanBand(band, q.cursors[band], take) {
			if len(batch) == 0 { // the budget went on expired messages
				q.alarm.set(q.home.now)
			}
			return batch
		}
	}
	// Only now that every other message has had its chance may those come again.
	q.alarm.set(q.rewindAt)
	if q.rewindAt != 0 && q.rewindAt <= q.home.now {
		q.cursors, q.rewindAt = [schema.Bands]uint64{}, 0
	}
	return batch
}

// passOver frees m, which the disk has no room to dead-letter, and lets the messages
// behind it go first.
func (q *outboxQueue) passOver(m *backlog.Message) {
	q.backlog.Release(m)
	q.rewindAt = cmp.Or(q.rewindAt, q.home.now+deadLetterRetry)
}

// free ends the binding of m, which keeps its place.
func (q *outboxQueue) free(m *backlog.Message) {
	q.backlog.Release(m)
	band := m.Position.Band()
	q.cursors[band] = min(q.cursors[band], m.Position.Seq())
}

func (q *outboxQueue) laneFor(home string) *lane {
	if q.lanes[home] == nil {
		q.lanes[home] = &lane{queue: q, home: home, window: maxWindow}
	}
	return q.lanes[home]
}

// wake is called when a link that was congested has room again.
func (q *outboxQueue) wake() { q.markDirty() }

// delete removes a queue that is empty.
func (q *outboxQueue) delete() {
	for _, l := range q.lanes {
		l.startOver()
	}
	delete(q.outbox.queues, q.destination)
	q.destroy()
}
