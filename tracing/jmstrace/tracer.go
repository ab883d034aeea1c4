package jmstrace

import (
	"cmp"
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

// Config sets up a Tracer. The zero value of each field is its default.
type Config struct {
	// TracerProvider makes the spans. The default is the global one.
	TracerProvider trace.TracerProvider
	// Propagator writes and reads the properties that carry a trace. The default is
	// the global one, which carries nothing until [otel.SetTextMapPropagator] is called.
	Propagator propagation.TextMapPropagator

	_ [0]func() // not comparable, so that it can gain any field
}

const scope = "github.com/skeinmq/skein/tracing/jmstrace"

func (c Config) tracer() trace.Tracer {
	return cmp.Or(c.TracerProvider, otel.GetTracerProvider()).Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL))
}

func (c Config) propagator() propagation.TextMapPropagator {
	return cmp.Or(c.Propagator, otel.GetTextMapPropagator())
}

// Extract returns ctx with the span that sent m, and with m's baggage. Use it for work on a
// message from Receive, or on one message of a batch. The context of a handler of Listen
// already has both.
func (c Config) Extract(ctx context.Context, m *codec.Message) context.Context {
	return c.propagator().Extract(ctx, carrier{m})
}

// New returns a Tracer for [jms.Config].
//
// A send's span is a child of the span in the caller's context, and a handler's span is
// a child of the send's. A message that is passed on stays in the trace that it has,
// whatever the caller's context. The span of a batch links to each of its messages.
func New(cfg Config) jms.Tracer {
	return tracer{cfg.tracer(), cfg.propagator()}.start
}

type tracer struct {
	spans      trace.Tracer
	propagator propagation.TextMapPropagator
}

func (t tracer) start(ctx context.Context, op jms.Operation) (context.Context, func(jms.Outcome)) {
	role, caller := roleOf(op.Name), trace.SpanContextFromContext(ctx)
	links := t.links(&op)
	if m := t.parent(&op, role, caller); m != nil {
		ctx = t.propagator.Extract(ctx, carrier{m})
		if caller.IsValid() && !caller.Equal(trace.SpanContextFromContext(ctx)) {
			links = append(links, trace.Link{SpanContext: caller})
		}
	}
	// A sampler sees only the attributes and links that the span starts with.
	ctx, span := t.spans.Start(ctx, spanName(&op), trace.WithSpanKind(role.kind), trace.WithTimestamp(op.Start),
		trace.WithAttributes(attributesOf(&op, role)...), trace.WithLinks(links...))
	if role == sending {
		inject(ctx, t.propagator, op.Messages[0])
	}
	return ctx, func(outcome jms.Outcome) {
		setOutcome(span, outcome)
		span.End()
	}
}

// parent returns the message whose context op's span starts from, or nil for the caller's.
func (t tracer) parent(op *jms.Operation, role role, caller trace.SpanContext) *codec.Message {
	if len(op.Messages) != 1 {
		return nil
	}
	m := op.Messages[0]
	if role == processing {
		return m
	}
	creation := creationOf(t.propagator, m)
	if !creation.IsValid() && op.Request != nil { // a reply belongs with its request
		m, creation = op.Request, creationOf(t.propagator, op.Request)
	}
	passedOn := (role == sending || role == requesting) && creation.IsValid() && creation.TraceID() != caller.TraceID()
	if passedOn || !caller.IsValid() {
		return m
	}
	return nil
}

// links returns a link to the span that sent each of op's messages.
func (t tracer) links(op *jms.Operation) (links []trace.Link) {
	for _, m := range op.Messages {
		if creation := creationOf(t.propagator, m); creation.IsValid() {
			link := trace.Link{SpanContext: creation}
			if len(op.Messages) > 1 {
				link.Attributes = appendMessage(nil, m)
			}
			links = append(links, link)
		}
	}
	return links
}
