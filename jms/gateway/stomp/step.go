package stomp

import (
	"context"
	"errors"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/internal/session"
)

// maxSteps bounds the frames of one client that wait at each stage.
const maxSteps = 1024

// A step is what is left to do for a frame, while the next ones are read. Steps share their
// syncs, and yet are done as if in order. They pass two stages: settleSteps settles no
// delivery before the sends ahead of it are confirmed, and answerSteps keeps receipts in
// the order of their frames. So no settlement waits for the sync of another.
type step struct {
	wantsReceipt bool
	receipt      string

	// outcome is a send's or, after the first stage, a settlement's.
	outcome session.Receipt
	size    int64
	reply   bool // it is for a temporary destination

	settlement session.Settlement
	// casual says that nothing depends on the outcome of the settlement, which spares a sync.
	casual  bool
	failure error

	// reached is closed when the step has been concluded, or passed over.
	reached chan struct{}
}

func stepFor(f *frame.Frame) step {
	return step{wantsReceipt: f.Has("receipt"), receipt: f.Get("receipt")}
}

// inTurn acts on f once all before it is done.
func (c *conn) inTurn(f *frame.Frame, act func(*frame.Frame) error) error {
	err := c.awaitTurn()
	if err == nil {
		err = act(f)
	}
	if err == nil {
		c.sendReceipt(stepFor(f))
	}
	return err
}

// awaitTurn waits until all that has been read is done, or the connection has ended.
func (c *conn) awaitTurn() error {
	reached := make(chan struct{})
	c.steps <- step{reached: reached}
	<-reached
	return c.ctx.Err()
}

// syncAcks waits until the casual acknowledgements of some subscriptions are synced, if f asks
// for a receipt, which covers them. To close a subscription would wait for only a second.
func (c *conn) syncAcks(f *frame.Frame, subscriptions ...*subscription) error {
	var syncs []session.Receipt
	for _, s := range subscriptions {
		if f.Has("receipt") && s.unordered {
			syncs = append(syncs, s.consumer.Sync())
		}
	}
	for _, synced := range syncs {
		if err := c.await(synced); err != nil {
			return session.Plain(err)
		}
	}
	return nil
}

// sendReceipt answers a frame that asked for it, and tells of the ids that were repeats.
func (c *conn) sendReceipt(s step, repeats ...string) {
	if s.wantsReceipt {
		receipt := receiptFrame(s.receipt)
		addRepeats(receipt, repeats)
		_ = c.send(receipt) // the reader will learn of a failure
	}
}

// settleSteps runs until there are no more. After a failure it settles nothing, but goes
// on, which withdraws the sends that it still can.
func (c *conn) settleSteps(next chan<- step) {
	defer close(next)
	failed := false
	for s := range c.steps {
		switch {
		case s.outcome != nil:
			s.failure = c.confirmSend(&s)
			failed = failed || s.failure != nil
		case len(s.settlement.Numbers) == 0 || failed || c.ctx.Err() != nil:
		case s.casual:
			c.session.Settle(s.settlement)
		default:
			s.outcome = c.session.SettleAndConfirm(s.settlement)
		}
		next <- s
	}
}

func (c *conn) confirmSend(s *step) error {
	defer c.unconfirmed.Release(s.size)
	err := c.await(s.outcome)
	if err != nil {
		c.listener.dropped.Add(1)
	}
	return s.unlessRequesterLeft(err)
}

// unlessRequesterLeft keeps a server from losing its connection over a reply that came too late.
func (s *step) unlessRequesterLeft(err error) error {
	if s.reply && !s.wantsReceipt && errors.Is(err, jms.ErrNotFound) {
		return nil
	}
	return err
}

func (c *conn) answerSteps(steps <-chan step) {
	for s := range steps {
		if s.outcome != nil && len(s.settlement.Numbers) > 0 {
			s.failure = c.await(s.outcome)
			if !s.wantsReceipt && (errors.Is(s.failure, jms.ErrStale) || errors.Is(s.failure, jms.ErrOutcomeUnknown)) {
				s.failure = nil // the link to its home was lost, so it may come again
			}
		}
		switch {
		case s.failure != nil:
			c.fail(refusal{s.failure, s.receipt})
		case s.outcome != nil && s.outcome.Repeat():
			c.sendReceipt(s, s.outcome.ID())
		default:
			c.sendReceipt(s)
		}
		if s.reached != nil {
			close(s.reached)
		}
	}
}

// await waits for an outcome, for at most roomWait.
func (c *conn) await(outcome session.Receipt) error {
	select {
	case <-outcome.Done(): // as most are, which spares a timer
		return outcome.Wait(context.Background())
	default:
	}
	ctx, cancel := context.WithTimeout(c.ctx, roomWait)
	defer cancel()
	return outcome.Wait(ctx)
}
