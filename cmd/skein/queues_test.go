package main

import (
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
)

// A home is a durable node with the queue q and the topics t.#.
type home struct {
	*job
	t    *testing.T
	addr string
}

func startHome(t *testing.T, flags ...string) home {
	j, addr := listen(t, append([]string{"node", "--dir", t.TempDir(), "--queue", "q", "--topic", "t.#"}, flags...)...)
	return home{j, t, addr}
}

// try runs a command line, whose first argument is split at spaces, against h.
func (h home) try(stdin, line string, args ...string) outcome {
	return feed(h.t, stdin, slices.Concat(strings.Fields(line), args, []string{"--peer", h.addr})...)
}

func (h home) do(stdin, line string, args ...string) string {
	h.t.Helper()
	return succeeds(h.t, h.try(stdin, line, args...))
}

func fails(t *testing.T, got outcome, want string) {
	t.Helper()
	assert.Equal(t, exitFailure, got.status, got.stderr)
	assert.Regexp(t, want, got.stderr)
}

func TestLinesPassThroughAQueueInOrderAndOnce(t *testing.T) {
	h, lines := startHome(t), numbered(1200)+"\n\xff\n"
	h.do(lines, "put queue:q")
	assert.Equal(t, lines, h.do("", "browse queue:q"))
	assert.Equal(t, numbered(2), h.do("", "browse queue:q --count 2"))
	first := h.do("", "get queue:q --count 1000")
	assert.Equal(t, numbered(1000), first)
	assert.NotContains(t, h.do("", "browse queue:q -f envelope"), "redelivered")
	assert.Equal(t, lines, first+h.do("", "get queue:q --idle 1ms"))
	assert.Empty(t, h.do("", "browse queue:q"))
	got := h.stop()
	assert.Empty(t, succeeds(t, got))
	assert.Regexp(t, `(?s)^skein: node \S+\n.*level=INFO`, got.stderr)
}

func TestPutSetsWhatItsFlagsGive(t *testing.T) {
	h := startHome(t)
	h.do("later", "put queue:q --delay 1h")
	h.do("plain", "put queue:q")
	h.do("\xff", "put queue:q --priority 9 --ttl 1h --property n=5 --property s=a,b=c")
	h.do(`{"properties":{"n":6},"body":{"a":1}}`, "put queue:q -f envelope")
	assert.Regexp(t, `"expiration".*"kind":"bytes"`, h.do("", "browse queue:q -f envelope --selector", "n = 5 AND s = 'a,b=c' AND JMSPriority = 9"))
	assert.Contains(t, h.do("", "get queue:q --count 1 --selector", "n > 5"), `"body":{"a":1}`)
	assert.Equal(t, "\xff\nplain\n", h.do("", "get queue:q --idle 1ms"))
}

func TestASlowPipesLinesGoAtOnceAndItsPausesAreNoTimeout(t *testing.T) {
	t.Parallel()
	h := startHome(t)
	get := start(t, nil, "get", "topic:t.*", "--peer", h.addr)
	get.stderr.await(t, "attached to topic:t")
	r, w := io.Pipe()
	defer w.Close()
	put := start(t, r, "put", "topic:t.a", "--peer", h.addr, "--timeout", "1s")
	for _, line := range []string{"one\n", "two\n"} {
		_, err := io.WriteString(w, line)
		require.NoError(t, err)
		get.stdout.await(t, line)
		if line == "one\n" {
			h.do("", "get queue:q --idle 1100ms")
		}
	}
	succeeds(t, put.stop())
	assert.Equal(t, "one\ntwo\n", succeeds(t, get.stop()))
}

func TestPutSaysHowManyWereConfirmed(t *testing.T) {
	h := startHome(t)
	fails(t, h.try("{}\n{}\nnonsense\n{}", "put queue:q -f envelope"), "2 messages confirmed, and 0 of unknown outcome: line 3")
	fails(t, h.try("a", "put topic:t.*"), "0 messages confirmed.*wildcard")
	fails(t, h.try(numbered(2000), "put queue:typo --timeout 50ms"), "0 messages confirmed, and 0 of unknown outcome: line 1: no progress in 50ms: no linked node has queue:typo")
}

func TestAMissingHomeIsAFailureThatNamesTheCause(t *testing.T) {
	t.Parallel()
	h := startHome(t)
	fails(t, h.try("", "browse queue:typo --timeout 300ms"), "no answer in 300ms")
	h.stop()
	fails(t, h.try("", "get queue:q --idle 1ms"), "reached no home in 2s: .*refused")
	fails(t, h.try("", "unsubscribe audit --timeout 50ms"), "no answer in 50ms: no link to")
	get := start(t, nil, "get", "queue:q", "--peer", h.addr)
	get.stderr.await(t, "waiting for a home")
	succeeds(t, get.stop())
}

// shortPipe takes some lines, and is then closed.
type shortPipe struct {
	strings.Builder
	lines int
}

func (p *shortPipe) Write(data []byte) (int, error) {
	p.lines -= strings.Count(string(data), "\n")
	if p.lines < 0 {
		return 0, syscall.EPIPE
	}
	return p.Builder.Write(data)
}

func TestGetAcknowledgesOnlyWhatItWrote(t *testing.T) {
	h, out := startHome(t), &shortPipe{lines: 40}
	h.do(numbered(100), "put queue:q")
	assert.Equal(t, exitFailure, run(t.Context(), []string{"get", "queue:q", "--peer", h.addr}, nil, out, io.Discard))
	assert.Equal(t, numbered(100), out.String()+h.do("", "get queue:q --idle 1ms"))
}

func TestADurableSubscriptionCollectsUntilUnsubscribed(t *testing.T) {
	h, get := startHome(t), "get topic:t.# --subscription audit --idle 1ms"
	h.do("", get)
	h.do("kept", "put topic:t.a")
	assert.Equal(t, "kept\n", h.do("", get))
	h.do("deleted", "put topic:t.a")
	h.do("", "unsubscribe audit")
	fails(t, h.try("", "unsubscribe audit"), "audit")
	assert.Empty(t, h.do("", get))
}

func TestNodesLinkWithEachKindOfSecurity(t *testing.T) {
	key, public := keygen(t, "")
	users := writeFile(t, "ann:sesame")
	for name, c := range map[string]struct {
		bind           string
		server, client []string
	}{
		"CURVE": {anyPort, []string{"--curve-secret-file", key, "--curve-allow", writeFile(t, public)}, []string{"--curve-secret-file", key, "--curve-server", public}},
		"PLAIN": {anyPort, []string{"--plain-users-file", users}, []string{"--plain-user", "ann", "--plain-password-file", writeFile(t, "sesame")}},
		"TLS":   {"tls://127.0.0.1:*", tlsFlags(t), nil},
	} {
		t.Run(name, func(t *testing.T) {
			if c.client == nil {
				c.client = c.server
			}
			first := start(t, nil, append([]string{"node", "--queue", "q", "--bind", c.bind}, c.server...)...)
			h := home{first, t, first.endpoint(t)}
			second := start(t, nil, slices.Concat([]string{"node", "--bind", c.bind, "--peer", h.addr}, c.server, c.client)...)
			second.stderr.await(t, "INFO.*node="+first.stderr.await(t, `node (\S+)\n`))
			fails(t, h.try("stranger", "put queue:q --timeout 100ms"), "0 messages confirmed")
			h.do("friend", "put queue:q", c.client...)
			assert.Equal(t, "friend\n", h.do("", "get queue:q --idle 1ms", c.client...))
		})
	}
}

func TestARejectedClientFailsWithoutWaiting(t *testing.T) {
	h := startHome(t, "--plain-users-file", writeFile(t, "ann:sesame"))
	for _, line := range []string{"put queue:q", "get queue:q", "browse queue:q", "unsubscribe s"} {
		fails(t, h.try("x", line, "--plain-user", "ann", "--plain-password-file", writeFile(t, "wrong")), "refused")
	}
}

func TestASecondNodeCannotShareADirectory(t *testing.T) {
	dir := t.TempDir()
	listen(t, "node", "--dir", dir)
	fails(t, feed(t, "", "node", "--dir", dir, "--bind", anyPort), "in use")
}

func TestBadQueueFlagsAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"put orders":                              "queue:",
		"put queue:q --priority 10":               "from 0 to 9",
		"put queue:q --property n":                "NAME=VALUE",
		"put queue:q --property n=1e999":          "out of range",
		"put queue:q --ttl=-1s":                   "negative",
		"put queue:q --ttl 1s --delay 2s":         "longer than --delay",
		"put queue:q --timeout 0":                 "more than zero",
		"put queue:q --id=":                       "--id: cannot be empty",
		"put queue:q --group=":                    "--group: cannot be empty",
		"put queue:q --id-prefix \xff":            "not UTF-8",
		"put queue:q --id-prefix day1":            "ends in a digit",
		"put queue:q --id a --id-prefix b":        "not both",
		"admin partitions queue:q --set a,":       "empty id",
		"admin create queue q --dedup-window 600": "write a duration",
		"node --gateway edge":                     "needs --set-user-id",
		"node --set-user-id --gateway=":           "cannot be empty",
		"put queue:q -f frames":                   "for sockets",
		"get queue:q --curve-secret-file f":       "only dials",
		"get queue:q --count 0":                   "cannot be zero",
		"get queue:q --idle=-1s":                  "negative",
		"get queue:q --selector n>":               "column",
		"get queue:q --selector=":                 "empty",
		"get queue:q --subscription s":            "only for a topic",
		"get topic:t --subscription=":             "empty",
		"browse topic:t":                          "only a queue",
		"node --queue queue:q":                    "bare name",
		"node --dir=":                             "empty",
		"node --plain-users-file f":               "for --bind",
	} {
		got := skein(t.Context(), append(strings.Fields(line), "--peer", "inproc://none")...)
		assert.Equal(t, exitUsage, got.status, line)
		assert.Contains(t, got.stderr, want, line)
	}
}

func TestAPropertyIsTypedAsInJSON(t *testing.T) {
	for text, want := range map[string]codec.Value{
		"5": codec.IntValue(5), "-2.5": codec.FloatValue(-2.5), "true": codec.BoolValue(true), `"5"`: codec.StringValue("5"),
		"007": codec.StringValue("007"), "null": codec.StringValue("null"), "": codec.StringValue(""),
	} {
		var p property
		require.NoError(t, p.UnmarshalText([]byte("k = "+text)))
		assert.Equal(t, property{"k", want}, p)
	}
}

func FuzzProperty(f *testing.F) {
	f.Add([]byte(`zip="10115"`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if p := new(property); p.UnmarshalText(text) == nil {
			m := codec.Text("")
			m.SetProperty(p.name, p.value)
			_, err := codec.Marshal(m)
			assert.NoError(t, err)
		}
	})
}
