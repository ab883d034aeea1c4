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

// moveSilence is how long a move may go without a request before the home ends it.
const moveSilence wire.Millis = 60_000

// A move takes messages out of a queue, for a peer that carries them to another queue. Each of
// the peer's requests finishes one batch, and asks for the next.
type move struct {
	id       string
	queue    *queue
	peer     *Peer
	selector *selector.Selector
	scope    moveScope // the messages that the queue had when the move began
	until    wire.Millis
	// scanBefore is the scan as it was before the last batch.
	scan, scanBefore moveScan
}

// prepareMoveOut lets a peer move messages only from a queue that it may administer and
// consume, and only to a queue that it may send to.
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
	mv.Topic = "" // only a drain moves to a subscription, and only at another home
	return p.allow(wire.MaySend, mv.To)
}

// queueNamed returns the queue or the subscription that Stats shows under a name, or nil.
func (h *Home) queueNamed(name string) *queue {
	if s := h.subscriptions[name]; s != nil {
		return s.queue
	}
	return h.queues[name]
}

// moveOut first removes the first r.Count messages of the batch r.Stream, which the target has
// stored. If r.More is set, it then answers with another batch, of up to r.Credit messages.
// Otherwise the move ends.
func (p *Peer) moveOut(r *request) (err error) {
	_, name := wire.Split(r.Destination)
	q := p.home.queueNamed(name)
	if q == nil || q.destination != r.existing.destination {
		return p.home.notHome(r.Destination)
	}
	if b := q.batch; b != nil && b.ID == r.Stream {
		q.finishBatch(int(min(r.Count, math.MaxInt32)))
	}
	if !r.More {
		if q.move != nil && q.move.id == r.Move.ID {
			q.move.end()
		}
		return nil
	}
	r.Move.Durable = r.Move.Durable && q.durable()
	var local *queue
	if r.Move.Home == p.home.id { // check this first, so that a wrong target changes nothing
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
	case b != nil: // the batch's target has yet to say how many messages it stored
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

// finishBatch ends q's batch, and removes the first count messages, which the target has
// stored.
func (q *queue) finishBatch(count int) {
	b := q.batch
	removed := b.takeFirst(count, func(m *backlog.Message) bool {
		q.backlog.RemoveAny(m) // after an interruption, m may wait behind a message that a consumer holds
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

// moveFor returns the move that r belongs to, and begins that move if r is its first request.
func (q *queue) moveFor(p *Peer, r *request) (*move, error) {
	h, asked, b := q.home, r.Move, q.batch
	switch {
	case asked.Drain && h.drain == nil:
		return nil, errNotDraining(h.id)
	case q.move != nil && q.move.id != asked.ID:
		return nil, wire.InUse.Errorf("another move is taking messages from %s", r.Destination)
	case q.regrouping():
		return nil, wire.InUse.Errorf("%s has just been made ordered: try again once it delivers", r.Destination)
	case b == nil && asked.Drain && q.successor() != "" && q.successor() != asked.Home:
		return nil, wire.InUse.Errorf("these must go to node %s, which takes over their partitions", q.successor())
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
		q.move = &move{id: asked.ID, queue: q, selector: r.selector, scope: moveScope{firstNew: q.backlog.Next()}}
		h.moves[q.move] = struct{}{}
	}
	if asked.Drain {
		q.chooseSuccessor(asked.Home)
	}
	q.move.peer, q.move.until = p, h.now+moveSilence
	q.markDirty()
	return q.move, nil
}

// end ends the move. If a batch is unfinished, it stays for the next move to finish.
func (mv *move) end() {
	q := mv.queue
	if b := q.batch; b != nil && b.held != nil && !b.outlastsMove() {
		b.release()
	}
	q.move = nil
	delete(q.home.moves, mv)
	q.markDirty()
}

// followRenumbered is called for each message that gets a new position within q.
func (q *queue) followRenumbered(from, to schema.Position, due wire.Millis) {
	if q.move != nil {
		q.move.scope.follow(from, to)
	}
	if q.batch != nil {
		q.batch.follow(from, to, due)
	}
}

// maintainMove stores any changes to q's batch, and ends a move whose peer has gone silent.
func (q *queue) maintainMove() {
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
