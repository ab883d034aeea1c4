package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

// stoppedNode returns the directory of a node that has run once, and a way to
// run a command line against it.
func stoppedNode(t *testing.T, flags ...string) (dir string, try func(stdin, line string, args ...string) outcome) {
	dir = filepath.Join(t.TempDir(), "ann's data")
	node, _ := listen(t, append([]string{"node", "--dir", dir}, flags...)...)
	succeeds(t, node.stop())
	return dir, func(stdin, line string, args ...string) outcome {
		return feed(t, stdin, slices.Concat(strings.Fields(line), args, []string{"--dir", dir})...)
	}
}

func TestTheQueueFlagKeepsWhatAdminSet(t *testing.T) {
	dir, try := stoppedNode(t, "--queue", "q", "--topic", "t.#")
	succeeds(t, try("", "admin create queue q --max-deliveries 3"))
	succeeds(t, try("", "admin create topic t.# --max-deliveries 4"))
	node, addr := listen(t, "node", "--dir", dir, "--queue", "q", "--topic", "t.#", "--admin")
	assert.Regexp(t, `queue:q .*max_deliveries=3 .*\ntopic:t.# .*max_deliveries=4 `, home{node, t, addr}.do("", "admin list"))
}

func TestAStoppedNodesMessagesCanBeSavedAndItsResourcesDeleted(t *testing.T) {
	_, try := stoppedNode(t, "--queue", "q", "--topic", "t.#")
	succeeds(t, try("", "admin create subscription s --topic t.# --client-id shop --shared"))
	succeeds(t, try("tea", "put queue:q"))
	succeeds(t, try("milk", "put topic:t.a"))
	assert.Equal(t, "tea\n", succeeds(t, try("", "browse queue:q")))
	assert.Equal(t, "tea\n", succeeds(t, try("", "get queue:q --count 1")))
	assert.Empty(t, succeeds(t, try("", "browse queue:q")))

	const get = "get --subscription s --client-id shop --shared --count 1"
	fails(t, try("", get, "topic:t.a"), `stored with \[topic=t.# shared\], not \[topic=t.a shared\]`)
	fails(t, try("", "get topic:t.# --subscription other"), "holds no subscription")
	assert.Equal(t, "milk\n", succeeds(t, try("", get, "topic:t.#")))

	succeeds(t, try("", "unsubscribe s --client-id shop"))
	succeeds(t, try("", "admin delete queue:q"))
	assert.NotRegexp(t, "queue:q|subscription:", succeeds(t, try("", "admin list")))
	for _, line := range []string{"get queue:q", "browse queue:q", "put exchange:q", "put topic:other"} {
		fails(t, try("tea", line), "holds no ")
	}
}

func TestASubscriptionToATransientTopicCanBeSavedToo(t *testing.T) {
	dir := t.TempDir()
	node, err := jms.Open(jms.Config{Dir: dir, Resources: jms.Resources{
		Topics:        map[string]jms.QueueConfig{"t.#": {Storage: jms.Transient}},
		Subscriptions: []jms.Subscription{{Name: "s", Topic: "t.a"}},
	}})
	require.NoError(t, err)
	require.NoError(t, node.Send(t.Context(), jms.Topic("t.a"), codec.Text("milk")))
	require.NoError(t, node.Close())
	assert.Equal(t, "milk\n", succeeds(t, feed(t, "", "get", "topic:t.a", "--subscription=s", "--count=1", "--dir", dir)))
}

func TestDirIsOnlyForTheDirectoryOfAStoppedNode(t *testing.T) {
	empty := t.TempDir()
	for _, dir := range []string{empty, filepath.Join(empty, "absent")} {
		fails(t, feed(t, "", "admin", "list", "--dir", dir), "not a node's directory")
	}
	made, err := os.ReadDir(empty)
	require.NoError(t, err)
	assert.Empty(t, made)

	dir, try := stoppedNode(t)
	for _, flag := range []string{"--peer=inproc://a", "--tls-ca=ca.pem"} {
		assert.Contains(t, try("", "admin list", flag).stderr, "is for a running node")
	}
	assert.Contains(t, feed(t, "", "admin", "list", "--dir=").stderr, "--dir cannot be empty")
	assert.Contains(t, feed(t, "", "admin", "list").stderr, "missing flags: --peer")
	listen(t, "node", "--dir", dir)
	fails(t, try("", "admin list"), "stop that node, or reach it with --peer")
}
