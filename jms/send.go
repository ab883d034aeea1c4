package jms

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// MaxMessageSize bounds the bytes in a message's envelope, and in those of one
// transaction together.
const MaxMessageSize = wire.MaxBytes

// Send sends m to one home of a destination, and returns once that has confirmed
// it. It waits while there is no home, or no room, and rides out a restart of
// the home without sending twice.
//
// An error means that the message was not stored, unless it is an
// [ErrOutcomeUnknown].
//
// m is not changed. What is sent has its destination, is persistent unless an
// option says otherwise, and gets an id and a timestamp unless m has them.
func (n *Node) Send(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) error {
	out, err := n.prepare(ctx, opSend, to, m, options)
	if err != nil {
		return err
	}
	_, err = n.submitAndWait(ctx, routeKey{destination: out.destination}, out)
	return err
}

// SendAsync is like Send, but waits only while too many messages for the
// destination are unconfirmed. Messages keep the order of the calls, and share
// their syncs, so this is the fast way to send many. [OnCompletion] tells each
// outcome with no need to keep the receipt.
func (n *Node) SendAsync(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) (*Receipt, error) {
	out, err := n.prepare(ctx, opSend, to, m, options)
	if err != nil {
		return nil, err
	}
	r, err := n.submit(ctx, routeKey{destination: out.destination}, out)
	if err != nil {
		out.completion.takeSpan().with(err)
	}
	return r, err
}

// Post is like Send, but returns once this node's outbox has the message. The
// node forwards it when it can, also after a restart if it has a directory; with
// none, call [Node.Flush] before Close. If the message expires there or a home
// refuses it, it goes to this node's queue "dead-letters". The members of a replica
// set share one outbox, which is replicated.
func (n *Node) Post(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) error {
	out, err := n.prepare(ctx, opPost, to, m, options)
	if err != nil {
		return err
	}
	key := routeKey{destination: out.destination, home: n.ID(), post: true}
	if n.member != nil { // any other node has its own outbox, and takes no lock to know that
		err = n.locked(func() (err error) {
			key.home, err = n.outboxHome(ctx)
			return err
		})
	}
	if err != nil {
		out.completion.takeSpan().with(err)
		return err
	}
	_, err = n.submitAndWait(ctx, key, out)
	return err
}

// Flush waits until the outbox is empty.
func (n *Node) Flush(ctx context.Context) error {
	if n.member != nil {
		return n.member.flush(ctx)
	}
	select {
	case <-n.home.Drained():
		return n.Err()
	case <-ctx.Done():
		return cmp.Or(unflushed(n.home.Stats().Queues, ctx.Err()), ctx.Err())
	case <-n.ctx.Done():
		return n.Err()
	}
}

// unflushed adds to a cause what the outbox still has. It is nil if that is nothing.
func unflushed(queues []wire.QueueStats, cause error) error {
	for _, q := range queues {
		if q.Messages > 0 && wire.IsOutbox(q.Name) {
			return fmt.Errorf("the outbox still has %d messages for %s: %w", q.Messages, q.For, cause)
		}
	}
	return nil
}

// An outgoing is a message that is ready for a link.
type outgoing struct {
	key         wire.Key
	destination string
	envelope    []byte
	// repliesHere says that its ReplyTo is a temporary destination of this node.
	repliesHere bool
	completion  *completion // or nil
}

// prepare sets the headers that are the provider's, on a copy of m. It begins the span
// of an operation, which the caller must end unless the message is queued.
func (n *Node) prepare(ctx context.Context, operation string, to Destination, m *codec.Message, options []SendOption) (outgoing, error) {
	var sent draft
	if err := n.address(&sent, to, m); err != nil {
		return outgoing{}, err
	}
	if len(options) > 0 {
		sent = withOptions(sent, options)
	}
	return n.seal(ctx, operation, &sent)
}

// address makes sent a draft of m, with the headers that it has before any option.
func (n *Node) address(sent *draft, to Destination, m *codec.Message) error {
	destination, err := wire.CleanTarget(string(to))
	if err != nil {
		return err
	}
	if m == nil {
		return wire.Invalid.Errorf("the message for %s is nil", destination)
	}
	sent.Message = *m // it shares m's properties and body, and only reads them
	sent.Destination, sent.Persistent, sent.DeliveryCount = destination, true, 0
	// To a home, this header says that the message is sent again on purpose.
	sent.Redelivered = m.DeliveryCount > 0 && m.Destination == destination || m.DeadOrigin == destination
	if sent.ID == "" {
		sent.ID = n.newID()
	}
	if sent.Timestamp.IsZero() {
		sent.Timestamp = time.Now()
	}
	return nil
}

// seal is the part of prepare that follows the options.
func (n *Node) seal(ctx context.Context, operation string, sent *draft) (outgoing, error) {
	if n.setsUser && !wire.HasUser(&sent.Message, sent.user) {
		sent.Message = *sent.Clone()
		wire.SetUser(&sent.Message, sent.user)
	}
	var span spanEnd
	if n.tracer != nil {
		*sent, span = n.traceSend(ctx, operation, *sent)
	}
	out, err := n.encode(&sent.Message)
	if err == nil && (span != nil || sent.callback != nil) {
		out.completion = &completion{node: n, id: sent.ID, callback: sent.callback, span: span}
		err = out.completion.awaitRoom(ctx)
	}
	if err != nil {
		span.with(err)
	}
	return out, err
}

func (n *Node) encode(sent *codec.Message) (outgoing, error) {
	destination := sent.Destination
	envelope, err := codec.Marshal(sent)
	switch {
	case err != nil:
		return outgoing{}, fmt.Errorf("%w message for %s: %w", ErrInvalid, destination, err)
	case len(envelope) > MaxMessageSize:
		return outgoing{}, wire.Invalid.Errorf("the message for %s has %d bytes, and the limit is %d", destination, len(envelope), MaxMessageSize)
	}
	replyTo, temporary := wire.ParseTemporary(sent.ReplyTo)
	return outgoing{key: wire.KeyOf(sent), destination: destination, envelope: envelope, repliesHere: temporary && replyTo.Home == n.ID() && replyTo.Unique != wire.Replies}, nil
}

// withOptions takes m by value, so that only a message with options goes to the heap.
func withOptions(m draft, options []SendOption) draft {
	for _, option := range options {
		if option.apply != nil {
			option.apply(&m)
		}
	}
	return m
}

func (n *Node) newID() string {
	var id [48]byte
	return string(strconv.AppendUint(append(id[:0], n.idPrefix...), n.lastID.Add(1), 36))
}

// submitAndWait is submit for a caller that waits for the outcome. The send's span has
// ended when it returns.
func (n *Node) submitAndWait(ctx context.Context, key routeKey, out outgoing) (repeat bool, err error) {
	span := out.completion.takeSpan()
	r, err := n.submit(ctx, key, out)
	if err == nil {
		err = r.Wait(ctx)
	}
	repeat = err == nil && r.Repeat()
	if span != nil {
		span(Outcome{ID: out.completion.id, Err: err, Repeat: repeat})
	}
	return repeat, err
}

// submit queues a message on its route, once that has room.
func (n *Node) submit(ctx context.Context, key routeKey, out outgoing) (*Receipt, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := cmp.Or(n.Err(), ctx.Err()); err != nil {
		return nil, err
	}
	return n.queue(ctx, key, out)
}

// queue is submit with the lock held.
func (n *Node) queue(ctx context.Context, key routeKey, out outgoing) (*Receipt, error) {
	if out.repliesHere {
		n.expectReplies()
	}
	r := n.route(key)
	if r.crowded() {
		r.crowd++
		err := n.await(ctx, &r.room, func() bool { return !r.crowded() })
		r.crowd--
		if err != nil {
			return nil, r.explain(err, out.key)
		}
	}
	receipt := r.add(&Receipt{key: out.key, payloads: [][]byte{out.envelope}, size: len(out.envelope)})
	if out.completion != nil {
		out.completion.follow(receipt)
	}
	return receipt, nil
}
