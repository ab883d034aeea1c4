package jms

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

var needsMoves = []wire.Feature{wire.Moves}

// A mover carries the messages of one queue to other homes, a batch at a time: it asks the source
// for a batch, gives the batch to a target, and tells the source how many the target stored. The
// two homes store everything that must outlast a failure, so any mover can take up where another
// has stopped. If the target queue is at the source, the source moves the messages by itself.
type mover struct {
	source   *Admin
	from     string
	selector string
	target   wire.MoveOp // its Home is that of the last step

	// last is the batch whose outcome the source has yet to be told, and previous is the batch
	// before it.
	last, previous carriedBatch
	window         int // the most messages in the next batch, or zero for the source's own limit

	moved, left int64
	finished    bool
}

// A carriedBatch is a batch whose target has answered.
type carriedBatch struct {
	id, home string
	stored   int64
	// once says that the batch was sent to the target only once. The target may then forget the
	// batch as soon as the source has forgotten it. After a failure, another copy may still be on
	// its way.
	once bool
}

func newMover(source *Admin, from string, target wire.MoveOp) *mover {
	target.ID = rand.Text()
	return &mover{source: source, from: from, target: target}
}

// probe checks that a home has the target queue, and lets this node send to that queue.
func (m *mover) probe(ctx context.Context, home string) error {
	target := m.target
	_, err := m.source.client.admin(home).call(ctx, wire.Op{Kind: wire.MoveIn, Destination: target.To, Move: &target, Needs: needsMoves})
	return err
}

// step moves a batch to a home. It may be called again after any error.
func (m *mover) step(ctx context.Context, home string) error {
	m.target.Home = home
	reply, err := m.askSource(ctx, true)
	if err != nil {
		return err
	}
	m.moved, m.left, m.finished = m.moved+reply.Count, reply.Left, !reply.More
	if reply.Stream == "" || reply.Move == nil {
		return refusalIn(reply)
	}
	return m.carry(ctx, reply)
}

func refusalIn(reply *wire.Op) error { return cmp.Or(reply.Move, new(wire.MoveOp)).Refusal.Err() }

// askSource tells the source the outcome of the last batch and, if more is set, asks for the next.
func (m *mover) askSource(ctx context.Context, more bool) (*wire.Op, error) {
	target := m.target
	reply, err := m.source.call(ctx, wire.Op{
		Kind: wire.MoveOut, Destination: m.from, Selector: m.selector, Move: &target, Needs: needsMoves,
		Stream: m.last.id, Count: m.last.stored, More: more, Credit: m.window,
	})
	if err == nil && m.last.id != "" {
		m.previous, m.last = m.last, carriedBatch{}
	}
	return reply, err
}

// carry gives a batch to its target. A batch with no messages was given out earlier, and carry then
// only asks the target what became of it.
func (m *mover) carry(ctx context.Context, batch *wire.Op) error {
	home, target := batch.Move.Home, m.target
	target.Messages, target.Durable = batch.Move.Messages, batch.Move.Durable
	if m.previous.once && m.previous.home == home {
		target.Forget, m.previous = m.previous.id, carriedBatch{}
	}
	m.forgetPrevious(ctx)
	reply, err := m.source.client.admin(home).call(ctx, wire.Op{
		Kind: wire.MoveIn, Destination: target.To, Move: &target, Needs: needsMoves, Stream: batch.Stream, Payloads: batch.Payloads,
	})
	if errors.Is(err, ErrDenied) && len(batch.Payloads) > 0 { // the target has refused the only copy
		m.last = carriedBatch{id: batch.Stream, home: home}
	}
	if err != nil {
		return err
	}
	err = refusalIn(reply)
	m.last = carriedBatch{id: batch.Stream, home: home, stored: reply.Count, once: len(batch.Payloads) > 0}
	m.moved += reply.Count
	if err != nil { // a target that is full should not be sent a whole batch for each message that it takes
		m.window = 1 + int(reply.Count)
	} else if len(batch.Payloads) > 0 {
		m.window = min(2*m.window, wire.MaxPayloads)
	}
	return err
}

// forgetPrevious tells the previous batch's target to forget that batch. If the request fails, the
// target forgets the batch after a while.
func (m *mover) forgetPrevious(ctx context.Context) {
	if b := m.previous; b.once {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		target := m.target
		target.Forget = b.id
		_, _ = m.source.client.call(ctx, b.home, wire.Op{Kind: wire.MoveIn, Destination: target.To, Move: &target, Needs: needsMoves})
	}
	m.previous = carriedBatch{}
}

// end tells the source the outcome of the last batch, and frees the source for other moves. If the
// request fails, the source ends the move after a while, and keeps the batch for the next move.
func (m *mover) end(ctx context.Context) {
	if m.target.Home != "" && !m.finished {
		ctx, cancel := context.WithTimeout(ctx, moveGrace)
		defer cancel()
		_, _ = m.askSource(ctx, false)
	}
	m.forgetPrevious(ctx)
}
