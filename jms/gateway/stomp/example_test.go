package stomp_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/stomp"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// One node serves STOMP, and another bridges to it as it would to ActiveMQ.
func Example() {
	ctx := context.Background()
	orders := jms.Config{Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"orders": {}}}}

	warehouse := must(jms.Open(orders))
	defer warehouse.Close()
	listener := must(stomp.Listen(warehouse, stomp.Config{Bind: []string{"127.0.0.1:*"}}))
	defer listener.Close()

	shop := must(jms.Open(orders))
	defer shop.Close()
	bridge := must(stomp.OpenBridge(ctx, shop, gateway.Config{
		Name: "warehouse",
		URL:  strings.Replace(listener.Endpoints()[0], "tcp://", "stomp://", 1),
		Out:  []gateway.Out{{From: jms.Queue("orders"), To: "/queue/orders"}},
	}))
	defer bridge.Close()

	if err := shop.Send(ctx, jms.Queue("orders"), codec.Text("two teas")); err != nil {
		log.Print(err)
		return
	}
	consumer := must(warehouse.Consume(ctx, jms.Queue("orders"), jms.ConsumerConfig{}))
	fmt.Println(must(must(consumer.Receive(ctx)).Text()))
	fmt.Println("clients:", listener.Stats().Connections, "dead letters:", bridge.Stats().DeadLettered)
	// Output:
	// two teas
	// clients: 1 dead letters: 0
}
