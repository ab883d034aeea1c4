package home

import (
	"math"
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A retry or a dead letter does not write its body again, but its record grows: by
// a key, or by a reason and an origin. Millions of small messages could so take more
// than the disk's margin, and leave a node that cannot open. So once a part of the
// margin is gone, messages stay where they are. A rejected message is parked, one
// that is out of deliveries goes on being delivered, and one that has expired or
// that a home has refused is passed over. A purge still drops them all.

const (
	// retryGrowth is about the most bytes that a retry adds to the store.
	retryGrowth = 64
	// groupGrowth is the same for a message that joins a group.
	groupGrowth = 256
	// routeGrowth is the same for one more death in a dead letter's history.
	routeGrowth = 256
	// A queue delivers nothing while it has maxParked messages parked.
	maxParked = 16_384
)

// canGrow reports whether a record of b may grow by so many bytes: the disk has room,
// or it could spare that much for every message.
func (b *buffer) canGrow(bytes int) bool {
	room := b.storage.txn.Room()
	return room.Draining >= 0 || int64(b.storage.backlogs.Len())*int64(bytes) <= room.Spare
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

// A parkedMessage waits for its retry in the place that it has. Only memory knows.
type parkedMessage struct {
	*backlog.Message
	until wire.Millis
}

// park ends l, and goes on holding its message for a delay.
func (c *consumer) park(l *lease, delay wire.Millis) {
	q, until := c.queue, c.queue.home.now+min(delay, wire.MaxDelay)
	c.end(l)
	q.parked = append(q.parked, parkedMessage{&l.message, until})
	q.nextDeadline = wire.Earliest(q.nextDeadline, until)
}

// unpark frees the messages whose delay is over by a time.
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
