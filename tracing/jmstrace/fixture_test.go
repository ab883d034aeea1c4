package jmstrace

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	w3c = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})

	orders, invoices, deadLetters = jms.Queue("orders"), jms.Queue("invoices"), jms.Queue("dead-letters")
)

var within = testenv.Within

func soon(t *testing.T) context.Context { return within(t, time.Minute) }

// A recording has the spans of some nodes.
type recording struct {
	*tracetest.SpanRecorder
	cfg Config
}

func record(options ...sdktrace.TracerProviderOption) *recording {
	recorder := tracetest.NewSpanRecorder()
	return &recording{recorder, Config{TracerProvider: sdktrace.NewTracerProvider(append(options, sdktrace.WithSpanProcessor(recorder))...), Propagator: w3c}}
}

// node returns a home of orders and invoices whose spans are recorded.
func (r *recording) node(t *testing.T) *jms.Node { return openHome(t, jms.Config{Tracer: New(r.cfg)}) }

func openHome(t *testing.T, cfg jms.Config) *jms.Node {
	cfg.Resources.Queues = map[string]jms.QueueConfig{"orders": {MaxDeliveries: 2}, "invoices": {}}
	return open(t, cfg)
}

func open(t *testing.T, cfg jms.Config) *jms.Node {
	n, err := jms.Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	return n
}

// caller returns a context with a span in a new trace, and with baggage.
func (r *recording) caller(t *testing.T) (context.Context, trace.SpanContext) {
	bag, err := baggage.Parse("tenant=acme")
	require.NoError(t, err)
	ctx, span := r.cfg.TracerProvider.Tracer("test").Start(baggage.ContextWithBaggage(soon(t), bag), "caller")
	return ctx, span.SpanContext()
}

func tenantOf(ctx context.Context) string { return baggage.FromContext(ctx).Member("tenant").Value() }

func (r *recording) named(name string) (spans []sdktrace.ReadOnlySpan) {
	for _, span := range r.Ended() {
		if span.Name() == name {
			spans = append(spans, span)
		}
	}
	return spans
}

// span returns the one span of a name that has ended.
func (r *recording) span(t *testing.T, name string) sdktrace.ReadOnlySpan {
	t.Helper()
	spans := r.named(name)
	require.Len(t, spans, 1, name)
	return spans[0]
}

func consume(t *testing.T, n interface {
	Consume(context.Context, jms.Destination, jms.ConsumerConfig) (*jms.Consumer, error)
}, from jms.Destination) *jms.Consumer {
	c, err := n.Consume(soon(t), from, jms.ConsumerConfig{})
	require.NoError(t, err)
	return c
}

func receive(t *testing.T, n *jms.Node, from jms.Destination) *jms.Delivery {
	t.Helper()
	d, err := consume(t, n, from).Receive(soon(t))
	require.NoError(t, err)
	return d
}

// handleOne listens for one message, and returns its handler's context.
func handleOne(t *testing.T, n *jms.Node, from jms.Destination, handle func(context.Context, *jms.Delivery) error) (handled context.Context) {
	t.Helper()
	c := consume(t, n, from)
	defer c.Close()
	ctx, stop := context.WithCancel(soon(t))
	defer stop()
	_ = c.Listen(ctx, func(ctx context.Context, d *jms.Delivery) error {
		defer stop()
		handled = ctx
		if handle != nil {
			require.NoError(t, handle(ctx, d))
		}
		return nil
	})
	require.NotNil(t, handled, "no message came")
	return handled
}

func linksOf(span sdktrace.ReadOnlySpan) (ids []trace.SpanID) {
	for _, link := range span.Links() {
		ids = append(ids, link.SpanContext.SpanID())
	}
	return ids
}

func idOf(span sdktrace.ReadOnlySpan) trace.SpanID { return span.SpanContext().SpanID() }

type attributes map[string]any

func attributesOfSpan(span sdktrace.ReadOnlySpan) attributes {
	all := attributes{}
	for _, a := range span.Attributes() {
		all[string(a.Key)] = a.Value.AsInterface()
	}
	return all
}
