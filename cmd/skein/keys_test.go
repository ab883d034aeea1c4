package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// makeKey writes FILE.key in the working directory, and its public line to dir/FILE.pub.
func makeKey(t *testing.T, dir, file string, flags ...string) (public string) {
	text := succeeds(t, feed(t, "", append([]string{"keygen"}, flags...)...))
	line, _, _ := strings.Cut(text, "\n")
	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, os.WriteFile(file+".key", []byte(text), 0o600))
	require.NoError(t, os.WriteFile(dir+"/"+file+".pub", []byte(line), 0o600))
	return strings.Fields(line)[1]
}

func TestKeygenWritesANameThatAFileMayHold(t *testing.T) {
	assert.Regexp(t, `^public \S{40} ann\nsecret \S{40}\n$`, succeeds(t, feed(t, "", "keygen", "--name", " ann ")))
	for name, want := range map[string]string{"": "cannot be empty", "a*": "pattern", "a b": "one word"} {
		got := feed(t, "", "keygen", "--name", name)
		assert.Equal(t, exitUsage, got.status)
		assert.Contains(t, got.stderr, want)
		assert.Empty(t, got.stdout)
	}
}

func TestAClientTakesServerKeysFromFlagsAndFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	other, own := makeKey(t, "servers", "a"), makeKey(t, "servers", "b", "--name", "b")
	_, addr := listen(t, "reply", "--echo", "--curve-secret-file", "b.key")
	request := func(flags ...string) outcome {
		return feed(t, "", append([]string{"request", "hi", "--connect", addr}, flags...)...)
	}
	for _, flags := range [][]string{
		{"--curve-server", other, "--curve-server", own},
		{"--curve-server", own, "--curve-server", other},
		{"--curve-server", other + ", " + own + "\r\n"},
		{"--curve-server-file", "servers"},
		{"--curve-server", other, "--curve-server-file", "servers/b.pub"},
	} {
		got := request(flags...)
		assert.Equal(t, "hi\n", succeeds(t, got))
		assert.Empty(t, got.stderr)
	}
	assert.Contains(t, request("--curve-server", "servers").stderr, "give --curve-server-file")
	assert.Contains(t, request("--curve-server-file", t.TempDir()).stderr, "holds no public key")
	assert.Contains(t, request("--curve-server-file=").stderr, "cannot be empty")

	lost := start(t, nil, "recv", "pull", "--connect", addr, "--curve-server", other, "--curve-server", makeKey(t, "servers", "c"))
	lost.stderr.await(t, "none of the 2 keys")
}

func TestAServerThatDialsOutlastsAClientsWrongGuess(t *testing.T) {
	t.Chdir(t.TempDir())
	makeKey(t, "servers", "a")
	makeKey(t, "servers", "b")
	recv, addr := listen(t, "recv", "pull", "--count", "1", "--curve-server-file", "servers")
	succeeds(t, feed(t, "hi", "send", "push", "--connect", addr, "--curve-secret-file", "b.key"))
	assert.Equal(t, "hi\n", succeeds(t, recv.wait()))
}

func TestRulesLogsAndListingsUseAKeysName(t *testing.T) {
	t.Chdir(t.TempDir())
	makeKey(t, "servers", "node")
	makeKey(t, "clients", "ann-old", "--name", "ann")
	makeKey(t, "clients", "ann-new", "--name", "ann")
	makeKey(t, "clients", "eve", "--name", "eve")
	bob, bare := makeKey(t, "clients", "bob", "--name", "bob"), makeKey(t, "clients", "ann") // a file's name is no name
	require.NoError(t, os.WriteFile("node.toml", fmt.Appendf(nil, `
		node.set_user_id = true
		server = {curve_secret_file = "node.key", curve_allow = "clients"}
		queues.q = {}
		access = [{users = "ann", actions = "*"}, {users = ['%s', '%s'], actions = "send"}]`, bob, bare), 0o600))
	node, addr := listen(t, "node", "--config", "node.toml")
	as := func(who string, args ...string) outcome {
		return feed(t, "hi", append(args, "--peer", addr, "--curve-server-file", "servers", "--curve-secret-file", who+".key")...)
	}
	for who, user := range map[string]string{"ann-old": "ann", "ann-new": "ann", "bob": "bob", "ann": bare} {
		succeeds(t, as(who, "put", "queue:q"))
		selector := "JMSXUserID = '" + user + "'"
		assert.Equal(t, "hi\n", succeeds(t, as("ann-new", "get", "queue:q", "--count", "1", "--selector", selector)), who)
	}
	for _, who := range []string{"ann", "bob", "eve"} {
		assert.Equal(t, exitFailure, as(who, "admin", "list").status, who)
	}
	log := node.stop().stderr
	assert.Contains(t, log, "user=eve")
	assert.NotContains(t, log, "never matches")
}

func TestEachReplicaMayHaveItsOwnKey(t *testing.T) {
	t.Chdir(t.TempDir())
	var replicas, peers []string
	for _, name := range []string{"a", "b", "c"} {
		endpoint := "tcp://127.0.0.1:" + testenv.ReplicaPorts.Free(t)
		makeKey(t, "nodes", name, "--name", name)
		replicas, peers = append(replicas, name+"="+endpoint), append(peers, "--peer", endpoint)
	}
	makeKey(t, "clients", "app")
	var nodes []*job
	for _, name := range []string{"a", "b", "c"} {
		nodes = append(nodes, start(t, nil, "node", "--dir", name, "--replica", name, "--replicas", strings.Join(replicas, ","), "--queue", "q",
			"--curve-secret-file", name+".key", "--curve-server-file", "nodes", "--curve-allow", "nodes", "--curve-allow", "clients"))
	}
	peers = append(peers, "--curve-server-file", "nodes", "--curve-secret-file", "app.key")
	succeeds(t, feed(t, "hi", append([]string{"put", "queue:q"}, peers...)...))
	assert.Equal(t, "hi\n", succeeds(t, feed(t, "", append([]string{"get", "queue:q", "--count", "1"}, peers...)...)))
	for _, node := range nodes {
		assert.NotRegexp(t, `WARN.*HELLO is not for`, node.stop().stderr)
	}
}
