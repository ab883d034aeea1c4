package jms

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// dialRaw links to n as a client in another language would, with no features.
func dialRaw(t *testing.T, n *Node, greeting wire.Greeting) *pattern.Dealer {
	t.Helper()
	peer := pattern.NewDealer(socket.Config{})
	t.Cleanup(func() { _ = peer.Close() })
	require.NoError(t, peer.Connect(n.Endpoints()[0]))
	greeting.Version = wire.Version
	sendRaw(t, peer, wire.Op{Kind: wire.Hello, Greeting: &greeting})
	return peer
}

func sendRaw(t *testing.T, peer *pattern.Dealer, op wire.Op) {
	t.Helper()
	frames, err := wire.Encode(&op)
	require.NoError(t, err)
	require.NoError(t, peer.Send(soon(t), frames...))
}

// awaitRaw returns the next operation of a kind.
func awaitRaw(t *testing.T, peer *pattern.Dealer, kind wire.Kind) wire.Op {
	t.Helper()
	for {
		msg, err := peer.Recv(soon(t))
		require.NoError(t, err)
		op, err := wire.Decode(msg.Frames)
		require.NoError(t, err)
		if op.Kind == kind {
			return op
		}
	}
}

func TestGreetingAnnouncesFeatures(t *testing.T) {
	home := start(t, Config{Bind: endpoint(t, "home")})
	hello := awaitRaw(t, dialRaw(t, home, wire.Greeting{Node: "old"}), wire.Hello)
	assert.Equal(t, wire.Features(), hello.Greeting.Features)
}

func TestAskingForWhatAPeerLacksIsAClearError(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, Resources{})
		old := dialRaw(t, home, wire.Greeting{Node: "old"})
		synctest.Wait()
		_, err := home.client.call(soon(t), "old", wire.Op{Kind: wire.List, Needs: []wire.Feature{wire.GuardsDeclared}})
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.EqualError(t, err, `node old does not have the feature "declared": upgrade that node`)

		_, err = home.client.call(soon(t), n.ID(), wire.Op{Kind: wire.Poll, Needs: []wire.Feature{wire.GuardsDeclared}})
		assert.NoError(t, err)

		sendRaw(t, old, wire.Op{Kind: wire.Report, ID: 1, Needs: []wire.Feature{"telepathy"}})
		assert.Equal(t, wire.Unsupported, awaitRaw(t, old, wire.Reply).Error.Code)
	})
}

func TestPythonClientSendsAndConsumes(t *testing.T) {
	python := testenv.Python(t, "zmq", "msgpack")
	home := start(t, Config{Bind: "tcp://127.0.0.1:*", Resources: queues(QueueConfig{}, "orders")})
	send(t, home, orders, "from Go")
	script := filepath.Join(testenv.Root(), "examples", "python", "queue_client.py")
	out, err := exec.CommandContext(soon(t), python, script, home.Endpoints()[0], "queue:orders", "from Python").CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, "from Go\n", string(out))
	assert.Equal(t, []string{"from Python"}, browse(t, home, orders))
}

// FuzzPeer has a linked peer say anything, twice, in the middle of some work.
func FuzzPeer(f *testing.F) {
	order := codec.Text("a")
	order.Destination = string(orders)
	payload, err := codec.Marshal(order)
	require.NoError(f, err)
	for _, op := range []wire.Op{
		{Kind: wire.Send, Stream: "s", Seq: 1},
		{Kind: wire.Commit, Stream: "s", Seq: 1, Acks: []wire.Held{{Consumer: 1, Tags: []uint64{1, 1}}}},
		{Kind: wire.Attach, ID: 2, Consumer: 2, Destination: "topic:#", Selector: "a = 1", Subscription: &wire.Subscription{Name: "s", Durable: true}},
		{Kind: wire.Reject, Consumer: 1, Tags: []uint64{1}, Delay: 5},
		{Kind: wire.Bury, Consumer: 1, Tags: []uint64{1}},
		{Kind: wire.Release, Consumer: 1, Round: 3},
		{Kind: wire.Browse, ID: 2, Destination: "queue:orders", Cursor: 1 << 63},
		{Kind: wire.Declare, Resources: &wire.Resources{Queues: []wire.Queue{{Name: "orders", RetryBackoff: 1e300}}}},
		{Kind: wire.Declare, Resources: &wire.Resources{
			Exchanges: []wire.Exchange{{Name: "e", Kind: wire.Headers, AutoDelete: true}},
			Bindings:  []wire.Binding{{Exchange: "e", Queue: "orders", Match: []wire.Condition{{Property: "p", Value: int64(1)}}}},
		}},
		{Kind: wire.Unbind, ID: 2, Resources: &wire.Resources{Bindings: []wire.Binding{{Topic: "#", Queue: "orders"}}}},
		{Kind: wire.Purge, ID: 2, Destination: "queue:orders"},
		{Kind: wire.Redrive, ID: 2, Destination: "queue:orders", Seq: 9},
		{Kind: wire.Abandon, ID: 2, Node: "gone"},
		{Kind: wire.Report, ID: 2},
		{Kind: wire.MoveOut, ID: 2, Destination: "queue:orders", More: true, Count: -1, Move: &wire.MoveOp{ID: "m", Home: "other", To: "queue:orders"}},
		{Kind: wire.MoveIn, ID: 2, Destination: "queue:orders", Stream: "b", Move: &wire.MoveOp{Messages: []wire.Moved{{Arrived: 1, Deliveries: -1, Due: 1 << 62, Origin: "x"}}}},
		{Kind: wire.MoveIn, ID: 2, Destination: "queue:orders", Move: &wire.MoveOp{IDs: []wire.StoredIDs{{At: 1 << 62, Digests: make([]byte, 17)}}}},
		{Kind: wire.Drain, ID: 2, Draining: true},
		{Kind: wire.Send, Stream: "s", Seq: 1, Needs: []wire.Feature{"new"}},
		{Kind: wire.Delete, Destination: "topic:#"},
		{Kind: wire.Homes, Add: []string{"queue:orders", "topic:#"}},
		{Kind: wire.Homes, Add: []string{"queue:orders"}, Keyed: []wire.Keyed{{Destination: "queue:orders", IDs: true, Partitions: wire.Partitions{Homes: []string{"fuzz"}}}}},
		{Kind: wire.Partition, Destination: "queue:orders", Partitions: &wire.Partitions{Homes: []string{"a", "b"}, Version: 1}},
		{Kind: wire.Repartition, ID: 2, Destination: "queue:orders", Partitions: &wire.Partitions{}},
		{Kind: wire.Confirm, Stream: "s", Seq: 1, Repeats: []wire.Repeat{{Seq: 1, Index: -1}}},
		{Kind: wire.Browse, ID: 2, Destination: "queue:orders", Cursor: 15 << 60},
		{Kind: wire.Deliver, Consumer: 1, Attempts: []wire.Attempt{{Tag: 1}}},
	} {
		frames, err := wire.Encode(&op)
		require.NoError(f, err)
		f.Add(frames[0], payload)
	}
	f.Fuzz(func(t *testing.T, control, payload []byte) {
		testenv.Bubble(t, func(t *testing.T) {
			r := queues(QueueConfig{Ordered: true, DedupWindow: time.Hour}, "orders")
			r.Topics = topics("#").Topics
			home := startOn(t, newDisk(), Config{Bind: "inproc://*", Resources: r, Authorize: allowAll})
			sendGrouped(t, home, orders, "a 1", "a 2")
			peer := dialRaw(t, home, wire.Greeting{Node: "fuzz"})
			sendRaw(t, peer, wire.Op{Kind: wire.Attach, Consumer: 1, Destination: "queue:orders", Credit: 1})
			for range 2 {
				synctest.Wait()
				require.NoError(t, peer.Send(soon(t), control, payload))
			}
			synctest.Wait()
			assert.NoError(t, home.Declare(Resources{}), "the node still works")
		})
	})
}

// A consumer of the first release refuses an empty array in place of a map.
func TestAHomeForwardsAnEmptyArrayAsAMap(t *testing.T) {
	const header = "\x95\x01\x81\xabdestination\xacqueue:orders"
	home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders")})
	peer := dialRaw(t, home, wire.Greeting{Node: "lua"})
	sendRaw(t, peer, wire.Op{Kind: wire.Attach, ID: 1, Consumer: 1, Destination: "queue:orders"})
	sendRaw(t, peer, wire.Op{Kind: wire.Credit, Consumer: 1, Credit: 10})
	for i, c := range []struct{ sent, want string }{
		{"\x90\xa4text\xa2hi", "\x80\xa4text\xa2hi"},
		{"\xdc\x00\x00\xa4none\xc0", "\x80\xa4none\xc0"},
		{"\x81\xa1a\x01\xa3map\x90", "\x81\xa1a\x01\xa3map\x80"},
		{"\x81\xa1a\xd0\x01\xa6object\x90", "\x81\xa1a\xd0\x01\xa6object\x90"},
		{"\xde\x00\x00\xa6stream\x90", "\xde\x00\x00\xa6stream\x90"},
	} {
		sendRaw(t, peer, wire.Op{Kind: wire.Send, Stream: "s", Seq: uint64(i + 1), Payloads: [][]byte{[]byte(header + c.sent)}})
		assert.Equal(t, [][]byte{[]byte(header + c.want)}, awaitRaw(t, peer, wire.Deliver).Payloads)
	}
}
