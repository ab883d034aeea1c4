package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A moveBatch is the messages of a queue that are on their way to another queue.
//
// The messages stay in their places until the target has said how many it stored. If the target
// is at another home, the list of messages is synced before they leave. If the move is then
// interrupted, consumers may have the messages again, but the list stays. The next move to the
// same target first asks the target about the batch, and removes the messages that the target
// has. So no message is lost, and a message is in both queues only until that next move.
type moveBatch struct {
	schema.Batch
	queue *queue
	index map[schema.Position]int // into Messages
	// held is nil while consumers may have the messages. Otherwise it has the messages that
	// need a hold to keep them from consumers: those that are ready, and do not wait behind
	// another message of their message group.
	held    map[schema.Position]*backlog.Message
	unsaved bool
}

// startBatch makes stored the batch of q.
func (q *queue) startBatch(stored schema.Batch) *moveBatch {
	b := &moveBatch{Batch: stored, queue: q, index: make(map[schema.Position]int, len(stored.Messages))}
	for i, at := range stored.Messages {
		b.index[at.Position] = i
	}
	q.batch = b
	return b
}

// loadBatch restores a stored batch. Only a drain resumes by itself after a restart, so only a
// drain's batch stays held.
func (h *Home) loadBatch(stored schema.Batch) {
	q := h.queueNamed(stored.Queue)
	if q == nil {
		h.main.txn.Fail(schema.Damaged("a move's queue %s is missing", stored.Queue))
		return
	}
	if b := q.startBatch(stored); b.outlastsMove() {
		b.hold()
	} else {
		b.release()
	}
}

// outlastsMove reports whether b stays held while no move is under way.
func (b *moveBatch) outlastsMove() bool { return b.Drain && b.queue.home.drain != nil }

func (b *moveBatch) key() []byte { return schema.BatchKeys.NameKey(b.Queue) }

func (b *moveBatch) save() {
	b.unsaved = false
	schema.SetObject(b.queue.storage.txn, b.key(), &b.Batch)
}

// find returns the message at a location, unless it has gone.
func (b *moveBatch) find(at schema.Location) (*backlog.Message, bool) {
	if m := b.held[at.Position]; m != nil {
		return m, true
	}
	m, found := b.queue.backlog.Find(at.Position, at.Due)
	return &m, found
}

// follow updates the batch when one of its messages gets a new position, as when its delay
// ends.
func (b *moveBatch) follow(from, to schema.Position, due wire.Millis) {
	i, listed := b.index[from]
	if !listed {
		return
	}
	delete(b.index, from)
	b.index[to], b.Messages[i], b.unsaved = i, schema.Location{Position: to, Due: due}, true
	switch {
	case b.held != nil:
		b.holdAt(to)
	case b.Home != b.queue.home.id: // a batch for this home ends in the turn in which it starts
		b.markRedelivered(to)
	}
}

// hold keeps the messages from consumers.
func (b *moveBatch) hold() {
	b.held = map[schema.Position]*backlog.Message{}
	for _, at := range b.Messages {
		b.holdAt(at.Position)
	}
}

// holdAt holds the message at p, if a consumer could have it now.
func (b *moveBatch) holdAt(p schema.Position) {
	stored := b.queue.backlog
	if m, ready := stored.Get(p); ready && !stored.IsBehind(&m) && !stored.IsHeld(p) {
		stored.Hold(&m)
		b.held[p] = &m
	}
}

// takeOverHold is called when m is no longer parked. If m is in b and b is held, b takes over
// the hold on m, and takeOverHold reports true.
func (b *moveBatch) takeOverHold(m *backlog.Message) (taken bool) {
	_, listed := b.index[m.Position]
	taken = listed && b.held != nil
	if taken {
		b.held[m.Position] = m
	}
	return taken
}

// release lets consumers have the messages. They count as redelivered, since the target may
// have delivered them too. A message that is not yet ready is marked later, by follow.
func (b *moveBatch) release() {
	for _, at := range b.Messages {
		b.markRedelivered(at.Position)
	}
	b.endHolds()
}

func (b *moveBatch) markRedelivered(p schema.Position) {
	stored := b.queue.backlog
	if m, ready := stored.Get(p); ready {
		stored.SetAttempts(p, stored.History(&m).Attempts)
	}
}

func (b *moveBatch) endHolds() {
	for _, m := range b.held {
		b.queue.free(m)
	}
	b.held = nil
	b.queue.markDirty()
}

// takeFirst calls take for each of the first count messages, in order, until take returns
// false. take must either remove the message from the queue or return false. It is not called
// for a message that has gone, or that a consumer has been given since the move was
// interrupted.
func (b *moveBatch) takeFirst(count int, take func(*backlog.Message) bool) (taken int) {
	q := b.queue
	parked := q.parkedUntil()
	for i := range min(count, len(b.Messages)) {
		at := b.Messages[i] // taking the previous message may have changed this entry
		m, found := b.find(at)
		leased := q.backlog.IsHeld(at.Position) && b.held[at.Position] == nil && parked[at.Position] == 0
		if !found || leased {
			continue
		}
		if !take(m) {
			break
		}
		delete(b.held, at.Position)
		q.counts.Acknowledged++
		taken++
	}
	q.parked = slices.DeleteFunc(q.parked, func(m parkedMessage) bool { return !q.backlog.IsHeld(m.Position) })
	return taken
}

// end deletes the batch. Its remaining messages keep their places in the queue.
func (b *moveBatch) end() {
	q := b.queue
	b.endHolds()
	q.batch = nil
	q.storage.txn.Delete(b.key(), 0)
	q.storage.requireSync()
}
