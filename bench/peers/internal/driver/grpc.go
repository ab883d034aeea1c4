package driver

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/skeinmq/skein/bench/peers/internal/orderpb"
)

const (
	// grpcBuffer is the size that gRPC's own benchmarks read and write with.
	grpcBuffer = 128 << 10
	// grpcWindow is fixed, which spares the pings that estimate a window.
	grpcWindow = 4 << 20
	// grpcWorkers is enough that no call has to start a goroutine and grow its stack.
	grpcWorkers = 64
)

var grpcRoles = map[string]role{Service: grpcService, Callers: grpcCallers, Lister: grpcLister}

type grpcOrders struct {
	orderpb.UnimplementedOrdersServer
	all []*orderpb.Order
}

func (grpcOrders) Echo(_ context.Context, o *orderpb.Order) (*orderpb.Order, error) { return o, nil }

func (s grpcOrders) List(req *orderpb.ListRequest, stream orderpb.Orders_ListServer) error {
	return sendList(s.all, int(req.GetCount()), stream.Send)
}

func grpcService(_ context.Context, t Task) error {
	server := grpc.NewServer(grpc.NumStreamWorkers(grpcWorkers),
		grpc.ReadBufferSize(grpcBuffer), grpc.WriteBufferSize(grpcBuffer),
		grpc.StaticStreamWindowSize(grpcWindow), grpc.StaticConnWindowSize(grpcWindow))
	orderpb.RegisterOrdersServer(server, grpcOrders{all: protoOrders()})
	l, err := t.listen()
	if err != nil {
		return err
	}
	return server.Serve(l)
}

// grpcDial returns a stub on one connection, which gRPC advises callers to share.
func grpcDial(t Task) (orderpb.OrdersClient, error) {
	conn, err := grpc.NewClient(t.address(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithReadBufferSize(grpcBuffer), grpc.WithWriteBufferSize(grpcBuffer),
		grpc.WithStaticStreamWindowSize(grpcWindow), grpc.WithStaticConnWindowSize(grpcWindow))
	return orderpb.NewOrdersClient(conn), err
}

func grpcCallers(ctx context.Context, t Task) error {
	client, err := grpcDial(t)
	if err != nil {
		return err
	}
	all := protoOrders()
	echo := func(ctx context.Context, i int) (order, error) {
		reply, err := client.Echo(ctx, all[i])
		return fromProto(reply), err
	}
	return timeEchoes(ctx, t, slices.Repeat([]echoFunc{echo}, t.Peers))
}

func grpcLister(ctx context.Context, t Task) error {
	client, err := grpcDial(t)
	if err != nil {
		return err
	}
	return timeList(ctx, t, func(ctx context.Context, count int, receive func(order) error) error {
		stream, err := client.List(ctx, &orderpb.ListRequest{Count: int64(count)})
		if err != nil {
			return err
		}
		return receiveProtos(func(m *orderpb.Order) error { return stream.RecvMsg(m) }, receive)
	})
}
