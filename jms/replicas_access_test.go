package jms

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func TestOnlyItsReplicasAreAReplicaSetsOwnProgram(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		users := security.AllowPasswords(map[string]string{"service": "secret"})
		s := startTrio(t, Config{
			Server:    socket.Config{Security: security.PlainServer{}, Authorize: users},
			Client:    socket.Config{Security: security.PlainClient{User: "service", Password: "secret"}},
			Authorize: func(Access) error { return errors.New("nobody may") },
		})
		follower := s.running[s.followers()[0]]
		require.NoError(t, follower.DeclareQueue("orders", QueueConfig{}))
		send(t, follower, orders, "one")

		client := s.client() // with the very login of the replicas
		id, err := client.WaitPeer(soon(t), s.listed["a"])
		require.NoError(t, err)
		require.ErrorIs(t, client.Send(soon(t), orders, codec.Text("two")), ErrDenied)
		require.ErrorIs(t, client.Admin(id).AddReplica(soon(t), "d", endpoint(t, "d")), ErrDenied)
		_, err = client.Admin(id).ReplicaSet(soon(t))
		require.ErrorIs(t, err, ErrDenied)
	})
}

// speak sends operations on a new connection, and returns all that comes back within a second.
func speak(t *testing.T, endpoint string, ops ...wire.Op) (heard []wire.Op) {
	dealer := pattern.NewDealer(socket.Config{})
	defer dealer.Close()
	require.NoError(t, dealer.Connect(endpoint))
	for i := range ops {
		frames, err := wire.Encode(&ops[i])
		require.NoError(t, err)
		require.NoError(t, dealer.Send(soon(t), frames...))
	}
	for ctx := within(t, time.Second); ; {
		msg, err := dealer.Recv(ctx)
		if err != nil {
			return heard
		}
		op, err := wire.Decode(msg.Frames)
		require.NoError(t, err)
		heard = append(heard, op)
	}
}

func TestAClientThatCallsItselfAReplicaIsToldNothingAndRefused(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		hello := func(to wire.Part, pass string) wire.Op {
			return wire.Op{Kind: wire.Hello, Greeting: &wire.Greeting{
				Version: wire.Version, Node: s.followers()[0], Epoch: "e", Features: wire.Features(), To: to, Pass: pass,
			}}
		}
		leader := s.listed[s.leader()]
		heard := speak(t, leader, hello(wire.ReplicaPart, ""),
			wire.Op{Kind: wire.Pass, Stream: "mine"}, wire.Op{Kind: wire.Echo, Stream: "mine"}, wire.Op{Kind: wire.Raft})
		last := heard[len(heard)-1]
		assert.LessOrEqual(t, len(heard), 2, "a greeting at most, and the refusal")
		assert.ErrorContains(t, last.Error, "only the replicas of a replica set may replicate")

		heard = speak(t, leader, hello(wire.HomePart, "guess"))
		require.Len(t, heard, 1)
		assert.ErrorIs(t, heard[0].Error, ErrDenied)
		send(t, s.client(), orders, "still at work")
	})
}

func TestOpenRefusesAReplicaThatCannotWork(t *testing.T) {
	three := map[string]string{"a": endpoint(t, "a"), "b": endpoint(t, "b"), "c": endpoint(t, "c")}
	used := t.TempDir()
	require.NoError(t, mustOpen(t, Config{Dir: used, Replica: "a", Replicas: three}).Close())
	for want, cfg := range map[string]Config{
		"needs a directory":                          {Replica: "a", Replicas: three},
		"3 to 7 replicas":                            {Dir: t.TempDir(), Replica: "a"},
		"a replica's name":                           {Dir: t.TempDir(), Replicas: three},
		"d, is not in the list of replicas: a, b, c": {Dir: t.TempDir(), Replica: "d", Replicas: three},
		"the directory of replica a, not b":          {Dir: used, Replica: "b", Replicas: three},
		"the directory of a replica: give it":        {Dir: used},
	} {
		_, err := Open(cfg)
		require.ErrorIs(t, err, ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}

	running := mustOpen(t, Config{Dir: used, Replica: " A ", Replicas: three})
	_, err := Open(Config{Dir: used, Replica: "a", Replicas: three})
	require.ErrorIs(t, err, ErrLocked)
	assert.Equal(t, "a", running.Stats().ReplicaSet.Replica)
}

func TestANodeThatIsNotAReplicaSaysSo(t *testing.T) {
	n := start(t, Config{})
	_, err := n.Admin(n.ID()).ReplicaSet(soon(t))
	for _, err := range []error{err, n.Admin(n.ID()).RemoveReplica(soon(t), "a")} {
		require.ErrorIs(t, err, ErrInvalid)
		assert.ErrorContains(t, err, "is not in a replica set")
	}
	assert.Nil(t, n.Stats().ReplicaSet)
}

func mustOpen(t *testing.T, cfg Config) *Node {
	n, err := Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = n.Close() })
	return n
}

// dialAs opens a link that lasts until the test ends.
func dialAs(t *testing.T, endpoint string, g wire.Greeting) (say func(wire.Op)) {
	dealer := pattern.NewDealer(socket.Config{})
	t.Cleanup(func() { _ = dealer.Close() })
	require.NoError(t, dealer.Connect(endpoint))
	say = func(op wire.Op) {
		frames, err := wire.Encode(&op)
		assert.NoError(t, err)
		_ = dealer.Send(t.Context(), frames...)
	}
	g.Version, g.Features = wire.Version, wire.Features()
	say(wire.Op{Kind: wire.Hello, Greeting: &g})
	return say
}

func TestAClientCannotTakeAReplicasPlaceAtItsHome(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, Config{Resources: queues(QueueConfig{}, "orders"), Authorize: func(Access) error { return errors.New("nobody may") }})
		leader, n := s.listed[s.leader()], s.running[s.followers()[0]]
		send(t, n, orders, "before")
		n.client.mu.Lock()
		n.client.ownReplicaSet().link.End(errors.New("the connection drops"))
		n.client.mu.Unlock()
		time.Sleep(time.Millisecond)
		dialAs(t, leader, wire.Greeting{Node: n.ID(), Epoch: "other", To: wire.HomePart})
		time.Sleep(time.Second)
		assert.NoError(t, n.Send(soon(t), orders, codec.Text("one")))
	})
}

func TestACallersReportOfALeaderRestartsNoTryReceive(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Bind: endpoint(t, "n")})
		say := dialAs(t, endpoint(t, "n"), wire.Greeting{Node: "stranger", Epoch: "e"})
		say(wire.Op{Kind: wire.Lead, ReplicaSet: &wire.ReplicaSetOp{Leadership: &wire.Leadership{}}})
		time.Sleep(time.Second)
		n.client.mu.Lock()
		defer n.client.mu.Unlock()
		require.NotNil(t, n.client.conns["stranger"].leadership)
		assert.Zero(t, n.client.replicaSetChanges)
	})
}
