package rpctrace

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
)

func TestEveryFailureIsAClientsErrorAndOnlySomeAreAServers(t *testing.T) {
	servers := []rpc.Code{rpc.Unknown, rpc.DeadlineExceeded, rpc.Unimplemented, rpc.Internal, rpc.Unavailable, rpc.DataLoss}
	others := []rpc.Code{
		rpc.OK, rpc.Canceled, rpc.InvalidArgument, rpc.NotFound, rpc.AlreadyExists, rpc.PermissionDenied,
		rpc.ResourceExhausted, rpc.FailedPrecondition, rpc.Aborted, rpc.OutOfRange, rpc.Unauthenticated,
	}
	for _, code := range slices.Concat(servers, others) {
		t.Run(string(code), func(t *testing.T) {
			p := connected(t)
			_, err := fail.Call(t.Context(), p.client, code)
			require.Equal(t, code, rpc.CodeOf(err))
			for side, failed := range map[trace.SpanKind]bool{trace.SpanKindClient: code != rpc.OK, trace.SpanKindServer: slices.Contains(servers, code)} {
				span := p.span(t, side)
				assert.Equal(t, string(code), attributesOf(span)["rpc.status_code"], side)
				if failed {
					assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: "as asked"}, span.Status(), side)
					assert.Equal(t, string(code), attributesOf(span)["error.type"], side)
				} else {
					assert.Zero(t, span.Status(), side)
					assert.NotContains(t, attributesOf(span), "error.type", side)
				}
			}
		})
	}
}

// watch sends one item, and waits until its caller has gone.
func watch(p *pair) rpc.ServerStream[int, int] {
	m := rpc.ServerStream[int, int]{Name: "test.Watch"}
	m.Handle(p.server, func(ctx context.Context, n int, send func(int) error) error {
		if err := send(n); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	})
	return m
}

func TestAStreamsSpansLastUntilItEnds(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p := connected(t)
		for _, err := range watch(p).Call(t.Context(), p.client, 0) {
			require.NoError(t, err)
			synctest.Wait()
			assert.Len(t, p.recorder.Started(), 2)
			assert.Empty(t, p.recorder.Ended())
			break
		}
		synctest.Wait()
		assert.Equal(t, "canceled", attributesOf(p.span(t, trace.SpanKindClient))["rpc.status_code"])
		assert.Equal(t, "canceled", attributesOf(p.span(t, trace.SpanKindServer))["rpc.status_code"])
	})
}

func TestAPanicInTheCallersLoopEndsTheSpanAsAnError(t *testing.T) {
	p := connected(t)
	assert.PanicsWithValue(t, "in the loop", func() {
		for range watch(p).Call(t.Context(), p.client, 0) {
			panic("in the loop")
		}
	})
	assert.Equal(t, "internal", attributesOf(p.span(t, trace.SpanKindClient))["error.type"])
}

func TestASpansTextIsValidUTF8(t *testing.T) {
	p := connected(t)
	_, err := rpc.Method[int, int]{Name: "a\xff"}.Call(t.Context(), p.client, 0)
	require.Error(t, err)
	assert.Equal(t, "a\uFFFD", p.span(t, trace.SpanKindClient).Name())

	m := rpc.Method[int, int]{Name: "test.BadText"}
	m.Handle(p.server, func(context.Context, int) (int, error) { return 0, rpc.Errorf(rpc.Internal, "b\xff") })
	_, err = m.Call(t.Context(), p.client, 0)
	require.Error(t, err)
	assert.Equal(t, "b\uFFFD", p.span(t, trace.SpanKindServer).Status().Description)
}
