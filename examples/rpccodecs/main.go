// Rpccodecs has one server with two methods, whose values travel as JSON and as
// protobuf instead of msgpack.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/skeinmq/skein/pattern/rpc"
)

var jsonCodec = &rpc.Codec{Name: "json", Marshal: json.Marshal, Unmarshal: json.Unmarshal}

// protoCodec is for methods whose types are both pointers to protobuf messages.
var protoCodec = &rpc.Codec{
	Name:      "protobuf",
	Marshal:   func(v any) ([]byte, error) { return proto.Marshal(v.(proto.Message)) },
	Unmarshal: func(data []byte, v any) error { return proto.Unmarshal(data, v.(proto.Message)) },
}

var (
	price = rpc.Method[order, quote]{Name: "shop.Price", Codec: jsonCodec}
	// Messages that protoc generates work as these well-known ones do.
	brewTime = rpc.Method[*wrapperspb.StringValue, *durationpb.Duration]{Name: "shop.BrewTime", Codec: protoCodec}
)

type order struct {
	Item  string `json:"item"`
	Count int    `json:"count"`
}

type quote struct {
	Cents int `json:"cents"`
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()

	server := rpc.NewServer(rpc.ServerConfig{})
	defer server.Close()
	price.Handle(server, func(_ context.Context, o order) (quote, error) {
		return quote{Cents: 250 * o.Count}, nil
	})
	brewTime.Handle(server, func(_ context.Context, item *wrapperspb.StringValue) (*durationpb.Duration, error) {
		if item.GetValue() != "tea" {
			return nil, rpc.Errorf(rpc.NotFound, "we have no %s", item.GetValue())
		}
		return durationpb.New(3 * time.Minute), nil
	})
	endpoint, err := server.Bind("tcp://127.0.0.1:*")
	if err != nil {
		return err
	}

	client := rpc.NewClient(rpc.ClientConfig{})
	defer client.Close()
	if err := client.Connect(endpoint); err != nil {
		return err
	}

	q, err := price.Call(ctx, client, order{Item: "tea", Count: 2})
	if err != nil {
		return err
	}
	fmt.Println("json: 2 teas cost", q.Cents, "cents")

	wait, err := brewTime.Call(ctx, client, wrapperspb.String("tea"))
	if err != nil {
		return err
	}
	fmt.Println("protobuf: tea brews for", wait.AsDuration())
	return nil
}
