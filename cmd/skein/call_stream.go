package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	"github.com/skeinmq/skein/pattern/rpc"
)

// streamContext returns the context of a stream, once there is a server. A healthy
// stream may last for any time, so the default timeout bounds only that wait.
func (c *caller) streamContext(ctx context.Context) (context.Context, context.CancelFunc, error) {
	waiting, cancel := c.withTimeout(ctx)
	if err := c.client.WaitPeers(waiting, 1); err != nil {
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			err = c.timedOut(err)
		}
		return nil, nil, err
	}
	if c.timeoutGiven {
		return waiting, cancel, nil
	}
	return ctx, cancel, nil
}

// receiveStream calls a method whose server alone sends items.
func (c *caller) receiveStream(ctx context.Context, value encodedValue) error {
	ctx, cancel, err := c.streamContext(ctx)
	if err != nil {
		return err
	}
	defer cancel()
	method := rpc.ServerStream[encodedValue, encodedValue]{Name: *c.Method, Codec: c.Codec.rpcCodec()}
	return c.printItems(ctx, method.Call(ctx, c.client, value, c.metadata, rpc.FailFast()))
}

// sendStream calls a method that takes items, and may return them too.
func (c *caller) sendStream(ctx context.Context) error {
	ctx, cancel, err := c.streamContext(ctx)
	if err != nil {
		return err
	}
	defer cancel()
	var badInput error
	source := func(ctx context.Context, send func(encodedValue) error) error {
		values := c.values(ctx)
		for {
			value, err := values.next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				if ctx.Err() == nil {
					badInput = err
				}
				return err
			}
			if err := send(value); err != nil {
				return err
			}
		}
	}

	if rpc.Kind(c.Kind) == rpc.KindBidiStream {
		method := rpc.BidiStream[encodedValue, encodedValue]{Name: *c.Method, Codec: c.Codec.rpcCodec()}
		err = c.printItems(ctx, method.Call(ctx, c.client, source, c.metadata, rpc.FailFast()))
	} else {
		err = c.askWithItems(ctx, source)
	}
	return cmp.Or(badInput, err)
}

func (c *caller) askWithItems(ctx context.Context, source rpc.Source[encodedValue]) error {
	method := rpc.ClientStream[encodedValue, encodedValue]{Name: *c.Method, Codec: c.Codec.rpcCodec()}
	reply, err := method.Call(ctx, c.client, source, c.metadata, rpc.FailFast())
	if err != nil {
		return c.explain(ctx, err)
	}
	return c.print(reply)
}

func (c *caller) printItems(ctx context.Context, items iter.Seq2[encodedValue, error]) error {
	for item, err := range items {
		if err != nil {
			return c.explain(ctx, err)
		}
		if err := c.print(item); err != nil {
			return err
		}
	}
	return nil
}
