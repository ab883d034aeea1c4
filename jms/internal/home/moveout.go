package home

import (
	"cmp"
	"crypto/rand"
	"errors"
	"math"
	"strings"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// moveSilence is how long a move lasts with no request.
const moveSilence wire.Millis = 60_000

// A move takes messages out of a queue, for the peer that carries them to another. Each of
// the peer's requests settles one batch, and asks for the next.
type move struct {
	id       string
	queue    *queue
	peer     *Peer
	selector *selector.Selector
	// The move leaves the messages numbered from firstNew, which came after it began.
	firstNew     uint64
	began, until wire.Millis
	// scanBefore is the scan as it was before the last batch.
	scan, scanBefore moveScan
}

// prepareMoveOut lets a peer move only what it may read, and only where it may send.
func (p *Peer) prepareMoveOut(r *request) (err error) {
	mv := r.Move
	if mv == nil || !wire.ValidID(mv.ID) || !wire.ValidID(mv.Home) {
		return errors.New("a move needs an id, and the id of the node that it goes to")
	}
	mv.Drain = mv.Drain && p.Self
	if err := p.prepareListed(r, wire.MayAdminister, wire.MayConsume); err != nil {
		return err
	}
	if mv.To, err = wire.CleanListed(mv.To); err != nil {
		return err
	}
	for _, d := range []string{r.Destination, mv.To} {
		if !strings.HasPrefix(d, wire.QueuePrefix) {
			return wire.Invalid.Errorf("%s is no queue: messages move from one queue to another", d)
		}
	}
	if mv.Home != p.home.id {
		return nil
	}
	if mv.To == r.Destination {
		return wire.Invalid.Errorf("%s at node %s is both the source and the target", mv.To, mv.Home)
	}
	return p.allow(wire.MaySend, mv.To)
}

// queueNamed returns the queue or the subscription that Stats shows under a name, or nil.
func (h *Home) queueNamed(name string) *queue {
	if s := h.subscriptions[name]; s != nil {
		return s.queue
	}
	return h.queues[name]
}

// moveOut removes the first r.Count messages of the batch r.Stream. With r.More it answers
// with another batch, of up to r.Credit messages. Otherwise the move ends.
func (p *Peer) moveOut(r *request) error {
	_, name := wire.Split(r.Destination)
	q := p.home.queueNamed(name)
	if q == nil || q.destination != r.existing.destination {
		return p.home.notHome(r.Destination)
	}
	if b := q.batch; b != nil && b.ID == r.Stream {
		q.settleBatch(int(min(r.Count, math.MaxInt32)))
	}
	if !r.More {
		if q.move != nil && q.move.id == r.Move.ID {
			q.move.end()
		}
		return nil
	}
	mv, err := q.moveFor(p, r)
	if err != nil {
		return err
	}
	r.reply.More = true
	switch b := q.batch; {
	case b != nil: // its target has yet to say how many it stored
		r.reply.Stream, r.reply.Move = b.ID, &wire.MoveOp{Home: b.Home, To: b.To}
		return nil
	case r.Move.Home == p.home.id:
		err = mv.transferBatch(r)
	case p.congested():
		return errBackedUp
	default:
		mv.sendBatch(r)
	}
	if mv.scan.stage == scanned {
		r.reply.More, r.reply.Left = false, mv.scan.left
		mv.end()
	}
	return err
}

// settleBatch ends q's batch, of which the target has stored the first count.
func (q *queue) settleBatch(count int) {
	b := q.batch
	b.takeFirst(count, func(m *backlog.Message) bool {
		q.remove(m)
		return true
	})
	b.end()
	if q.move != nil && count < len(b.Messages) {
		q.move.scan = q.move.scanBefore
	}
}

// moveFor returns the move that r belongs to, which it begins if need be.
func (q *queue) moveFor(p *Peer, r *request) (*move, error) {
	h, asked, b := q.home, r.Move, q.batch
	switch {
	case asked.Drain && h.drain == nil:
		return nil, errNotDraining(h.id)
	case q.move != nil && q.move.id != asked.ID:
		return nil, wire.InUse.Errorf("another move is taking messages from %s", r.Destination)
	case q.regrouping():
		return nil, wire.InUse.Errorf("%s has just been made ordered: try again once it delivers", r.Destination)
	case b == nil:
	case b.outlastsMove() && !asked.Drain:
		return nil, wire.InUse.Errorf("the drain of node %s is handing messages of %s to node %s", h.id, r.Destination, b.Home)
	case b.outlastsMove():
	case b.Home != asked.Home || b.To != asked.To:
		h.cfg.Logger.Warn("a move was interrupted and not run again, so some messages may be at its target too",
			"queue", q.Name, "target", b.To, "node", b.Home, "at_most", len(b.Messages))
		b.end()
	case b.held == nil:
		b.hold()
	}
	if q.move == nil {
		q.move = &move{id: asked.ID, queue: q, selector: r.selector, firstNew: q.backlog.Next(), began: h.now}
		h.moves[q.move] = struct{}{}
	}
	if asked.Drain {
		h.nameHeir(q, asked.Home)
	}
	q.move.peer, q.move.until = p, h.now+moveSilence
	q.markDirty()
	return q.move, nil
}

// nextBatch starts a batch for r, unless it finds no messages. It returns those.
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
	reply.Stream, reply.Move = q.batch.ID, &wire.MoveOp{Home: r.Move.Home, To: r.Move.To}
	for i := range messages {
		reply.Payloads = append(reply.Payloads, q.backlog.Envelope(&messages[i]))
		reply.Move.Messages = append(reply.Move.Messages, q.describeMoved(&messages[i], r.Move.To))
	}
}

// describeMoved returns what a message takes along. It keeps its age and its count of
// deliveries only in a queue of the same name, since another's limits might end it at once.
func (q *queue) describeMoved(m *backlog.Message, to string) wire.Moved {
	history := q.backlog.History(m)
	moved := wire.Moved{Redelivered: history.Redelivered, Due: m.Due, Expires: m.Expires, Origin: m.Origin}
	if to == wire.QueuePrefix+q.Name {
		moved.Arrived, moved.Deliveries = m.Arrived, history.Deliveries
	}
	return moved
}

// transferBatch moves a batch to another queue of this home, in one write, for as long as
// that queue has room.
func (mv *move) transferBatch(r *request) error {
	q := mv.queue
	to, err := q.home.moveTarget(r.Move.To, r.Move)
	if err != nil {
		return err
	}
	messages := mv.nextBatch(r)
	if messages == nil {
		return nil
	}
	var refusal error
	r.reply.Count = int64(q.batch.takeFirst(len(messages), func(m *backlog.Message) bool {
		refusal = q.transferMoved(m, to)
		return refusal == nil
	}))
	q.batch.end()
	to.storage.requireSync()
	if refusal != nil {
		mv.scan, r.reply.Move = mv.scanBefore, &wire.MoveOp{Refusal: wire.Invalid.Refusal(refusal)}
	}
	return nil
}

// end leaves any batch for the next move to settle.
func (mv *move) end() {
	q := mv.queue
	if b := q.batch; b != nil && b.held != nil && !b.outlastsMove() {
		b.release()
	}
	q.move = nil
	delete(q.home.moves, mv)
	q.markDirty()
}

// tendMove ends a move that has gone silent, and stores the changes to its batch.
func (q *queue) tendMove() {
	if q.batch != nil && q.batch.unsaved {
		q.batch.save()
	}
	if mv := q.move; mv != nil && mv.until <= q.home.now {
		mv.end()
	} else if mv != nil {
		q.alarm.set(mv.until)
	}
}

// endMoves ends the moves of a peer whose link has ended.
func (p *Peer) endMoves() {
	for mv := range p.home.moves {
		if mv.peer == p {
			mv.end()
		}
	}
}
