package main

import (
	"context"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

var (
	orders   = jms.Queue("orders")
	payments = jms.Queue("payments")
)

type order struct {
	ID       string
	Customer string
	Cents    int
}

type payment struct {
	Order    string
	Customer string
	Cents    int
}

// openHome starts the node that holds both queues, so one transaction can change both.
func openHome(dir, endpoint string) (*jms.Node, error) {
	return jms.Open(jms.Config{Dir: dir, Bind: endpoint, Resources: jms.Resources{
		Queues: map[string]jms.QueueConfig{
			orders.Name(): {
				// The window must be longer than the shop could be down before it sends an
				// order again.
				DedupWindow: 24 * time.Hour,
				// A customer's next order waits until the last has been paid.
				Ordered: true,
				// By default an order that fails 10 times becomes a dead letter, and the
				// customer's next goes ahead. Here it is tried until it succeeds.
				MaxDeliveries: -1,
				RetryDelay:    100 * time.Millisecond,
			},
			payments.Name(): {},
		},
	}})
}

// sendOrders is the shop. After a crash it cannot know which orders the home has, so it
// sends again all that are in doubt, in the same order.
func sendOrders(ctx context.Context, home string, book []order, sent func(o order, repeat bool)) error {
	node, err := jms.Open(jms.Config{Peers: []string{home}})
	if err != nil {
		return err
	}
	defer node.Close()
	for _, o := range book {
		m, err := codec.Object(o)
		if err != nil {
			return err
		}
		m.ID = o.ID // the same in every run, or the home could not tell a repeat
		m.SetProperty(jms.GroupID, codec.StringValue(o.Customer))

		// Send would do, but only a receipt tells whether the order was a repeat.
		receipt, err := node.SendAsync(ctx, orders, m)
		if err != nil {
			return err
		}
		if err := receipt.Wait(ctx); err != nil { // this rides out a restart of the home
			return err
		}
		sent(o, receipt.Repeat())
	}
	return nil
}

// work is a worker. It turns orders into payments until ctx ends.
//
// One transaction removes the order and stores its payment, so a crash leaves both done
// or neither. Approve is outside that transaction, and may be called again for the same
// order. If it calls a bank or writes to a database, pass o.ID as the idempotency key.
func work(ctx context.Context, home string, approve func(o order) error) error {
	node, err := jms.Open(jms.Config{Peers: []string{home}})
	if err != nil {
		return err
	}
	defer node.Close()
	session, err := node.NewSession(jms.SessionConfig{Mode: jms.Transacted})
	if err != nil {
		return err
	}
	consumer, err := session.Consume(ctx, orders, jms.ConsumerConfig{})
	if err != nil {
		return err
	}
	// Listen commits if the handler returns nil. After an error the order comes again.
	return consumer.Listen(ctx, func(ctx context.Context, d *jms.Delivery) error {
		o, err := codec.DecodeObject[order](d.Message)
		if err != nil {
			return err
		}
		if err := approve(o); err != nil {
			return err
		}
		m, err := codec.Object(payment{Order: o.ID, Customer: o.Customer, Cents: o.Cents})
		if err != nil {
			return err
		}
		return session.Send(ctx, payments, m)
	})
}
