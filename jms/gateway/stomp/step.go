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

// A step is what is left to do for a frame, while the next frames are read. Steps share their
// syncs, and yet take effect as if they were done one at a time, in order.
//
// Steps pass through two stages. settleSteps settles no delivery before the sends ahead of it
// are confirmed. answerSteps sends the receipts in the order of their frames. So no settlement
// waits for the sync of another settlement.
type step struct {
	wantsReceipt bool
	receipt      string

	// outcome is the outcome of a send or, after the first stage, of a settlement.
	outcome session.Receipt
	size    int64
	reply   bool // it is for a temporary destination

	settlement session.Settlement
	// noSync says that nothing depends on the outcome of the settlement, which saves a sync.
	noSync  bool
	failure error

	// reached is closed when the step has been concluded, or passed over.
	reached chan struct{}
}

func stepFor(f *frame.Frame) step {
	return step{wantsReceipt: f.Has("receipt"), receipt: f.Get("receipt")}
}

// inOrder acts on f once all earlier frames are done.
func (c *conn) inOrder(f *frame.Frame, act func(*frame.Frame) error) error {
	err := c.awaitEarlierSteps()
	if err == nil {
		err = act(f)
	}
	if err == nil {
		c.sendReceipt(stepFor(f))
	}
	return err
}

// awaitEarlierSteps waits until every frame that has been read is done, or the connection has
// ended.
func (c *conn) awaitEarlierSteps() error {
	reached := make(chan struct{})
	c.steps <- step{reached: reached}
	<-reached
	return c.ctx.Err()
}

// syncAcks waits until the noSync acknowledgements of some subscriptions are synced, if f asks
// for a receipt, because that receipt covers them. Closing a subscription would wait for them
// for only a second.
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
		_ = c.send(receipt) // after a failure, the next read fails too
	}
}

// settleSteps is the first stage, and runs until there are no more steps. After a failure it
// settles nothing, but it still goes through the steps, which withdraws the sends that can
// still be withdrawn.
func (c *conn) settleSteps(next chan<- step) {
	defer close(next)
	failed := false
	for s := range c.steps {
		switch {
		case s.outcome != nil:
			s.failure = c.confirmSend(&s)
			failed = failed || s.failure != nil
		case len(s.settlement.Numbers) == 0 || failed || c.ctx.Err() != nil:
		case s.noSync:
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

// unlessRequesterLeft returns err, or nil if err says that a reply came after its requester
// had gone. A server should not lose its connection over that.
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
