package rpctrace

import (
	"context"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/skeinmq/skein/pattern/rpc"
)

// A probe makes one call of the method "test.Probe", and returns its handler's context.
type probe func(t *testing.T, ctx context.Context, p *pair, options ...rpc.Option) context.Context

var probes = map[rpc.Kind]probe{
	rpc.KindUnary: func(t *testing.T, ctx context.Context, p *pair, options ...rpc.Option) context.Context {
		m, seen := rpc.Method[int, int]{Name: "test.Probe"}, make(chan context.Context, 1)
		m.Handle(p.server, func(ctx context.Context, _ int) (int, error) { seen <- ctx; return 0, nil })
		_, err := m.Call(ctx, p.client, 0, options...)
		require.NoError(t, err)
		return <-seen
	},
	rpc.KindServerStream: func(t *testing.T, ctx context.Context, p *pair, options ...rpc.Option) context.Context {
		m, seen := rpc.ServerStream[int, int]{Name: "test.Probe"}, make(chan context.Context, 1)
		m.Handle(p.server, func(ctx context.Context, _ int, send func(int) error) error { seen <- ctx; return send(0) })
		for _, err := range m.Call(ctx, p.client, 0, options...) {
			require.NoError(t, err)
		}
		return <-seen
	},
	rpc.KindClientStream: func(t *testing.T, ctx context.Context, p *pair, options ...rpc.Option) context.Context {
		m, seen := rpc.ClientStream[int, int]{Name: "test.Probe"}, make(chan context.Context, 1)
		m.Handle(p.server, func(ctx context.Context, _ iter.Seq2[int, error]) (int, error) { seen <- ctx; return 0, nil })
		_, err := m.Call(ctx, p.client, rpc.Items(slices.Values([]int{0})), options...)
		require.NoError(t, err)
		return <-seen
	},
	rpc.KindBidiStream: func(t *testing.T, ctx context.Context, p *pair, options ...rpc.Option) context.Context {
		m, seen := rpc.BidiStream[int, int]{Name: "test.Probe"}, make(chan context.Context, 1)
		m.Handle(p.server, func(ctx context.Context, _ iter.Seq2[int, error], send func(int) error) error {
			seen <- ctx
			return send(0)
		})
		for _, err := range m.Call(ctx, p.client, rpc.Items(slices.Values([]int{0})), options...) {
			require.NoError(t, err)
		}
		return <-seen
	},
}

func TestATraceAndItsBaggageReachTheHandlerOfEachKind(t *testing.T) {
	bag, err := baggage.Parse("tenant=caf%C3%A9")
	require.NoError(t, err)
	for kind, probe := range probes {
		t.Run(string(kind), func(t *testing.T) {
			p := connected(t)
			ctx, root := p.provider.Tracer("test").Start(baggage.ContextWithBaggage(t.Context(), bag), "root")
			defer root.End()
			handler := probe(t, ctx, p)

			client, server := p.span(t, trace.SpanKindClient), p.span(t, trace.SpanKindServer)
			assert.Equal(t, root.SpanContext(), client.Parent())
			assert.Equal(t, client.SpanContext().WithRemote(true), server.Parent())
			assert.Equal(t, server.SpanContext(), trace.SpanContextFromContext(handler))
			assert.Equal(t, "café", baggage.FromContext(handler).Member("tenant").Value())
			for _, span := range []sdktrace.ReadOnlySpan{client, server} {
				assert.Equal(t, "test.Probe", span.Name())
				assert.Equal(t, "https://opentelemetry.io/schemas/1.45.0", span.InstrumentationScope().SchemaURL)
				assert.Subset(t, attributesOf(span), attributes{"rpc.system.name": "skein", "rpc.method": "test.Probe", "rpc.status_code": "ok"})
			}
		})
	}
}

func TestATraceThatIsNotSampledIsStillCarried(t *testing.T) {
	p := connected(t, sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.NeverSample())))
	ctx, root := p.provider.Tracer("test").Start(t.Context(), "root")
	defer root.End()
	handler := probes[rpc.KindUnary](t, ctx, p)
	assert.Equal(t, root.SpanContext().TraceID(), trace.SpanContextFromContext(handler).TraceID())
	assert.Empty(t, p.recorder.Started())
}

func TestOnlyTheContextSetsThePropagatorsMetadata(t *testing.T) {
	p := connected(t)
	var md rpc.Metadata
	md.Set("baggage", "removed=1")
	md.Set("locale", "fr")
	handler := probes[rpc.KindUnary](t, t.Context(), p, rpc.WithMetadata(md))
	assert.ElementsMatch(t, []string{"locale", "traceparent"}, carrier{&rpc.CallOf(handler).Metadata}.Keys())
	assert.Equal(t, "removed=1", md.Get("baggage"), "the caller's map is its own")
}

func TestACallerWithABadTraceStartsANewOne(t *testing.T) {
	p := newPair(t)
	p.client = rpc.NewClient(rpc.ClientConfig{})
	defer p.client.Close()
	p.connect(t)
	var md rpc.Metadata
	md.Set("traceparent", "nonsense")
	probes[rpc.KindUnary](t, t.Context(), p, rpc.WithMetadata(md))
	assert.False(t, p.span(t, trace.SpanKindServer).Parent().IsValid())
}

func TestTheZeroConfigUsesTheGlobalProviderAndPropagator(t *testing.T) {
	p := newPair(t)
	otel.SetTracerProvider(p.provider)
	otel.SetTextMapPropagator(w3c)
	defer otel.SetTracerProvider(noop.NewTracerProvider())
	defer otel.SetTextMapPropagator(propagation.NewCompositeTextMapPropagator())
	p.open(t, Config{})
	p.connect(t)
	probes[rpc.KindUnary](t, t.Context(), p)
	assert.Equal(t, p.span(t, trace.SpanKindClient).SpanContext().SpanID(), p.span(t, trace.SpanKindServer).Parent().SpanID())
}
