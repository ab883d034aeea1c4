package manual

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/discovery"
	"github.com/skeinmq/skein/pattern/rpc"
)

// The types of the samples of calls.
type (
	Order   struct{ Item string }
	Receipt struct {
		Item  string
		Cents int
	}
	Stock struct{ Left int }
)

var Place = rpc.Method[Order, Receipt]{Name: "shop.Place"}

// clientOf binds server, and returns a client of it. Both last for the test.
func clientOf(t *testing.T, server *rpc.Server) *rpc.Client {
	client := rpc.NewClient(rpc.ClientConfig{})
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	addr, err := server.Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)
	require.NoError(t, client.Connect(addr))
	return client
}

func shop(t *testing.T) (context.Context, *rpc.Server, *rpc.Client) {
	server := rpc.NewServer(rpc.ServerConfig{})
	return soon(t), server, clientOf(t, server)
}

func TestAFirstCall(t *testing.T) {
	var Place = rpc.Method[Order, Receipt]{Name: "shop.Place"}

	server := rpc.NewServer(rpc.ServerConfig{})
	defer server.Close()
	Place.Handle(server, func(ctx context.Context, o Order) (Receipt, error) {
		require.NoError(t, ctx.Err())
		return Receipt{Item: o.Item, Cents: 250}, nil
	})
	addr, err := server.Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)

	client := rpc.NewClient(rpc.ClientConfig{})
	defer client.Close()
	err = client.Connect(addr)
	require.NoError(t, err)
	require.NoError(t, client.WaitPeers(soon(t), 1))

	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	receipt, err := Place.Call(ctx, client, Order{Item: "tea"})
	require.NoError(t, err)
	assert.Equal(t, Receipt{"tea", 250}, receipt)
}

func TestAnErrorWithADetail(t *testing.T) {
	ctx, server, client := shop(t)
	var OutOfStock = rpc.Detail[Stock]{Name: "shop.OutOfStock"}

	Place.Handle(server, func(ctx context.Context, o Order) (Receipt, error) {
		assert.NoError(t, ctx.Err())
		err := rpc.Errorf(rpc.FailedPrecondition, "not enough %s", o.Item)
		return Receipt{}, OutOfStock.Attach(err, Stock{Left: 2})
	})

	said := ""
	_, err := Place.Call(ctx, client, Order{Item: "tea"})
	if stock, ok := OutOfStock.From(err); ok {
		fmt.Println(rpc.CodeOf(err), stock.Left)
		said = fmt.Sprintln(rpc.CodeOf(err), stock.Left)
	}
	assert.Equal(t, "failed_precondition 2\n", said)
}

func TestStreams(t *testing.T) {
	ctx, server, client := shop(t)
	prices, seen := map[string][]int{"tea": {250, 260}}, []int{}
	var Watch = rpc.ServerStream[string, int]{Name: "shop.Watch"}

	Watch.Handle(server, func(ctx context.Context, item string, send func(int) error) error {
		assert.NoError(t, ctx.Err())
		for _, cents := range prices[item] {
			if err := send(cents); err != nil {
				return err
			}
		}
		return nil
	})
	require.NoError(t, func() error {
		for cents, err := range Watch.Call(ctx, client, "tea") {
			if err != nil {
				return err
			}
			fmt.Println(cents)
			seen = append(seen, cents)
		}
		return nil
	}())
	assert.Equal(t, prices["tea"], seen)

	var Total = rpc.ClientStream[int, int]{Name: "shop.Total"}

	Total.Handle(server, func(ctx context.Context, items iter.Seq2[int, error]) (int, error) {
		assert.NoError(t, ctx.Err())
		total := 0
		for cents, err := range items {
			if err != nil {
				return 0, err
			}
			total += cents
		}
		return total, nil
	})

	total, err := Total.Call(ctx, client, rpc.Items(slices.Values([]int{250, 300})))
	require.NoError(t, err)
	assert.Equal(t, 550, total)
}

func TestBothSidesSendItems(t *testing.T) {
	ctx, server, client := shop(t)
	var Chat = rpc.BidiStream[string, string]{Name: "shop.Chat"}

	Chat.Handle(server, func(ctx context.Context, items iter.Seq2[string, error], send func(string) error) error {
		assert.NoError(t, ctx.Err())
		for line, err := range items {
			if err != nil {
				return err
			}
			if err := send("you said " + line); err != nil {
				return err
			}
		}
		return nil
	})

	var answers []string
	for answer, err := range Chat.Call(ctx, client, rpc.Items(slices.Values([]string{"tea", "toast"}))) {
		require.NoError(t, err)
		answers = append(answers, answer)
	}
	assert.Equal(t, []string{"you said tea", "you said toast"}, answers)
}

func TestASourceThatWaits(t *testing.T) {
	ctx, server, client := shop(t)
	typed, seen := make(chan string, 1), ""
	typed <- "hello"
	var Chat = rpc.BidiStream[string, string]{Name: "shop.Chat"}
	Chat.Handle(server, func(_ context.Context, items iter.Seq2[string, error], send func(string) error) error {
		for line := range items {
			return send(line + " to you")
		}
		return nil
	})

	source := func(ctx context.Context, send func(string) error) error {
		for {
			select {
			case line, ok := <-typed:
				if !ok {
					return nil // no more items
				}
				if err := send(line); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	require.NoError(t, func() error {
		for answer, err := range Chat.Call(ctx, client, source) {
			if err != nil {
				return err
			}
			fmt.Println(answer)
			seen += answer
		}
		return nil
	}())
	assert.Equal(t, "hello to you", seen)
}

func TestMetadata(t *testing.T) {
	ctx, server, client := shop(t)
	order := Order{Item: "tea"}
	place := func(o Order, user string) (Receipt, error) { return Receipt{Item: o.Item + user}, ctx.Err() }

	Place.Handle(server, func(ctx context.Context, o Order) (Receipt, error) {
		call := rpc.CallOf(ctx)
		call.ReplyMetadata.Set("tenant", call.Metadata.Get("tenant"))
		return place(o, call.Peer.User)
	})

	var sent, got rpc.Metadata
	sent.Set("tenant", "acme")
	receipt, err := Place.Call(ctx, client, order, rpc.WithMetadata(sent), rpc.ReplyMetadata(&got))
	require.NoError(t, err)
	assert.Equal(t, []string{"tea", "acme"}, []string{receipt.Item, got.Get("tenant")})
}

func TestAnInterceptorAndACodec(t *testing.T) {
	token, logger := "sesame", slog.New(slog.DiscardHandler)
	auth := func(ctx context.Context, call *rpc.Call, next func(context.Context) error) error {
		if call.Metadata.Get("token") != token {
			return rpc.Errorf(rpc.Unauthenticated, "%s needs a token", call.Method)
		}
		return next(ctx)
	}
	server := rpc.NewServer(rpc.ServerConfig{Interceptors: []rpc.Interceptor{rpc.Log(logger), auth}})

	var JSON = &rpc.Codec{Name: "json", Marshal: json.Marshal, Unmarshal: json.Unmarshal}
	var Place = rpc.Method[Order, Receipt]{Name: "shop.Place", Codec: JSON}

	Place.Handle(server, func(_ context.Context, o Order) (Receipt, error) { return Receipt{Item: o.Item}, nil })
	client := clientOf(t, server)
	_, err := Place.Call(soon(t), client, Order{})
	assert.Equal(t, rpc.Unauthenticated, rpc.CodeOf(err))
	var md rpc.Metadata
	md.Set("token", token)
	receipt, err := Place.Call(soon(t), client, Order{Item: "tea"}, rpc.WithMetadata(md))
	require.NoError(t, err)
	assert.Equal(t, "tea", receipt.Item)
}

func TestAServiceIsFoundByNameAndShutsDown(t *testing.T) {
	var Price = rpc.Method[string, int]{Name: "shop.Price", Idempotent: true}
	server, client := rpc.NewServer(rpc.ServerConfig{}), rpc.NewClient(rpc.ClientConfig{})
	defer client.Close()
	Price.Handle(server, func(context.Context, string) (int, error) { return 250, nil })
	interrupted, interrupt := patient(t)
	func(ctx context.Context) {
		defer interrupt()
		addr, err := server.Bind("tcp://127.0.0.1:*")
		require.NoError(t, err)
		group, err := discovery.Join(discovery.Config{Bind: "127.0.0.1:*"})
		require.NoError(t, err)
		defer group.Close()

		err = group.Offer("shop", addr)
		require.NoError(t, err)
		go group.Follow(ctx, "shop", client)
		cents, err := Price.Call(ctx, client, "tea")
		require.NoError(t, err)
		assert.Equal(t, 250, cents)
	}(interrupted)

	<-interrupted.Done()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	err := server.Shutdown(ctx)
	assert.NoError(t, err)
}
