package rpc_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

// A diary is what some interceptors have seen.
type diary struct {
	mu    sync.Mutex
	lines []string
}

func (d *diary) note(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, fmt.Sprintf(format, args...))
}

func (d *diary) take() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	lines := d.lines
	d.lines = nil
	return lines
}

func (d *diary) calls(name string) rpc.Interceptor {
	return func(ctx context.Context, call *rpc.Call, next func(context.Context) error) error {
		d.note("%s %s %s", name, call.Method, call.Kind)
		err := next(ctx)
		d.note("%s %s %t", name, rpc.CodeOf(err), call.Peer != nil)
		return err
	}
}

func (d *diary) values(ctx context.Context, call *rpc.Call, next func(context.Context) error) error {
	call.OnSend(func(v any) error { d.note("sent %v", v); return nil })
	call.OnReceive(func(v any) error { d.note("received %v", v); return nil })
	return next(ctx)
}

func TestInterceptorsSeeEveryKindOfCallOnBothSides(t *testing.T) {
	var atServer, atClient diary
	s := serve(t, rpc.ServerConfig{Interceptors: []rpc.Interceptor{atServer.calls("outer"), nil, atServer.calls("inner"), atServer.values}})
	c := dial(t, rpc.ClientConfig{Interceptors: []rpc.Interceptor{atClient.calls("outer"), atClient.calls("inner"), atClient.values}}, s)
	expect := func(err error, call string, client, server []string) {
		t.Helper()
		require.NoError(t, err)
		before, after := []string{"outer " + call, "inner " + call}, []string{"inner ok true", "outer ok true"}
		assert.Equal(t, slices.Concat(before, client, after), atClient.take())
		assert.Equal(t, slices.Concat(before, server, after), atServer.take())
	}
	ctx := patient(t)
	expect(errorOnly(echo.Call(ctx, c, "a")), "test.Echo unary", []string{"sent a", "received a"}, []string{"received a", "sent a"})
	expect(errorOnly(collect(count.Call(ctx, c, 2))), "test.Count server_stream",
		[]string{"sent 2", "received 0", "received 1"}, []string{"received 2", "sent 0", "sent 1"})
	expect(errorOnly(sum.Call(ctx, c, rpc.Items(below(2)))), "test.Sum client_stream",
		[]string{"sent 0", "sent 1", "received 1"}, []string{"received 0", "received 1", "sent 1"})
	expect(errorOnly(collect(relay.Call(ctx, c, rpc.Items(slices.Values([][]byte{{7}}))))), "test.Relay bidi_stream",
		[]string{"sent [7]", "received [7]"}, []string{"received [7]", "sent [7]"})
}

func TestAServersInterceptorCanRefuseACallOrAValue(t *testing.T) {
	type userKey struct{}
	guard := func(ctx context.Context, call *rpc.Call, next func(context.Context) error) error {
		if call.Metadata.Get("token") == "" {
			return rpc.Errorf(rpc.Unauthenticated, "no token")
		}
		call.OnReceive(func(v any) error {
			if v == 3 {
				return rpc.Errorf(rpc.OutOfRange, "not three")
			}
			return nil
		})
		return next(context.WithValue(ctx, userKey{}, 42))
	}
	s := serve(t, rpc.ServerConfig{Interceptors: []rpc.Interceptor{guard}})
	whoAreYou.Handle(s.Server, func(ctx context.Context, _ struct{}) (int, error) { return ctx.Value(userKey{}).(int), nil })
	stranger := dial(t, rpc.ClientConfig{}, s)
	assertFailure(t, errorOnly(echo.Call(patient(t), stranger, "")), rpc.Unauthenticated, "no token", true)
	assertFailure(t, errorOnly(sum.Call(patient(t), stranger, rpc.Items(below(-1)))), rpc.Unauthenticated, "no token", true)

	c := dial(t, rpc.ClientConfig{Interceptors: []rpc.Interceptor{func(ctx context.Context, call *rpc.Call, next func(context.Context) error) error {
		call.Metadata.Set("token", "t")
		return next(ctx)
	}}}, s)
	assert.Equal(t, 42, who(t, c))
	assertFailure(t, errorOnly(collect(count.Call(patient(t), c, 3))), rpc.OutOfRange, "not three", true)
	assertFailure(t, errorOnly(sum.Call(patient(t), c, rpc.Items(below(-1)))), rpc.OutOfRange, "not three", false)
}

func TestLogGivesALineForEachCallAndKeepsAPeersTextOnIt(t *testing.T) {
	var log bytes.Buffer
	s := serve(t, rpc.ServerConfig{})
	whoAreYou.Handle(s.Server, func(context.Context, struct{}) (int, error) { return 0, rpc.Errorf(rpc.Internal, "a\nlevel=INFO") })
	c := dial(t, rpc.ClientConfig{Interceptors: []rpc.Interceptor{rpc.Log(slog.New(slog.NewTextHandler(&log, nil)))}}, s)
	mustEcho(t, c)
	_, err := whoAreYou.Call(patient(t), c, struct{}{})
	require.Error(t, err)
	assert.Regexp(t, `^time=\S+ level=INFO msg="call ended" method=test.Echo code=ok took=\S+ peer=inproc://\S+\n`+
		`time=\S+ level=ERROR msg="call ended" method=test.Who code=internal .* cause=.*\n$`, log.String())
}

func TestAServersInterceptorsSeeTheCodeThatTheCallerGets(t *testing.T) {
	var seen diary
	_, other := pair(t)
	asksAnother := func(ctx context.Context, call *rpc.Call, next func(context.Context) error) error {
		if call.Method == sleep.Name {
			return errorOnly(whoAreYou.Call(ctx, other, struct{}{}))
		}
		return next(ctx)
	}
	s := serve(t, rpc.ServerConfig{Interceptors: []rpc.Interceptor{seen.calls("outer"), asksAnother}})
	c, bad := dial(t, rpc.ClientConfig{Socket: socket.Config{MaxMessageSize: 1000}}, s), rpc.Method[bool, any]{Name: "bad"}
	bad.Handle(s.Server, func(_ context.Context, large bool) (any, error) {
		if large {
			return make([]byte, 1000), nil
		}
		return func() {}, nil
	})
	expect := func(err error, call string, code rpc.Code) {
		t.Helper()
		assert.Equal(t, code, rpc.CodeOf(err))
		assert.Equal(t, []string{"outer " + call, fmt.Sprintf("outer %s true", code)}, seen.take())
	}
	ctx := patient(t)
	expect(errorOnly(sleep.Call(ctx, c, 0)), "test.Sleep unary", rpc.Unknown)
	expect(errorOnly(bad.Call(ctx, c, false)), "bad unary", rpc.Internal)
	expect(errorOnly(bad.Call(ctx, c, true)), "bad unary", rpc.ResourceExhausted)
	badError := rpc.Method[bool, int]{Name: "badError"}
	badError.Handle(s.Server, func(_ context.Context, large bool) (int, error) {
		if large {
			return 0, rpc.Errorf(rpc.NotFound, "%2000s", "")
		}
		return 0, &rpc.Error{Code: rpc.NotFound, Details: map[string]any{"f": func() {}}}
	})
	expect(errorOnly(badError.Call(ctx, c, false)), "badError unary", rpc.Internal)
	expect(errorOnly(badError.Call(ctx, c, true)), "badError unary", rpc.ResourceExhausted)
	badCodec := rpc.Method[int, int]{Name: "badCodec", Codec: &rpc.Codec{Name: "json", Marshal: jsonCodec.Marshal, Unmarshal: func([]byte, any) error { panic("codec") }}}
	badCodec.Handle(s.Server, func(context.Context, int) (int, error) { return 0, nil })
	expect(errorOnly(badCodec.Call(ctx, c, 0)), "badCodec unary", rpc.Internal)
	expect(errorOnly(whoAreYou.Call(ctx, c, struct{}{})), "rpc.Unknown unary", rpc.Unimplemented)
	expect(errorOnly(rpc.Method[int, int]{Name: count.Name}.Call(ctx, c, 0)), "test.Count server_stream", rpc.Unimplemented)
}

func TestAServersInterceptorCanAddMetadataAfterTheHandler(t *testing.T) {
	s := serve(t, rpc.ServerConfig{Interceptors: []rpc.Interceptor{func(ctx context.Context, call *rpc.Call, next func(context.Context) error) error {
		defer call.ReplyMetadata.Set("took", "1ms")
		return next(ctx)
	}}})
	var md rpc.Metadata
	got, err := echo.Call(patient(t), dial(t, rpc.ClientConfig{}, s), "a", rpc.ReplyMetadata(&md))
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "1ms"}, []string{got, md.Get("took")})
}
