package driver

import (
	"context"
	"slices"

	"github.com/skeinmq/skein/pattern/rpc"
)

var (
	echoMethod = rpc.Method[order, order]{Name: "skein.bench.Orders.Echo"}
	listMethod = rpc.ServerStream[int, order]{Name: "skein.bench.Orders.List"}
)

func skeinService(_ context.Context, t Task) error {
	server, all := rpc.NewServer(rpc.ServerConfig{}), orders()
	echoMethod.Handle(server, func(_ context.Context, o order) (order, error) { return o, nil })
	listMethod.Handle(server, func(_ context.Context, count int, send func(order) error) error {
		return sendList(all, count, send)
	})
	return skeinBind(t, server.Bind)
}

func skeinCallers(ctx context.Context, t Task) error {
	client, all := rpc.NewClient(rpc.ClientConfig{}), orders()
	if err := client.Connect(t.Endpoint); err != nil {
		return err
	}
	echo := func(ctx context.Context, i int) (order, error) { return echoMethod.Call(ctx, client, all[i]) }
	return timeEchoes(ctx, t, slices.Repeat([]echoFunc{echo}, t.Peers))
}

func skeinLister(ctx context.Context, t Task) error {
	client := rpc.NewClient(rpc.ClientConfig{})
	if err := client.Connect(t.Endpoint); err != nil {
		return err
	}
	return timeList(ctx, t, func(ctx context.Context, count int, receive func(order) error) error {
		for o, err := range listMethod.Call(ctx, client, count) {
			if err == nil {
				err = receive(o)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
