package amqp_test

import (
	"context"
	"fmt"
	"log"
	"os"

	amqp091 "github.com/rabbitmq/amqp091-go"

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

// A program that was written for RabbitMQ publishes, and the service receives in Go.
func ExampleListener() {
	node, err := jms.Open(jms.Config{Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"orders": {}}}})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	listener, err := amqp.Listen(node, amqp.Config{Bind: []string{"amqp://127.0.0.1:*"}})
	if err != nil {
		log.Print(err)
		return
	}
	defer listener.Close()

	client, _ := amqp091.Dial(listener.Endpoints()[0])
	defer client.Close()
	channel, _ := client.Channel()
	_ = channel.Publish("", "orders", false, false, amqp091.Publishing{ContentType: "text/plain", Body: []byte("two teas")})

	consumer, _ := node.Consume(context.Background(), jms.Queue("orders"), jms.ConsumerConfig{})
	order, _ := consumer.Receive(context.Background())
	fmt.Println(order.Text())
	fmt.Println("clients:", listener.Stats().Connections)
	// Output:
	// two teas <nil>
	// clients: 1
}
