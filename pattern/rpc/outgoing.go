package rpc

import (
	"context"
	"errors"
	"sync"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/internal/typed"
	"github.com/skeinmq/skein/socket"
)

// A spec is what a method is, apart from its types.
type spec struct {
	name       string
	kind       Kind
	idempotent bool
	codec      *Codec
}

// check says what is wrong with the method as it was declared.
func (s spec) check() error {
	if s.name == "" {
		return errors.New("a method needs a Name")
	}
	if s.codec == defaultCodec {
		return nil
	}
	return typed.Check(s.codec.Name, s.codec.Marshal, s.codec.Unmarshal)
}

// A plan is one call as its caller asked for it.
type plan struct {
	spec
	Option
	client *Client
	only   *socket.Peer // the one server to ask, if there is one

	streamed bool // items may have flowed, so the call cannot be retried
}

func newPlan(c *Client, s spec, options []Option) plan {
	return plan{spec: s, Option: merge(options), client: c}
}

func (p *plan) newCall() Call { return Call{Method: p.name, Kind: p.kind, Metadata: p.metadata} }

// intercept runs the client's interceptors around attempt, which they may retry.
func (p *plan) intercept(ctx context.Context, attempt func(context.Context, *Call) error) error {
	call := p.newCall()
	defer p.report(&call)
	var outcome error
	mayHaveRun := false
	qualify := func(err error) error {
		if mayHaveRun {
			return handled(err)
		}
		return err
	}
	return qualify(p.client.interceptors.run(ctx, &call, func(ctx context.Context) error {
		if !p.streamed {
			outcome = attempt(ctx, &call)
			mayHaveRun = mayHaveRun || call.mayHaveRun
		}
		return qualify(outcome)
	}))
}

// interceptForValue is intercept for a call that returns one value.
func interceptForValue[Out any](ctx context.Context, p *plan, attempt func(context.Context, *Call) (Out, error)) (Out, error) {
	var out, zero Out
	err := p.intercept(ctx, func(ctx context.Context, call *Call) (err error) {
		out, err = attempt(ctx, call)
		return err
	})
	if err != nil {
		return zero, err
	}
	return out, nil
}

// report gives the caller what it asked to know of a call that has ended.
func (p *plan) report(call *Call) {
	if p.replyMetadata != nil {
		*p.replyMetadata = call.ReplyMetadata
	}
}

// An outgoing is a request, from when it is encoded until its reply is decoded.
type outgoing struct {
	engine.Call
	method string
	buffer []byte
	reply  codec.Message
}

// Unary calls take their outgoing from a pool. An outgoing that has held more than maxBuffer
// bytes is not put back.
var outgoings = sync.Pool{New: func() any { return new(outgoing) }}

const maxBuffer = 64 << 10

// maxKeptEnvelope bounds the envelopes whose decoded form is kept for reuse. Their properties
// can take 24 times as much memory as they took bytes on the wire.
const maxKeptEnvelope = 4 << 10

func (o *outgoing) release() {
	size := cap(o.buffer)
	for _, frame := range o.Reply.Frames {
		size += len(frame)
	}
	if size <= maxBuffer {
		outgoings.Put(o)
	}
}

// fail returns e as the outcome of this call.
func (o *outgoing) fail(e *Error) error {
	e.method, e.unhandled = o.method, e.unhandled || !o.MayHaveRun
	return e
}

// request sends a request, and waits until the call has ended or its stream has
// begun. The request has no body if in is nil, and the stream is nil for a unary call.
func request[In any](ctx context.Context, o *outgoing, p *plan, call *Call, in *In, stream *engine.Stream) error {
	o.method, o.MayHaveRun = p.name, false
	call.Peer, call.ReplyMetadata, call.mayHaveRun = nil, nil, false
	if in != nil {
		if err := sending(call.hooks, in); err != nil {
			return err
		}
	}
	var head codec.Message
	err := p.fillHead(ctx, &head, call.Metadata)
	if err == nil && in != nil {
		o.buffer, err = typed.Encode(o.buffer[:0], p.codec.Marshal, &head, in)
	} else if err == nil {
		o.buffer, err = codec.Append(o.buffer[:0], &head)
	}
	if err != nil {
		return o.fail(Errorf(InvalidArgument, "bad request: %w", err))
	}

	o.CallOptions = engine.CallOptions{
		Envelope: true, ClassifyReply: true, Idempotent: p.idempotent,
		FailFast: p.failFast, Key: p.key, Only: p.only,
		Stream: stream, OpenEnded: p.kind == KindServerStream || p.kind == KindBidiStream,
	}
	err = p.client.requester.Request(ctx, &o.Call, &engine.Message{Frames: [][]byte{o.buffer}})
	call.Peer, call.mayHaveRun = o.Server, o.MayHaveRun
	if err != nil {
		return o.fail(p.client.explain(err))
	}
	return nil
}

// fillHead sets the header and the properties of a request.
func (p *plan) fillHead(ctx context.Context, head *codec.Message, md Metadata) error {
	if err := p.check(); err != nil {
		return err
	}
	head.Type = p.name
	if _, timed := ctx.Deadline(); timed {
		head.Timeout = callwire.PendingTimeout
	}
	if p.kind != KindUnary {
		head.SetProperty(kindProperty, codec.StringValue(string(p.kind)))
	}
	if p.codec != defaultCodec {
		head.SetProperty(codecProperty, codec.StringValue(p.codec.Name))
	}
	return md.put(head)
}

// openReply decodes the reply's envelope into o.reply, and returns its error if it
// has one.
func (o *outgoing) openReply(call *Call) error {
	if n := len(o.Reply.Frames); n != 1 {
		return o.fail(Errorf(Internal, "bad reply: it has %d frames, and an envelope is one", n))
	}
	if err := codec.UnmarshalInPlace(o.Reply.Frames[0], &o.reply); err != nil {
		return o.fail(Errorf(Internal, "bad reply: %w", err))
	}
	var err error
	if call.ReplyMetadata, err = metadataOf(&o.reply); err != nil {
		return o.fail(Errorf(Internal, "bad reply: %w", err))
	}
	if o.reply.Error == "" {
		return nil
	}
	e := errorOf(&o.reply)
	e.unhandled = e.unhandled && !o.Retried
	call.mayHaveRun = call.mayHaveRun && !e.unhandled
	return o.fail(e)
}

// result returns the value in the reply that has ended a call.
func result[Out any](o *outgoing, p *plan, call *Call) (Out, error) {
	var out, zero Out
	if err := o.openReply(call); err != nil {
		return zero, err
	}
	if err := typed.Decode(p.codec.Unmarshal, &o.reply, &out); err != nil {
		return zero, o.fail(Errorf(Internal, "bad reply: %w", err))
	}
	if err := receiving(call.hooks, &out); err != nil {
		return zero, err
	}
	return out, nil
}
