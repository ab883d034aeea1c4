package rpctrace

import (
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/skeinmq/skein/pattern/rpc"
)

var system = semconv.RPCSystemNameKey.String("skein")

var errPanicked = rpc.Errorf(rpc.Internal, "a panic ended the call")

// inSpan runs next in a new span for call.
func inSpan(ctx context.Context, tracer trace.Tracer, side trace.SpanKind, call *rpc.Call, next func(context.Context) error) error {
	method := validText(call.Method)
	// A sampler sees only the attributes that the span starts with.
	ctx, span := tracer.Start(ctx, method, trace.WithSpanKind(side), trace.WithAttributes(system, semconv.RPCMethod(method)))
	defer span.End()
	if !span.IsRecording() {
		return next(ctx)
	}

	var err error = errPanicked // unless next returns
	defer func() {
		setPeer(span, side, call.Peer) // a client knows its server only now
		setOutcome(span, side, err)
	}()
	err = next(ctx)
	return err
}

func setOutcome(span trace.Span, side trace.SpanKind, err error) {
	code := rpc.CodeOf(err)
	span.SetAttributes(semconv.RPCStatusCode(string(code)))
	if isError(side, code) {
		span.SetAttributes(semconv.ErrorTypeKey.String(string(code)))
		span.SetStatus(codes.Error, validText(messageOf(err)))
	}
}

// isError follows the conventions for gRPC, since the codes have gRPC's meanings.
func isError(side trace.SpanKind, code rpc.Code) bool {
	switch code {
	case rpc.OK:
		return false
	case rpc.Unknown, rpc.DeadlineExceeded, rpc.Unimplemented, rpc.Internal, rpc.Unavailable, rpc.DataLoss:
		return true
	}
	return side == trace.SpanKindClient
}

// messageOf leaves out the method and the code, which the span has as attributes.
func messageOf(err error) string {
	if e, ok := errors.AsType[*rpc.Error](err); ok && e != nil {
		return e.Message
	}
	return err.Error()
}

// validText returns text as valid UTF-8. A single invalid string would keep an exporter
// from encoding its whole batch as protobuf.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
