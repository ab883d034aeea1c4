package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplicasAreReadAsUsersTypeThem(t *testing.T) {
	for _, lists := range [][]string{
		{"a=tcp://h:1,b=ws://h:2/x,c=ipc://my files/c"},
		{" A = tcp://h:1 , B=ws://h:2/x,, c=ipc://my files/c, "},
		{"a=tcp://h:1 b=ws://h:2/x\tc = ipc://my files/c"},
		{"a=tcp://h:1\r\n\r\nb=ws://h:2/x\r\nc=ipc://my files/c\r\n"},
		{"c=ipc://my files/c", "a=tcp://h:1,b=ws://h:2/x"},
	} {
		flags := replicaFlags{Replicas: lists}
		require.NoError(t, flags.read(), lists)
		assert.Equal(t, map[string]string{"a": "tcp://h:1", "b": "ws://h:2/x", "c": "ipc://my files/c"}, flags.endpoints, lists)
	}
}

func TestABadCommandLineForAReplicaSaysWhatToChange(t *testing.T) {
	t.Chdir(t.TempDir())
	const two, replica = " --replicas a=inproc://a,b=inproc://b", "node --dir d --replica a"
	const three = two + ",c=inproc://c"
	for line, want := range map[string]string{
		replica:                                                     "--replica needs --replicas",
		replica + " --replicas ,":                                   "--replicas cannot be empty",
		replica + two:                                               "3 to 7 replicas, not 2",
		replica + two + ",inproc://c":                               `"inproc://c" is not NAME=ENDPOINT`,
		replica + two + ",c:inproc://c":                             `"c:inproc://c" is not NAME=ENDPOINT`,
		replica + two + ",c=":                                       `"c=" is not NAME=ENDPOINT`,
		replica + two + ",B=inproc://c":                             `names the replica "b" twice`,
		replica + two + ",c=INPROC://b":                             "b and c are both at inproc://b",
		replica + two + ",c.1=inproc://c":                           `"c.1" is not a replica's name`,
		replica + two + ",c=127.0.0.1:1":                            `of replica "c": no scheme`,
		replica + two + ",c=tcp://*:1":                              `"tcp://*:1" of replica "c"`,
		replica + two + ",c=tcp://127.0.0.1:0":                      `of replica "c"`,
		replica + two + ",c=tcp://[::]:1":                           "only for bind",
		replica + two + ",c=tpc://127.0.0.1:1":                      `unknown scheme "tpc"`,
		replica + three + " --plain-users-file u":                   "needs the client's side too",
		replica + three + " --curve-secret-file k":                  "needs the client's side too",
		replica + three + " --plain-user u --plain-password-file p": "needs the server's side too",
		"node --dir d" + three:                                      "--replicas needs --replica,",
		"node --dir d --replica=" + three:                           "--replica cannot be empty",
		"node --dir d --replica d" + three:                          "not among the replicas: those are a, b, c",
		"node --replica a" + three:                                  "--replica needs --dir",

		"admin add replica d --peer inproc://a":                         "is not NAME=ENDPOINT",
		"admin add replica d=inproc://d,e=inproc://e --peer inproc://a": "one replica at a time",
		"admin replace replica inproc://d --peer inproc://a":            "is not NAME=ENDPOINT",
		"admin remove replica d=inproc://d --peer inproc://a":           "only the replica's name",
		"get queue:q --timeout 0 --peer inproc://a":                     "--timeout must be more than zero",
		"recover --dir=": "--dir cannot be empty",
	} {
		got := feed(t, "", strings.Fields(line)...)
		assert.Equal(t, exitUsage, got.status, line)
		assert.Contains(t, got.stderr, want, line)
		assert.Equal(t, 1, strings.Count(got.stderr, "\n"), line)
	}
	assert.NoDirExists(t, "d")
}

func TestAFileGivesTheSetAndAFlagTheReplica(t *testing.T) {
	file := writeFile(t, "node.replicas = {a = 'inproc://file-a', b = 'inproc://file-b', c = 'inproc://file-c'}")
	fails(t, feed(t, "", "node", "--config", file, "--check"), `:1: node.replicas: say which of a, b, c`)
	replica := start(t, nil, "node", "--config", file, "--dir", t.TempDir(), "--replica", "B")
	assert.Equal(t, "inproc://file-b", replica.endpoint(t))
	succeeds(t, replica.stop())
}

func TestRecoverLeavesAloneADirectoryThatIsNoReplicas(t *testing.T) {
	dir := t.TempDir() + "/absent"
	fails(t, feed(t, "", "recover", "--dir", dir, "--accept-loss"), "replica")
	assert.NoDirExists(t, dir)
}
