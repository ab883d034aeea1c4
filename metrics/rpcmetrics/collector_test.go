package rpcmetrics

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
)

func TestBothSidesCountCallsByCode(t *testing.T) {
	p := newPair(t, rpc.ServerConfig{})
	for _, code := range []rpc.Code{rpc.OK, rpc.OK, rpc.OK, rpc.NotFound, rpc.NotFound, "made up"} {
		_, err := fail.Call(t.Context(), p.client, code)
		assert.Equal(t, code == rpc.OK, err == nil)
	}
	want := series{"ok unary Fail": 3, "not_found unary Fail": 2, "unknown unary Fail": 1}
	assert.Equal(t, want, scrape(t, p.clients, "skein_rpc_client_calls_total"))
	assert.Equal(t, want, scrape(t, p.servers, "skein_rpc_server_calls_total"))
}

func TestACallThatALaterInterceptorRefusesIsCounted(t *testing.T) {
	refuse := func(context.Context, *rpc.Call, func(context.Context) error) error {
		return rpc.Errorf(rpc.PermissionDenied, "no")
	}
	p := newPair(t, rpc.ServerConfig{Interceptors: []rpc.Interceptor{refuse}})
	_, err := fail.Call(t.Context(), p.client, rpc.OK)
	require.Error(t, err)
	assert.Equal(t, series{"ok unary Fail": 0, "permission_denied unary Fail": 1}, scrape(t, p.servers, "skein_rpc_server_calls_total"))
}

func TestACallIsInFlightUntilItEndsAndIsThenTimed(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p := newPair(t, rpc.ServerConfig{})
		expect := func(metric string, want float64) {
			t.Helper()
			synctest.Wait()
			assert.InDeltaMapValues(t, series{"unary Wait": want}, scrape(t, p.clients, "skein_rpc_client_"+metric), 0.01)
			assert.InDeltaMapValues(t, series{"unary Wait": want}, scrape(t, p.servers, "skein_rpc_server_"+metric), 0.01)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		for range 2 {
			go func() { _, _ = wait.Call(ctx, p.client, struct{}{}) }()
		}
		expect("calls_in_flight", 2)
		expect("call_duration_seconds", 0)
		<-ctx.Done()
		expect("calls_in_flight", 0)
		expect("call_duration_seconds", 6)
	})
}

func TestItemsAreCountedAndRequestsAndRepliesAreNot(t *testing.T) {
	p := newPair(t, rpc.ServerConfig{})
	_, err := fail.Call(t.Context(), p.client, rpc.OK)
	require.NoError(t, err)
	for _, err := range count.Call(t.Context(), p.client, 3) {
		require.NoError(t, err)
	}
	_, err = sum.Call(t.Context(), p.client, rpc.Items(slices.Values([]int{1, 2, 3, 4})))
	require.NoError(t, err)
	for _, err := range evens.Call(t.Context(), p.client, rpc.Items(slices.Values([]int{1, 2, 3, 4, 5}))) {
		require.NoError(t, err)
	}

	fromClient := series{"server_stream Count": 0, "client_stream Sum": 4, "bidi_stream Evens": 5}
	fromServer := series{"server_stream Count": 3, "client_stream Sum": 0, "bidi_stream Evens": 2}
	assert.Equal(t, fromClient, scrape(t, p.clients, "skein_rpc_client_items_sent_total"))
	assert.Equal(t, fromClient, scrape(t, p.servers, "skein_rpc_server_items_received_total"))
	assert.Equal(t, fromServer, scrape(t, p.servers, "skein_rpc_server_items_sent_total"))
	assert.Equal(t, fromServer, scrape(t, p.clients, "skein_rpc_client_items_received_total"))
}

func TestAPanicInTheCallersLoopEndsTheCall(t *testing.T) {
	p := newPair(t, rpc.ServerConfig{})
	assert.PanicsWithValue(t, "in the loop", func() {
		for range count.Call(t.Context(), p.client, 1) {
			panic("in the loop")
		}
	})
	assert.Equal(t, series{"server_stream Count": 0}, scrape(t, p.clients, "skein_rpc_client_calls_in_flight"))
	assert.Subset(t, scrape(t, p.clients, "skein_rpc_client_calls_total"), series{"internal server_stream Count": 1})
}

func TestCollectorsShareARegistryUnlessTheyHaveOneSideAndName(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for _, c := range []*Collector{Client("a"), Client("b\xff"), Server("a"), Server("b")} {
		require.NoError(t, registry.Register(c))
		require.NoError(t, c.Intercept(t.Context(), &rpc.Call{Method: "M", Kind: rpc.KindUnary}, succeed))
	}
	n, err := testutil.GatherAndCount(registry, "skein_rpc_client_calls_total", "skein_rpc_server_calls_total")
	require.NoError(t, err)
	assert.Equal(t, 4, n)
	assert.ErrorAs(t, registry.Register(Client("a")), new(prometheus.AlreadyRegisteredError))
}

func succeed(context.Context) error { return nil }

func TestMeasuringAUnaryCallAllocatesNothing(t *testing.T) {
	c, call := Server("test"), &rpc.Call{Method: "M", Kind: rpc.KindUnary}
	assert.Zero(t, testing.AllocsPerRun(100, func() { _ = c.Intercept(t.Context(), call, succeed) }))
}

func BenchmarkIntercept(b *testing.B) {
	c, call := Server("test"), &rpc.Call{Method: "shop.Place", Kind: rpc.KindUnary}
	b.ReportAllocs()
	for b.Loop() {
		_ = c.Intercept(b.Context(), call, succeed)
	}
}
