package rpc

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/skeinmq/skein/socket"
)

// A Method takes one value and returns one value. By default the values are encoded as package
// codec encodes an object. Use struct{} for no value.
type Method[In, Out any] struct {
	// Name distinguishes the method from the server's other methods, as in "shop.Place". Names
	// that start with "rpc." are reserved.
	Name string
	// Idempotent says that running a call twice does no harm. A call whose connection is lost
	// is then retried on another server, up to the client's MaxRetries times.
	Idempotent bool
	// Codec is the format of the values. By default it is msgpack.
	Codec *Codec

	_ [0]func() // not comparable, so that it can gain any field
}

func (m Method[In, Out]) spec() spec {
	return spec{m.Name, KindUnary, m.Idempotent, cmp.Or(m.Codec, defaultCodec)}
}

// Handle registers f to answer the method's calls on s. Many calls of f may run at once.
// Handle may be called while s is serving. It panics if the name is empty or reserved, or s
// already has a method of that name.
//
// The context of f ends at the caller's deadline, when the caller cancels or is lost, when s
// closes, and when f returns. [CallOf] returns the call, given that context.
func (m Method[In, Out]) Handle(s *Server, f func(ctx context.Context, in In) (Out, error)) {
	s.register(m.spec(), f != nil, func(r *incoming) error {
		in, err := requestBody[In](r)
		r.exchange.Begin(&r.handler.timing)
		if len(s.interceptors) > 0 {
			return interceptUnary(r, f, in, err)
		}
		var out Out
		return runUnary(r.ctx, r, f, in, &out, err)
	})
}

// interceptUnary is a separate function so that only a server with interceptors pays for the
// closure.
func interceptUnary[In, Out any](r *incoming, f func(context.Context, In) (Out, error), in In, badRequest error) error {
	var out Out
	return intercept(r, &out, func(ctx context.Context) error { return runUnary(ctx, r, f, in, &out, badRequest) })
}

func runUnary[In, Out any](ctx context.Context, r *incoming, f func(context.Context, In) (Out, error), in In, out *Out, badRequest error) (err error) {
	defer r.finish(&err)
	if err := accept(ctx, r, &in, badRequest); err != nil {
		return err
	}
	if *out, err = f(ctx, in); err != nil {
		return err
	}
	return reply(r, out)
}

// Call sends in to one of c's servers, and waits for the reply. If no server is connected it
// waits for one, so give ctx a deadline. The handler's context gets the same deadline. The
// error is an [*Error], unless an interceptor made it.
func (m Method[In, Out]) Call(ctx context.Context, c *Client, in In, options ...Option) (Out, error) {
	p := newPlan(c, m.spec(), options)
	if len(c.interceptors) > 0 {
		return interceptCall[In, Out](ctx, p, in)
	}
	call := p.newCall()
	defer p.report(&call)
	return callUnary[In, Out](ctx, &p, &call, &in)
}

// interceptCall is a separate function so that only a client with interceptors pays for the
// closure.
func interceptCall[In, Out any](ctx context.Context, p plan, in In) (Out, error) {
	return interceptForValue(ctx, &p, func(ctx context.Context, call *Call) (Out, error) {
		return callUnary[In, Out](ctx, &p, call, &in)
	})
}

func callUnary[In, Out any](ctx context.Context, p *plan, call *Call, in *In) (Out, error) {
	o := outgoings.Get().(*outgoing)
	defer o.release()
	if err := request(ctx, o, p, call, in, nil); err != nil {
		var zero Out
		return zero, err
	}
	return result[Out](o, p, call)
}

// An Answer is one server's outcome in a [Method.CallAll].
type Answer[Out any] struct {
	Server *socket.Peer
	// Value is the reply, if Err is nil.
	Value Out
	Err   error
	// Metadata is the reply's metadata.
	Metadata Metadata
}

// CallAll calls every server that is connected to c at the same time, and returns their
// answers in the order of their addresses. It waits for all of them, or until ctx ends. It
// returns an error only if it finds no server; a server's own error is in its Answer. The
// options [Key] and [ReplyMetadata] do not apply.
func (m Method[In, Out]) CallAll(ctx context.Context, c *Client, in In, options ...Option) ([]Answer[Out], error) {
	all := newPlan(c, m.spec(), options)
	servers, err := c.requester.Servers(ctx, all.failFast)
	if err != nil {
		o := outgoing{method: m.Name}
		return nil, o.fail(c.explain(err))
	}
	slices.SortFunc(servers, func(a, b *socket.Peer) int { return strings.Compare(a.Address, b.Address) })
	answers := make([]Answer[Out], len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		a, p := &answers[i], all
		a.Server, p.only = server, server
		p.Option = Option{metadata: maps.Clone(all.metadata), replyMetadata: &a.Metadata}
		asking.Go(func() { a.Value, a.Err = interceptCall[In, Out](ctx, p, in) })
	}
	asking.Wait()
	return answers, nil
}
