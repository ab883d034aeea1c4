package rpc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

type stock struct {
	Item string
	Left int
}

var outOfStock = rpc.Detail[stock]{Name: "test.OutOfStock"}

func TestAHandlersErrorReachesTheCallerWithItsCode(t *testing.T) {
	s, c := pair(t)
	downstream := errorOnly(rpc.Method[int, int]{Name: "nope"}.Call(patient(t), c, 1))
	late := errorOnly(sleep.Call(within(t, 0), c, 1))
	for i, want := range []struct {
		err  error
		code rpc.Code
		text string
	}{
		{fmt.Errorf("secret: %w", rpc.Errorf(rpc.NotFound, "no %s", "tea")), rpc.NotFound, "m0: not_found: no tea"},
		{errors.New("plain \xff"), rpc.Unknown, "plain \uFFFD"},
		{errors.New(""), rpc.Unknown, "unknown"},
		{errors.New("\x1b[2J\nforged"), rpc.Unknown, `\x1b[2J\nforged`},
		{&rpc.Error{Code: rpc.OK, Message: "odd"}, rpc.Unknown, "odd"},
		{&rpc.Error{Code: "mine", Message: "odd"}, rpc.Unknown, "odd"},
		{(*rpc.Error)(nil), rpc.Internal, "nil *rpc.Error"},
		{fmt.Errorf("query: %w", context.DeadlineExceeded), rpc.DeadlineExceeded, "query"},
		{context.Canceled, rpc.Canceled, "canceled"},
		{fmt.Errorf("paid, and not shipped: %w", downstream), rpc.Unknown, "paid, and not shipped: nope: unimplemented"},
		{late, rpc.DeadlineExceeded, "test.Sleep"},
		{rpc.Errorf(rpc.Unavailable, "passed on: %w", downstream), rpc.Unavailable, "passed on"},
		{&rpc.Error{Code: rpc.NotFound, Details: map[string]any{"f": func() {}}}, rpc.Internal, "bad reply"},
	} {
		method := rpc.Method[struct{}, int]{Name: fmt.Sprint("m", i)}
		method.Handle(s.Server, func(context.Context, struct{}) (int, error) { return 1, want.err })
		got, err := method.Call(patient(t), c, struct{}{})
		assert.Zero(t, got)
		assertFailure(t, err, want.code, want.text, false)
		assert.NotContains(t, err.Error(), "secret")
		assert.Equal(t, want.code == rpc.DeadlineExceeded, errors.Is(err, context.DeadlineExceeded))
		assert.Equal(t, want.code == rpc.Canceled, errors.Is(err, context.Canceled))
	}
}

func TestDetailsKeepTheirType(t *testing.T) {
	s, c := pair(t)
	retryAfter := rpc.Detail[int]{Name: "retry"}
	shared := rpc.Errorf(rpc.FailedPrecondition, "sold out")
	whoAreYou.Handle(s.Server, func(context.Context, struct{}) (int, error) {
		return 0, retryAfter.Attach(outOfStock.Attach(shared, stock{"tea", 2}), 30)
	})
	_, err := whoAreYou.Call(patient(t), c, struct{}{})
	left, ok := outOfStock.From(fmt.Errorf("wrapped: %w", err))
	assert.True(t, ok)
	assert.Equal(t, stock{"tea", 2}, left)
	seconds, _ := retryAfter.From(err)
	assert.Equal(t, 30, seconds)

	_, ok = rpc.Detail[string]{Name: "retry"}.From(err)
	assert.False(t, ok, "of another type")
	_, ok = outOfStock.From(shared)
	assert.False(t, ok, "Attach changes a copy")
}

func TestAHandlerThatCannotReplyIsCountedAndItsCallerTold(t *testing.T) {
	var log bytes.Buffer
	s := serve(t, rpc.ServerConfig{Socket: socket.Config{MaxMessageSize: 2000, Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))}})
	c := dial(t, rpc.ClientConfig{Socket: socket.Config{MaxMessageSize: 1000}}, s)
	method := rpc.Method[string, any]{Name: "break"}
	method.Handle(s.Server, func(_ context.Context, how string) (any, error) {
		switch how {
		case "panic":
			panic("secret")
		case "exit":
			runtime.Goexit()
		case "large for the caller":
			return make([]byte, 1500), nil
		case "large error":
			return nil, errors.New(string(make([]byte, 1500)))
		}
		return func() {}, nil
	})
	for how, code := range map[string]rpc.Code{
		"panic": rpc.Internal, "exit": rpc.Internal, "no msgpack": rpc.Internal,
		"large for the caller": rpc.ResourceExhausted, "large error": rpc.ResourceExhausted,
	} {
		_, err := method.Call(patient(t), c, how)
		assertFailure(t, err, code, "break", false)
		assert.NotContains(t, err.Error(), "secret")
		mustEcho(t, c)
	}
	require.NoError(t, s.Close())
	assert.EqualValues(t, 5, s.Stats().HandlerFailures)
	assert.Contains(t, log.String(), "panic: secret")
}

func TestANilErrorPointerIsAnErrorLikeAnyOther(t *testing.T) {
	var e *rpc.Error
	assert.Equal(t, rpc.Unknown, rpc.CodeOf(e))
	assert.EqualError(t, e, "a nil *rpc.Error")
}

func TestAClientWithNoEndpointSaysSo(t *testing.T) {
	c := dial(t, rpc.ClientConfig{})
	assertFailure(t, errorOnly(echo.Call(patient(t), c, "", rpc.FailFast())), rpc.Unavailable, "call Connect or Bind", true)
}
