package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Receive waits for the next message. It keeps waiting through lost links, and fails only if ctx
// ends, the consumer is closed, or every home refuses the consumer for good. If the consumer has no
// home when ctx ends, the error is also an [ErrNotFound], and says why.
func (c *Consumer) Receive(ctx context.Context) (*Delivery, error) {
	return c.receiveOne(ctx, receiving)
}

// TryReceive is like Receive, but waits only to ask the homes, and returns
// [ErrEmpty] if none has a message for the consumer. It waits for a replica set that
// has no leader, and if ctx ends first the error is an [ErrNoLeader].
func (c *Consumer) TryReceive(ctx context.Context) (*Delivery, error) {
	return c.receiveOne(ctx, polling)
}

func (c *Consumer) receiveOne(ctx context.Context, why purpose) (*Delivery, error) {
	b, err := c.receive(ctx, why, nil, make(Batch, 0, 1))
	if err != nil {
		return nil, err
	}
	return b[0], nil
}

// receive is next for every caller but Listen. It also acknowledges the deliveries if their session
// does that automatically.
func (c *Consumer) receive(ctx context.Context, why purpose, batch *BatchConfig, room Batch) (Batch, error) {
	var start time.Time
	if c.client.tracer != nil {
		start = time.Now()
	}
	b, _, err := c.next(ctx, why, batch, room)
	if c.client.tracer != nil {
		c.traceReceive(ctx, start, b, err)
	}
	if mode := c.mode(); err == nil && (mode == AutoAck || mode == DupsOK) {
		// The home may act on the acknowledgement even if this call gets an error, so the messages
		// must be handed over in any case.
		c.report(b[0], b.Ack(ctx))
	}
	return b, err
}

func (c *Consumer) mode() AckMode {
	if c.session == nil {
		return IndividualAck
	}
	return c.session.cfg.Mode
}

// A purpose is the call that a message is wanted for.
type purpose int

const (
	receiving purpose = iota // Receive, ReceiveBatch
	polling                  // TryReceive
	listening                // Listen, ListenBatch
)

// next returns the next message or, if batch is not nil, the next batch. The homes count those
// messages as delivered. next appends them to room, which is empty. Listen must release the
// returned slots once it has settled the deliveries. It takes the lock.
func (c *Consumer) next(ctx context.Context, why purpose, batch *BatchConfig, room Batch) (Batch, slotCount, error) {
	for {
		b, slots, err := c.tryNext(ctx, why, batch, room)
		if err == nil {
			return b, slots, nil
		}
		c.client.releaseSlots(slots)
		if !errors.Is(err, errTakenBack) {
			return nil, 0, err
		}
	}
}

func (c *Consumer) tryNext(ctx context.Context, why purpose, batch *BatchConfig, b Batch) (_ Batch, slots slotCount, err error) {
	var taken []fetched
	var mayBePoison bool
	err = c.client.locked(func() (err error) {
		count := 1
		switch {
		case c.window != nil:
			count, err = c.awaitWindow(ctx)
		case batch != nil:
			count, err = c.awaitBatch(ctx, batch)
		default:
			err = c.awaitMessage(ctx, why == polling)
		}
		if err != nil {
			return err
		}
		taken = c.take(count)
		b = slices.Grow(b, count)
		for i, f := range taken {
			b = append(b, &Delivery{consumer: c, from: f.from, tag: f.Tag, round: f.from.round, index: i})
			mayBePoison = mayBePoison || f.Suspect
		}
		if !mayBePoison {
			c.start(b, false)
			c.handToSession(b)
		}
		return nil
	})
	defer clear(taken) // taken shares its array with c.fetched, which must not keep these envelopes
	if err == nil && mayBePoison {
		// Only Listen knows when the work on a message ends.
		if why == listening {
			slots = c.client.acquireSlots(ctx, taken)
		}
		b, err = c.startAndSync(ctx, b)
	}
	if err == nil {
		b, err = c.decode(ctx, b, taken)
	}
	if err == nil && c.client.tracer != nil {
		c.client.keepHeads(b)
	}
	return b, slots, err
}

// start tells b's homes that the application has been given b. If ask is set, it asks for answers
// and returns the calls.
func (c *Consumer) start(b Batch, ask bool) (answers map[*attachment]*call) {
	now := c.lastTake
	if ask {
		now, answers = time.Now(), map[*attachment]*call{}
	}
	for part, rest := b.cutHome(); len(part) > 0; part, rest = rest.cutHome() {
		a := part[0].from
		deadline := a.deadline(now, 0)
		for _, d := range part {
			d.deadline = deadline
		}
		op := wire.Op{Kind: wire.Start, Consumer: a.id, Tags: tags(part)}
		if ask {
			answers[a] = a.conn.ask(op)
		} else {
			a.conn.link.Send(op)
		}
	}
	// Replenish only afterwards, since that may give back every message that has not been started.
	for part, rest := b.cutHome(); len(part) > 0; part, rest = rest.cutHome() {
		c.replenish(part[0].from)
	}
	return answers
}

// decode gives each delivery its message, and dead-letters any that cannot be read. It returns an
// error only if no delivery is left.
func (c *Consumer) decode(ctx context.Context, b Batch, taken []fetched) (Batch, error) {
	var failure error
	b = slices.DeleteFunc(b, func(d *Delivery) bool {
		f := &taken[d.index]
		m, err := c.unmarshal(f.envelope)
		if err != nil {
			err = fmt.Errorf("node %s delivered a message that cannot be read: %w", d.from.conn.link.Node, err)
			failure = errors.Join(err, d.DeadLetter(ctx, err.Error()))
			return true
		}
		m.DeliveryCount, m.Redelivered = f.Count, f.Redelivered
		d.Message = m
		return false
	})
	if len(b) == 0 {
		return nil, failure
	}
	if failure != nil {
		c.client.log.Warn("a message was left out of its batch", "destination", c.attach.Destination, "cause", failure)
	}
	return b, nil
}

// unmarshal decodes an envelope. A STOMP or AMQP listener only reads the body, so it gets no copy
// of the body.
func (c *Consumer) unmarshal(envelope []byte) (*codec.Message, error) {
	if c.listener == nil {
		return codec.Unmarshal(envelope)
	}
	m := new(codec.Message)
	return m, codec.UnmarshalInPlace(envelope, m)
}

// handToSession gives b to c's session, if the session is what settles c's deliveries.
func (c *Consumer) handToSession(b Batch) {
	if mode := c.mode(); mode == ClientAck || mode == Transacted {
		for _, d := range b {
			c.session.hold(d)
		}
	}
}

// awaitMessage returns nil once a message has been fetched.
func (c *Consumer) awaitMessage(ctx context.Context, poll bool) error {
	if err := ctx.Err(); err != nil || len(c.fetched) > 0 && !c.closed {
		return err
	}
	if c.client.replicaSetChanges > 0 {
		defer c.discountReplicaSetWait(time.Now())
	}
	c.waiting++
	c.topUp()
	var err error
	if poll {
		err = c.poll(ctx)
	} else {
		err = c.awaitFetched(ctx, func() bool { return false })
	}
	c.waiting--
	if len(c.fetched) == 0 {
		for _, a := range c.attachments {
			c.releaseExcess(a)
		}
	}
	if err = cmp.Or(err, c.failure()); err == nil && len(c.fetched) == 0 {
		err = ErrEmpty
	}
	return c.explain(err)
}

// awaitFetched waits until a message has been fetched, c has failed, or giveUp returns true.
func (c *Consumer) awaitFetched(ctx context.Context, giveUp func() bool) error {
	return c.client.await(ctx, &c.arrival, func() bool {
		c.topUp() // the credit may have been released
		return len(c.fetched) > 0 || c.failure() != nil || giveUp()
	})
}

// poll waits for a message, or until every home has said that it has none.
func (c *Consumer) poll(ctx context.Context) error {
	for {
		fetchChanges, replicaSetChanges := c.fetchChanges, c.client.replicaSetChanges
		missed := c.replicaSetErr()
		err := c.pollOnce(ctx)
		if err == nil && missed != nil {
			err = c.awaitReplicaSets(ctx)
		}
		// The answers prove nothing if another call took or released the messages that came, or if
		// a replica set was unable to answer.
		answered := c.fetchChanges == fetchChanges && missed == nil && c.client.replicaSetChanges == replicaSetChanges
		if err != nil || len(c.fetched) > 0 || c.failure() != nil || answered {
			return err
		}
	}
}

func (c *Consumer) pollOnce(ctx context.Context) error {
	// The last answer ends the context, which wakes this call and no other.
	ctx, answered := context.WithCancel(ctx)
	defer answered()
	homes := c.attached()
	unanswered := len(homes)
	for _, a := range homes {
		a.conn.ask(wire.Op{Kind: wire.Poll, Consumer: a.id}).then = func(*call) {
			unanswered--
			if unanswered == 0 {
				answered()
			}
		}
	}
	return c.awaitFetched(ctx, func() bool { return unanswered == 0 })
}

// report logs a failure to settle a delivery, when there is no caller to return the error to.
func (c *Consumer) report(d *Delivery, err error) {
	if err != nil && c.client.Err() == nil {
		c.client.log.Warn("a message may be delivered again", "destination", c.attach.Destination, "id", d.ID, "home", d.from.conn.link.Node, "cause", err)
	}
}
