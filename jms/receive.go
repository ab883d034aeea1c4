package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Receive waits for the next message. It rides out lost links, and fails only if
// ctx ends, the consumer is closed, or every home refuses it for good. If it has
// no home when ctx ends, the error is also an [ErrNotFound], and says why.
func (c *Consumer) Receive(ctx context.Context) (*Delivery, error) {
	d, err := c.next(ctx, receiving)
	return c.received(ctx, d, err)
}

// TryReceive is like Receive, but waits only to ask the homes, and returns
// [ErrEmpty] if none has a message for the consumer.
func (c *Consumer) TryReceive(ctx context.Context) (*Delivery, error) {
	d, err := c.next(ctx, polling)
	return c.received(ctx, d, err)
}

// received acknowledges d if its session does that by itself.
func (c *Consumer) received(ctx context.Context, d *Delivery, err error) (*Delivery, error) {
	if mode := c.mode(); err == nil && (mode == AutoAck || mode == DupsOK) {
		// The home may act on the acknowledgement whatever this call hears of it,
		// so the message must be handed over.
		c.report(d, d.Ack(ctx))
	}
	return d, err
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
	receiving purpose = iota // Receive
	polling                  // TryReceive
	listening                // Listen
)

// next returns the next message, which its home counts as delivered.
func (c *Consumer) next(ctx context.Context, why purpose) (*Delivery, error) {
	for {
		d := &Delivery{consumer: c}
		err := c.fill(ctx, d, why)
		if err == nil {
			return d, nil
		}
		d.freePlaces()
		if !errors.Is(err, errTakenBack) {
			return nil, err
		}
	}
}

// fill makes d the delivery of the next message.
func (c *Consumer) fill(ctx context.Context, d *Delivery, why purpose) error {
	var f fetched
	var round uint64
	err := c.node.locked(func() error {
		if err := c.awaitMessage(ctx, why == polling); err != nil {
			return err
		}
		f = c.take()
		d.from, d.tag, round = f.from, f.Tag, f.from.round
		if !f.Suspect {
			f.from.conn.link.Send(wire.Op{Kind: wire.Start, Consumer: f.from.id, Tags: []uint64{f.Tag}})
			c.replenish(f.from)
			c.handToSession(d)
		}
		return nil
	})
	if err == nil && f.Suspect {
		// Only Listen knows when the work on a message ends. A message that has come
		// since the crash did not cause it.
		if why == listening && f.Redelivered {
			d.takePlaces(ctx, f.Alone)
		}
		err = c.startSuspect(ctx, d, round)
	}
	if err != nil {
		return err
	}
	if d.Message, err = codec.Unmarshal(f.envelope); err != nil {
		err = fmt.Errorf("node %s delivered a message that cannot be read: %w", f.from.conn.link.Node, err)
		return errors.Join(err, d.DeadLetter(ctx, err.Error()))
	}
	d.DeliveryCount, d.Redelivered = f.Count, f.Redelivered
	return nil
}

// handToSession has c's session hold d, if that is what settles it.
func (c *Consumer) handToSession(d *Delivery) {
	if mode := c.mode(); mode == ClientAck || mode == Transacted {
		c.session.hold(d)
	}
}

// awaitMessage returns nil once a message has been fetched.
func (c *Consumer) awaitMessage(ctx context.Context, poll bool) error {
	if err := ctx.Err(); err != nil || len(c.fetched) > 0 && !c.closed {
		return err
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
			c.shedExcess(a)
		}
	}
	if err = cmp.Or(err, c.failure()); err == nil && len(c.fetched) == 0 {
		err = ErrEmpty
	}
	return c.explain(err)
}

// awaitFetched waits for a message, or until there can be none, or giveUp.
func (c *Consumer) awaitFetched(ctx context.Context, giveUp func() bool) error {
	return c.node.await(ctx, &c.arrival, func() bool {
		c.topUp() // the credit may have been released
		return len(c.fetched) > 0 || c.failure() != nil || giveUp()
	})
}

// poll waits for a message, or until every home has said that it has none.
func (c *Consumer) poll(ctx context.Context) error {
	for {
		turnover := c.turnover
		err := c.pollOnce(ctx)
		// The answers say nothing if another call took or released what came.
		if err != nil || len(c.fetched) > 0 || c.failure() != nil || c.turnover == turnover {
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

// report logs a failure to settle that has no caller to go to.
func (c *Consumer) report(d *Delivery, err error) {
	if err != nil && c.node.Err() == nil {
		c.node.log.Warn("a message may be delivered again", "destination", c.attach.Destination, "id", d.ID, "home", d.from.conn.link.Node, "cause", err)
	}
}
