package jms

import (
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func TestNodesThatDialEachOtherAndThemselvesKeepOneLink(t *testing.T) {
	for range 10 { // either may have the lower id
		testenv.Bubble(t, func(t *testing.T) {
			all := []string{endpoint(t, "a"), endpoint(t, "b")}
			a := start(t, Config{Bind: all[0], Peers: all, Resources: queues(QueueConfig{}, "orders")})
			b := start(t, Config{Bind: all[1], Peers: all, Resources: queues(QueueConfig{}, "invoices")})
			time.Sleep(time.Second)
			send(t, b, orders, "x")
			send(t, a, invoices, "y")
			time.Sleep(time.Minute)
			for _, n := range []*Node{a, b} {
				peers := n.Stats().Peers
				require.Len(t, peers, 1)
				assert.EqualValues(t, 1, peers[0].Sent, "the link has lasted")
			}
		})
	}
}

func TestCopyOfALiveNodeIsRefused(t *testing.T) {
	home := start(t, Config{Bind: endpoint(t, "home")})
	fs, cfg := vfs.NewCrashableMem(), Config{Peers: home.Endpoints()}
	_, err := startOn(t, pebbleOn(t, fs), cfg).WaitPeer(soon(t), cfg.Peers[0])
	require.NoError(t, err)

	twin := startOn(t, pebbleOn(t, fs.CrashClone(vfs.CrashCloneCfg{})), cfg)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Contains(t, twin.Stats().Peers[0].Error, "two live nodes have the id")
	}, 20*time.Second, time.Millisecond)
}

func TestDirectoryTakesOneNode(t *testing.T) {
	cfg := Config{Dir: filepath.Join(t.TempDir(), "new")}
	n, err := Open(cfg)
	require.NoError(t, err)
	_, err = Open(cfg)
	assert.ErrorIs(t, err, ErrLocked)
	require.NoError(t, n.Close())

	cfg.Bind = "nowhere"
	for range 2 { // a failed Open lets go of the directory
		_, err = Open(cfg)
		assert.ErrorContains(t, err, "no scheme")
	}
}

func TestNodeIsClosedByDefault(t *testing.T) {
	for _, endpoint := range []string{"tcp://*:0", " TCP://0.0.0.0:0", "tcp://[::]:0", "ws://*:0/x"} {
		_, err := Open(Config{Bind: endpoint})
		assert.ErrorContains(t, err, "nothing authenticates them", endpoint)
	}
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		assert.ErrorIs(t, n.Admin(home.ID()).Declare(soon(t), topics("#")), ErrDenied)
		assert.ErrorIs(t, n.Admin(home.ID()).Delete(soon(t), orders), ErrDenied)
		synctest.Wait()
		assert.Len(t, home.Stats().Queues, 1)
	})
}

func TestAuthorizeJudgesEachDestinationByTheAuthenticatedUser(t *testing.T) {
	server, client := security.GenerateKey(), security.GenerateKey()
	home := startOn(t, newDisk(), Config{
		Bind:      "tcp://127.0.0.1:*",
		Server:    socket.Config{Security: security.CurveServer{Secret: server}, Authorize: security.AllowAnyKey()},
		Resources: Resources{Queues: map[string]QueueConfig{"secret": {}}, Topics: map[string]QueueConfig{"#": {}}},
		Authorize: func(a Access) error {
			if a.User != client.Public().String() || a.Destination.Name() == "secret" {
				return errors.New("not yours")
			}
			return nil
		},
	})
	require.NoError(t, consume(t, home, Topic("secret"), durable).Close())
	n := start(t, Config{Peers: home.Endpoints(), Client: socket.Config{Security: security.CurveClient{Server: server.Public(), Secret: client}}})
	require.NoError(t, n.Admin(home.ID()).Declare(soon(t), queues(QueueConfig{}, "orders")))
	send(t, n, orders, "a")
	receive(t, consume(t, n, orders, ConsumerConfig{}), "a")

	secret := Queue("secret")
	assert.ErrorIs(t, n.Send(soon(t), secret, codec.Text("a")), ErrDenied)
	assert.ErrorIs(t, n.Admin(home.ID()).Declare(soon(t), queues(QueueConfig{DeadLetters: "secret"}, "orders")), ErrDenied)
	assert.ErrorIs(t, n.Unsubscribe(soon(t), "shop", "audit"), ErrDenied)
	_, err := n.Consume(soon(t), eu, durable)
	assert.ErrorIs(t, err, ErrDenied, "it would replace a subscription to another topic")
	_, err = n.Consume(soon(t), secret, ConsumerConfig{})
	assert.ErrorIs(t, err, ErrDenied)
	err = nil
	for _, refusal := range n.Browse(soon(t), secret, "") {
		err = refusal
	}
	assert.ErrorIs(t, err, ErrDenied)
}

func TestPeerIsAHomeOnlyOfWhatItMayHost(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders", "invoices")})
		n := start(t, Config{Peers: home.Endpoints(), Authorize: func(a Access) error {
			if a.Action == ActionHost && a.Destination == orders {
				return nil
			}
			return errors.New("no")
		}})
		send(t, n, orders, "a")
		assert.ErrorIs(t, n.Send(soon(t), invoices, codec.Text("b")), ErrNotFound)
	})
}

func TestQueueOfRepliesIsNoWayIntoTheDeadLetters(t *testing.T) {
	home, n := pair(t, queues(QueueConfig{}, "orders"))
	replies := Queue(wire.Temporary{Home: home.ID(), Owner: n.ID(), Unique: wire.Replies}.Name())
	c := consume(t, n, replies, ConsumerConfig{})
	send(t, n, replies, "a")
	require.NoError(t, receive(t, c, "a").DeadLetter(soon(t), "smuggled"))
	assert.Zero(t, queueStats(home, "dead-letters"))
}
