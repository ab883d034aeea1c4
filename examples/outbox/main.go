// Outbox shows a shop that takes orders while its worker is down. Both restart,
// and every order arrives. The two would usually be separate programs.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

var orders = jms.Queue("orders")

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "outbox")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	shopConfig := jms.Config{Dir: filepath.Join(dir, "shop"), Bind: "tcp://127.0.0.1:*"}
	if err := post(ctx, shopConfig, "tea", "toast", "jam"); err != nil {
		return err
	}

	// The shop starts again, and forwards its outbox whenever a home is linked.
	shop, err := jms.Open(shopConfig)
	if err != nil {
		return err
	}
	defer shop.Close()

	workerConfig := jms.Config{
		Dir:       filepath.Join(dir, "worker"),
		Peers:     shop.Endpoints(),
		Resources: jms.Resources{Queues: map[string]jms.QueueConfig{orders.Name(): {}}},
	}
	if err := work(ctx, workerConfig, 1); err != nil {
		return err
	}
	fmt.Println("worker: stopped")
	return work(ctx, workerConfig, 2)
}

// post starts the shop, takes some orders, and stops it.
func post(ctx context.Context, cfg jms.Config, items ...string) error {
	shop, err := jms.Open(cfg)
	if err != nil {
		return err
	}
	defer shop.Close()
	for _, item := range items {
		// Send would wait for the worker. Post waits only for the shop's own disk.
		if err := shop.Post(ctx, orders, codec.Text(item)); err != nil {
			return err
		}
	}
	fmt.Printf("shop: posted %d orders with the worker down, and stopped\n", len(items))
	return nil
}

// work starts the worker, handles count orders, and stops it.
func work(ctx context.Context, cfg jms.Config, count int) error {
	worker, err := jms.Open(cfg)
	if err != nil {
		return err
	}
	defer worker.Close()
	consumer, err := worker.Consume(ctx, orders, jms.ConsumerConfig{})
	if err != nil {
		return err
	}
	for range count {
		d, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		item, err := d.Text()
		if err != nil {
			return err
		}
		fmt.Println("worker:", item)
		if err := d.Ack(ctx); err != nil {
			return err
		}
	}
	return nil
}
