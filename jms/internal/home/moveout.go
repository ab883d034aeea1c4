package home

import (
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
	cohort   cohort // the messages that were there when it began
	until    wire.Millis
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
	mv.Topic = "" // only a drain fills a subscription, and that at another home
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
func (p *Peer) moveOut(r *request) (err error) {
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
	r.Move.Durable = r.Move.Durable && q.durable()
	var local *queue
	if r.Move.Home == p.home.id { // first, so that a wrong target changes nothing
		if local, err = p.home.moveTarget(r.Move.To, r.Move); err != nil {
			return err
		}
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
	case local != nil:
		mv.transferBatch(r, local)
	case p.congested():
		return errBackedUp
	default:
		mv.sendBatch(r)
	}
	if mv.scan.stage == scanned {
		r.reply.More, r.reply.Left = false, mv.scan.left
		mv.end()
		if r.Move.Drain {
			q.reservedUntil = p.home.now + drainReserve
		}
	}
	return nil
}

// settleBatch ends q's batch, of which the target has stored the first count.
func (q *queue) settleBatch(count int) {
	b := q.batch
	removed := b.takeFirst(count, func(m *backlog.Message) bool {
		q.backlog.Drop(m) // after an interruption, it may wait behind a message that a consumer has got
		return true
	})
	if b.outlastsMove() {
		q.home.countDrained(removed)
	}
	b.end()
	if q.move != nil && count < len(b.Messages) {
		q.move.rewind(count)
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
	case b == nil && asked.Drain && q.heir() != "" && q.heir() != asked.Home:
		return nil, wire.InUse.Errorf("these must go to node %s, which takes over their partitions", q.heir())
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
		q.move = &move{id: asked.ID, queue: q, selector: r.selector, cohort: cohort{firstNew: q.backlog.Next()}}
		h.moves[q.move] = struct{}{}
	}
	if asked.Drain {
		q.nameHeir(asked.Home)
	}
	q.move.peer, q.move.until = p, h.now+moveSilence
	q.markDirty()
	return q.move, nil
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

// followRenumbered is told of each message that gets a new position in q.
func (q *queue) followRenumbered(from, to schema.Position, due wire.Millis) {
	if q.move != nil {
		q.move.cohort.follow(from, to)
	}
	if q.batch != nil {
		q.batch.follow(from, to, due)
	}
}

// tendMove ends a move that has gone silent, and stores the changes to its batch.
func (q *queue) tendMove() {
	if q.batch != nil && q.batch.unsaved {
		q.batch.save()
	}
	if q.reservedUntil > q.home.now {
		q.alarm.set(q.reservedUntil)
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
