package jmstrace

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/skeinmq/skein/codec"
)

// A carrier is a message's properties, as a propagator reads and writes them.
type carrier struct{ *codec.Message }

func (c carrier) Get(name string) string {
	value := c.Property(name)
	switch value.Type() {
	case codec.TypeMissing:
		return ""
	case codec.TypeBytes: // as some AMQP clients write their headers
		text, _ := value.AsBytes() // it is of that type
		return string(text)
	default:
		text, _ := value.AsString() // a property of any other type converts
		return text
	}
}

func (c carrier) Set(name, value string) { c.SetProperty(name, codec.StringValue(validText(value))) }

func (c carrier) Keys() (names []string) {
	for name := range c.Properties() {
		names = append(names, name)
	}
	return names
}

// inject replaces the trace that m carries with that of ctx.
func inject(ctx context.Context, propagator propagation.TextMapPropagator, m *codec.Message) {
	// A propagator writes only the fields that ctx has a value for. Without this, a
	// handler that passes its message on would send baggage that it had removed.
	for _, name := range propagator.Fields() {
		m.DeleteProperty(name)
	}
	propagator.Inject(ctx, carrier{m})
}

// creationOf returns the context of the span that sent m, which the conventions call the
// creation context. It is invalid if m carries none.
func creationOf(propagator propagation.TextMapPropagator, m *codec.Message) trace.SpanContext {
	return trace.SpanContextFromContext(propagator.Extract(context.Background(), carrier{m}))
}
