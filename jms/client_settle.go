package jms

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Delivery is settled as a Batch of one. The two differ only in a settledRule: what
// becomes of a delivery that the application has settled already.
type settledRule bool

const (
	refuseSettled settledRule = false
	skipSettled   settledRule = true
)

var (
	errDetached  error = wire.Stale.Errorf("the delivery is over: its consumer was closed, or lost its home")
	errSettled   error = wire.Stale.Errorf("the delivery was settled already")
	errRecovered error = wire.Stale.Errorf("the delivery is over: it was recovered or rejected, or lost its home")
)

// ack acknowledges b as its session's mode says.
func (b Batch) ack(ctx context.Context, rule settledRule) error {
	if len(b) > 0 && b[0].consumer.mode() == Transacted {
		_, err := b.consumer()
		return err
	}
	return b.settle(ctx, wire.Op{Kind: wire.Ack}, rule)
}

func (b Batch) extend(ctx context.Context, by time.Duration, rule settledRule) error {
	if by < 0 {
		return wire.Invalid.Errorf("a deadline cannot be extended by %v", by)
	}
	return b.settle(ctx, wire.Op{Kind: wire.Extend, Delay: wire.For(by)}, rule)
}

// settle has b's homes apply op to its deliveries, and waits for their answers.
func (b Batch) settle(ctx context.Context, op wire.Op, rule settledRule) (err error) {
	c, err := b.consumer()
	if c == nil {
		return err
	}
	if c.client.tracer != nil && op.Kind != wire.Extend {
		_, span := c.trace(ctx, settleNames[op.Kind], time.Time{}, b)
		defer func() { span.with(err) }()
	}
	var calls []*call
	var stale error
	if op.Kind == wire.Ack && c.mode() == ClientAck {
		err = c.session.locked(func() error {
			calls, stale = c.session.ackAll(b, rule)
			return nil
		})
	} else {
		err = c.client.locked(func() error {
			calls, stale = c.sendToHomes(b, op, rule)
			return nil
		})
	}
	return cmp.Or(err, c.client.wait(ctx, calls...), stale)
}

// ackAll acknowledges every delivery that s holds. b is certain to be acknowledged, now or by an
// earlier call, only if the returned calls succeed and stale is nil.
func (s *Session) ackAll(b Batch, rule settledRule) (calls []*call, stale error) {
	if slices.ContainsFunc(b, func(d *Delivery) bool { return d.settled && d.ack == nil && !rule.skips(d) }) {
		return nil, errRecovered
	}
	calls, stale = settle(wire.Ack, s.takeHeld())
	for _, d := range b {
		calls = withAck(calls, d)
	}
	return calls, stale
}

func (r settledRule) skips(d *Delivery) bool { return r == skipSettled && d.settlementSent }

// withAck appends the call that acknowledged d, if there is one.
func withAck(calls []*call, d *Delivery) []*call {
	if d.ack == nil || len(calls) > 0 && calls[len(calls)-1] == d.ack {
		return calls
	}
	return append(calls, d.ack)
}

// sendToHomes sends op once to each home of b's deliveries. stale is an error if any delivery was
// over already.
func (c *Consumer) sendToHomes(b Batch, op wire.Op, rule settledRule) (calls []*call, stale error) {
	mode, acks := c.mode(), op.Kind == wire.Ack
	keepsPlace := op.Kind == wire.Recover || op.Kind == wire.Return
	open := make(Batch, 0, len(b))
	for _, d := range b {
		switch {
		case d.settled && acks && (mode == AutoAck || mode == DupsOK): // as in JMS
		case rule.skips(d):
			if acks {
				calls = withAck(calls, d)
			}
		case d.settled:
			stale = errSettled
		case d.holder != nil && acks: // the delivery is enlisted in a transaction
		default:
			open = append(open, d)
			if d.holder != nil && (keepsPlace || op.Kind == wire.Reject) {
				d.holder.mustRollBack = true
			}
		}
	}
	if keepsPlace && len(open) > 0 {
		c.releaseBeforeReturn()
	}
	for part, rest := open.cutHome(); len(part) > 0; part, rest = rest.cutHome() {
		if a := part[0].from; a.ended {
			stale = errDetached
		} else if call := a.sendSettlement(op, part); call != nil {
			calls = append(calls, call)
		}
	}
	if op.Kind != wire.Extend {
		for _, d := range open { // last, since this may detach the consumer
			d.done()
		}
	}
	return calls, stale
}

// sendSettlement sends op for some deliveries of a. It returns nil if nobody waits for the answer.
func (a *attachment) sendSettlement(op wire.Op, part Batch) (asked *call) {
	op.Consumer, op.Tags = a.id, tags(part)
	if op.Kind == wire.Ack && a.consumer.mode() == DupsOK {
		a.conn.link.Send(op)
	} else {
		asked = a.conn.ask(op)
	}
	if op.Kind == wire.Extend {
		kept := make(Batch, len(part)) // slices.Clone would move every caller's part to the heap
		copy(kept, part)
		a.moveDeadlines(kept, op.Delay, asked)
		return asked
	}
	for _, d := range part {
		d.settlementSent = true
		if op.Kind == wire.Ack {
			d.ack = asked
		}
	}
	return asked
}
