package rpc_test

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func TestCallsAndStreamsWorkOverEveryTransportAndMechanism(t *testing.T) {
	secure := testenv.NewCertificate(t).TLS
	serverKey, clientKey := security.GenerateKey(), security.GenerateKey()
	user := rpc.Method[struct{}, string]{Name: "user"}

	for name, c := range map[string]struct {
		server, client socket.Config
		user           string
	}{
		"NULL": {},
		"PLAIN": {
			socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"ann": "sesame"})},
			socket.Config{Security: security.PlainClient{User: "ann", Password: "sesame"}}, "ann",
		},
		"CURVE": {
			socket.Config{Security: security.CurveServer{Secret: serverKey}, Authorize: security.AllowKeys(clientKey.Public())},
			socket.Config{Security: security.CurveClient{Server: serverKey.Public(), Secret: clientKey}}, clientKey.Public().String(),
		},
	} {
		c.server.TLS, c.client.TLS = secure, secure
		for _, endpoint := range []string{anyTCP, anyInproc, "ipc://*", "tls://127.0.0.1:*", "ws://127.0.0.1:*/a", "wss://127.0.0.1:*"} {
			scheme, _, _ := strings.Cut(endpoint, ":")
			t.Run(name+"/"+scheme, func(t *testing.T) {
				s := serveAt(t, endpoint, rpc.ServerConfig{Socket: c.server})
				user.Handle(s.Server, func(ctx context.Context, _ struct{}) (string, error) { return rpc.CallOf(ctx).Peer.User, nil })
				client := dial(t, rpc.ClientConfig{Socket: c.client}, s)
				got, err := user.Call(patient(t), client, struct{}{})
				require.NoError(t, err)
				assert.Equal(t, c.user, got)

				items := [][]byte{[]byte("small"), bytes.Repeat([]byte("large"), 200_000), []byte("last")}
				back, err := collect(relay.Call(patient(t), client, rpc.Items(slices.Values(items))))
				require.NoError(t, err)
				assert.True(t, slices.EqualFunc(items, back, bytes.Equal))
				assert.NoError(t, s.Shutdown(patient(t)))
			})
		}
	}
}

func TestAServerCanDialItsClient(t *testing.T) {
	s, c := keep(t, rpc.NewServer(rpc.ServerConfig{})), keep(t, rpc.NewClient(rpc.ClientConfig{}))
	handleAll(s)
	addr, err := c.Bind(anyTCP)
	require.NoError(t, err)
	require.NoError(t, s.Connect(addr))
	mustEcho(t, c)
}

func TestConcurrentCallsEachGetTheirOwnReply(t *testing.T) {
	c := dial(t, rpc.ClientConfig{}, serveAt(t, anyTCP, rpc.ServerConfig{}))
	ctx := patient(t)
	var calling sync.WaitGroup
	for g := range 32 {
		calling.Go(func() {
			for i := range 200 {
				text := strings.Repeat(strconv.Itoa(g*1000+i), 1+i*i*i%1009*(i%50/49)*50)
				got, err := echo.Call(ctx, c, text)
				if !assert.NoError(t, err) || !assert.Equal(t, text, got) {
					return
				}
			}
		})
	}
	calling.Wait()
}

var jsonCodec = &rpc.Codec{Name: "json", Marshal: json.Marshal, Unmarshal: json.Unmarshal}

func TestACallThatCannotRunFailsAtOnceAndSaysWhy(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s, c := pair(t)
		rpc.Method[int, int]{Name: "json", Codec: jsonCodec}.Handle(s.Server, func(_ context.Context, n int) (int, error) { return n, nil })
		ctx, start := patient(t), time.Now()
		for _, bad := range []struct {
			err  error
			code rpc.Code
			text string
		}{
			{errorOnly(rpc.Method[int, int]{Name: "nope"}.Call(ctx, c, 1)), rpc.Unimplemented, `no method "nope"`},
			{errorOnly(rpc.Method[int, int]{}.Call(ctx, c, 1)), rpc.InvalidArgument, "needs a Name"},
			{errorOnly(rpc.Method[int, int]{Name: "json", Codec: &rpc.Codec{}}.Call(ctx, c, 1)), rpc.InvalidArgument, "a Codec needs"},
			{errorOnly(rpc.Method[int, int]{Name: echo.Name}.Call(ctx, c, 1)), rpc.InvalidArgument, "bad request"},
			{errorOnly(rpc.Method[func(), int]{Name: echo.Name}.Call(ctx, c, nil)), rpc.InvalidArgument, "func"},
			{errorOnly(rpc.Method[int, int]{Name: count.Name}.Call(ctx, c, 1)), rpc.Unimplemented, `of the kind "server_stream"`},
			{errorOnly(collect(rpc.ServerStream[string, int]{Name: echo.Name}.Call(ctx, c, ""))), rpc.Unimplemented, `of the kind "unary"`},
			{errorOnly(rpc.ClientStream[int, int]{Name: "nope"}.Call(ctx, c, rpc.Items(below(-1)))), rpc.Unimplemented, "no method"},
			{errorOnly(collect(rpc.BidiStream[int, int]{Name: "nope"}.Call(ctx, c, rpc.Items(below(-1))))), rpc.Unimplemented, "no method"},
			{errorOnly(rpc.Method[int, int]{Name: "json"}.Call(ctx, c, 1)), rpc.InvalidArgument, `codec is "json", and the request's is "msgpack"`},
			{errorOnly(rpc.Method[string, string]{Name: echo.Name, Codec: jsonCodec}.Call(ctx, c, "")), rpc.InvalidArgument, `codec is "msgpack"`},
			{errorOnly(echo.Call(ctx, c, "", rpc.WithMetadata(rpc.Metadata{"rpc.kind": codec.IntValue(1)}))), rpc.InvalidArgument, "belongs to the protocol"},
			{errorOnly(rpc.Methods.Call(ctx, c, struct{}{})), rpc.Unimplemented, "no method"},
		} {
			assertFailure(t, bad.err, bad.code, bad.text, true)
		}
		assertFailure(t, errorOnly(rpc.Method[string, int]{Name: echo.Name}.Call(ctx, c, "")), rpc.Internal, "bad reply", false)
		assert.Zero(t, time.Since(start))
	})
}

func TestAMethodsCodecIsGivenPointers(t *testing.T) {
	type point struct{ X, Y int }
	strict := &rpc.Codec{
		Name:      "point",
		Marshal:   func(v any) ([]byte, error) { return json.Marshal(v.(*point)) },
		Unmarshal: func(data []byte, v any) error { return json.Unmarshal(data, v.(*point)) },
	}
	flip := rpc.ServerStream[point, *point]{Name: "flip", Codec: strict}
	s, c := pair(t)
	flip.Handle(s.Server, func(_ context.Context, p point, send func(*point) error) error { return send(&point{p.Y, p.X}) })
	got, err := collect(flip.Call(patient(t), c, point{1, 2}))
	require.NoError(t, err)
	assert.Equal(t, []*point{{2, 1}}, got)
}

func TestMetadataGoesBothWaysAlsoWithAnError(t *testing.T) {
	s, c := pair(t)
	method := rpc.Method[bool, struct{}]{Name: "md"}
	method.Handle(s.Server, func(ctx context.Context, fail bool) (struct{}, error) {
		call := rpc.CallOf(ctx)
		call.ReplyMetadata = call.Metadata
		call.ReplyMetadata.Set("seen", call.Metadata.Get("n"))
		if fail {
			return struct{}{}, rpc.Errorf(rpc.NotFound, "no")
		}
		return struct{}{}, nil
	})
	for _, fail := range []bool{false, true} {
		var got rpc.Metadata
		sent := rpc.Metadata{"n": codec.IntValue(7)}
		_, err := method.Call(patient(t), c, fail, rpc.WithMetadata(sent), rpc.WithMetadata(rpc.Metadata{"b": codec.BytesValue([]byte{0xff})}), rpc.ReplyMetadata(&got))
		assert.Equal(t, fail, err != nil)
		assert.Equal(t, rpc.Metadata{"n": codec.IntValue(7), "b": codec.BytesValue([]byte{0xff}), "seen": codec.StringValue("7")}, got)
		assert.Len(t, sent, 1)
	}
}

func TestAServerListsItsMethodsIfItAllowsThat(t *testing.T) {
	s := keep(t, rpc.NewServer(rpc.ServerConfig{ListMethods: true}))
	rpc.ServerStream[int, int]{Name: "a", Idempotent: true, Codec: jsonCodec}.Handle(s, func(context.Context, int, func(int) error) error { return nil })
	addr, err := s.Bind(anyInproc)
	require.NoError(t, err)
	got, err := rpc.Methods.Call(patient(t), dial(t, rpc.ClientConfig{}, server{s, addr}), struct{}{})
	require.NoError(t, err)
	assert.Equal(t, []rpc.MethodInfo{
		{Name: "a", Kind: rpc.KindServerStream, Idempotent: true, Codec: "json"},
		{Name: "rpc.Methods", Kind: rpc.KindUnary, Idempotent: true, Codec: "msgpack"},
	}, got)
}

func TestMistakesInSettingUpAServerAreNamed(t *testing.T) {
	s := serve(t, rpc.ServerConfig{})
	assert.PanicsWithValue(t, `rpc: the server already has a method "test.Echo"`, func() { handleAll(s.Server) })
	assert.PanicsWithValue(t, `rpc: the handler of "test.Who" is nil`, func() { whoAreYou.Handle(s.Server, nil) })
	_, err := keep(t, rpc.NewServer(rpc.ServerConfig{MaxWaiting: -1})).Bind(anyInproc)
	assert.ErrorContains(t, err, "bad ServerConfig.MaxWaiting")
}

func TestCallsMixWithTheSocketsOfPackagePattern(t *testing.T) {
	s := serve(t, rpc.ServerConfig{})
	req := keep(t, pattern.NewReq(socket.Config{}))
	require.NoError(t, req.Connect(s.addr))
	require.NoError(t, req.SendMessage(patient(t), requestFor(t, echo.Name, rpc.KindUnary, "lock-step")))
	reply, err := req.RecvMessage(patient(t))
	require.NoError(t, err)
	text, err := codec.DecodeObject[string](reply)
	require.NoError(t, err)
	assert.Equal(t, "lock-step", text)
	_, err = pattern.Call[string](patient(t), req, "no method")
	assert.ErrorContains(t, err, "names no method")

	rep := keep(t, pattern.NewRep(socket.Config{}))
	addr, err := rep.Bind(anyInproc)
	require.NoError(t, err)
	spawn(t, func() {
		_ = rep.Serve(t.Context(), pattern.Handle(func(_ context.Context, text string) (string, error) { return text, nil }))
	})
	c := dial(t, rpc.ClientConfig{}, server{addr: addr})
	mustEcho(t, c)
	assertFailure(t, errorOnly(whoAreYou.Call(patient(t), c, struct{}{})), rpc.InvalidArgument, "bad request", false)
	assertFailure(t, errorOnly(collect(count.Call(patient(t), c, 1))), rpc.Unimplemented, "no connected server has streams", true)
}

func TestUnaryCallsPassThroughAProxy(t *testing.T) {
	s := serve(t, rpc.ServerConfig{})
	front, back := keep(t, pattern.NewRouter(socket.Config{})), dialDealer(t, s)
	addr, err := front.Bind(anyInproc)
	require.NoError(t, err)
	spawn(t, func() { _ = pattern.Proxy(t.Context(), front, back.Dealer, nil) })
	mustEcho(t, dial(t, rpc.ClientConfig{}, server{addr: addr}))
}

func TestTheProtocolsNamesAreReserved(t *testing.T) {
	s := serve(t, rpc.ServerConfig{})
	assert.PanicsWithValue(t, `rpc: the name "rpc.Health" is reserved, since it starts with "rpc."`, func() {
		rpc.Method[int, int]{Name: "rpc.Health"}.Handle(s.Server, func(context.Context, int) (int, error) { return 0, nil })
	})
}

func TestAMethodWithACodecTakesATextBody(t *testing.T) {
	s := serve(t, rpc.ServerConfig{})
	rpc.Method[int, int]{Name: "next", Codec: jsonCodec}.Handle(s.Server, func(_ context.Context, n int) (int, error) { return n + 1, nil })
	d, request := dialDealer(t, s), codec.Text("41")
	request.Type = "next"
	d.send(request, "")
	reply, err := d.recv().Bytes()
	require.NoError(t, err)
	assert.Equal(t, "42", string(reply))
}
