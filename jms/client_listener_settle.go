package jms

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// hold keeps d until the remote client settles it, and returns what the listener is given.
func (s *listenerSession) hold(d *Delivery) session.Delivery {
	s.lastNumber++
	given := session.Delivery{Message: d.Message, Number: s.lastNumber}
	d.Message = nil // keeping the bodies of a whole window would take much memory
	d.consumer.held++
	s.unsettled[given.Number] = d
	return given
}

// takeUnsettled removes and returns the deliveries with some numbers, which the caller must pass to
// release. stale is an error if any of them was over already.
func (s *listenerSession) takeUnsettled(numbers []uint64) (b Batch, stale error) {
	b = make(Batch, 0, len(numbers))
	for _, number := range numbers {
		if d := s.unsettled[number]; d != nil {
			delete(s.unsettled, number)
			b = append(b, d)
		} else {
			stale = errSettled
		}
	}
	return b, stale
}

// release frees the room that b's deliveries took in their windows. It detaches the cancelled
// consumers that stayed attached only for those deliveries.
func (s *listenerSession) release(b Batch) {
	for run := range b.runs {
		c := run[0].consumer
		c.held -= len(run)
		c.freeRoom(len(run))
		if c.held == 0 && c.closed {
			c.detach()
		}
	}
}

// runs yields b in parts. Each part has consecutive deliveries that came through one attachment.
func (b Batch) runs(yield func(Batch) bool) {
	for len(b) > 0 {
		end := 1
		for end < len(b) && b[end].from == b[0].from {
			end++
		}
		if !yield(b[:end]) {
			return
		}
		b = b[end:]
	}
}

func (s *listenerSession) Settle(how session.Settlement) { s.settle(how, nil) }

func (s *listenerSession) SettleAndConfirm(how session.Settlement) session.Receipt {
	r := &settlementReceipt{done: make(chan struct{}), unanswered: 1}
	s.settle(how, r)
	return r
}

func (cc *listenerConsumer) Sync() session.Receipt {
	c, r := cc.consumer, &settlementReceipt{done: make(chan struct{}), unanswered: 1}
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	for _, a := range c.attachments {
		r.unanswered++
		a.conn.ask(wire.Op{Kind: wire.Ack, Consumer: a.id}).then = func(*call) { r.recordAnswer(nil) }
	}
	r.recordAnswer(nil)
	return r
}

// settle ends some deliveries. If r is not nil, it collects the homes' answers.
func (s *listenerSession) settle(how session.Settlement, r *settlementReceipt) {
	cl := s.client
	cl.mu.Lock()
	b, stale := s.takeUnsettled(how.Numbers)
	if how.Kind == wire.Recover { // a consumer's messages go back together, so that a home sees them all before it delivers any
		slices.SortStableFunc(b, func(x, y *Delivery) int { return cmp.Compare(x.from.id, y.from.id) })
	}
	putsBack := how.Kind == wire.Recover || how.Kind == wire.Return
	for run := range b.runs {
		if putsBack && !run[0].from.ended {
			run[0].consumer.releaseBeforeReturn()
		}
	}
	for run := range b.runs {
		a := run[0].from
		if a.ended {
			if !a.deleted {
				stale = errDetached
			}
			continue
		}
		op := wire.Op{Kind: how.Kind, Consumer: a.id, Tags: tags(run), Reason: wire.Printable(how.Reason)}
		if putsBack {
			op.Credit = a.renewCredit(len(run))
		}
		if r == nil {
			a.conn.link.Send(op)
			continue
		}
		r.unanswered++
		a.conn.ask(op).then = func(answered *call) { r.recordAnswer(answered.err) }
	}
	s.release(b)
	if r != nil {
		r.recordAnswer(stale)
	}
	cl.mu.Unlock()

	if cl.tracer != nil {
		for run := range b.runs {
			_, span := run[0].consumer.trace(context.Background(), settleNames[how.Kind], time.Time{}, run)
			span.with(nil)
		}
	}
}

// A settlementReceipt collects the answers of some homes. The client's lock guards it until it is done.
type settlementReceipt struct {
	unanswered int
	err        error
	done       chan struct{}
}

func (r *settlementReceipt) recordAnswer(err error) {
	r.err = cmp.Or(r.err, err)
	r.unanswered--
	if r.unanswered == 0 {
		close(r.done)
	}
}

func (r *settlementReceipt) Done() <-chan struct{} { return r.done }
func (*settlementReceipt) ID() string              { return "" }
func (*settlementReceipt) Repeat() bool            { return false }

func (r *settlementReceipt) Wait(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, ctx.Err())
	}
}
