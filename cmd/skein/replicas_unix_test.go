//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket/security"
)

// A replicaSet is the replicas a, b and c, as processes that are stopped by a kill. They
// listen on Unix sockets, so no other test can take an endpoint while its replica is down.
type replicaSet struct {
	t       *testing.T
	root    string
	flags   []string
	names   []string
	running map[string]*job
}

func newSet(t *testing.T, flags ...string) *replicaSet {
	// A short name, since the path of a Unix socket is limited.
	root, err := os.MkdirTemp("", "skein") //nolint:usetesting // see above
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	return &replicaSet{t: t, root: root, flags: flags, names: []string{"a", "b", "c"}, running: map[string]*job{}}
}

func (s *replicaSet) endpoint(name string) string {
	return "ipc://" + filepath.Join(s.root, name+".sock")
}
func (s *replicaSet) dir(name string) string { return filepath.Join(s.root, name) }

func (s *replicaSet) start(names ...string) {
	s.t.Helper()
	var list []string
	for _, name := range s.names {
		list = append(list, name+"="+s.endpoint(name))
	}
	for _, name := range names {
		args := []string{"node", "--dir", s.dir(name), "--replica", name, "--replicas", strings.Join(list, ","), "--queue", "q"}
		s.running[name], _ = spawn(s.t, os.Kill, append(args, s.flags...)...)
		require.Equal(s.t, s.endpoint(name), s.running[name].endpoint(s.t))
	}
}

func (s *replicaSet) kill(names ...string) {
	for _, name := range names {
		s.running[name].stop()
		delete(s.running, name)
	}
}

// command returns a command line with every replica as a peer, the dead ones first.
func (s *replicaSet) command(line string, more ...string) []string {
	args := append(strings.Fields(line), more...)
	for _, alive := range []bool{false, true} {
		for _, name := range s.names {
			if (s.running[name] != nil) == alive {
				args = append(args, "--peer", s.endpoint(name))
			}
		}
	}
	return args
}

func (s *replicaSet) try(stdin, line string, more ...string) outcome {
	return feed(s.t, stdin, s.command(line, more...)...)
}

func (s *replicaSet) do(stdin, line string, more ...string) string {
	s.t.Helper()
	return succeeds(s.t, s.try(stdin, line, more...))
}

// await returns a report of the set once that passes a test.
func (s *replicaSet) await(test func(jms.ReplicaSetStats) bool) (set jms.ReplicaSetStats) {
	s.t.Helper()
	for deadline := time.Now().Add(testTimeout); ; time.Sleep(20 * time.Millisecond) {
		set = jms.ReplicaSetStats{}
		require.NoError(s.t, json.Unmarshal([]byte(s.do("", "admin list replicas --json")), &set))
		if test(set) {
			return set
		}
		require.True(s.t, time.Now().Before(deadline), "the set stays as %+v", set)
	}
}

// awaitVoters waits until the set has exactly these replicas, and all vote. It returns the leader.
func (s *replicaSet) awaitVoters(names ...string) string {
	s.t.Helper()
	return s.await(func(set jms.ReplicaSetStats) bool {
		return set.Leader != "" && slices.EqualFunc(set.Replicas, names, func(r jms.ReplicaStats, name string) bool {
			return r.Name == name && r.Endpoint == s.endpoint(name) && (r.Role == jms.RoleLeader || r.Role == jms.RoleFollower)
		})
	}).Leader
}

func distinctLines(text string) []string {
	return slices.Compact(slices.Sorted(strings.Lines(text)))
}

func TestCommandsRideThroughTheKillOfALeader(t *testing.T) {
	t.Parallel()
	s := newSet(t, "--admin")
	s.start("a", "b", "c")
	leader := s.awaitVoters("a", "b", "c")
	s.do("", "admin create queue kept")
	s.do(numbered(3), "put queue:kept")
	r, w := io.Pipe()
	defer w.Close()
	put := start(t, r, s.command("put queue:q")...)
	get := start(t, nil, s.command("get queue:q")...)
	top := start(t, nil, s.command("top --interval 50ms")...)
	top.stdout.await(t, `(?s)REPLICA +ENDPOINT +ROLE +INDEX +LAG.*\nkept +3 `)

	lines := numbered(400)
	_, err := io.WriteString(w, lines[:len(lines)/2])
	require.NoError(t, err)
	get.stdout.await(t, `\n`)
	s.kill(leader)
	assert.Equal(t, numbered(3), s.do("", "browse queue:kept"))
	assert.Regexp(t, `\nkept +3 `, s.do("", "admin list queues"))
	_, err = io.WriteString(w, lines[len(lines)/2:])
	require.NoError(t, err)
	require.NoError(t, w.Close())
	succeeds(t, put.wait())
	want := distinctLines(lines)
	require.Eventually(t, func() bool { return slices.Equal(want, distinctLines(get.stdout.String())) }, testTimeout, 10*time.Millisecond)
	succeeds(t, get.stop())
	top.stdout.await(t, `\n`+leader+` +\S+ +unreachable .*\n(?:[abc] .*\n)*QUEUE.*\n(?:.+\n)*kept +3 +0 +0 `)
	succeeds(t, top.stop())

	var frame topFrame
	deadline := time.Now().Add(testTimeout)
	for len(frame.Nodes) == 0 || frame.Nodes[1].ReplicaSet == nil || frame.Nodes[2].ReplicaSet == nil { // a frame does not wait for a slow replica
		require.True(t, time.Now().Before(deadline))
		require.NoError(t, json.Unmarshal([]byte(s.do("", "top --count 1 --json")), &frame))
	}
	assert.NotEmpty(t, frame.Nodes[0].Error)
	assert.NotEqual(t, frame.Nodes[1].ReplicaSet.Replica, frame.Nodes[2].ReplicaSet.Replica)
	assert.True(t, len(frame.Nodes[1].Queues) == 0 || len(frame.Nodes[2].Queues) == 0, "no queue is counted twice")

	for name := range s.running {
		h := home{t: t, addr: s.endpoint(name)}
		h.do(name, "put queue:kept")
		assert.Contains(t, h.do("", "browse queue:kept"), name+"\n")
		assert.Contains(t, h.do("", "admin list"), "queue:kept")
		assert.Contains(t, h.do("", "top --count 1"), "REPLICA")
	}
	assert.Len(t, distinctLines(s.do("", "get queue:kept --idle 1ms")), 5)
}

func TestAMinoritySaysWhyItFailsAndCanBeRecovered(t *testing.T) {
	testenv.OnlyInCI(t, "waits for one long timeout after another")
	t.Parallel()
	s := newSet(t, "--admin")
	s.start("a")
	assert.Regexp(t, `^replica set \(not formed\), as a sees it in term \d+: no leader: .+\nREPLICA`, s.do("", "admin list replicas"))
	fails(t, s.try("", "admin list --timeout 5s"), "no leader")
	s.start("b", "c")
	s.awaitVoters("a", "b", "c")
	s.do(numbered(3), "put queue:q")
	s.do("", "admin create queue empty")
	waiting := start(t, nil, s.command("get queue:empty --timeout 8s")...)
	waiting.stderr.await(t, "attached")
	id := s.await(func(set jms.ReplicaSetStats) bool {
		return !slices.ContainsFunc(set.Replicas, func(r jms.ReplicaStats) bool { return r.Lag > 0 })
	}).ID
	s.kill("a", "b")
	s.await(func(set jms.ReplicaSetStats) bool { return set.Leader == "" })

	for _, j := range []*job{
		waiting,
		start(t, strings.NewReader("lost"), s.command("put queue:q --timeout 5s")...),
		start(t, nil, s.command("get queue:q --idle 1ms --timeout 5s")...),
		start(t, nil, s.command("browse queue:q --timeout 5s")...),
		start(t, nil, s.command("admin create queue new --timeout 5s")...),
		start(t, nil, s.command("admin remove replica a --timeout 5s")...),
	} {
		got := j.wait()
		fails(t, got, `no leader[^\n]+\n$`)
		assert.Empty(t, got.stdout)
	}
	assert.Regexp(t, `^replica set `+id+`, as c sees it .*: no leader: .+\n.*\na .* unreachable `, s.do("", "admin list replicas"))
	assert.Regexp(t, `no leader: .+\nREPLICA`, s.do("", "top --count 2 --interval 1ms"))

	fails(t, feed(t, "", "recover", "--dir", s.dir("c")), "stop that replica first")
	s.kill("c")
	fails(t, feed(t, "", "admin", "list", "--dir", s.dir("c")), "directory of a replica.*--peer")
	for range 2 { // the first changed nothing
		got := feed(t, "", "recover", "--dir", s.dir("c"))
		fails(t, got, "nothing changed.*--accept-loss")
		assert.Regexp(t, `(?s)^replica set `+id+`\nreplica +c, of a, b, c\n.*last write +20.*is lost.*\(a, b\) must never run again`, got.stdout)
	}
	assert.Contains(t, succeeds(t, feed(t, "", "recover", "--dir", s.dir("c"), "--accept-loss")), "Next:")
	assert.Equal(t, numbered(3), succeeds(t, feed(t, "", "browse", "queue:q", "--dir", s.dir("c"))))

	require.NoError(t, os.RemoveAll(s.dir("a")))
	require.NoError(t, os.RemoveAll(s.dir("b")))
	s.start("a", "b", "c")
	assert.Equal(t, numbered(3), s.do("", "get queue:q --count 3"))
}

func TestAdminAddsReplacesAndRemovesAReplica(t *testing.T) {
	t.Parallel()
	s := newSet(t, "--admin")
	s.start("a", "b", "c")
	s.awaitVoters("a", "b", "c")
	fails(t, s.try("", "admin remove replica a"), "only 2 replicas that vote")
	fails(t, s.try("", "admin add replica", "d d="+s.endpoint("d")), "name")

	assert.Equal(t, fmt.Sprintf("added replica d at %s\n", s.endpoint("d")), s.do("", "admin add replica", " D = "+s.endpoint("d")))
	s.names = append(s.names, "d")
	s.start("d")
	s.awaitVoters("a", "b", "c", "d")
	assert.Equal(t, "removed replica a\n", s.do("", "admin remove replica A"))
	s.kill("a")
	s.awaitVoters("b", "c", "d")
	fails(t, s.try("", "admin remove replica a"), "no replica named a")

	s.kill("b")
	moved := "ipc://" + filepath.Join(s.root, "moved.sock")
	s.do("", "admin replace replica", "b="+moved)
	spawn(t, os.Kill, "node", "--dir", s.dir("moved"), "--admin", "--replica", "b", "--replicas", fmt.Sprintf("b=%s,c=%s,d=%s", moved, s.endpoint("c"), s.endpoint("d")))
	s.await(func(set jms.ReplicaSetStats) bool {
		return len(set.Replicas) == 3 && set.Replicas[0].Endpoint == moved && set.Replicas[0].Role != jms.RoleLearner
	})
}

func TestASecuredSetServesPeersThatMayNotAdminister(t *testing.T) {
	t.Parallel()
	key := security.GenerateKey()
	login := []string{"--curve-server", key.Public().String()}
	s := newSet(t, append(login, "--curve-secret-file", writeFile(t, key.Z85()))...)
	s.start("a", "b", "c")
	s.do("tea", "put queue:q", login...)
	fails(t, s.try("", "admin list replicas", login...), "--admin")
	fails(t, s.try("", "admin list queues", login...), "--admin")
	s.kill("a")
	assert.Equal(t, "tea\n", s.do("", "browse queue:q", login...))
	assert.Equal(t, "tea\n", s.do("", "get queue:q --idle 1ms", login...))
}

func TestListReplicasWorksWhileAnOrdinaryNodeIsAmongThePeers(t *testing.T) {
	t.Parallel()
	s, other := newSet(t, "--admin"), startHome(t, "--admin")
	s.start("a", "b", "c")
	assert.Contains(t, s.do("", "admin list replicas --peer", other.addr), "REPLICA")
}

func TestAdminRefusesPeersThatAreNotOneSet(t *testing.T) {
	t.Parallel()
	h, other := startHome(t, "--admin"), startHome(t, "--admin")
	fails(t, h.try("", "admin purge queue:q --peer", other.addr), "is not a replica: give one --peer")
	fails(t, h.try("", "admin purge queue:q --peer inproc://absent"), "is not a replica: give one --peer")
	fails(t, h.try("", "admin list replicas"), "replica")
	_, err := oneHome([]contact{{replica: "a", set: "one"}, {replica: "b"}, {replica: "c", set: "two"}})
	assert.ErrorContains(t, err, "in different ones")
}
