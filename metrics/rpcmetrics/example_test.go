package rpcmetrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skeinmq/skein/metrics/rpcmetrics"
	"github.com/skeinmq/skein/pattern/rpc"
)

func ExampleCollector() {
	served, made := rpcmetrics.Server("shop"), rpcmetrics.Client("till")
	server := rpc.NewServer(rpc.ServerConfig{Interceptors: []rpc.Interceptor{served.Intercept}})
	client := rpc.NewClient(rpc.ClientConfig{Interceptors: []rpc.Interceptor{made.Intercept}})
	registry := prometheus.NewRegistry()
	registry.MustRegister(served, rpcmetrics.Socket("shop", server), made, rpcmetrics.Socket("till", client))
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}) // serve it at /metrics

	price := rpc.Method[string, int]{Name: "shop.Price"}
	price.Handle(server, func(context.Context, string) (int, error) { return 250, nil })
	endpoint, err := server.Bind("inproc://*")
	if err == nil {
		err = client.Connect(endpoint)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	defer client.Close()
	if _, err := price.Call(context.Background(), client, "tea"); err != nil {
		fmt.Println(err)
	}

	page := httptest.NewRecorder()
	handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.Contains(line, "_calls_total{") || strings.Contains(line, "_peers{") {
			fmt.Print(line)
		}
	}
	// Output:
	// skein_rpc_client_calls_total{code="ok",kind="unary",method="shop.Price",socket="till"} 1
	// skein_rpc_server_calls_total{code="ok",kind="unary",method="shop.Price",socket="shop"} 1
	// skein_socket_peers{socket="shop"} 1
	// skein_socket_peers{socket="till"} 1
}
