// Rpc spreads typed calls over three servers, with no balancer between them.
// One server dies in the middle of a call, and the call goes to another.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

type order struct {
	Item  string `msgpack:"item"`
	Count int    `msgpack:"count"`
}

type quote struct {
	Cents  int    `msgpack:"cents"`
	Server string `msgpack:"server"`
}

var servers = []string{"east", "north", "west"}

// outage makes the next server that gets a call die without answering.
var outage atomic.Bool

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second) // the handlers see it too
	defer cancel()

	client := pattern.NewReq(socket.Config{})
	defer client.Close()
	for _, name := range servers {
		rep := pattern.NewRep(socket.Config{})
		defer rep.Close()
		addr, err := rep.Bind("tcp://127.0.0.1:*")
		if err != nil {
			return err
		}
		go rep.Serve(ctx, pattern.Handle(server{name, rep}.price)) //nolint:errcheck // it ends when rep is closed
		if err := client.Connect(addr); err != nil {
			return err
		}
	}
	if err := client.WaitPeers(ctx, len(servers)); err != nil {
		return err
	}

	// Asking a price twice does no harm, so a call whose server dies may be
	// repeated. Without Idempotent it would fail with socket.ErrPeerLost.
	prices := client.Idempotent()
	if err := shop(ctx, prices); err != nil {
		return err
	}
	outage.Store(true)
	if err := shop(ctx, prices); err != nil {
		return err
	}

	_, err := pattern.Call[quote](ctx, prices, order{Item: "soup", Count: 1})
	if refusal, ok := errors.AsType[*pattern.RemoteError](err); ok {
		fmt.Println("refused:", refusal.Text)
		return nil
	}
	return err
}

func shop(ctx context.Context, prices *pattern.Req) error {
	const calls = 6
	total, answered := 0, map[string]bool{}
	for i := range calls {
		q, err := pattern.Call[quote](ctx, prices, order{Item: "tea", Count: i + 1})
		if err != nil {
			return err
		}
		total += q.Cents
		answered[q.Server] = true
	}
	fmt.Printf("%d quotes for %d cents, from %d servers\n", calls, total, len(answered))
	return nil
}

type server struct {
	name string
	rep  *pattern.Rep
}

func (s server) price(_ context.Context, o order) (quote, error) {
	if outage.Swap(false) {
		fmt.Println("a server dies in the middle of a call")
		return quote{}, s.rep.Close()
	}
	if o.Item != "tea" {
		return quote{}, fmt.Errorf("we have no %s", o.Item)
	}
	return quote{Cents: 250 * o.Count, Server: s.name}, nil
}
