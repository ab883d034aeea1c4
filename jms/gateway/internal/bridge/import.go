package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

const (
	deadLetters = "dead-letters"
	// homeWait is how long messages wait for a home before that shows.
	homeWait = 5 * time.Second
)

// An Arrival is something that the other side has delivered.
type Arrival struct {
	To jms.Destination
	// Message is nil if there is only something to acknowledge.
	Message *codec.Message
	// Unfit is why it could not be mapped.
	Unfit error
	// Original returns it as it came, for a dead letter.
	Original func() ([]mapping.Header, []byte)
	// Hurried has it go through the outbox, for a source that cannot hold it while
	// its destination is full or away.
	Hurried bool
	// Ack, if set, is called once it and all before it are stored.
	Ack func() error
}

// Import stores arrivals until that fails or ctx ends, and returns the cause.
func (l *Link) Import(ctx context.Context, arrivals <-chan Arrival) error {
	for batch := make([]Arrival, 0, Window); ctx.Err() == nil; batch = slices.Delete(batch, 0, len(batch)) {
		select {
		case a := <-arrivals:
			batch = append(batch, a)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		for len(arrivals) > 0 && len(batch) < Window {
			batch = append(batch, <-arrivals)
		}
		if err := l.store(ctx, batch); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	return context.Cause(ctx)
}

func (l *Link) store(ctx context.Context, batch []Arrival) (failure error) {
	// What is nearly stored is worth acknowledging, although ctx has ended.
	settling, abandon := Lingering(ctx)
	defer abandon()
	var receipts []*jms.Receipt
	var reached jms.Destination
	for i := 0; i < len(batch) && failure == nil; i++ {
		a := &batch[i]
		if a.Message != nil && !a.Hurried && a.To != reached {
			reached, failure = a.To, l.reach(ctx, a.To)
		}
		if failure == nil {
			var receipt *jms.Receipt
			if receipt, failure = l.submit(ctx, a); failure == nil {
				receipts = append(receipts, receipt)
			}
		}
	}
	var err error
	for i, receipt := range receipts {
		if err == nil {
			if err = l.conclude(settling, &batch[i], receipt); err == nil && batch[i].Ack != nil {
				err = batch[i].Ack()
			}
		} else if abandon(); receipt != nil {
			_ = receipt.Wait(settling) // which withdraws it: the other side will deliver it again
		}
	}
	return cmp.Or(err, failure)
}

// reach waits for a home. To hang up instead would use a delivery of all that the
// other side has sent.
func (l *Link) reach(ctx context.Context, to jms.Destination) error {
	for waited := false; ; waited = true {
		moment, cancel := context.WithTimeout(ctx, homeWait)
		err := l.bridge.node.WaitHome(moment, to)
		if cancel(); err == nil && waited {
			l.Up()
		}
		if ctx.Err() != nil || !errors.Is(err, jms.ErrNotFound) {
			return err
		}
		l.trouble(err)
	}
}

// submit returns no receipt if there is nothing to wait for.
func (l *Link) submit(ctx context.Context, a *Arrival) (receipt *jms.Receipt, err error) {
	b, echo := l.bridge, false
	if a.Message != nil && a.Unfit == nil {
		echo, a.Unfit = b.trail.cross(a.Message, a.To)
	}
	switch {
	case a.Message == nil || a.Unfit != nil:
	case echo:
		l.Drop()
	case a.Hurried:
		if err = b.node.Post(ctx, a.To, a.Message, mapping.AsItIs(a.Message)); err == nil {
			b.received.Add(1)
		}
	default:
		receipt, err = b.node.SendAsync(ctx, a.To, a.Message, mapping.AsItIs(a.Message))
	}
	if errors.Is(err, jms.ErrInvalid) {
		a.Unfit, err = err, nil
	}
	return receipt, err
}

// conclude returns nil once a is stored, be that as a dead letter.
func (l *Link) conclude(ctx context.Context, a *Arrival, receipt *jms.Receipt) (err error) {
	b, counter := l.bridge, &l.bridge.received
	switch {
	case a.Unfit != nil:
		counter, err = &b.deadLettered, l.bury(ctx, a)
	case receipt == nil:
		return nil
	default:
		err = receipt.Wait(ctx)
	}
	if receipt != nil && (errors.Is(err, jms.ErrUnroutable) || errors.Is(err, jms.ErrIntercepted) || errors.Is(err, jms.ErrInvalid)) {
		// The outbox is refused likewise, and its dead letters can be redriven.
		l.log.Warn("a message cannot cross", "id", receipt.ID(), "cause", err)
		counter, err = &b.deadLettered, b.node.Post(ctx, a.To, a.Message)
	}
	if err == nil {
		counter.Add(1)
		l.moved.Store(true)
	}
	return err
}

// bury keeps what came as a dead letter of bytes, or as several if it is too large
// for one.
func (l *Link) bury(ctx context.Context, a *Arrival) error {
	node := l.bridge.node
	if err := declareDeadLetters(ctx, node); err != nil {
		return err
	}
	l.log.Warn("a message cannot cross", "cause", a.Unfit)
	headers, body := a.Original()
	const partSize = jms.MaxMessageSize / 2
	parts := max(1, (len(body)+partSize-1)/partSize)
	for i := range parts {
		m := codec.Bytes(body[i*partSize : min(len(body), (i+1)*partSize)])
		m.DeadReason, m.DeadOrigin = valid(l.reason(a.Unfit)), string(a.To)
		for _, h := range slices.SortedFunc(slices.Values(headers), func(a, b mapping.Header) int { return strings.Compare(a.Name, b.Name) }) {
			value := codec.StringValue(h.Value)
			if valid(h.Value) != h.Value {
				value = codec.BytesValue([]byte(h.Value))
			}
			m.SetProperty(valid(h.Name), value)
		}
		if parts > 1 {
			m.SetProperty("skein_part", codec.StringValue(fmt.Sprintf("%d/%d", i+1, parts)))
		}
		// The outbox gets it there although the queue is full, or Intercept objects.
		if err := node.Post(ctx, jms.Queue(deadLetters), m); err != nil {
			return err
		}
	}
	return nil
}

// declareDeadLetters makes the queue as the node would, unless it is there.
func declareDeadLetters(ctx context.Context, node *jms.Node) error {
	declared, err := node.Admin(node.ID()).Resources(ctx)
	if _, exists := declared.Queues[deadLetters]; exists || err != nil {
		return err
	}
	return node.DeclareQueue(deadLetters, jms.QueueConfig{MaxDeliveries: -1})
}

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
