package rpctrace_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/tracing/rpctrace"
)

func ExampleConfig() {
	recorder := tracetest.NewSpanRecorder() // a program would have an exporter
	cfg := rpctrace.Config{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)),
		Propagator:     propagation.TraceContext{},
	}
	server := rpc.NewServer(rpc.ServerConfig{Interceptors: []rpc.Interceptor{rpctrace.Server(cfg)}})
	client := rpc.NewClient(rpc.ClientConfig{Interceptors: []rpc.Interceptor{rpctrace.Client(cfg)}})

	price := rpc.Method[string, int]{Name: "shop.Price"}
	price.Handle(server, func(_ context.Context, item string) (int, error) {
		return 0, rpc.Errorf(rpc.NotFound, "we have no %s", item)
	})
	endpoint, err := server.Bind("inproc://*")
	if err == nil {
		err = client.Connect(endpoint)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	defer client.Close()
	_, err = price.Call(context.Background(), client, "soup")
	fmt.Println(err)

	for _, span := range recorder.Ended() {
		fmt.Printf("%s %s: status %s, remote parent %t\n", span.SpanKind(), span.Name(), span.Status().Code, span.Parent().IsRemote())
	}
	// Output:
	// shop.Price: not_found: we have no soup
	// server shop.Price: status Unset, remote parent true
	// client shop.Price: status Error, remote parent false
}
