package amqp_test

import (
	"context"
	"log"
	"os"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/amqp"
)

// Orders go to an exchange of RabbitMQ's, and invoices come from its queue.
func ExampleBridge() {
	node, err := jms.Open(jms.Config{Peers: []string{"tcp://127.0.0.1:7400"}})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	bridge, err := amqp.OpenBridge(context.Background(), node, gateway.Config{
		Name: "rabbit", URL: "amqp://127.0.0.1:5672", User: "skein", Password: os.Getenv("RABBIT_PASSWORD"),
		Out: []gateway.Out{{From: jms.Queue("orders"), To: "exchange:shop", Key: "orders.eu"}},
		In:  []gateway.In{{From: "queue:invoices", To: jms.Queue("invoices")}},
	})
	if err != nil {
		log.Print(err)
		return
	}
	defer bridge.Close()
	<-node.Done()
}
