package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/pattern/rpc"
)

// A methodKind is the value of --kind.
type methodKind rpc.Kind

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *methodKind) UnmarshalText(text []byte) error {
	*k = methodKind(strings.ReplaceAll(keyword(text), "-", "_"))
	if !k.known() {
		return errors.New("choose unary, server_stream, client_stream or bidi_stream")
	}
	return nil
}

func (k methodKind) known() bool {
	return slices.Contains([]rpc.Kind{rpc.KindUnary, rpc.KindServerStream, rpc.KindClientStream, rpc.KindBidiStream}, rpc.Kind(k))
}

// listMethods asks for the server's methods. It sends the metadata too, which a server may
// need in order to admit the call.
func (c *caller) listMethods(ctx context.Context) ([]rpc.MethodInfo, error) {
	if !c.All {
		return rpc.Methods.Call(ctx, c.client, struct{}{}, c.metadata)
	}
	// A server that hangs must not keep the others from being asked.
	answers, err := rpc.Methods.CallAll(ctx, c.client, struct{}{}, c.metadata)
	if err != nil {
		return nil, err
	}
	for _, answer := range answers {
		if answer.Err == nil {
			return answer.Value, nil
		}
	}
	return nil, errors.New("no server has listed its methods")
}

func (c *caller) printMethods(ctx context.Context) error {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	methods, err := c.listMethods(ctx)
	if rpc.CodeOf(err) == rpc.Unimplemented {
		return errors.New("the server does not list its methods: set ListMethods in its rpc.ServerConfig, or name the method to call")
	}
	if err != nil {
		return c.explain(ctx, err)
	}
	t := newTable("METHOD", "KIND", "CODEC", "IDEMPOTENT")
	for _, m := range methods {
		idempotent := "no"
		if m.Idempotent {
			idempotent = "yes"
		}
		t.add(m.Name, m.Kind, m.Codec, idempotent)
	}
	return c.std.write(t.String())
}

// lookUpMethod sets Kind and Codec from the server's list of methods, unless the flags have
// set them.
func (c *caller) lookUpMethod(ctx context.Context) error {
	if c.Kind != "" && c.Codec != "" {
		return nil
	}
	asking, cancel := c.withTimeout(ctx)
	defer cancel()
	methods, err := c.listMethods(asking)
	// A server that refuses the listing may still take the call. With no answer at
	// all, the call would only wait as long again.
	if rpc.CodeOf(err) == rpc.DeadlineExceeded || ctx.Err() != nil {
		return c.explain(asking, cmp.Or(err, ctx.Err()))
	}
	info := rpc.MethodInfo{Kind: rpc.KindUnary, Codec: string(codecMsgpack)}
	if i := slices.IndexFunc(methods, func(m rpc.MethodInfo) bool { return m.Name == *c.Method }); i >= 0 {
		info = methods[i]
	} else if i := slices.IndexFunc(methods, func(m rpc.MethodInfo) bool { return strings.EqualFold(m.Name, strings.TrimSpace(*c.Method)) }); i >= 0 {
		return fmt.Errorf("the server has no method %q, but it has %q", *c.Method, methods[i].Name)
	}
	c.guessed = err != nil
	c.Kind, c.Codec = cmp.Or(c.Kind, methodKind(info.Kind)), cmp.Or(c.Codec, valueCodec(info.Codec))
	switch {
	case !c.Kind.known():
		return fmt.Errorf("%s is of the kind %.40q, which this version of skein does not know", *c.Method, c.Kind)
	case !c.Codec.known():
		return fmt.Errorf("%s has the codec %.40q, and skein can call only methods of msgpack or json", *c.Method, c.Codec)
	}
	return nil
}
