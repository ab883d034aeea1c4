package jms_test

import (
	"context"
	"fmt"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func ExampleOnCompletion() {
	node, err := jms.Open(jms.Config{})
	check(err)
	defer node.Close()
	check(node.DeclareQueue("orders", jms.QueueConfig{}))

	m := codec.Text("two teas")
	m.ID = "order-7"
	outcomes := make(chan jms.Outcome, 1)
	_, err = node.SendAsync(context.Background(), jms.Queue("orders"), m, jms.OnCompletion(func(_ context.Context, o jms.Outcome) {
		outcomes <- o
	}))
	check(err)
	fmt.Printf("%+v\n", <-outcomes)
	// Output: {ID:order-7 Err:<nil> Repeat:false}
}

// A queue that is full can drop its oldest message to make room for a new one.
func ExampleOverflow() {
	ctx := context.Background()
	node, err := jms.Open(jms.Config{})
	check(err)
	defer node.Close()
	check(node.DeclareQueue("readings", jms.QueueConfig{MaxLength: 2, Overflow: jms.DropOldest}))
	for _, id := range []string{"first", "second", "third"} {
		m := codec.Text("21 degrees")
		m.ID = id
		check(node.Send(ctx, jms.Queue("readings"), m))
	}

	for m, err := range node.Browse(ctx, jms.Queue("readings"), "") {
		check(err)
		fmt.Println(m.ID)
	}
	// Output:
	// second
	// third
}

// Package tracing/jmstrace has a Tracer for OpenTelemetry. This one only prints.
func ExampleTracer() {
	node, err := jms.Open(jms.Config{Tracer: func(ctx context.Context, op jms.Operation) (context.Context, func(jms.Outcome)) {
		return ctx, func(o jms.Outcome) { fmt.Println(op.Name, op.Destination, o.Err) }
	}})
	check(err)
	defer node.Close()
	check(node.DeclareQueue("orders", jms.QueueConfig{}))
	check(node.Send(context.Background(), jms.Queue("orders"), codec.Text("two teas")))
	// Output: send queue:orders <nil>
}
