package jms

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// linkedHomes starts a home that is to be drained, and another that dials it.
func linkedHomes(t *testing.T, leavingHas, stayingHas Resources) (leaving, staying *Node) {
	leaving = startOn(t, newDisk(), Config{Bind: endpoint(t, "leaving"), Resources: leavingHas})
	staying = startOn(t, newDisk(), Config{Bind: endpoint(t, "staying"), Resources: stayingHas, Peers: leaving.Endpoints()})
	synctest.Wait()
	return leaving, staying
}

func drainNode(t *testing.T, n *Node) DrainStatus {
	t.Helper()
	status, err := n.Admin(n.ID()).Drain(within(t, 10*time.Minute), nil)
	require.NoError(t, err, "%+v", status)
	require.True(t, status.Done)
	return status
}

// stuckDrain returns the status of a drain that cannot finish.
func stuckDrain(t *testing.T, n *Node) DrainStatus {
	t.Helper()
	status, err := n.Admin(n.ID()).Drain(within(t, 5*time.Second), nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.False(t, status.Done)
	return status
}

func TestDrainHandsOverQueuesSubscriptionsAndDeadLetters(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{RetryDelay: time.Minute}, "orders")
		r.Topics, r.Subscriptions = topics("t.#").Topics, []Subscription{{Name: "s", Topic: "t.#"}}
		leaving, staying := linkedHomes(t, r, r)
		ctx := soon(t)
		send(t, leaving, orders, "dead", "retrying")
		c := consume(t, leaving, orders, ConsumerConfig{})
		require.NoError(t, receive(t, c, "dead").DeadLetter(ctx, "bad"))
		require.NoError(t, receive(t, c, "retrying").Reject(ctx))
		require.NoError(t, c.Close())
		send(t, leaving, orders, "ready")
		send(t, leaving, Topic("t.x"), "published")

		status := drainNode(t, leaving)
		assert.Equal(t, DrainStatus{Done: true, Moved: 4, Pending: []DrainPending{}, Warnings: []string{}}, status)
		assert.True(t, leaving.Stats().Draining)
		require.NoError(t, leaving.Close())

		c = consume(t, staying, orders, ConsumerConfig{})
		assert.Equal(t, []string{"ready"}, receiveAll(t, c))
		retried := receive(t, c, "retrying")
		assert.Equal(t, 2, retried.DeliveryCount)
		assert.EqualValues(t, 1, queueStats(staying, "~durable//s").Messages)
		redriven, _, err := staying.Admin(staying.ID()).Redrive(soon(t), deadLetters, "")
		require.NoError(t, err)
		assert.EqualValues(t, 1, redriven)
		receive(t, c, "dead")
	})
}

func TestNoSendFailsAndEachGroupKeepsItsOrderThroughADrain(t *testing.T) {
	for name, cfg := range map[string]QueueConfig{"plain": {}, "keyed": {Ordered: true, DedupWindow: time.Hour}} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				leaving, staying := linkedHomes(t, queues(cfg, "orders"), queues(cfg, "orders"))
				const groups, each = 12, 400
				var working sync.WaitGroup
				senders := []*Node{join(t, leaving, staying), join(t, leaving, staying), staying}
				for g := range groups {
					working.Go(func() {
						sendOrPost := senders[g%3].Send
						if g%2 == 0 {
							sendOrPost = senders[g%3].Post
						}
						for _, text := range series(fmt.Sprint("g", g), each) {
							assert.NoError(t, sendOrPost(within(t, time.Minute), orders, grouped(text)))
							time.Sleep(time.Millisecond)
						}
					})
				}
				var got []string
				c := consume(t, join(t, leaving, staying), orders, ConsumerConfig{Prefetch: 4})
				working.Go(func() {
					for len(got) < groups*each {
						d, err := c.Receive(within(t, time.Minute))
						if !assert.NoError(t, err) {
							return
						}
						got = append(got, text(t, d.Message))
						time.Sleep(time.Millisecond)
						assert.NoError(t, d.Ack(soon(t)))
					}
				})

				time.Sleep(150 * time.Millisecond)
				assert.Positive(t, drainNode(t, leaving).Moved)
				require.NoError(t, leaving.Close())
				working.Wait()
				assert.Empty(t, receiveAll(t, c))
				for g := range groups {
					group := fmt.Sprint("g", g)
					if cfg.Ordered {
						assert.Equal(t, series(group, each), ofGroup(group, got))
					} else {
						assert.ElementsMatch(t, series(group, each), ofGroup(group, got))
					}
				}
				// A sender that has never met the drained node finds every partition.
				sendGrouped(t, join(t, staying), orders, oneOfEach("later")...)
			})
		})
	}
}

func TestSuccessorTurnsAwayRepeatsOfWhatTheDrainedHomeStoredForTheRestOfTheirWindow(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{DedupWindow: time.Hour}, "orders")
		r.Topics, r.Subscriptions = map[string]QueueConfig{"t.#": {DedupWindow: time.Hour}}, []Subscription{{Name: "s", Topic: "t.#"}}
		leaving, staying := linkedHomes(t, r, r)
		ids := series("id", 40)
		sendAll := func() {
			for _, id := range ids {
				require.NoError(t, staying.Send(soon(t), orders, named(id)))
				require.NoError(t, staying.Send(soon(t), Topic("t.x"), named(id)))
			}
		}
		sendAll()
		require.Positive(t, queueStats(leaving, "orders").Messages)
		require.ElementsMatch(t, ids, receiveAll(t, consume(t, staying, orders, ConsumerConfig{})))
		time.Sleep(50 * time.Minute)
		drainNode(t, leaving)
		require.NoError(t, leaving.Close())

		sendAll()
		assert.Zero(t, queueStats(staying, "orders").Messages)
		assert.EqualValues(t, 40, queueStats(staying, "~durable//s").Messages)
		time.Sleep(11 * time.Minute)
		sendAll()
		assert.EqualValues(t, 40, queueStats(staying, "orders").Messages)
	})
}

func TestDrainSaysWhatItWaitsForAndLeavesThatToConsumers(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		staysHas := queues(QueueConfig{MaxMessages: 1}, "full")
		staysHas.Queues["memory"], staysHas.Queues["held"] = QueueConfig{Storage: Transient}, QueueConfig{}
		leaving, staying := linkedHomes(t, queues(QueueConfig{}, "only", "full", "memory", "held", "empty"), staysHas)
		send(t, staying, Queue("full"), "in the way")
		for _, name := range []string{"only", "full", "memory", "held"} {
			send(t, leaving, Queue(name), name)
		}
		held := receive(t, consume(t, leaving, Queue("held"), ConsumerConfig{}), "held")
		require.NoError(t, leaving.Post(soon(t), Queue("nowhere"), codec.Text("posted")))

		status := stuckDrain(t, leaving)
		assert.EqualValues(t, 5, status.Left)
		assert.Regexp(t, `^no other .* queue:empty .*\nno other .* queue:only .*wait$`, strings.Join(status.Warnings, "\n"))
		reasons := map[Destination]string{}
		for _, w := range status.Pending {
			reasons[w.Destination] = w.Reason
		}
		assert.Contains(t, reasons["queue:only"], "no other linked home has queue:only")
		assert.Contains(t, reasons["queue:full"], "is full")
		assert.Contains(t, reasons["queue:memory"], "is transient")
		assert.Contains(t, reasons["queue:held"], "consumers hold")
		assert.Contains(t, reasons["queue:~outbox/queue:nowhere"], "wait for a home of queue:nowhere")

		err := staying.Send(within(t, time.Second), Queue("only"), codec.Text("new"))
		require.ErrorIs(t, err, ErrNotFound)
		require.ErrorContains(t, err, "is draining")

		require.NoError(t, held.Ack(soon(t)))
		require.NoError(t, staying.DeclareQueue("nowhere", QueueConfig{}))
		for name, want := range map[string]string{"only": "only", "memory": "memory"} {
			assert.Equal(t, []string{want}, receiveAll(t, consume(t, staying, Queue(name), ConsumerConfig{})))
		}
		require.NoError(t, staying.DeclareQueue("full", QueueConfig{}))
		drainNode(t, leaving)
	})
}

func TestDrainNamesTheSubscriptionsAndBindingsThatNoOtherHomeHas(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		stayingHas := queues(QueueConfig{}, "orders")
		stayingHas.Topics, stayingHas.Exchanges = topics("t").Topics, map[string]ExchangeConfig{"e": {}}
		stayingHas.Subscriptions = []Subscription{{Name: "both", Topic: "t"}}
		stayingHas.Bindings = []Binding{{Exchange: "e", Queue: "orders", Key: "both"}}
		leavingHas := stayingHas
		leavingHas.Exchanges = map[string]ExchangeConfig{"e": {}, "unused": {}}
		leavingHas.Subscriptions = []Subscription{{Name: "both", Topic: "t"}, {Name: "only", Topic: "t"}}
		leavingHas.Bindings = []Binding{stayingHas.Bindings[0], {Exchange: "e", Queue: "orders", Key: "only"}, {Topic: "t", Queue: "orders"}}
		leaving, staying := linkedHomes(t, leavingHas, stayingHas)
		warnings := drainNode(t, leaving).Warnings
		require.Len(t, warnings, 3)
		assert.Contains(t, warnings[0], "the binding of queue:orders to exchange:e")
		assert.Contains(t, warnings[1], "subscription:only")
		assert.Contains(t, warnings[2], "the binding of queue:orders to topic:t")

		require.NoError(t, staying.Declare(leavingHas))
		assert.Empty(t, drainNode(t, leaving).Warnings)
	})
}

func TestDrainOutlastsARestartUntilItIsUndone(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, cfg := newDisk(), Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders")}
		n := startOn(t, d, cfg)
		send(t, n, orders, "a")
		stuckDrain(t, n)
		require.NoError(t, n.Close())

		n = startOn(t, d, cfg)
		other := startOn(t, newDisk(), Config{Resources: cfg.Resources, Peers: n.Endpoints()})
		time.Sleep(time.Second)
		assert.True(t, n.Stats().Draining)
		assert.EqualValues(t, 1, queueStats(other, "orders").Messages)
		require.NoError(t, n.Close())
		n = startOn(t, d, cfg)
		assert.EqualValues(t, 1, drainNode(t, n).Moved, "the count outlasts a restart too")

		client := join(t, n)
		var sending sync.WaitGroup
		sending.Go(func() { assert.NoError(t, client.Send(soon(t), orders, codec.Text("b"))) })
		time.Sleep(time.Second)
		assert.Zero(t, queueStats(n, "orders").Messages)
		require.NoError(t, n.Admin(n.ID()).Undrain(soon(t)))
		sending.Wait()
		time.Sleep(time.Second)
		assert.False(t, n.Stats().Draining)
		assert.EqualValues(t, 1, queueStats(n, "orders").Messages)
		assert.EqualValues(t, 1, drainNode(t, n).Moved, "each drain counts from zero")
	})
}

func TestDrainIsDeniedUnlessAllowed(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		_, err := n.Admin(home.ID()).Drain(soon(t), nil)
		require.ErrorIs(t, err, ErrDenied)
		require.ErrorIs(t, n.Admin(home.ID()).Undrain(soon(t)), ErrDenied)
		assert.False(t, home.Stats().Draining)
	})
}

func TestDrainingHomeTakesTheCommitOfItsOwnDelivery(t *testing.T) {
	for name, cfg := range map[string]QueueConfig{"plain": {}, "ordered": inOrder} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				r := queues(cfg, "orders", "invoices")
				leaving := startOn(t, newDisk(), Config{Bind: endpoint(t, "leaving"), Resources: r})
				sendGrouped(t, leaving, orders, "g order")
				tx, err := join(t, leaving).NewSession(SessionConfig{Mode: Transacted})
				require.NoError(t, err)
				receive(t, consume(t, tx, orders, ConsumerConfig{}), "g order")
				staying := startOn(t, newDisk(), Config{Resources: r, Peers: leaving.Endpoints()})
				stuckDrain(t, leaving)

				require.NoError(t, tx.Send(soon(t), Queue("invoices"), grouped("g invoice")))
				require.NoError(t, tx.Commit(soon(t)))
				drainNode(t, leaving)
				assert.Equal(t, []string{"g invoice"}, browse(t, staying, Queue("invoices")))
			})
		})
	}
}

func TestDrainingNodeSendsItsListenersMessagesToOtherHomes(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{}, "orders")
		leaving, staying := linkedHomes(t, r, r)
		g := guest{t, leaving.NewListenerSession(session.Config{AMQP: true})}
		t.Cleanup(g.Close)
		g.put(orders, "before")
		drainNode(t, leaving)
		g.put(orders, "after")
		assert.EqualValues(t, 2, queueStats(staying, "orders").Messages)
	})
}

func TestPeerThatKnowsNoDrainsSeesTheHomeLoseItsDestinations(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders")})
		old := dialRaw(t, home, wire.Greeting{Node: "old"})
		awaitRaw(t, old, wire.Homes)
		drainNode(t, home)
		assert.Equal(t, []string{"queue:orders"}, awaitRaw(t, old, wire.Homes).Remove)
		assert.Empty(t, awaitRaw(t, dialRaw(t, home, wire.Greeting{Node: "later"}), wire.Homes).Add)

		payload, err := codec.Marshal(addressed(orders, codec.Text("a")))
		require.NoError(t, err)
		sendRaw(t, old, wire.Op{Kind: wire.Send, Stream: "s", Seq: 1, Payloads: [][]byte{payload}})
		assert.Equal(t, wire.NotFound, awaitRaw(t, old, wire.Refuse).Error.Code)

		require.NoError(t, home.Admin(home.ID()).Undrain(soon(t)))
		assert.Equal(t, []string{"queue:orders"}, awaitRaw(t, old, wire.Homes).Add)
	})
}

func TestReplicaSetDrainsThroughAFailover(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		set := startTrio(t, Config{Resources: queues(QueueConfig{}, "orders")})
		texts, follower := series("m", 50), set.running[set.followers()[0]]
		send(t, follower, orders, texts...)
		other := startOn(t, newDisk(), Config{
			Resources: queues(QueueConfig{MaxMessages: 20}, "orders"), Peers: []string{set.listed["a"], set.listed["b"], set.listed["c"]},
		})
		status := stuckDrain(t, follower)
		assert.EqualValues(t, 30, status.Left, "%+v", status)
		set.failOver()
		require.NoError(t, other.DeclareQueue("orders", QueueConfig{}))
		drainNode(t, follower)
		assert.True(t, follower.Stats().Draining)
		assert.Equal(t, texts, browse(t, other, orders))
	})
}

// TestEveryCutOfADrainAndAMoveLosesAndRepeatsNothing crashes all nodes at each moment of a move
// from one home to the other, and of a drain back. The recovered nodes then finish both.
func TestEveryCutOfADrainAndAMoveLosesAndRepeatsNothing(t *testing.T) {
	texts := slices.Concat(series("a", 4), series("b", 4))
	config := func(t *testing.T, node int, _ int64) Config {
		cfg := Config{Bind: endpoint(t, fmt.Sprint(node)), Authorize: allowAll}
		for other := node + 1; other < cutNodes; other++ {
			cfg.Peers = append(cfg.Peers, endpoint(t, fmt.Sprint(other)))
		}
		switch node {
		case cutHomeA:
			cfg.Resources = queues(inOrder, "from", "to")
		case cutHomeB:
			cfg.Resources = queues(inOrder, "to")
		}
		return cfg
	}
	finish := func(t *testing.T, nodes [cutNodes]*Node) {
		a, b := nodes[cutHomeA], nodes[cutHomeB]
		if !b.Stats().Draining {
			_, _, err := nodes[cutSender].Admin(a.ID()).Move(soon(t), moveFrom, moveTo, MoveConfig{Node: b.ID()})
			require.NoError(t, err)
		}
		drainNode(t, b)
	}
	work := func(w *cutWork) {
		for i, text := range texts {
			require.NoError(w.t, w.nodes[cutSender].Send(soon(w.t), moveFrom, grouped(text), Delay(time.Duration(i%4/3)*15*time.Millisecond)))
			w.record.learn(cutFact{})
		}
		finish(w.t, w.nodes)
	}
	judge := func(t *testing.T, nodes [cutNodes]*Node, confirmed []cutFact) string {
		finish(t, nodes)
		got := receiveAll(t, consume(t, nodes[cutHomeA], moveTo, ConsumerConfig{}))
		got = append(ofGroup("a", got), ofGroup("b", got)...)
		if len(got) < len(confirmed) || len(got) > len(texts) || !slices.Equal(got, texts[:len(got)]) {
			return fmt.Sprintf("%d were confirmed, and there are %q", len(confirmed), got)
		}
		return ""
	}
	tryEveryCut(t, 1, cutScenario{config: config, work: work, judge: judge})
}
