package driver

import (
	"context"
	"net"

	"storj.io/drpc/drpcconn"
	"storj.io/drpc/drpcmanager"
	"storj.io/drpc/drpcmux"
	"storj.io/drpc/drpcserver"
	"storj.io/drpc/drpcstream"

	"github.com/skeinmq/skein/bench/peers/internal/orderpb"
)

var drpcRoles = map[string]role{Service: drpcService, Callers: drpcCallers, Lister: drpcLister}

type drpcOrders struct{ all []*orderpb.Order }

func (drpcOrders) Echo(_ context.Context, o *orderpb.Order) (*orderpb.Order, error) { return o, nil }

func (s drpcOrders) List(req *orderpb.ListRequest, stream orderpb.DRPCOrders_ListStream) error {
	return sendList(s.all, int(req.GetCount()), stream.Send)
}

func drpcService(ctx context.Context, t Task) error {
	mux := drpcmux.New()
	if err := orderpb.DRPCRegisterOrders(mux, drpcOrders{protoOrders()}); err != nil {
		return err
	}
	l, err := t.listen()
	if err != nil {
		return err
	}
	// By default each message is a write. With ManualFlush a reply leaves with
	// the end of its call, and a stream's items leave a buffer at a time.
	options := drpcmanager.Options{WriterBufferSize: 64 << 10, Stream: drpcstream.Options{ManualFlush: true}}
	return drpcserver.NewWithOptions(mux, drpcserver.Options{Manager: options}).Serve(ctx, l)
}

func drpcDial(t Task) (orderpb.DRPCOrdersClient, error) {
	conn, err := net.Dial("tcp", t.address())
	if err != nil {
		return nil, err
	}
	return orderpb.NewDRPCOrdersClient(drpcconn.New(conn)), nil
}

// drpcCallers gives each caller a connection, since one carries one call at a
// time. drpcpool would open as many, and take a lock twice for each call.
func drpcCallers(ctx context.Context, t Task) error {
	all, echoes := protoOrders(), make([]echoFunc, t.Peers)
	for caller := range echoes {
		client, err := drpcDial(t)
		if err != nil {
			return err
		}
		echoes[caller] = func(ctx context.Context, i int) (order, error) {
			reply, err := client.Echo(ctx, all[i])
			return fromProto(reply), err
		}
	}
	return timeEchoes(ctx, t, echoes)
}

func drpcLister(ctx context.Context, t Task) error {
	client, err := drpcDial(t)
	if err != nil {
		return err
	}
	return timeList(ctx, t, func(ctx context.Context, count int, receive func(order) error) error {
		stream, err := client.List(ctx, &orderpb.ListRequest{Count: int64(count)})
		if err != nil {
			return err
		}
		defer stream.Close()
		// The generated stream has RecvMsg, though its interface leaves that out.
		return receiveProtos(stream.(interface{ RecvMsg(*orderpb.Order) error }).RecvMsg, receive)
	})
}
