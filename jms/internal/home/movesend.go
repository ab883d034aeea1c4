package home

import (
	"cmp"
	"crypto/rand"
	"math"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// nextBatch starts a batch for r, and returns its messages. If it finds none, it starts no
// batch.
func (mv *move) nextBatch(r *request) []backlog.Message {
	q := mv.queue
	mv.scanBefore = mv.scan
	messages := mv.pick(cmp.Or(max(0, r.Credit), math.MaxInt))
	if len(messages) == 0 {
		return nil
	}
	stored := schema.Batch{Queue: q.Name, ID: rand.Text(), Home: r.Move.Home, To: r.Move.To, Drain: r.Move.Drain}
	for i := range messages {
		stored.Messages = append(stored.Messages, schema.Location{Position: messages[i].Position, Due: messages[i].Due})
	}
	q.startBatch(stored)
	return messages
}

// sendBatch answers r with a batch for another home.
func (mv *move) sendBatch(r *request) {
	q, reply := mv.queue, r.reply
	messages := mv.nextBatch(r)
	if messages == nil {
		return
	}
	q.batch.hold()
	q.batch.save()
	q.storage.requireSync()
	reply.Stream, reply.Move = q.batch.ID, &wire.MoveOp{Home: r.Move.Home, To: r.Move.To, Durable: r.Move.Durable}
	parked := q.parkedUntil()
	for i := range messages {
		reply.Payloads = append(reply.Payloads, q.backlog.Envelope(&messages[i]))
		reply.Move.Messages = append(reply.Move.Messages, q.describeMoved(&messages[i], r.Move.To, parked))
	}
}

// describeMoved returns the state that m takes to its new queue. m keeps its age and its count
// of deliveries only if that queue has the same name, since the limits of a different queue
// might expire or dead-letter m at once.
func (q *queue) describeMoved(m *backlog.Message, to string, parked map[schema.Position]wire.Millis) wire.Moved {
	history := q.backlog.History(m)
	moved := wire.Moved{Redelivered: history.Redelivered, Due: max(m.Due, parked[m.Position]), Expires: m.Expires, Origin: m.Origin}
	if to == wire.QueuePrefix+q.Name {
		moved.Arrived, moved.Deliveries = m.Arrived, history.Deliveries
	}
	return moved
}

// transferBatch moves a batch to another queue of this home, in one write. It stops at the
// first message for which that queue has no room.
func (mv *move) transferBatch(r *request, to *queue) {
	q := mv.queue
	messages := mv.nextBatch(r)
	if messages == nil {
		return
	}
	var refusal error
	parked := q.parkedUntil()
	count := q.batch.takeFirst(len(messages), func(m *backlog.Message) bool {
		refusal = q.transferMoved(m, to, q.describeMoved(m, r.Move.To, parked))
		return refusal == nil
	})
	q.batch.end()
	to.storage.requireSync()
	r.reply.Count = int64(count)
	if refusal != nil {
		mv.rewind(count)
		r.reply.Move = &wire.MoveOp{Refusal: wire.Invalid.Refusal(refusal)}
	}
}
