package manual

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/skeinmq/skein/metrics/rpcmetrics"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/tracing/rpctrace"
)

func TestMonitoringCalls(t *testing.T) {
	var logged strings.Builder
	logger, registry, spans := slog.New(slog.NewTextHandler(&logged, nil)), prometheus.NewRegistry(), tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	defer otel.SetTracerProvider(noop.NewTracerProvider())
	defer otel.SetTextMapPropagator(propagation.NewCompositeTextMapPropagator())

	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{}))

	calls := rpcmetrics.Server("shop")
	server := rpc.NewServer(rpc.ServerConfig{Interceptors: []rpc.Interceptor{
		rpctrace.Server(rpctrace.Config{}),
		calls.Intercept,
		rpc.Log(logger),
	}})
	registry.MustRegister(calls, rpcmetrics.Socket("shop", server))
	defer server.Close()

	place := rpc.Method[string, int]{Name: "shop.Place"}
	place.Handle(server, func(context.Context, string) (int, error) { return 250, nil })
	endpoint, err := server.Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)
	client := rpc.NewClient(rpc.ClientConfig{Interceptors: []rpc.Interceptor{rpctrace.Client(rpctrace.Config{})}})
	defer client.Close()
	require.NoError(t, client.Connect(endpoint))
	_, err = place.Call(soon(t), client, "tea")
	require.NoError(t, err)
	require.NoError(t, server.Shutdown(soon(t)))

	assert.Regexp(t, `level=INFO msg="call ended" method=shop.Place code=ok took=\S+ peer=127.0.0.1:\d+\n`, logged.String())
	series, err := testutil.GatherAndCount(registry, "skein_rpc_server_calls_total", "skein_socket_peers")
	require.NoError(t, err)
	assert.Equal(t, 2, series)
	ended := spans.Ended()
	require.Len(t, ended, 2)
	assert.Equal(t, ended[1].SpanContext().SpanID(), ended[0].Parent().SpanID())
}
