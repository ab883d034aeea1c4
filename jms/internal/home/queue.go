package home

import (
	"container/list"
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// probation is how many deliveries are suspects after the node has crashed under
// a consumer. The message that caused the crash is among the first to come again,
// or else a further crash brings it nearer. The rest of a backlog keeps its speed.
const probation = 1024

// A queue is a buffer whose messages go to consumers.
type queue struct {
	*buffer
	// unregister takes the queue out of the Home's tables.
	unregister func()
	implicit   bool // see schema.Definition

	views []*view
	front *view // has no consumers, and is where trim has got to; or nil
	// gotBack says that a consumer has taken q over its limits by giving back a message.
	gotBack bool
	// consumers counts those in line, where they are in the order of their coming. Passive
	// ones are not among them, and attached counts those too.
	consumers, attached int
	line                list.List
	usedAt              wire.Millis // when it last had a consumer, or was declared
	orphanedUntil       wire.Millis // see orphan
	bindings            map[*binding]struct{}
	parked              []parkedMessage
	// No lease or parked message is due before nextDeadline. Zero means that none is.
	nextDeadline wire.Millis
	probation    int // how many more deliveries are suspects
	// A move may be taking messages out, and a batch may outlast its move. Either may be nil.
	move  *move
	batch *moveBatch
	// reservedUntil is how long the queue keeps its messages from consumers, for a drain.
	reservedUntil wire.Millis
}

func (h *Home) newQueue(s *storage, stored *backlog.Backlog, def wire.Queue, destination string) *queue {
	q := &queue{bindings: map[*binding]struct{}{}, usedAt: h.now}
	q.buffer = h.newBuffer(s, stored, def, destination, q)
	stored.OnFirst, stored.OnMove = q.reopen, q.followRenumbered
	if stored.Crashed() {
		q.probation = probation
	}
	if stored.Crashed() && def.AutoDelete && h.replicated() {
		q.orphan()
	}
	return q
}

// createQueue makes a queue that users can name.
func (h *Home) createQueue(s *storage, def schema.Definition) *queue {
	def.Queue = withDefaults(def.Queue, s)
	q := h.addQueue(s, s.backlogs.Create(def), def)
	h.added(q.destination)
	return q
}

// addQueue enters such a queue in the Home's tables.
func (h *Home) addQueue(s *storage, stored *backlog.Backlog, def schema.Definition) *queue {
	q := h.newQueue(s, stored, def.Queue, wire.QueuePrefix+def.Name)
	q.implicit = def.Implicit
	h.queues[q.Name] = q
	h.addOwned(q)
	q.applyKeyed(&q.Queue)
	q.unregister = func() {
		q.applyKeyed(new(wire.Queue))
		delete(h.queues, q.Name)
		h.removeOwned(q)
		h.removed(q.destination)
	}
	return q
}

// applyKeyed gives a queue that users can name the dedup window of some settings, and
// tells senders what those mean for it, and for whatever feeds it.
func (q *queue) applyKeyed(settings *wire.Queue) {
	h := q.home
	q.dedup = h.setDedupWindow(q.destination, q.storage, settings.DedupWindow)
	h.setKeyed(q.destination, nil, tiesFor(settings))
	for b := range q.bindings {
		h.setKeyed(b.Source(), b, tiesFor(settings))
	}
}

// configure gives q new settings, and reports whether they differ from the old.
func (q *queue) configure(def wire.Queue) (changed bool) {
	def = withDefaults(def, q.storage)
	if def == q.Queue {
		return false
	}
	q.Queue = def
	q.noteOrder()
	q.backlog.SetMeasuring(q.MaxLengthBytes != 0)
	q.markPressed()
	q.markDirty()
	q.wakeConsumers()
	q.unblock() // it may have room now, or drop
	return true
}

func (q *queue) occupancy() (messages, bytes uint64) { return q.backlog.Len(), q.backlog.Bytes() }

// drain leases messages to the consumers that have credit.
func (q *queue) drain() {
	if q.deleteIfUnused() {
		return
	}
	q.tendMove()
	if q.nextDeadline != 0 && q.nextDeadline <= q.home.now {
		q.reclaimOverdue()
	}
	if q.regrouping() && q.regroup() {
		q.alarm.set(q.home.now)
		return
	}
	q.catchUp()
	if len(q.views) > 1 { // let each be first in turn
		q.views = append(q.views[1:], q.views[0])
	}
	q.alarm.set(q.nextDeadline)
}

// free ends the hold on m, which consumers can then have again.
func (q *queue) free(m *backlog.Message) {
	q.backlog.Release(m)
	q.reopen(m.Position)
}

// reopen tells the views that consumers can now have the message at p.
func (q *queue) reopen(p schema.Position) {
	for _, v := range q.views {
		v.reopen(p)
	}
	if q.front != nil {
		q.front.reopen(p)
	}
}

// delete removes q with its messages and bindings, and cancels its consumers.
func (q *queue) delete() {
	q.unregister()
	if q.batch != nil {
		q.batch.end()
	}
	if q.move != nil {
		q.move.end()
	}
	q.home.deleteBindings(slices.Collect(maps.Keys(q.bindings)))
	q.home.announce() // before the senders and consumers look for it again
	q.destroy()
	for _, v := range q.views {
		for c := range v.consumers {
			c.cancel(wire.NotFound.Errorf("%s was deleted", q.destination))
		}
	}
	q.views, q.consumers, q.attached = nil, 0, 0
}
