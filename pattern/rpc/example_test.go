package rpc_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/pattern/rpc"
)

// connect returns a client of server, and a function that closes both.
func connect(server *rpc.Server) (*rpc.Client, func()) {
	addr, err := server.Bind("tcp://127.0.0.1:*")
	if err != nil {
		log.Fatal(err)
	}
	client := rpc.NewClient(rpc.ClientConfig{})
	if err := client.Connect(addr); err != nil {
		log.Fatal(err)
	}
	return client, func() { _, _ = client.Close(), server.Close() }
}

func Example() {
	greet := rpc.Method[string, string]{Name: "hello.Greet"}

	server := rpc.NewServer(rpc.ServerConfig{})
	greet.Handle(server, func(_ context.Context, name string) (string, error) { return "hello, " + name, nil })
	addr, err := server.Bind("tcp://127.0.0.1:*")
	if err != nil {
		log.Fatal(err)
	}

	client := rpc.NewClient(rpc.ClientConfig{})
	if err := client.Connect(addr); err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	defer client.Close()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	fmt.Println(greet.Call(ctx, client, "world"))
	// Output: hello, world <nil>
}

func ExampleMethod_CallAll() {
	load := rpc.Method[struct{}, float64]{Name: "host.Load"}
	server := rpc.NewServer(rpc.ServerConfig{})
	load.Handle(server, func(context.Context, struct{}) (float64, error) { return 0.5, nil })
	client, done := connect(server)
	defer done()

	answers, err := load.CallAll(context.Background(), client, struct{}{})
	fmt.Println(len(answers), answers[0].Value, answers[0].Err, err)
	// Output: 1 0.5 <nil> <nil>
}

func ExampleServerStream() {
	words := rpc.ServerStream[string, string]{Name: "text.Words"}
	server := rpc.NewServer(rpc.ServerConfig{})
	words.Handle(server, func(_ context.Context, text string, send func(string) error) error {
		for word := range strings.FieldsSeq(text) {
			if err := send(word); err != nil {
				return err
			}
		}
		return nil
	})
	client, done := connect(server)
	defer done()

	for word, err := range words.Call(context.Background(), client, "two teas") {
		fmt.Println(word, err)
	}
	// Output:
	// two <nil>
	// teas <nil>
}

func ExampleClientStream() {
	longest := rpc.ClientStream[string, int]{Name: "text.Longest"}
	server := rpc.NewServer(rpc.ServerConfig{})
	longest.Handle(server, func(_ context.Context, words iter.Seq2[string, error]) (n int, _ error) {
		for word, err := range words {
			if err != nil {
				return 0, err
			}
			n = max(n, len(word))
		}
		return n, nil
	})
	client, done := connect(server)
	defer done()

	fmt.Println(longest.Call(context.Background(), client, rpc.Items(slices.Values([]string{"two", "teas"}))))
	// Output: 4 <nil>
}

// A conversation: each item that the caller sends depends on the last answer.
func ExampleBidiStream() {
	double := rpc.BidiStream[int, int]{Name: "math.Double"}
	server := rpc.NewServer(rpc.ServerConfig{})
	double.Handle(server, func(_ context.Context, numbers iter.Seq2[int, error], send func(int) error) error {
		for n, err := range numbers {
			if err != nil {
				return err
			}
			if err := send(2 * n); err != nil {
				return err
			}
		}
		return nil
	})
	client, done := connect(server)
	defer done()

	next, stopped := make(chan int), make(chan struct{})
	numbers := func(ctx context.Context, send func(int) error) error {
		defer close(stopped)
		for n := 1; ; {
			if err := send(n); err != nil {
				return err
			}
			select {
			case n = <-next:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	for n, err := range double.Call(context.Background(), client, numbers) {
		if err != nil || n > 100 {
			fmt.Println(n, err)
			break
		}
		select {
		case next <- n:
		case <-stopped: // the call has ended, and the loop is about to get its error
		}
	}
	// Output: 128 <nil>
}

func ExampleDetail() {
	take := rpc.Method[int, struct{}]{Name: "stock.Take"}
	inStock := rpc.Detail[int]{Name: "stock.Left"}
	server := rpc.NewServer(rpc.ServerConfig{})
	take.Handle(server, func(_ context.Context, n int) (struct{}, error) {
		return struct{}{}, inStock.Attach(rpc.Errorf(rpc.FailedPrecondition, "%d is too many", n), 2)
	})
	client, done := connect(server)
	defer done()

	_, err := take.Call(context.Background(), client, 5)
	fmt.Println(err)
	fmt.Println(inStock.From(err))
	// Output:
	// stock.Take: failed_precondition: 5 is too many
	// 2 true
}

func ExampleInterceptor() {
	needsToken := func(ctx context.Context, call *rpc.Call, next func(context.Context) error) error {
		if call.Metadata.Get("token") != "sesame" {
			return rpc.Errorf(rpc.Unauthenticated, "give a token")
		}
		return next(ctx)
	}
	client, done := connect(rpc.NewServer(rpc.ServerConfig{Interceptors: []rpc.Interceptor{needsToken}, ListMethods: true}))
	defer done()

	_, err := rpc.Methods.Call(context.Background(), client, struct{}{})
	fmt.Println(rpc.CodeOf(err), errors.Is(err, rpc.ErrNotHandled))
	var md rpc.Metadata
	md.Set("token", "sesame")
	fmt.Println(rpc.Methods.Call(context.Background(), client, struct{}{}, rpc.WithMetadata(md)))
	// Output:
	// unauthenticated true
	// [{rpc.Methods unary true msgpack}] <nil>
}

func ExampleCodec() {
	asJSON := &rpc.Codec{Name: "json", Marshal: json.Marshal, Unmarshal: json.Unmarshal}
	length := rpc.Method[[]string, int]{Name: "list.Length", Codec: asJSON}
	server := rpc.NewServer(rpc.ServerConfig{})
	length.Handle(server, func(_ context.Context, list []string) (int, error) { return len(list), nil })
	client, done := connect(server)
	defer done()

	fmt.Println(length.Call(context.Background(), client, []string{"a", "b"}))
	// Output: 2 <nil>
}

// Options change one call. This one sends metadata, which the handler finds in its Call.
func ExampleOption() {
	greet := rpc.Method[struct{}, string]{Name: "hello.Greet"}
	server := rpc.NewServer(rpc.ServerConfig{})
	greet.Handle(server, func(ctx context.Context, _ struct{}) (string, error) {
		call := rpc.CallOf(ctx)
		return fmt.Sprintf("a %s call for %s", call.Kind, call.Metadata.Get("tenant")), nil
	})
	client, closeBoth := connect(server)
	defer closeBoth()

	var md rpc.Metadata
	md.Set("tenant", "acme")
	fmt.Println(greet.Call(context.Background(), client, struct{}{}, rpc.WithMetadata(md), rpc.Key("acme")))
	// Output: a unary call for acme <nil>
}

func ExampleMethodInfo() {
	server := rpc.NewServer(rpc.ServerConfig{ListMethods: true})
	client, closeBoth := connect(server)
	defer closeBoth()

	methods, err := rpc.Methods.Call(context.Background(), client, struct{}{})
	if err != nil {
		fmt.Println(err)
	}
	for _, m := range methods {
		fmt.Println(m.Name, m.Kind, m.Codec)
	}
	// Output: rpc.Methods unary msgpack
}
