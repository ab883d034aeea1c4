// Pubsub publishes prices under topics, to a subscriber that wants only some.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	pub := pattern.NewPub(socket.Config{})
	defer pub.Close()
	addr, err := pub.Bind("tcp://127.0.0.1:*")
	if err != nil {
		return err
	}

	sub := pattern.NewSub(socket.Config{})
	defer sub.Close()
	if err := sub.Subscribe("prices.eu."); err != nil { // a prefix of the first frame
		return err
	}
	if err := sub.Connect(addr); err != nil {
		return err
	}

	// A publisher keeps nothing for subscribers that have yet to arrive.
	if err := pub.WaitSubscriber(ctx, "prices.eu.gold"); err != nil {
		return err
	}
	for _, quote := range []struct{ topic, price string }{
		{"prices.eu.gold", "2210.50"},
		{"prices.us.gold", "2398.10"},
		{"prices.eu.silver", "26.35"},
	} {
		if err := pub.Send(ctx, []byte(quote.topic), []byte(quote.price)); err != nil {
			return err
		}
	}

	for range 2 {
		msg, err := sub.Recv(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("%s %s\n", msg.Frames[0], msg.Frames[1])
	}
	return nil
}
