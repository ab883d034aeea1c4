package home

import (
	"container/list"
	"maps"
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// afterCrashDeliveries is how many deliveries are flagged as possible causes of a crash, after
// the node has crashed while the queue had a consumer. A consumer reports the start of a
// flagged delivery before its application gets the message, which is slower. The message that
// caused the crash is among the first to be delivered again, or else each further crash brings
// it nearer to the front. The rest of a backlog is delivered at full speed.
const afterCrashDeliveries = 1024

// A queue is a buffer whose messages go to consumers.
type queue struct {
	*buffer
	// unregister takes the queue out of the Home's tables.
	unregister func()
	implicit   bool // see schema.Definition

	dispatchers []*dispatcher
	trimmer     *dispatcher // has no consumers, and keeps trim's cursors; or nil
	// returnedOverLimit says that a consumer has taken q over its length limits by returning a
	// message.
	returnedOverLimit bool
	// consumers counts the consumers in consumerOrder, which has them in the order in which
	// they attached. Passive consumers are not in that list. attached counts the passive ones
	// too.
	consumers, attached  int
	consumerOrder        list.List
	usedAt               wire.Millis // when it last had a consumer, or was declared
	consumerAwaitedUntil wire.Millis // see awaitConsumer
	bindings             map[*binding]struct{}
	parked               []parkedMessage
	// No lease or parked message is due before nextDeadline. Zero means that none is.
	nextDeadline   wire.Millis
	afterCrashLeft int // how many more deliveries to flag: see afterCrashDeliveries
	// move is the move that is taking messages out of the queue, and batch is the unfinished
	// batch, which may outlast its move. Either may be nil.
	move  *move
	batch *moveBatch
	// Until reservedUntil the queue keeps its messages from consumers, for a drain: see
	// drainReserve.
	reservedUntil wire.Millis
}

func (h *Home) newQueue(s *storage, stored *backlog.Backlog, def wire.Queue, destination string) *queue {
	q := &queue{bindings: map[*binding]struct{}{}, usedAt: h.now}
	q.buffer = h.newBuffer(s, stored, def, destination, q)
	stored.OnFirst, stored.OnMove = q.reopen, q.followRenumbered
	if stored.Crashed() {
		q.afterCrashLeft = afterCrashDeliveries
	}
	if stored.Crashed() && def.AutoDelete && h.replicated() {
		q.awaitConsumer()
	}
	return q
}

// createQueue creates a queue that users can name, as opposed to the queue of a subscription.
func (h *Home) createQueue(s *storage, def schema.Definition) *queue {
	def.Queue = withDefaults(def.Queue, s)
	q := h.addQueue(s, s.backlogs.Create(def), def)
	h.noteAdded(q.destination)
	return q
}

// addQueue enters a queue that users can name in the Home's tables.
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
		h.noteRemoved(q.destination)
	}
	return q
}

// applyKeyed gives q the dedup window that settings ask for. It also updates the affinity of q
// and of every destination that leads to q, which senders are then told. q must be a queue that
// users can name.
func (q *queue) applyKeyed(settings *wire.Queue) {
	h := q.home
	q.dedup = h.setDedupWindow(q.destination, q.storage, settings.DedupWindow)
	h.setKeyed(q.destination, nil, affinityFor(settings))
	for b := range q.bindings {
		h.setKeyed(b.Source(), b, affinityFor(settings))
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
	q.markUrgent()
	q.markDirty()
	q.wakeConsumers()
	q.unblock() // the queue may now have room, or may drop when it is full
	return true
}

func (q *queue) occupancy() (messages, bytes uint64) { return q.backlog.Len(), q.backlog.Bytes() }

// passOn does the queue's timed work, and leases messages to the consumers that have credit.
func (q *queue) passOn() {
	if q.deleteIfUnused() {
		return
	}
	q.maintainMove()
	if q.nextDeadline != 0 && q.nextDeadline <= q.home.now {
		q.reclaimOverdue()
	}
	if q.regrouping() && q.regroup() {
		q.alarm.set(q.home.now)
		return
	}
	q.catchUp()
	if len(q.dispatchers) > 1 { // rotate, so that no dispatcher is always first
		q.dispatchers = append(q.dispatchers[1:], q.dispatchers[0])
	}
	q.alarm.set(q.nextDeadline)
}

// free ends the hold on m, which consumers can then have again.
func (q *queue) free(m *backlog.Message) {
	q.backlog.Release(m)
	q.reopen(m.Position)
}

// reopen tells the dispatchers that consumers can now have the message at p.
func (q *queue) reopen(p schema.Position) {
	for _, d := range q.dispatchers {
		d.reopen(p)
	}
	if q.trimmer != nil {
		q.trimmer.reopen(p)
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
	q.home.announce() // before the senders and consumers look for the queue again
	q.destroy()
	for _, d := range q.dispatchers {
		for c := range d.consumers {
			c.cancel(wire.NotFound.Errorf("%s was deleted", q.destination))
		}
	}
	q.dispatchers, q.consumers, q.attached = nil, 0, 0
}
