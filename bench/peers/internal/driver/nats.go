package driver

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/skeinmq/skein/bench/peers/internal/orderpb"
)

const natsSubject = "orders.echo"

var natsRoles = map[string]role{Service: natsService, Callers: natsCallers}

// natsService runs the NATS server in the responder's process, and joins the two
// in memory. So a call crosses TCP once each way, as on the other libraries, and
// the server's CPU time is counted.
func natsService(_ context.Context, _ Task) error {
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true})
	if err != nil {
		return err
	}
	broker.Start()
	if !broker.ReadyForConnections(10 * time.Second) {
		return errors.New("the NATS server did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(broker))
	if err != nil {
		return err
	}
	// A subscription handles one message at a time, so these can be reused.
	var o orderpb.Order
	var reply []byte
	failed := make(chan error, 1)
	_, err = conn.Subscribe(natsSubject, func(m *nats.Msg) {
		err := proto.Unmarshal(m.Data, &o)
		if err == nil {
			reply, err = proto.MarshalOptions{}.MarshalAppend(reply[:0], &o)
		}
		if err == nil {
			err = m.Respond(reply)
		}
		if err != nil {
			failed <- err
		}
	})
	// After Flush the server has the subscription, so no request finds none.
	if err := errors.Join(err, conn.Flush()); err != nil {
		return err
	}
	announce("tcp://" + broker.Addr().String())
	return <-failed
}

// natsCallers shares one connection, so that requests leave in batches.
func natsCallers(ctx context.Context, t Task) error {
	conn, err := nats.Connect(t.address())
	if err != nil {
		return err
	}
	all, echoes := protoOrders(), make([]echoFunc, t.Peers)
	for caller := range echoes {
		var request []byte
		var reply orderpb.Order
		echoes[caller] = func(ctx context.Context, i int) (_ order, err error) {
			if request, err = (proto.MarshalOptions{}).MarshalAppend(request[:0], all[i]); err != nil {
				return order{}, err
			}
			m, err := conn.RequestWithContext(ctx, natsSubject, request)
			if err != nil {
				return order{}, err
			}
			err = proto.Unmarshal(m.Data, &reply)
			return fromProto(&reply), err
		}
	}
	return timeEchoes(ctx, t, echoes)
}
