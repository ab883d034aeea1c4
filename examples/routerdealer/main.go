// Routerdealer has two clients send without waiting for replies, and a server
// that answers each by its identity.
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
	router := pattern.NewRouter(socket.Config{})
	defer router.Close()
	addr, err := router.Bind("tcp://127.0.0.1:*")
	if err != nil {
		return err
	}
	go serve(ctx, router) //nolint:errcheck // it ends when router is closed

	if err := order(ctx, addr, "ada", "tea", "toast"); err != nil {
		return err
	}
	return order(ctx, addr, "grace", "coffee")
}

// serve answers orders. A ROUTER gives the sender's identity as the first
// frame, and sends to the peer that the first frame names.
func serve(ctx context.Context, router *pattern.Router) error {
	for {
		msg, err := router.Recv(ctx)
		if err != nil {
			return err
		}
		client, item := msg.Frames[0], msg.Frames[1]
		if err := router.Send(ctx, client, fmt.Appendf(nil, "%s for %s", item, client)); err != nil {
			return err
		}
	}
}

// order sends all its items before it reads a reply, which a REQ could not.
func order(ctx context.Context, addr, name string, items ...string) error {
	dealer := pattern.NewDealer(socket.Config{Identity: name})
	defer dealer.Close()
	if err := dealer.Connect(addr); err != nil {
		return err
	}
	for _, item := range items {
		if err := dealer.Send(ctx, []byte(item)); err != nil {
			return err
		}
	}
	for range items {
		reply, err := dealer.Recv(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("%s\n", reply.Frames[0])
	}
	return nil
}
