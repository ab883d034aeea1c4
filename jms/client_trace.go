package jms

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Tracer is called at the start of each operation of a node's application. Package
// tracing/jmstrace has a Tracer for OpenTelemetry.
//
// It returns the context for the operation and a function that the node calls once, when the
// operation ends. For "process", the handler is given that context. The Tracer and its functions
// are called for many operations at once, with no lock held.
type Tracer func(ctx context.Context, op Operation) (_ context.Context, end func(Outcome))

// An Operation is something that an application does with messages.
type Operation struct {
	// Name is one of these:
	//   - "send" or "post", which in a transaction lasts until the commit or the rollback;
	//   - "request", which has a "send" inside it;
	//   - "receive", told only once it has messages or has failed for good;
	//   - "process", which is a call of the handler of Listen or ListenBatch;
	//   - "ack", "reject", "return" or "dead_letter";
	//   - "commit", "rollback" or "recover", which have no Destination.
	Name string
	// Start is when a "receive" began. It is zero for the others, which begin now.
	Start time.Time
	// Node is the id of the application's node.
	Node string

	// Destination is where a message is sent, or what its consumer consumes from.
	Destination Destination
	// Temporary says that the destination's name was made up by a node.
	Temporary bool
	// Subscription is the name of the consumer's subscription, if it has one.
	Subscription string

	// Messages have the headers and properties of the operation's messages, and no bodies. For
	// "send" and "post" the Tracer may change the properties, and the changed properties are sent.
	// It must change nothing else, and must not keep the messages.
	Messages []*codec.Message
	// Request is the request that [Node.Reply] answers. It must not be changed.
	Request *codec.Message
}

// The names of operations that several calls share.
const (
	opSend = "send"
	opPost = "post"
)

// settleNames has the names of the operations that settle deliveries.
var settleNames = map[wire.Kind]string{wire.Ack: "ack", wire.Reject: "reject", wire.Recover: "reject", wire.Return: "return", wire.Bury: "dead_letter"}

// A spanEnd ends an operation that a Tracer has begun. A nil spanEnd does nothing.
type spanEnd func(Outcome)

func (end spanEnd) with(err error) {
	if end != nil {
		end(Outcome{Err: err})
	}
}

// trace tells the Tracer that an operation begins. The client must have a Tracer.
func (cl *client) trace(ctx context.Context, op Operation) (context.Context, spanEnd) {
	op.Node = cl.id
	_, op.Temporary = wire.ParseTemporary(string(op.Destination))
	return cl.tracer(ctx, op)
}

// headOf returns a copy of m with no body.
func headOf(m codec.Message) *codec.Message {
	m.SetBody(new(codec.Message))
	return m.Clone()
}

// traceSend begins the span of a send, and returns m with the Tracer's properties.
func (cl *client) traceSend(ctx context.Context, name string, m draft) (draft, spanEnd) {
	head := headOf(m.Message)
	_, end := cl.trace(ctx, Operation{Name: name, Destination: Destination(m.Destination), Messages: []*codec.Message{head}, Request: m.request})
	traced := *head
	traced.SetBody(&m.Message)
	m.Message = traced
	return m, end
}

// traceRequest begins the span of a Request, if the node has a Tracer.
func (cl *client) traceRequest(ctx context.Context, to string, m *codec.Message) (context.Context, spanEnd) {
	if cl.tracer == nil || m == nil {
		return ctx, nil
	}
	return cl.trace(ctx, Operation{Name: "request", Destination: Destination(to), Messages: []*codec.Message{headOf(*m)}})
}

// trace begins an operation on b, if the node has a Tracer.
func (c *Consumer) trace(ctx context.Context, name string, start time.Time, b Batch) (context.Context, spanEnd) {
	if c.client.tracer == nil {
		return ctx, nil
	}
	op := Operation{Name: name, Start: start, Destination: Destination(c.attach.Destination)}
	if s := c.attach.Subscription; s != nil {
		op.Subscription = s.Name
	}
	for _, d := range b {
		if d.head != nil {
			op.Messages = append(op.Messages, d.head)
		}
	}
	return c.client.trace(ctx, op)
}

// traceReceive traces a call that has received b, or has failed. It does not trace a wait that ends
// with no message, since an idle consumer would fill a trace with those.
func (c *Consumer) traceReceive(ctx context.Context, start time.Time, b Batch, err error) {
	if err != nil && (ctx.Err() != nil || errors.Is(err, ErrEmpty) || errors.Is(err, net.ErrClosed)) {
		return
	}
	_, end := c.trace(ctx, "receive", start, b)
	end.with(err)
}

// trace begins an operation on all the deliveries that s holds, if the node has a Tracer.
func (s *Session) trace(ctx context.Context, name string) spanEnd {
	cl := s.client
	if cl.tracer == nil {
		return nil
	}
	op := Operation{Name: name}
	cl.mu.Lock()
	for d := range s.held {
		if d.head != nil {
			op.Messages = append(op.Messages, d.head)
		}
	}
	cl.mu.Unlock()
	_, end := cl.trace(ctx, op)
	return end
}

// keepHeads copies the headers of b's messages for the Tracer. The application owns the
// messages, and may be changing them while it settles their deliveries.
func (cl *client) keepHeads(b Batch) {
	heads := make([]*codec.Message, len(b))
	for i, d := range b {
		heads[i] = headOf(*d.Message)
	}
	cl.mu.Lock() // a session may hold the deliveries already
	defer cl.mu.Unlock()
	for i, d := range b {
		d.head = heads[i]
	}
}
