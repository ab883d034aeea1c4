package jms

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

var storedUpdate = flag.Bool("update", false, "write the stored directory of the current format into testdata")

var (
	storedFuture     = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	storedSubscriber = ConsumerConfig{ClientID: "desk", Subscription: "large", Durable: true, Selector: "size > 10"}
	storedBinding    = Binding{Exchange: "events", Queue: "sevens", Match: []Condition{{Property: "size", Value: codec.IntValue(7)}}}
)

// storedSettings has every setting away from its default.
var storedSettings = Resources{
	Queues: map[string]QueueConfig{"set": {
		Storage: Durable, Exclusive: true, AutoDelete: true, MaxMessages: 11, MaxBytes: 12_000, DropWhenFull: true, AckTimeout: 13 * time.Second,
		MaxDeliveries: 14, RetryDelay: 15 * time.Second, RetryBackoff: 1.6, MaxRetryDelay: 17 * time.Minute, DeadLetters: "unset", KeepExpired: true,
	}},
	Subscriptions: []Subscription{{Name: "set", ClientID: "set", Topic: "prices.set", Selector: "size = 1", Shared: true}},
	Exchanges:     map[string]ExchangeConfig{"set": {Kind: TopicExchange, Storage: Durable, AutoDelete: true, Alternate: "events"}},
	Bindings: []Binding{
		{Queue: "set", Exchange: "set", Key: "a.#"},
		{Queue: "set", Topic: "prices.set"},
		{Queue: "set", Exchange: "events", Any: true, Match: []Condition{{Property: "rare", Type: codec.TypeBytes}}},
	},
}

// storedBodies returns a message of each kind, in rising priority.
func storedBodies(t *testing.T) []*codec.Message {
	object, err := codec.Object([]int{1, 2, 3})
	require.NoError(t, err)
	messages := []*codec.Message{
		{},
		codec.Text("grüße"),
		codec.Bytes(bytes.Repeat([]byte{0, 1, 0xff}, 30_000)),
		codec.Map(map[string]codec.Value{"ok": codec.BoolValue(true), "rate": codec.FloatValue(1.5)}),
		codec.Stream(codec.IntValue(-1), codec.StringValue("two"), codec.NilValue()),
		object,
	}
	for i, m := range messages {
		m.ID, m.Timestamp, m.Expiration = fmt.Sprint("ID:", i), time.Unix(1e9, 0), storedFuture
		m.SetPriority(i)
		m.SetProperty("index", codec.IntValue(int64(i)))
	}
	return messages
}

// Each archive holds the directory of a node, named "node", and that of the
// home its outbox is bound to. Keep the archives of older formats.
func TestStoredDirectoriesOpenWhole(t *testing.T) {
	current := fmt.Sprintf("testdata/format-%d.zip", store.Version)
	if *storedUpdate {
		require.NoFileExists(t, current, "users have directories like it: raise store.Version")
		storedWrite(t, current)
	}
	archives, err := filepath.Glob("testdata/format-*.zip")
	require.NoError(t, err)
	require.Contains(t, archives, filepath.FromSlash(current))
	for _, path := range archives {
		t.Run(filepath.Base(path), func(t *testing.T) { storedCheck(t, path) })
	}
}

func storedOpen(t *testing.T, dir, name string, r Resources) *Node {
	n, err := Open(Config{Dir: filepath.Join(dir, name), Bind: endpoint(t, name), Resources: r})
	require.NoError(t, err)
	t.Cleanup(func() { _ = n.Close() })
	return n
}

// storedOutbox counts the messages in n's outbox by the home they are bound to.
func storedOutbox(n *Node) map[string]int64 {
	counts := map[string]int64{}
	for _, q := range n.Stats().Queues {
		if q.For != "" && !q.For.IsTopic() && q.Messages > 0 {
			counts[q.Home] += q.Messages
		}
	}
	return counts
}

func storedWrite(t *testing.T, path string) {
	dir := t.TempDir()
	r := queues(QueueConfig{MaxDeliveries: 3}, "bodies", "later", "orders")
	r.Topics = topics("prices.#").Topics
	n := storedOpen(t, dir, "node", r)
	for _, m := range storedBodies(t) {
		require.NoError(t, n.Send(soon(t), Queue("bodies"), m))
	}
	// Opening moves what the log has to a table and a blob file.
	require.NoError(t, n.Close())
	n = storedOpen(t, dir, "node", Resources{})
	require.NoError(t, n.Send(soon(t), Queue("later"), codec.Text("delayed"), Delay(time.Until(storedFuture))))

	send(t, n, orders, "dead", "tried")
	c := consume(t, n, orders, ConsumerConfig{Prefetch: -1})
	require.NoError(t, receive(t, c, "dead").DeadLetter(soon(t), "unreadable"))
	for range 2 {
		require.NoError(t, receive(t, c, "tried").RejectFor(soon(t), 0))
	}

	require.NoError(t, consume(t, n, Topic("prices.*"), storedSubscriber).Close())
	require.NoError(t, n.Send(soon(t), Topic("prices.eu"), with("old", "size", 11)))

	require.NoError(t, n.Declare(routed(ExchangeConfig{Kind: HeadersExchange}, storedBinding)))
	require.NoError(t, n.Declare(storedSettings))

	far := storedOpen(t, dir, "far", queues(QueueConfig{}, "remote"))
	require.NoError(t, n.Connect(far.Endpoints()[0]))
	send(t, n, Queue("remote"), "taken")
	require.NoError(t, n.Post(soon(t), Queue("homeless"), codec.Text("waiting")))

	// The home misses the end of a subscription.
	require.NoError(t, far.DeclareTopic("news", QueueConfig{}))
	require.NoError(t, n.WaitHome(soon(t), Topic("news")))
	require.NoError(t, consume(t, n, Topic("news"), ConsumerConfig{Subscription: "ended", Durable: true}).Close())
	require.NoError(t, far.Close())
	require.ErrorIs(t, n.Unsubscribe(within(t, 2*time.Second), "", "ended"), ErrOutcomeUnknown)

	// A message is forwarded to the home, which never learns of it.
	standIn := dialRaw(t, n, wire.Greeting{Node: far.ID(), Durable: true})
	sendRaw(t, standIn, wire.Op{Kind: wire.Homes, Add: []string{"queue:remote"}})
	require.NoError(t, n.Post(soon(t), Queue("remote"), codec.Text("bound")))
	awaitRaw(t, standIn, wire.Send)
	require.NoError(t, standIn.Close())

	require.NoError(t, n.Close())

	testenv.Bubble(t, func(t *testing.T) { // whose clock is in the year 2000
		require.NoError(t, storedOpen(t, dir, "node", Resources{}).Send(soon(t), Queue("later"), codec.Text("due"), Delay(time.Hour)))
	})

	require.NoError(t, os.WriteFile(filepath.Join(dir, "id"), []byte(n.ID()), 0o600))
	pack(t, dir, path)
}

// pack writes the contents of a directory into an archive.
func pack(t *testing.T, dir, path string) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	require.NoError(t, w.AddFS(os.DirFS(dir)))
	require.NoError(t, w.Close())
	require.NoError(t, os.WriteFile(path, archive.Bytes(), 0o600))
}

func storedCheck(t *testing.T, path string) {
	dir := unpack(t, path)
	n, far := storedOpen(t, dir, "node", Resources{}), storedOpen(t, dir, "far", Resources{})

	id, err := os.ReadFile(filepath.Join(dir, "id"))
	require.NoError(t, err)
	assert.Equal(t, string(id), n.ID())

	bodies, c := storedBodies(t), consume(t, n, Queue("bodies"), ConsumerConfig{})
	for i := range slices.Backward(bodies) {
		d, err := c.Receive(soon(t))
		require.NoError(t, err)
		want := bodies[i]
		want.Destination, want.Persistent, want.DeliveryCount = "queue:bodies", true, 1
		envelope, err := codec.Marshal(want)
		require.NoError(t, err)
		want, err = codec.Unmarshal(envelope)
		require.NoError(t, err)
		assert.Equal(t, want, d.Message)
	}
	assert.Empty(t, receiveAll(t, c))

	receive(t, consume(t, n, Queue("later"), ConsumerConfig{}), "due")
	assert.EqualValues(t, 1, queueStats(n, "later").Delayed)

	declared, err := n.Admin(n.ID()).Resources(soon(t))
	require.NoError(t, err)
	assert.Equal(t, storedSettings.Queues["set"], declared.Queues["set"])
	assert.Equal(t, storedSettings.Exchanges["set"], declared.Exchanges["set"])
	assert.Subset(t, declared.Subscriptions, storedSettings.Subscriptions)
	assert.Subset(t, declared.Bindings, storedSettings.Bindings)

	// The third delivery is the last that the stored settings allow.
	d := receive(t, consume(t, n, orders, ConsumerConfig{}), "tried")
	assert.Equal(t, 3, d.DeliveryCount)
	require.NoError(t, d.RejectFor(soon(t), 0))
	c = consume(t, n, deadLetters, ConsumerConfig{})
	d = receive(t, c, "dead")
	assert.Equal(t, "unreadable", d.DeadReason)
	assert.EqualValues(t, orders, d.DeadOrigin)
	receive(t, c, "tried")
	require.NoError(t, c.Close())
	moved, _, err := n.Admin(n.ID()).Redrive(soon(t), deadLetters, "JMS_SkeinDeadReason = 'unreadable'")
	require.NoError(t, err)
	assert.EqualValues(t, 1, moved)
	assert.Equal(t, []string{"dead"}, browse(t, n, orders))

	require.NoError(t, n.Send(soon(t), Topic("prices.eu"), with("small", "size", 10)))
	require.NoError(t, n.Send(soon(t), Topic("prices.eu"), with("new", "size", 12)))
	assert.Equal(t, []string{"old", "new"}, receiveAll(t, consume(t, n, Topic("prices.*"), storedSubscriber)))

	assert.NoError(t, n.Send(soon(t), events, with("seven", "size", 7)))
	assert.ErrorIs(t, n.Send(soon(t), events, with("eight", "size", 8)), ErrUnroutable)
	require.NoError(t, n.DeleteBindings(storedBinding))
	require.NoError(t, n.Close())
	n = storedOpen(t, dir, "node", Resources{})
	assert.ErrorIs(t, n.DeleteBindings(storedBinding), ErrNotFound, "its record was found, and deleted")

	assert.Equal(t, map[string]int64{"": 1, far.ID(): 1}, storedOutbox(n))
	require.NoError(t, far.Declare(queues(QueueConfig{}, "remote", "homeless")))
	subscriptions := func() int {
		declared, err := far.Admin(far.ID()).Resources(soon(t))
		assert.NoError(t, err)
		return len(declared.Subscriptions)
	}
	assert.Equal(t, 1, subscriptions())
	require.NoError(t, n.Connect(far.Endpoints()[0]))
	assert.Eventually(t, func() bool { return subscriptions() == 0 }, 20*time.Second, time.Millisecond)
	require.NoError(t, n.Flush(soon(t)))
	assert.Equal(t, []string{"taken", "bound"}, browse(t, far, Queue("remote")))
	assert.Equal(t, []string{"waiting"}, browse(t, far, Queue("homeless")))
}
