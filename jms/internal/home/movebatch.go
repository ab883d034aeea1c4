package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A moveBatch is the messages of a queue that are on their way to another queue.
//
// They stay in their places until their target has said how many it stored. For a target at
// another home, their list is synced before they leave. If the move is then interrupted,
// consumers may have the messages again, and the list remains: the next move to that target
// first asks it about the batch, and removes what it has. So nothing is lost, and nothing is
// at both queues for longer than that.
type moveBatch struct {
	schema.Batch
	queue *queue
	index map[schema.Position]int // into Messages
	// held is nil while consumers may have the messages. Otherwise it has those that need a
	// hold for that: the ready ones that do not wait behind another of their group.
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

// loadBatch takes up a stored batch. Only a drain goes on by itself after a restart.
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

// follow keeps track of a message that has a new position, as when its delay is over.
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

// takeOverHold goes on holding a message that is parked no longer, if that is one of b's.
func (b *moveBatch) takeOverHold(m *backlog.Message) (taken bool) {
	_, listed := b.index[m.Position]
	taken = listed && b.held != nil
	if taken {
		b.held[m.Position] = m
	}
	return taken
}

// release lets consumers have the messages, which count as redelivered: the target may
// have given them out too. Those that are not ready yet are marked by follow.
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

// takeFirst calls take for up to count of the messages, in order, until it returns false.
// Take must remove the message from the queue, or else return false. It is not given
// those that have gone, or that a consumer has got since an interruption.
func (b *moveBatch) takeFirst(count int, take func(*backlog.Message) bool) (taken int) {
	q := b.queue
	parked := q.parkedUntil()
	for i := range min(count, len(b.Messages)) {
		at := b.Messages[i] // which taking the one before may have changed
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

// end forgets the batch. The messages that are left of it keep their places.
func (b *moveBatch) end() {
	q := b.queue
	b.endHolds()
	q.batch = nil
	q.storage.txn.Delete(b.key(), 0)
	q.storage.requireSync()
}
