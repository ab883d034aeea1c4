package rpctrace

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/pattern/rpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var w3c = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})

// fail ends with the code that it is given.
var fail = rpc.Method[rpc.Code, struct{}]{Name: "test.Fail"}

// A pair is a client and a server whose spans go to one recorder.
type pair struct {
	client   *rpc.Client
	server   *rpc.Server
	provider *sdktrace.TracerProvider
	recorder *tracetest.SpanRecorder
}

// newPair returns a pair that is not connected yet.
func newPair(t *testing.T, options ...sdktrace.TracerProviderOption) *pair {
	p := &pair{recorder: tracetest.NewSpanRecorder()}
	p.provider = sdktrace.NewTracerProvider(append(options, sdktrace.WithSpanProcessor(p.recorder))...)
	p.open(t, Config{TracerProvider: p.provider, Propagator: w3c})
	return p
}

func (p *pair) open(t *testing.T, cfg Config) {
	client := rpc.NewClient(rpc.ClientConfig{Interceptors: []rpc.Interceptor{Client(cfg)}})
	server := rpc.NewServer(rpc.ServerConfig{Interceptors: []rpc.Interceptor{Server(cfg)}})
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	fail.Handle(server, func(_ context.Context, code rpc.Code) (none struct{}, err error) {
		if code != rpc.OK {
			err = rpc.Errorf(code, "as asked")
		}
		return none, err
	})
	p.client, p.server = client, server
}

func connected(t *testing.T, options ...sdktrace.TracerProviderOption) *pair {
	p := newPair(t, options...)
	p.connect(t)
	return p
}

func (p *pair) connect(t *testing.T) {
	endpoint, err := p.server.Bind("inproc://*")
	require.NoError(t, err)
	require.NoError(t, p.client.Connect(endpoint))
}

// span returns the one span of a kind that has ended.
func (p *pair) span(t *testing.T, kind trace.SpanKind) sdktrace.ReadOnlySpan {
	t.Helper()
	var found []sdktrace.ReadOnlySpan
	for _, span := range p.recorder.Ended() {
		if span.SpanKind() == kind {
			found = append(found, span)
		}
	}
	require.Len(t, found, 1)
	return found[0]
}

type attributes map[string]any

func attributesOf(span sdktrace.ReadOnlySpan) attributes {
	all := attributes{}
	for _, a := range span.Attributes() {
		all[string(a.Key)] = a.Value.AsInterface()
	}
	return all
}
