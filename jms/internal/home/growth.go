package home

import (
	"math"
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A retry or a dead letter does not write the message's body again, but it makes the message's
// record larger: by a key, or by a reason and an origin. With millions of small messages, that
// growth could use up the disk's margin and leave a node that cannot open. So once a part of
// the margin is gone, messages stay where they are:
//
//   - A rejected message is parked: it is held in its place until its retry is due.
//   - A message that has reached MaxDeliveries goes on being delivered.
//   - A message that has expired, or that a home has refused, is skipped.
//
// A purge still deletes all of these.

const (
	// retryGrowth is about the most bytes that a retry adds to the store.
	retryGrowth = 64
	// groupGrowth is about the most that a message adds by joining a message group.
	groupGrowth = 256
	// routeGrowth is about the most that one more death adds to a dead letter's history.
	routeGrowth = 256
	// A queue delivers nothing while it has maxParked messages parked.
	maxParked = 16_384
)

// canGrow reports whether a record of b may grow by so many bytes. It may if the disk has room,
// or if the disk's spare bytes would be enough even if every stored message grew as much.
func (b *buffer) canGrow(bytes int) bool {
	room := b.storage.txn.Room()
	return room.Emptying >= 0 || int64(b.storage.backlogs.Len())*int64(bytes) <= room.Spare
}

// canDeadLetter is canGrow for a dead letter with a reason.
func (b *buffer) canDeadLetter(reason string) bool {
	growth := retryGrowth + len(reason) + 2*len(b.Name)
	if b.DeadLetterExchange != "" || b.limitsLength() || b.MaxAge < 0 {
		growth += routeGrowth + len(b.Name) + len(b.DeadLetterExchange) + len(b.DeadLetterKey)
	}
	return b.DropDeadLetters || b.canGrow(growth)
}

// canExpire reports whether expire may be called.
func (b *buffer) canExpire() bool { return !b.keepsExpired() || b.canDeadLetter(expiredReason) }

// A parkedMessage waits for its retry without changing its place in the backlog. Parking is not
// stored, so a restart ends it.
type parkedMessage struct {
	*backlog.Message
	until wire.Millis
}

// park ends the lease l, but keeps its message held until the delay is over.
func (c *consumer) park(l *lease, delay wire.Millis) {
	q, until := c.queue, c.queue.home.now+min(delay, wire.MaxDelay)
	c.end(l)
	q.parked = append(q.parked, parkedMessage{&l.message, until})
	q.nextDeadline = wire.Earliest(q.nextDeadline, until)
}

// unpark frees the parked messages whose delays end no later than by.
func (q *queue) unpark(by wire.Millis) {
	q.parked = slices.DeleteFunc(q.parked, func(m parkedMessage) bool {
		if m.until > by {
			q.nextDeadline = wire.Earliest(q.nextDeadline, max(m.until, by+overduePause))
			return false
		}
		if q.batch == nil || !q.batch.takeOverHold(m.Message) {
			q.free(m.Message)
		}
		return true
	})
}

// parkedUntil returns when the retry of each parked message is due.
func (q *queue) parkedUntil() map[schema.Position]wire.Millis {
	until := make(map[schema.Position]wire.Millis, len(q.parked))
	for _, m := range q.parked {
		until[m.Position] = m.until
	}
	return until
}

func (q *queue) preparePurge() { q.unpark(math.MaxInt64) }
