package home

import (
	"cmp"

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
		q.outbox.busy[q], q.deleteAt = struct{}{}, 0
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
		l.endStream()
	}
	delete(q.outbox.queues, q.destination)
	q.destroy()
}
