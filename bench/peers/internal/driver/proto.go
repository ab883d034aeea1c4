package driver

// This file has the orders of the call rows as Skein's rivals send them.

import (
	"errors"
	"io"

	"github.com/skeinmq/skein/bench/peers/internal/orderpb"
)

// protoOrders returns orders() as messages. They are made in advance, so that
// a rival pays for no conversion that Skein does not.
func protoOrders() []*orderpb.Order {
	var all []*orderpb.Order
	for _, o := range orders() {
		all = append(all, &orderpb.Order{Id: o.ID, Customer: o.Customer, Part: o.Part, Count: o.Count, Cents: o.Cents})
	}
	return all
}

// fromProto takes nil too, which is the reply of a call that failed.
func fromProto(m *orderpb.Order) order {
	return order{m.GetId(), m.GetCustomer(), m.GetPart(), m.GetCount(), m.GetCents()}
}

// receiveProtos decodes a whole stream into one message, which saves an
// allocation for each item.
func receiveProtos(next func(*orderpb.Order) error, receive func(order) error) error {
	m := new(orderpb.Order)
	for {
		err := next(m)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = receive(fromProto(m))
		}
		if err != nil {
			return err
		}
	}
}
