package jms_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// One service holds a queue and works on it, and another sends to it.
func Example() {
	ctx := context.Background()
	worker, err := jms.Open(jms.Config{Bind: "tcp://127.0.0.1:*"}) // with a Dir, it is durable
	check(err)
	defer worker.Close()
	check(worker.DeclareQueue("orders", jms.QueueConfig{MaxDeliveries: 5}))

	shop, err := jms.Open(jms.Config{Peers: worker.Endpoints()})
	check(err)
	defer shop.Close()
	check(shop.Send(ctx, jms.Queue("orders"), codec.Text("two teas")))

	c, err := worker.Consume(ctx, jms.Queue("orders"), jms.ConsumerConfig{})
	check(err)
	d, err := c.Receive(ctx)
	check(err)
	fmt.Println(d.Text())
	check(d.Ack(ctx))
	// Output: two teas <nil>
}

func ExampleConsumer() {
	ctx := context.Background()
	node, err := jms.Open(jms.Config{})
	check(err)
	defer node.Close()
	check(node.DeclareTopic("prices.#", jms.QueueConfig{}))

	c, err := node.Consume(ctx, jms.Topic("prices.*.oil"), jms.ConsumerConfig{Selector: "cents > 100"})
	check(err)
	for _, cents := range []int64{90, 110} {
		m := new(codec.Message)
		m.SetProperty("cents", codec.IntValue(cents))
		check(node.Send(ctx, jms.Topic("prices.eu.oil"), m))
	}
	d, err := c.Receive(ctx)
	check(err)
	fmt.Println(d.Destination, d.Property("cents"))
	// Output: topic:prices.eu.oil 110
}

// The order is acknowledged and its invoice sent, or neither.
func ExampleSession() {
	ctx := context.Background()
	node, err := jms.Open(jms.Config{Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"orders": {}, "invoices": {}}}})
	check(err)
	defer node.Close()
	check(node.Send(ctx, jms.Queue("orders"), codec.Text("two teas")))

	s, err := node.NewSession(jms.SessionConfig{Mode: jms.Transacted})
	check(err)
	c, err := s.Consume(ctx, jms.Queue("orders"), jms.ConsumerConfig{})
	check(err)
	_, err = c.Receive(ctx)
	check(err)
	check(s.Send(ctx, jms.Queue("invoices"), codec.Text("4.20")))
	check(s.Commit(ctx))

	for _, q := range node.Stats().Queues {
		fmt.Println(q.Name, q.Messages)
	}
	// Output:
	// invoices 1
	// orders 0
}

func ExampleReceipt() {
	ctx := context.Background()
	node, err := jms.Open(jms.Config{})
	check(err)
	defer node.Close()
	check(node.DeclareQueue("words", jms.QueueConfig{}))

	var receipts []*jms.Receipt
	for word := range strings.FieldsSeq("sent without waiting") {
		r, err := node.SendAsync(ctx, jms.Queue("words"), codec.Text(word))
		check(err)
		receipts = append(receipts, r)
	}
	for _, r := range receipts {
		check(r.Wait(ctx))
	}
	fmt.Println(node.Stats().Queues[0].Messages)
	// Output: 3
}

func ExampleNode_Request() {
	ctx := context.Background()
	node, err := jms.Open(jms.Config{})
	check(err)
	defer node.Close()
	check(node.DeclareQueue("shout", jms.QueueConfig{}))

	c, err := node.Consume(ctx, jms.Queue("shout"), jms.ConsumerConfig{})
	check(err)
	go func() {
		_ = c.Listen(ctx, func(ctx context.Context, d *jms.Delivery) error { // it ends with the node
			text, err := d.Text()
			if err != nil {
				return err
			}
			return node.Reply(ctx, d.Message, codec.Text(strings.ToUpper(text)))
		})
	}()

	reply, err := node.Request(ctx, jms.Queue("shout"), codec.Text("hello"))
	check(err)
	fmt.Println(reply.Text())
	// Output: HELLO <nil>
}

func ExampleBinding() {
	ctx := context.Background()
	node, err := jms.Open(jms.Config{})
	check(err)
	defer node.Close()
	check(node.DeclareQueue("eu", jms.QueueConfig{}))
	check(node.DeclareExchange("events", jms.ExchangeConfig{Kind: jms.TopicExchange}, jms.Binding{Queue: "eu", Key: "#.eu"}))

	for _, key := range []string{"order.placed.eu", "order.placed.us"} {
		err := node.Send(ctx, jms.Exchange("events"), &codec.Message{RoutingKey: key})
		fmt.Println(key, "is unroutable:", errors.Is(err, jms.ErrUnroutable))
	}
	// Output:
	// order.placed.eu is unroutable: false
	// order.placed.us is unroutable: true
}

func ExampleAdmin() {
	ctx := context.Background()
	node, err := jms.Open(jms.Config{})
	check(err)
	defer node.Close()
	check(node.DeclareQueue("orders", jms.QueueConfig{}))
	check(node.Send(ctx, jms.Queue("orders"), codec.Text("two teas")))

	fmt.Println(node.Admin(node.ID()).Purge(ctx, jms.Queue("orders"))) // or any linked node's id
	// Output: 1 <nil>
}
