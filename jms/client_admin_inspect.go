package jms

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A MessageState says what keeps a message in its queue.
type MessageState string

// The states of a message.
const (
	// MessageReady can go to the next consumer whose selector it matches.
	MessageReady = MessageState(wire.StateReady)
	// MessageHeld is with a consumer, which has yet to settle it.
	MessageHeld = MessageState(wire.StateHeld)
	// MessageDelayed was sent with a delay that is not over.
	MessageDelayed = MessageState(wire.StateDelayed)
	// MessageRetrying was rejected, and waits for its next delivery.
	MessageRetrying = MessageState(wire.StateRetrying)
	// MessageWaiting is behind an earlier message of its message group.
	MessageWaiting = MessageState(wire.StateWaiting)
	// MessageMoving is being handed to a node, by the outbox or a move.
	MessageMoving = MessageState(wire.StateMoving)
	// MessageExpired has outlived its time to live, and has yet to be taken away.
	MessageExpired = MessageState(wire.StateExpired)
	// MessageDeadLettering has been given up on, and waits for room in a dead-letter queue.
	MessageDeadLettering = MessageState(wire.StateDeadLettering)
)

// A MessageInfo is a stored message, and its state. Times are by its home's clock.
type MessageInfo struct {
	// Message has the deliveries so far as its DeliveryCount.
	Message *codec.Message `json:"-"`
	State   MessageState   `json:"state"`
	// Arrived is when the message began to wait for a consumer. For a message sent with a delay,
	// that is when the delay ended, and Arrived is zero until then.
	Arrived time.Time `json:"arrived,omitzero"`
	// Due is when the message's delay or retry delay ends. For a held message, it is when the home
	// takes the message back.
	Due time.Time `json:"due,omitzero"`

	// Holder is set if a consumer holds the message. Started says that the application has been
	// given the message, which the consumer has not merely fetched ahead.
	Holder    *ConsumerIdentity `json:"holder,omitempty"`
	HeldSince time.Time         `json:"held_since,omitzero"`
	Started   bool              `json:"started,omitempty"`
	// MovingTo is the id of the node that the message is being handed to.
	MovingTo string `json:"moving_to,omitempty"`
}

// InspectConfig chooses messages. A message must pass each of IDs, Selector and States that is set.
type InspectConfig struct {
	// IDs has up to 10,000 message ids.
	IDs      []string
	Selector string
	States   []MessageState
	// Progress, if set, is called for each of the node's answers. In a long queue with few chosen
	// messages, most answers have no message.
	Progress func()
}

// Inspect yields a queue's messages with their states, and leaves them there. The queue may be any
// that Stats shows. First come the messages that are not delayed, as in [Node.Browse], and then the
// others, by when they are due. The sequence ends after its first error.
//
// The node answers a page at a time, so a message that changes its state meanwhile may be missed,
// or come twice. Inspect needs [ActionConsume] as well as [ActionAdminister].
func (a *Admin) Inspect(ctx context.Context, queue Destination, cfg InspectConfig) iter.Seq2[MessageInfo, error] {
	return func(yield func(MessageInfo, error) bool) {
		if err := a.inspect(ctx, queue, cfg, func(m MessageInfo) bool { return yield(m, nil) }); err != nil {
			yield(MessageInfo{}, err)
		}
	}
}

func (a *Admin) inspect(ctx context.Context, queue Destination, cfg InspectConfig, yield func(MessageInfo) bool) error {
	op, err := choiceOp(wire.Browse, queue, cfg.Selector, cfg.IDs)
	if err != nil {
		return err
	}
	for _, state := range cfg.States {
		op.Inspection.Only = append(op.Inspection.Only, wire.State(state))
	}
	for page, err := range a.pages(ctx, op) {
		if err != nil {
			return err
		}
		if cfg.Progress != nil {
			cfg.Progress()
		}
		statuses := page.Inspection.Statuses
		for i := range min(len(page.Payloads), len(page.Attempts), len(statuses)) {
			m, err := browsed(page, i, a.target)
			if err != nil || !yield(messageInfo(m, &statuses[i])) {
				return err
			}
		}
	}
	return nil
}

func messageInfo(m *codec.Message, s *wire.MessageStatus) MessageInfo {
	return MessageInfo{
		Message: m, State: MessageState(s.State), Arrived: s.Arrived.Time(), Due: s.Due.Time(),
		Holder: (*ConsumerIdentity)(s.Holder), HeldSince: s.HeldSince.Time(), Started: s.Started, MovingTo: s.MovingTo,
	}
}

// choiceOp returns a request for the messages that a selector and some ids choose. It checks its
// arguments, since a link cannot carry text that is not UTF-8.
func choiceOp(kind wire.Kind, queue Destination, selector string, ids []string) (wire.Op, error) {
	op, err := listedOp(kind, queue, selector)
	op.Needs, op.Inspection = []wire.Feature{wire.Inspects}, &wire.Inspection{IDs: slices.Clone(ids)}
	return op, cmp.Or(err, wire.CheckIDs(ids))
}

// pages sends op again and again, with the cursor of each reply, and yields the replies up to the
// last. Each reply that it yields has an Inspection.
func (a *Admin) pages(ctx context.Context, op wire.Op) iter.Seq2[*wire.Op, error] {
	return func(yield func(*wire.Op, error) bool) {
		for {
			page, err := a.call(ctx, op)
			if err != nil {
				yield(nil, err)
				return
			}
			page.Inspection = cmp.Or(page.Inspection, new(wire.Inspection))
			if !yield(page, nil) || !page.More {
				return
			}
			next := *op.Inspection // copy it, since this node's own home may change what it is sent
			next.Part, next.Due = page.Inspection.Part, page.Inspection.Due
			op.Cursor, op.Seq, op.Since, op.Inspection = page.Cursor, page.Seq, page.Since, &next
		}
	}
}

// FindSubscription returns the queue and the topic of a durable subscription. If the node has no
// durable subscription with that name and client id, it looks for a shared one. The queue can be
// browsed, inspected and purged. The caller needs [ActionConsume] or [ActionAdminister] for the
// subscription's topic.
func (a *Admin) FindSubscription(ctx context.Context, clientID, name string) (queue, topic Destination, _ error) {
	terms := wire.Subscription{ClientID: clientID, Name: name, Durable: true}
	if err := terms.Clean(); err != nil {
		return "", "", err
	}
	reply, err := a.call(ctx, wire.Op{Kind: wire.FindSubscription, Subscription: &terms, Needs: []wire.Feature{wire.Inspects}})
	if err != nil {
		return "", "", err
	}
	return Destination(reply.Destination), Topic(cmp.Or(reply.Subscription, new(wire.Subscription)).Topic), nil
}
