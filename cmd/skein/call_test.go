package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

var (
	listing   = rpc.ServerConfig{ListMethods: true}
	jsonCodec = &rpc.Codec{Name: "json", Marshal: json.Marshal, Unmarshal: json.Unmarshal}
)

// A service is a server for "skein call" to call.
type service struct {
	*rpc.Server
	addr string
}

// newService returns a service that has the method "echo".
func newService(t *testing.T, cfg rpc.ServerConfig) service {
	s := rpc.NewServer(cfg)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	rpc.Method[encodedValue, encodedValue]{Name: "echo", Idempotent: true}.Handle(s, same)
	addr, err := s.Bind(anyPort)
	require.NoError(t, err)
	return service{s, addr}
}

func same[T any](_ context.Context, value T) (T, error) { return value, nil }

func (s service) args(args ...string) []string {
	return append([]string{"call", "--connect", s.addr}, args...)
}

func (s service) call(t *testing.T, stdin string, args ...string) outcome {
	return feed(t, stdin, s.args(args...)...)
}

// openInput returns a standard input that stays open until the test closes it.
func openInput(t *testing.T) (io.Reader, *io.PipeWriter) {
	r, w := io.Pipe()
	t.Cleanup(func() { _ = w.Close() })
	return r, w
}

func TestCallKeepsEveryValueExactly(t *testing.T) {
	s := newService(t, listing)
	for _, value := range []string{
		`null`, `true`, `""`, `[]`, `{}`, `2`, `2.0`, `-9223372036854775808`, `9007199254740993`, `18446744073709551615`,
		`{"z":1,"a":[null,"<é>"]}`, `{"$bytes":"/wA="}`, `{"$float":"NaN"}`, `{"$map":[[1,"one"]]}`,
	} {
		assert.Equal(t, outcome{stdout: value + "\n"}, s.call(t, "", "echo", "--", value))
	}
}

func TestCallSpeaksToAHandlersOwnTypes(t *testing.T) {
	type record struct {
		N    int64
		Data []byte
		At   time.Time
	}
	s := newService(t, listing)
	rpc.Method[record, record]{Name: "next"}.Handle(s.Server, func(_ context.Context, r record) (record, error) {
		return record{r.N + 1, append(r.Data, 0), r.At.Add(time.Second)}, nil
	})
	rpc.Method[struct{}, struct{}]{Name: "ping"}.Handle(s.Server, same)

	got := s.call(t, "", "next", `{"N":9223372036854775806,"Data":{"$bytes":"/w=="},"At":{"$ext":[-1,"AAAAAQ=="]}}`)
	assert.Equal(t, outcome{stdout: fmt.Sprintf(`{"N":%d,"Data":{"$bytes":"/wA="},"At":{"$ext":[-1,"AAAAAg=="]}}`+"\n", int64(math.MaxInt64))}, got)
	assert.Equal(t, "{}\n", succeeds(t, s.call(t, "", "ping", "{}")))
}

func TestCallMakesOneCallForEachValueOfItsInput(t *testing.T) {
	s := newService(t, listing)
	long := `"` + strings.Repeat("x", 3*ioBufferSize) + `"`
	got := s.call(t, "\ufeff1\r\n\r\n \t\n{\r\n  \"a\": [1,\r\n\r\n 2]\r\n} \r\n"+long+"\n3", "echo")
	assert.Equal(t, outcome{stdout: "1\n{\"a\":[1,2]}\n" + long + "\n3\n"}, got)
}

func TestCallNamesTheLineOfBadInput(t *testing.T) {
	s := newService(t, listing)
	for bad, want := range map[string]string{
		"tea":                        "line 3: not JSON",
		"007":                        "line 3: not JSON: there is more after the value",
		"{} {}":                      "line 3: not JSON: there is more after the value",
		"{\n":                        "line 3: not JSON: unexpected EOF",
		"\"\xff\"":                   "line 3: not UTF-8",
		"99999999999999999999":       "line 3: the number 99999999999999999999 does not fit 64 bits",
		`{"$bytes":"?"}`:             "line 3: write bytes as",
		strings.Repeat("[\n", 20000): "not JSON",
		"[" + strings.Repeat(`"`+strings.Repeat("x", 1000)+"\",\n", 2000): "raise --max-size",
	} {
		got := s.call(t, "1\n\n"+bad, "echo", "--max-size", "1KiB")
		assert.Equal(t, exitFailure, got.status, want)
		assert.Equal(t, "1\n", got.stdout, want)
		assert.Contains(t, got.stderr, want)
	}
	assert.Equal(t, outcome{exitFailure, "", "skein: standard input has no value: give one after the method, or {} if it takes none\n"},
		s.call(t, "\r\n", "echo"))
}

func TestCallRefusesABadCommandLine(t *testing.T) {
	for want, args := range map[string][]string{
		"not JSON":                  {"echo", "tea"},
		"method cannot be empty":    {""},
		"need a method":             {"--all"},
		"--peers needs --all":       {"echo", "--peers", "2"},
		"choose unary":              {"echo", "--kind", "stream"},
		"choose msgpack or json":    {"echo", "--codec", "proto"},
		"--timeout must be more":    {"echo", "--timeout", "0"},
		"write NAME=VALUE":          {"echo", "--property", "region"},
		"--plain-user cannot be em": {"echo", "--plain-user", ""},
	} {
		got := feed(t, "", append([]string{"call", "--connect", "inproc://none"}, args...)...)
		assert.Equal(t, exitUsage, got.status, want)
		assert.Contains(t, got.stderr, want)
	}
}

func TestCallListsMethodsOrSaysHowToAllowThat(t *testing.T) {
	s := newService(t, listing)
	rpc.ServerStream[int, int]{Name: "a\x1b[2J", Codec: jsonCodec}.Handle(s.Server, countTo)
	assert.Equal(t, outcome{stdout: "" +
		"METHOD       KIND           CODEC    IDEMPOTENT\n" +
		"a\\x1b[2J     server_stream  json     no\n" +
		"echo         unary          msgpack  yes\n" +
		"rpc.Methods  unary          msgpack  yes\n"}, s.call(t, ""))

	got := newService(t, rpc.ServerConfig{}).call(t, "")
	assert.Equal(t, exitFailure, got.status)
	assert.Contains(t, got.stderr, "does not list its methods: set ListMethods")
}

func TestCallTakesKindAndCodecFromFlagsWithoutAListing(t *testing.T) {
	s := newService(t, rpc.ServerConfig{})
	rpc.ServerStream[int, int]{Name: "count", Codec: jsonCodec}.Handle(s.Server, countTo)
	assert.Equal(t, outcome{stdout: "1\n"}, s.call(t, "", "echo", "1"))
	assert.Equal(t, outcome{stdout: "1\n2\n"}, s.call(t, "", "count", "2", "--kind", "server-stream", "--codec", "JSON"))
	for _, flag := range []string{"--kind=server_stream", "--codec=json"} {
		got := s.call(t, "", "count", "2", flag)
		assert.Equal(t, exitFailure, got.status)
		assert.Contains(t, got.stderr, "may need --kind or --codec")
	}
}

func TestCallPassesJSONToAMethodOfThatCodecAndRefusesOthers(t *testing.T) {
	s := newService(t, listing)
	indenting := *jsonCodec
	indenting.Marshal = func(v any) ([]byte, error) { return json.MarshalIndent(v, "", "\t") }
	rpc.Method[json.RawMessage, json.RawMessage]{Name: "json", Codec: &indenting}.Handle(s.Server, same)
	other := *jsonCodec
	other.Name = "proto"
	rpc.Method[int, int]{Name: "other", Codec: &other}.Handle(s.Server, same)

	got := s.call(t, "", "json", "{\"z\":123456789012345678901234567890, \"a\":\"\u009b\u202e\"}")
	assert.Equal(t, outcome{stdout: `{"z":123456789012345678901234567890,"a":"\u009b\u202e"}` + "\n"}, got)
	assert.Equal(t, outcome{exitFailure, "", "skein: other has the codec \"proto\", and skein can call only methods of msgpack or json\n"},
		s.call(t, "", "other", "1"))
}

func TestCallSendsMetadataWithTheListingAndTheCall(t *testing.T) {
	seen := make(chan rpc.Metadata, 2)
	s := newService(t, rpc.ServerConfig{ListMethods: true, Interceptors: []rpc.Interceptor{
		func(ctx context.Context, call *rpc.Call, next func(context.Context) error) error {
			seen <- call.Metadata
			return next(ctx)
		},
	}})
	succeeds(t, s.call(t, "", "echo", "1", "--property", "n=5", "--property", "token=a,b"))
	require.Len(t, seen, 2)
	for range 2 {
		assert.Equal(t, rpc.Metadata{"n": codec.IntValue(5), "token": codec.StringValue("a,b")}, <-seen)
	}
}

func TestCallPrintsAnErrorsCodeMessageAndDetails(t *testing.T) {
	s := newService(t, listing)
	rpc.Method[int, int]{Name: "fail"}.Handle(s.Server, func(context.Context, int) (int, error) {
		return 0, &rpc.Error{Code: rpc.NotFound, Message: "no\x1b[2J\nsoup", Details: map[string]any{"left": 0, "item": "\u009b"}}
	})
	assert.Equal(t, outcome{exitFailure, "", `skein: not_found: no\x1b[2J\nsoup; details: {"item":"\u009b","left":0}` + "\n"},
		s.call(t, "", "fail", "1"))
	assert.Equal(t, outcome{exitFailure, "", "skein: line 2: unimplemented: the server has no method \"absent\"\n"},
		s.call(t, "\n1\n2\n", "absent"))
}

func TestCallTimesOut(t *testing.T) {
	s := newService(t, rpc.ServerConfig{})
	rpc.Method[int, int]{Name: "hang"}.Handle(s.Server, func(ctx context.Context, _ int) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	})
	for _, args := range [][]string{
		s.args("hang", "1"),
		{"call", "--connect", "inproc://none"},
		{"call", "--connect", "inproc://none", "echo", "1"},
		{"call", "--connect", "inproc://none", "count", "1", "--kind=server_stream", "--codec=json"},
	} {
		got := feed(t, "", append(args, "--timeout", "50ms")...)
		assert.Equal(t, exitFailure, got.status, args)
		assert.Regexp(t, `^skein: timed out: the call did not end within 50ms.*\n$`, got.stderr)
	}
}

// hangEveryCall is an interceptor that keeps a call until its context ends.
func hangEveryCall(ctx context.Context, _ *rpc.Call, _ func(context.Context) error) error {
	<-ctx.Done()
	return ctx.Err()
}

// A lateContext has a deadline that it never notices.
type lateContext struct {
	context.Context
	deadline time.Time
}

func (c lateContext) Deadline() (time.Time, bool) { return c.deadline, true }

func TestCallTimesOutInTheSameWordsIfTheServerNoticesFirst(t *testing.T) {
	s := newService(t, rpc.ServerConfig{ListMethods: true, Interceptors: []rpc.Interceptor{hangEveryCall}})
	rpc.Method[int, int]{Name: "one"}.Handle(s.Server, func(context.Context, int) (int, error) { return 0, nil })
	rpc.ServerStream[int, int]{Name: "many"}.Handle(s.Server, func(context.Context, int, func(int) error) error { return nil })
	for _, args := range [][]string{
		s.args(),
		s.args("one", "1"),
		s.args("one", "1", "--kind=unary", "--codec=msgpack"),
		s.args("many", "1", "--kind=server_stream", "--codec=msgpack"),
	} {
		var stderr strings.Builder
		ctx := lateContext{t.Context(), time.Now().Add(100 * time.Millisecond)}
		assert.Equal(t, exitFailure, run(ctx, append(args, "--timeout=1m"), strings.NewReader(""), io.Discard, &stderr), args)
		assert.Equal(t, "skein: timed out: the call did not end within 1m0s\n", stderr.String(), args)
	}
}

func TestCallTellsAHandlersOwnTimeoutFromTheCallers(t *testing.T) {
	s := newService(t, rpc.ServerConfig{})
	rpc.Method[int, int]{Name: "query"}.Handle(s.Server, func(context.Context, int) (int, error) {
		return 0, fmt.Errorf("the database: %w", context.DeadlineExceeded)
	})
	fails(t, s.call(t, "", "query", "1", "--timeout=1m"), `^skein: deadline_exceeded: the database: `)
}

func TestCallUsesTheSecurityFlagsAndFailsAtOnceIfRefused(t *testing.T) {
	s := newService(t, rpc.ServerConfig{Socket: socket.Config{
		Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"ada": "right"}),
	}})
	as := func(password string) outcome {
		return s.call(t, "", "echo", "1", "--timeout", "none", "--plain-user", "ada", "--plain-password-file", writeFile(t, password))
	}
	assert.Equal(t, "1\n", succeeds(t, as("right")))
	got := as("wrong")
	assert.Equal(t, exitFailure, got.status)
	assert.Contains(t, got.stderr, "rejected")
}

func TestCallAllPrintsALineForEachServer(t *testing.T) {
	t.Parallel()
	a, b := newService(t, listing), newService(t, listing)
	size := rpc.Method[int, *int]{Name: "size"}
	size.Handle(a.Server, func(context.Context, int) (*int, error) { return nil, nil })
	size.Handle(b.Server, func(context.Context, int) (*int, error) {
		return nil, &rpc.Error{Code: rpc.DataLoss, Message: "gone", Details: map[string]any{"n": 1}}
	})
	rpc.ServerStream[int, int]{Name: "count"}.Handle(a.Server, countTo)
	lines := func(got outcome) []string { return slices.Collect(strings.Lines(got.stdout)) }
	line := func(server, rest string) string { return fmt.Sprintf("{\"server\":%q,%s}\n", server, rest) }

	got := a.call(t, "", "--connect", b.addr, "--all", "echo", "7")
	assert.Equal(t, exitOK, got.status)
	assert.ElementsMatch(t, []string{line(a.addr, `"reply":7`), line(b.addr, `"reply":7`)}, lines(got))

	got = a.call(t, "", "--connect", b.addr, "--all", "size", "7")
	assert.Equal(t, exitFailure, got.status)
	assert.ElementsMatch(t, []string{
		line(a.addr, `"reply":null`), line(b.addr, `"error":{"code":"data_loss","message":"gone","details":{"n":1}}`),
	}, lines(got))
	assert.Equal(t, "skein: 1 of 2 servers failed or did not connect\n", got.stderr)

	got = a.call(t, "", "--connect", " "+strings.ToUpper(a.addr), "--connect", "inproc://none", "--all", "echo", "7", "--timeout", "1s")
	assert.Equal(t, exitFailure, got.status)
	assert.Equal(t, []string{
		line(a.addr, `"reply":7`), line("inproc://none", `"error":{"code":"unavailable","message":"not connected"}`),
	}, lines(got))

	assert.Contains(t, a.call(t, "", "--all", "count", "1").stderr, "--all is for unary methods")
}

func TestCallAllWaitsForTheServersThatConnectToIt(t *testing.T) {
	call, addr := listen(t, "call", "--all", "--peers", "2", "echo", "7")
	for range 2 {
		require.NoError(t, newService(t, listing).Connect(addr))
	}
	assert.Regexp(t, `^({"server":"127\.0\.0\.1:\d+","reply":7}\n){2}$`, succeeds(t, call.wait()))
}

func TestCallAllAsksTheOthersIfOneServerHangs(t *testing.T) {
	t.Parallel()
	hung, good := newService(t, rpc.ServerConfig{Interceptors: []rpc.Interceptor{hangEveryCall}}), newService(t, listing)
	for _, order := range [][2]service{{hung, good}, {good, hung}} {
		got := order[0].call(t, "", "--connect", order[1].addr, "--all", "--timeout", "1s", "echo", "1")
		assert.Contains(t, got.stdout, `"reply":1`, got.stderr)
	}
}

func TestCallNamesAMethodThatDiffersOnlyInCase(t *testing.T) {
	s := newService(t, listing)
	assert.Contains(t, s.call(t, "", "ECHO", "1").stderr, `no method "ECHO", but it has "echo"`)
}
