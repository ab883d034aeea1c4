package rpctrace

import (
	"context"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/propagation"

	"github.com/skeinmq/skein/pattern/rpc"
)

// A carrier is a call's metadata, as a propagator reads and writes it.
type carrier struct{ *rpc.Metadata }

func (c carrier) Keys() []string { return slices.Collect(maps.Keys(*c.Metadata)) }

// inject replaces the trace that md carries with that of ctx.
func inject(ctx context.Context, propagator propagation.TextMapPropagator, md *rpc.Metadata) {
	// A propagator writes only the fields that ctx has a value for. Without this, a
	// handler that passes its metadata on would send baggage that it had removed.
	if len(*md) > 0 {
		for _, name := range propagator.Fields() {
			delete(*md, name)
		}
	}
	propagator.Inject(ctx, carrier{md})
}
