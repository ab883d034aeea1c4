// Rpc spreads typed calls over two servers, with no balancer between them. It shows
// an error with a typed detail, a stream, a log of calls, and a server that shuts
// down without failing a call.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/skeinmq/skein/pattern/rpc"
)

// Both sides share these, usually through a package of their own.
var (
	place      = rpc.Method[order, receipt]{Name: "shop.Place"}
	track      = rpc.ServerStream[receipt, string]{Name: "shop.Track"}
	outOfStock = rpc.Detail[stock]{Name: "shop.OutOfStock"}
)

type order struct {
	Item  string `msgpack:"item"`
	Count int    `msgpack:"count"`
}

type receipt struct {
	Cents int `msgpack:"cents"`
}

type stock struct {
	Left int `msgpack:"left"`
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second) // the handlers see it too
	defer cancel()

	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	client := rpc.NewClient(rpc.ClientConfig{Interceptors: []rpc.Interceptor{rpc.Log(logger)}})
	defer client.Close()
	servers := []*rpc.Server{newShop(), newShop()}
	for _, server := range servers {
		defer server.Close()
		endpoint, err := server.Bind("tcp://127.0.0.1:*")
		if err != nil {
			return err
		}
		if err := client.Connect(endpoint); err != nil {
			return err
		}
	}
	if err := client.WaitPeers(ctx, len(servers)); err != nil {
		return err
	}

	paid, err := place.Call(ctx, client, order{Item: "tea", Count: 2})
	if err != nil {
		return err
	}
	fmt.Println("2 teas:", paid.Cents, "cents")

	_, err = place.Call(ctx, client, order{Item: "tea", Count: 50})
	s, ok := outOfStock.From(err)
	if !ok {
		return err
	}
	fmt.Printf("50 teas: %s, with %d left\n", rpc.CodeOf(err), s.Left)

	// Shutdown finishes the server's calls, and later ones go to the other server.
	if err := servers[0].Shutdown(ctx); err != nil {
		return err
	}
	fmt.Println("one server has shut down")

	for step, err := range track.Call(ctx, client, paid) {
		if err != nil {
			return err
		}
		fmt.Println("the order is", step)
	}
	return nil
}

func newShop() *rpc.Server {
	server := rpc.NewServer(rpc.ServerConfig{})
	place.Handle(server, func(_ context.Context, o order) (receipt, error) {
		const left = 10
		if o.Count > left {
			return receipt{}, outOfStock.Attach(rpc.Errorf(rpc.FailedPrecondition, "not enough %s", o.Item), stock{Left: left})
		}
		return receipt{Cents: 250 * o.Count}, nil
	})
	track.Handle(server, func(_ context.Context, _ receipt, send func(string) error) error {
		for _, step := range []string{"packed", "shipped", "delivered"} {
			if err := send(step); err != nil {
				return err
			}
		}
		return nil
	})
	return server
}
