package jms

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// MaxMessageSize bounds the bytes in a message's envelope, and in those of one
// transaction together.
const MaxMessageSize = wire.MaxBytes

// send implements [Node.Send].
func (cl *client) send(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) error {
	out, err := cl.prepare(ctx, opSend, to, m, options)
	if err != nil {
		return err
	}
	_, err = cl.submitAndWait(ctx, routeKey{destination: out.destination}, out)
	return err
}

// sendAsync implements [Node.SendAsync].
func (cl *client) sendAsync(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) (*Receipt, error) {
	out, err := cl.prepare(ctx, opSend, to, m, options)
	if err != nil {
		return nil, err
	}
	r, err := cl.submit(ctx, routeKey{destination: out.destination}, out)
	if err != nil {
		out.completion.takeSpan().with(err)
	}
	return r, err
}

// post implements [Node.Post].
func (cl *client) post(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) error {
	out, err := cl.prepare(ctx, opPost, to, m, options)
	if err != nil {
		return err
	}
	key := routeKey{destination: out.destination, home: cl.id, post: true}
	if cl.replica != nil { // any other node has its own outbox, and needs no lock to know that
		err = cl.locked(func() (err error) {
			key.home, err = cl.outboxHome(ctx)
			return err
		})
	}
	if err != nil {
		out.completion.takeSpan().with(err)
		return err
	}
	_, err = cl.submitAndWait(ctx, key, out)
	return err
}

// An outgoing is a message that is ready for a link.
type outgoing struct {
	key         wire.Key
	destination string
	envelope    []byte
	// repliesHere says that the message's ReplyTo is a temporary destination of this node.
	repliesHere bool
	completion  *completion // or nil
}

// prepare sets the headers that JMS leaves to the provider on a copy of m, and encodes that copy.
// It begins the operation's span, which the caller must end unless the message is queued. It is
// called with no lock held.
func (cl *client) prepare(ctx context.Context, operation string, to Destination, m *codec.Message, options []SendOption) (outgoing, error) {
	var sent draft
	if err := cl.address(&sent, to, m); err != nil {
		return outgoing{}, err
	}
	if len(options) > 0 {
		sent = withOptions(sent, options)
	}
	return cl.finishDraft(ctx, operation, &sent)
}

// address fills in sent as a draft of m, with the headers that the message has before any option is
// applied.
func (cl *client) address(sent *draft, to Destination, m *codec.Message) error {
	destination, err := wire.CleanTarget(string(to))
	if err != nil {
		return err
	}
	if m == nil {
		return wire.Invalid.Errorf("the message for %s is nil", destination)
	}
	sent.Message = *m // the copy shares m's properties and body, and only reads them
	sent.Destination, sent.Persistent, sent.DeliveryCount = destination, true, 0
	// To a home, this header says that the message is sent again on purpose.
	sent.Redelivered = m.DeliveryCount > 0 && m.Destination == destination || m.DeadOrigin == destination
	if sent.ID == "" {
		sent.ID = cl.ids.Next()
	}
	if sent.Timestamp.IsZero() {
		sent.Timestamp = time.Now()
	}
	return nil
}

// finishDraft is the part of prepare that follows the options.
func (cl *client) finishDraft(ctx context.Context, operation string, sent *draft) (outgoing, error) {
	if cl.access.setsUser && !wire.HasUser(&sent.Message, sent.user) {
		sent.Message = *sent.Clone()
		wire.SetUser(&sent.Message, sent.user)
	}
	var span spanEnd
	if cl.tracer != nil {
		*sent, span = cl.traceSend(ctx, operation, *sent)
	}
	out, err := cl.encode(&sent.Message)
	if err == nil && (span != nil || sent.callback != nil) {
		out.completion = &completion{client: cl, id: sent.ID, callback: sent.callback, span: span}
		err = out.completion.awaitRoom(ctx)
	}
	if err != nil {
		span.with(err)
	}
	return out, err
}

func (cl *client) encode(sent *codec.Message) (outgoing, error) {
	destination := sent.Destination
	envelope, err := codec.Marshal(sent)
	switch {
	case err != nil:
		return outgoing{}, fmt.Errorf("%w message for %s: %w", ErrInvalid, destination, err)
	case len(envelope) > MaxMessageSize:
		return outgoing{}, wire.Invalid.Errorf("the message for %s has %d bytes, and the limit is %d", destination, len(envelope), MaxMessageSize)
	}
	replyTo, temporary := wire.ParseTemporary(sent.ReplyTo)
	return outgoing{key: wire.KeyOf(sent), destination: destination, envelope: envelope, repliesHere: temporary && replyTo.Home == cl.id && replyTo.Unique != wire.Replies}, nil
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

// submitAndWait is submit for a caller that waits for the outcome. The send's span has
// ended when it returns.
func (cl *client) submitAndWait(ctx context.Context, key routeKey, out outgoing) (repeat bool, err error) {
	span := out.completion.takeSpan()
	r, err := cl.submit(ctx, key, out)
	if err == nil {
		err = r.Wait(ctx)
	}
	repeat = err == nil && r.Repeat()
	if span != nil {
		span(Outcome{ID: out.completion.id, Err: err, Repeat: repeat})
	}
	return repeat, err
}

// submit queues a message on its route, once the route has room.
func (cl *client) submit(ctx context.Context, key routeKey, out outgoing) (*Receipt, error) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if err := cmp.Or(cl.Err(), ctx.Err()); err != nil {
		return nil, err
	}
	return cl.queue(ctx, key, out)
}

// queue is submit with the lock held.
func (cl *client) queue(ctx context.Context, key routeKey, out outgoing) (*Receipt, error) {
	if out.repliesHere {
		cl.expectReplies()
	}
	r := cl.route(key)
	if r.isFull() {
		r.waiters++
		err := cl.await(ctx, &r.room, func() bool { return !r.isFull() })
		r.waiters--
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
