package main

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func numbered(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, "%0100d\n", i)
	}
	return lines.String()
}

func TestEveryLineArrivesWhicheverSideBinds(t *testing.T) {
	lines := numbered(20000)
	for from, to := range map[string]string{"push": "pull", "pub": "sub", "dealer": "dealer", "PAIR": "pair"} {
		recv, addr := listen(t, "recv", to, "--count", "20000")
		succeeds(t, feed(t, lines, "send", from, "--connect", addr))
		assert.Zero(t, strings.Compare(lines, succeeds(t, recv.wait())), from)

		send := start(t, strings.NewReader(lines), "send", from, "--bind", anyPort)
		got := feed(t, "", "recv", to, "--count", "20000", "--connect", send.endpoint(t))
		assert.Zero(t, strings.Compare(lines, succeeds(t, got)), from)
		succeeds(t, send.wait())
	}
}

func TestRouterPrintsTheIdentityAndFlushesAtOnce(t *testing.T) {
	recv, addr := listen(t, "recv", "router")
	succeeds(t, feed(t, "a\tb\\nc", "send", "dealer", "--connect", addr, "-f", "frames", "--identity", "ann"))
	succeeds(t, feed(t, "d", "send", "dealer", "--connect", addr))
	recv.stdout.await(t, `^ann\ta\tb\\nc\n0x00[0-9a-f]+\td\n$`)
	succeeds(t, recv.stop())
}

func TestPubCountsTheLinesWithNoSubscriber(t *testing.T) {
	recv, addr := listen(t, "recv", "sub", "--subscribe", "a,", "--subscribe", "c", "--count", "2")
	got := feed(t, "a,1\nb\na\nc2\n", "send", "pub", "--connect", addr)
	assert.Equal(t, outcome{exitOK, "", "skein: 2 lines had no subscriber\n"}, got)
	assert.Equal(t, "a,1\nc2\n", succeeds(t, recv.wait()))
}

func TestPubPutsAnEnvelopesTopicFirst(t *testing.T) {
	recv, addr := listen(t, "recv", "sub", "--subscribe", "eu", "--count", "2", "-f", "envelope")
	lines := `{"header":{"destination":"topic:eu"},"body":"hi"}` + "\n\n" + `{"frames":["eu plain"]}`
	succeeds(t, feed(t, lines, "send", "pub", "--connect", addr, "-f", "envelope"))
	assert.Equal(t, []string{
		`{"frames":["eu"],"header":{"destination":"topic:eu"},"properties":{},"kind":"text","body":"hi"}`,
		`{"frames":["eu plain"]}`, "",
	}, strings.Split(succeeds(t, recv.wait()), "\n"))
}

func TestLinesBeforeABadOneAreDelivered(t *testing.T) {
	for _, flag := range []string{"--format=frames", "--max-size=4"} {
		recv, addr := listen(t, "recv", "pull")
		got := feed(t, "a\nb\nbad \\q\nc\n", "send", "push", "--connect", addr, flag)
		assert.Equal(t, exitFailure, got.status)
		assert.Regexp(t, `^skein: line 3: .*\n$`, got.stderr)
		assert.Equal(t, "a\nb\n", succeeds(t, recv.stop()))
	}
}

func TestSendCountsWhatNoPeerTook(t *testing.T) {
	got := feed(t, "a\nb\n", "send", "push", "--bind", anyPort, "--timeout", "10ms")
	assert.Equal(t, exitFailure, got.status)
	assert.Contains(t, got.stderr, "2 messages not written: stopped at line 1: timed out")
}

func TestSendIsNotStalledByReplies(t *testing.T) {
	_, addr := listen(t, "reply", "--echo")
	lines := strings.Repeat("\t"+strings.Repeat("x", 1<<16)+"\n", 600)
	got := feed(t, lines, "send", "dealer", "--connect", addr, "-f", "frames")
	succeeds(t, got)
	assert.Contains(t, got.stderr, "ignored")
}

func TestIdleEndsRecv(t *testing.T) {
	assert.Empty(t, succeeds(t, feed(t, "", "recv", "pull", "--bind", anyPort, "--idle", "10ms")))
}

func TestAnIncompatiblePeerFailsTheDiallerAndIsToldByTheListener(t *testing.T) {
	recv, addr := listen(t, "recv", "sub")
	stdin, w := io.Pipe()
	defer w.Close()
	got := start(t, stdin, "send", "push", "--connect", addr).wait()
	assert.Equal(t, exitFailure, got.status)
	assert.Regexp(t, `^skein: .*SUB.*\n$`, got.stderr)
	recv.stderr.await(t, "refused.*PUSH")
}

func TestARepeatedProblemIsPrintedOnceInAWhile(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var notes transcript
		m := newMonitor(&streams{notes: &notes}, endpointFlags{}, nil)
		for range 11 {
			m.observe(socket.Event{Kind: socket.Refused, Peer: &socket.Peer{Endpoint: "e"}, Err: socket.ErrProtocol})
			time.Sleep(noteInterval / 10)
		}
		assert.Equal(t, "skein: e: refused: protocol error\nskein: e: refused: protocol error (and 9 more like it)\n", notes.String())
	})
}

func TestRequestPrintsEachReply(t *testing.T) {
	reply, addr := listen(t, "reply", "--echo")
	assert.Equal(t, "hello\n", succeeds(t, feed(t, "unread", "request", "--connect", addr, "hello")))
	assert.Equal(t, "\n", succeeds(t, feed(t, "unread", "request", "--connect", addr, "")))
	assert.Equal(t, "a\n\nb\n", succeeds(t, feed(t, "a\r\n\nb", "request", "--connect", addr)))
	succeeds(t, reply.stop())
}

func TestRequestFailsOnSilenceOrAnErrorReply(t *testing.T) {
	silent := bind(t, pattern.NewRouter(socket.Config{}))
	got := feed(t, "", "request", "--connect", silent, "--timeout", "20ms", "x")
	assert.Equal(t, exitFailure, got.status)
	assert.Regexp(t, `^skein: timed out: no reply within 20ms.*\n$`, got.stderr)

	_, addr := listen(t, "reply", "-f", "envelope", "--with", `{"header":{"error":"no tea"}}`)
	got = feed(t, "", "request", "--connect", addr, "-f", "envelope", "{}")
	assert.Equal(t, exitFailure, got.status)
	assert.Equal(t, "skein: the reply is an error: no tea\n", got.stderr)
}

func TestProxyCarriesRequests(t *testing.T) {
	_, addr := listen(t, "reply", "--with", "pong")
	proxy := start(t, nil, "proxy", "--front", "ROUTER="+anyPort, "--back", "dealer="+addr, "--connect-back")
	assert.Equal(t, "pong\n", succeeds(t, feed(t, "", "request", "--connect", proxy.endpoint(t), "ping")))
	succeeds(t, proxy.stop())
}

func TestProxyFlushesWhenInterrupted(t *testing.T) {
	lines := numbered(5000)
	for _, types := range [][4]string{{"push", "pull", "push", "pull"}, {"pub", "xsub", "xpub", "sub"}} {
		recv, addr := listen(t, "recv", types[3], "--count", "5000")
		proxy := start(t, nil, "proxy", "--front", types[1]+"="+anyPort, "--back", types[2]+"="+addr, "--connect-back")
		succeeds(t, feed(t, lines, "send", types[0], "--connect", proxy.endpoint(t)))
		succeeds(t, proxy.stop())
		assert.Zero(t, strings.Compare(lines, succeeds(t, recv.wait())), types)
	}
}

func TestProxyCountsWhatItCouldNotPassOn(t *testing.T) {
	t.Parallel() // it lasts the grace period
	proxy := start(t, nil, "proxy", "--front", "pull="+anyPort, "--back", "push=inproc://*")
	succeeds(t, feed(t, "a\nb\nc\n", "send", "push", "--connect", proxy.endpoint(t)))
	got := proxy.stop()
	assert.Equal(t, exitInterrupted, got.status)
	assert.Contains(t, got.stderr, "3 messages not passed on")
}

func TestRequestReachesLibzmq(t *testing.T) {
	const script = `
import sys, zmq
s = zmq.Context().socket(getattr(zmq, sys.argv[1]))
s.bind("tcp://127.0.0.1:*")
print(s.last_endpoint.decode(), flush=True)
if sys.argv[1] == "ROUTER":
    who, empty, body = s.recv_multipart()
    s.send_multipart([who, empty, body.upper()])
else:
    s.send(s.recv().upper())
s.context.destroy(linger=-1)
`
	for _, kind := range []string{"REP", "ROUTER"} {
		var out transcript
		peer := exec.CommandContext(t.Context(), testenv.Python(t, "zmq"), "-c", script, kind)
		peer.Stdout, peer.Stderr = &out, &out
		require.NoError(t, peer.Start())
		assert.Equal(t, "HI\n", succeeds(t, feed(t, "", "request", "--connect", out.await(t, `(tcp:.*)\n`), "hi")))
		require.NoError(t, peer.Wait(), &out)
	}
}

func TestFlagsThatCannotWorkAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"send pull --bind inproc://x":                              "one of push, pub",
		"send push":                                                "--bind or --connect",
		"send push --bind tcp://127.0.0.1":                         "port",
		"recv pull --bind inproc://x -f xml":                       "choose text",
		"recv pull --bind inproc://x --count 0":                    "--count cannot be zero",
		"recv pull --bind inproc://x --subscribe a":                "only for sub",
		"reply --bind inproc://x":                                  "--echo",
		"proxy --front inproc://x --back push=inproc://y":          "TYPE=ENDPOINT",
		"proxy --front pull=inproc://x --back pull=inproc://y":     "cannot flow",
		"recv pull --bind inproc://x --curve-allow f":              "--curve-secret-file",
		"recv pull --bind inproc://x --curve-secret-file=":         "cannot be empty",
		"recv pull --bind inproc://x --curve-secret-file /no/file": "/no/file",
		"recv pull --bind inproc://x --curve-server short":         "40",
		"recv pull --bind inproc://x --plain-user ann":             "--plain-password-file",
		"recv pull --bind inproc://x --tls-ca f":                   "tls://",
	} {
		got := feed(t, "", strings.Fields(line)...)
		assert.NotEqual(t, exitOK, got.status, line)
		assert.Contains(t, got.stderr, want, line)
		assert.Equal(t, 1, strings.Count(got.stderr, "\n"), "%s: %s", line, got.stderr)
	}
}

func TestVersionNamesTheBuild(t *testing.T) {
	assert.Regexp(t, `^skein \S+ go\S+ \w+/\w+\n$`, succeeds(t, skein(t.Context(), "--version")))
}
