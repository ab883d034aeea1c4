package driver

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/skeinmq/skein/bench/peers/internal/orderpb"
	"github.com/skeinmq/skein/codec"
)

// Object is the role that encodes and decodes a struct, with no socket.
const Object = "object"

var protobufRoles = map[string]role{Object: protobufObject}

type order struct {
	ID       string `msgpack:"id"`
	Customer string `msgpack:"customer"`
	Part     string `msgpack:"part"`
	Count    int64  `msgpack:"count"`
	Cents    int64  `msgpack:"cents"`
}

// orders differ in every field, so that a decoder gains nothing by remembering strings.
func orders() []order {
	all := make([]order, 4096)
	for i := range all {
		all[i] = order{
			ID: fmt.Sprintf("order-%010d", i), Customer: fmt.Sprintf("customer-%04d", i), Part: fmt.Sprintf("bolt-%04d", i),
			Count: int64(i), Cents: 250 * int64(i),
		}
	}
	return all
}

var errChanged = errors.New("a struct changed on its way through the codec")

// timeOrders reports the rate of trip, which encodes an order and decodes it.
func timeOrders(count int, trip func(*order) (order, error)) error {
	all := orders()
	return timeStreams(count, func(n int) error {
		for i := range n {
			sent := &all[i%len(all)]
			if got, err := trip(sent); err != nil || got != *sent {
				return errors.Join(err, errChanged)
			}
		}
		return nil
	})
}

// skeinObject makes a whole envelope of each order, where protobuf makes only a body.
func skeinObject(_ context.Context, t Task) error {
	if t.Fresh {
		return timeOrders(t.Count, func(o *order) (order, error) {
			m, err := codec.Object(o)
			if err != nil {
				return order{}, err
			}
			data, err := codec.Marshal(m)
			if err != nil {
				return order{}, err
			}
			got, err := codec.Unmarshal(data)
			if err != nil {
				return order{}, err
			}
			return codec.DecodeObject[order](got)
		})
	}
	var data []byte
	var head, got codec.Message
	return timeOrders(t.Count, func(o *order) (_ order, err error) {
		if data, err = codec.AppendObject(data[:0], &head, o); err != nil {
			return order{}, err
		}
		if err := codec.UnmarshalInto(data, &got); err != nil {
			return order{}, err
		}
		return codec.DecodeObject[order](&got)
	})
}

func protobufObject(_ context.Context, t Task) error {
	var data []byte
	sent, got := new(orderpb.Order), new(orderpb.Order)
	return timeOrders(t.Count, func(o *order) (_ order, err error) {
		if t.Fresh {
			data, got = nil, new(orderpb.Order)
		}
		sent.Id, sent.Customer, sent.Part, sent.Count, sent.Cents = o.ID, o.Customer, o.Part, o.Count, o.Cents
		if data, err = (proto.MarshalOptions{}).MarshalAppend(data[:0], sent); err != nil {
			return order{}, err
		}
		err = proto.Unmarshal(data, got)
		return fromProto(got), err
	})
}
