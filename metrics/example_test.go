package metrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/metrics"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func ExampleNode() {
	node, err := jms.Open(jms.Config{Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"orders": {}}}})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Node(node))
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}) // serve it at /metrics

	if err := node.Send(context.Background(), jms.Queue("orders"), codec.Text("two teas")); err != nil {
		fmt.Println(err)
	}
	for line := range strings.Lines(get(handler)) {
		if strings.HasPrefix(line, "skein_queue_messages") && strings.Contains(line, "orders") {
			fmt.Print(strings.Replace(line, node.ID(), "ID", 1))
		}
	}
	// Output: skein_queue_messages{node="ID",queue="orders"} 1
}

func ExampleSocket() {
	pub := pattern.NewPub(socket.Config{})
	defer pub.Close()
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Socket("prices", pub))

	if err := pub.Send(context.Background(), []byte("nobody listens")); err != nil {
		fmt.Println(err)
	}
	for line := range strings.Lines(get(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))) {
		if strings.HasPrefix(line, "skein_socket_dropped_total") && !strings.HasSuffix(line, " 0\n") {
			fmt.Print(line)
		}
	}
	// Output: skein_socket_dropped_total{direction="out",reason="no_peer",socket="prices"} 1
}

func ExampleReadyz() {
	node, err := jms.Open(jms.Config{})
	if err != nil {
		log.Fatal(err)
	}
	healthz, readyz := metrics.Healthz(node), metrics.Readyz(node) // serve them at /healthz and /readyz
	fmt.Print(get(healthz), get(readyz))
	if err := node.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Print(get(readyz))
	// Output:
	// ok
	// ok
	// the node is closed
}

func get(handler http.Handler) string {
	page := httptest.NewRecorder()
	handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return page.Body.String()
}
