package amqp_test

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/testenv/testrabbit"
	"github.com/skeinmq/skein/jms"
)

var (
	killCount = flag.Int("kills", testenv.Rounds(1, 4), "how many times each test of TestKillsLoseNoConfirmedMessage kills a process")
	killSeed  = flag.Uint64("kill-seed", 1, "chooses which processes are killed, and when")
)

func TestKillsLoseNoConfirmedMessage(t *testing.T) {
	t.Parallel()
	skein := testenv.BuildSkein(t, testenv.Root())
	t.Run("AtANode", func(t *testing.T) { killANode(t, skein) })
	t.Run("AtAReplicaSet", func(t *testing.T) { killReplicas(t, skein) })
}

func runNodeProcess(t *testing.T, skein string, flags ...string) *testenv.Server {
	s := testenv.NewServer(t, testenv.AMQPPorts)
	s.Args = append([]string{skein, "node", "--dir", "data", "--amqp", "127.0.0.1:" + s.Port, "--admin"}, flags...)
	return s.Run()
}

func killANode(t *testing.T, skein string) {
	var node *testenv.Server
	if *clientsOnRabbitMQ {
		node = testrabbit.Start(t, testenv.AMQPPorts, testrabbit.Config{}).Server
	} else {
		node = runNodeProcess(t, skein)
	}
	load, random := startKillLoad(t, node, node), rand.New(rand.NewPCG(*killSeed, 0))
	for range *killCount {
		load.awaitProgress(1+random.Int64N(1000), load.clients...)
		require.True(t, node.Stop(os.Kill), "the node has ended by itself")
		node.Start()
		load.checkKept(node)
	}
	load.finish(node)
}

func killReplicas(t *testing.T, skein string) {
	if *clientsOnRabbitMQ {
		t.Skip("needs Skein")
	}
	names := []string{"a", "b", "c"}
	var endpoints, list []string
	for _, name := range names {
		endpoint := "tcp://127.0.0.1:" + testenv.AMQPPorts.Free(t)
		endpoints, list = append(endpoints, endpoint), append(list, name+"="+endpoint)
	}
	var replicas []*testenv.Server
	for _, name := range names {
		replicas = append(replicas, runNodeProcess(t, skein, "--replica", name, "--replicas", strings.Join(list, ",")))
	}
	awaitLeader(t, skein, endpoints)

	load, random := startKillLoad(t, replicas...), rand.New(rand.NewPCG(*killSeed, 0))
	for kill := range *killCount {
		victim := slices.Index(names, awaitLeader(t, skein, endpoints))
		if kill%3 == 2 {
			victim = (victim + 1 + random.IntN(2)) % len(replicas)
		}
		load.awaitProgress(1+random.Int64N(1000), load.clients...)
		survivors := slices.Delete(slices.Clone(load.clients), victim, victim+1)
		before := countSessions(survivors)

		t.Logf("killing replica %s", names[victim])
		require.True(t, replicas[victim].Stop(os.Kill), "the replica has ended by itself")
		// That is more than can have been on its way from before the kill.
		load.awaitProgress(3*killWindow, survivors...)
		load.checkKept(survivors[0].server)
		replicas[victim].Start()
		awaitLeader(t, skein, endpoints)
		require.Equal(t, before, countSessions(survivors), "a client of a surviving replica has lost its channel or its consumer")
	}
	load.finish(replicas[0])
}

// awaitLeader returns the name of the leader, once every replica has a copy and a vote.
func awaitLeader(t *testing.T, skein string, endpoints []string) string {
	args := []string{"admin", "list", "replicas", "--json"}
	for _, endpoint := range endpoints {
		args = append(args, "--peer", endpoint)
	}
	lacksVote := func(r jms.ReplicaStats) bool { return r.Role != jms.RoleLeader && r.Role != jms.RoleFollower }
	for deadline := time.Now().Add(clientTimeout); ; time.Sleep(50 * time.Millisecond) {
		var set jms.ReplicaSetStats
		out, err := clientCommand(t, skein, args...).Output()
		if err == nil {
			require.NoError(t, json.Unmarshal(out, &set))
		}
		if set.Leader != "" && !slices.ContainsFunc(set.Replicas, lacksVote) {
			return set.Leader
		}
		require.True(t, time.Now().Before(deadline), "the set stays as %+v: %v", set, err)
	}
}

// onChannel calls f with a channel of a new connection, which lasts until f returns.
func onChannel(server *testenv.Server, f func(*amqp091.Channel) error) error {
	conn, err := amqp091.Dial("amqp://guest:guest@127.0.0.1:" + server.Port + "/")
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseDeadline(time.Now().Add(10 * time.Second)) }() // the server may be dead
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	return f(channel)
}
