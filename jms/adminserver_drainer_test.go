package jms

import (
	"fmt"
	"slices"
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

// A laggingDisk takes some time over each sync, so that answers and news are under way.
type laggingDisk struct{ *disk }

func (d laggingDisk) Sync() error {
	time.Sleep(20 * time.Millisecond)
	return d.disk.Sync()
}

func TestListenersSendsDoNotFailAsAnEmptyNodeBeginsToDrain(t *testing.T) {
	for name, cfg := range map[string]QueueConfig{"plain": {}, "ordered": inOrder} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				r := queues(cfg, "orders")
				leaving := startOn(t, laggingDisk{newDisk()}, Config{Bind: endpoint(t, "leaving"), Resources: r})
				staying := startOn(t, newDisk(), Config{Resources: r, Peers: leaving.Endpoints()})
				g := guest{t, leaving.NewListenerSession(session.Config{AMQP: true})}
				t.Cleanup(g.Close)
				time.Sleep(time.Second)
				if cfg.Ordered {
					require.NoError(t, leaving.Admin(leaving.ID()).SetPartitions(soon(t), orders, leaving.ID()))
				}

				var draining sync.WaitGroup
				draining.Go(func() { assert.NoError(t, failureOf(leaving.Admin(leaving.ID()).Drain(soon(t), nil))) })
				time.Sleep(time.Millisecond) // the node's listeners have yet to learn of the drain
				require.NoError(t, g.sendAsync(orders, grouped("g 1")).Wait(soon(t)))
				draining.Wait()
				assert.Equal(t, []string{"g 1"}, browse(t, staying, orders))
			})
		})
	}
}

func TestMessageForTheHeirDoesNotOvertakeOneThatTheDrainingHomeHasYetToRefuse(t *testing.T) {
	for _, posts := range []bool{false, true} {
		t.Run(fmt.Sprint("posts ", posts), func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				r := queues(inOrder, "orders")
				slowly := func(Access, *codec.Message) error {
					time.Sleep(200 * time.Millisecond)
					return nil
				}
				leaving := startOn(t, newDisk(), Config{Bind: endpoint(t, "leaving"), Resources: r, Intercept: slowly})
				staying := startOn(t, newDisk(), Config{Bind: endpoint(t, "staying"), Resources: r, Peers: leaving.Endpoints()})
				require.NoError(t, leaving.Admin(leaving.ID()).SetPartitions(soon(t), orders, leaving.ID()))
				sender := join(t, leaving, staying)
				var sending sync.WaitGroup
				sending.Go(func() {
					for _, text := range series("g", 3) {
						if posts {
							assert.NoError(t, sender.Post(soon(t), orders, grouped(text)))
						} else {
							assert.NoError(t, failureOf(sender.SendAsync(soon(t), orders, grouped(text))))
						}
						time.Sleep(50 * time.Millisecond)
					}
				})
				time.Sleep(10 * time.Millisecond)
				drainNode(t, leaving)
				sending.Wait()
				time.Sleep(time.Second)
				assert.Equal(t, series("g", 3), browse(t, staying, orders))
			})
		})
	}
}

// threeHomes starts a home that is to be drained, and two that dial it, in order of id. Restart
// starts one of those again.
func threeHomes(t *testing.T, r Resources) (leaving *Node, others []*Node, restart func(*Node) *Node) {
	leaving = startOn(t, newDisk(), Config{Bind: endpoint(t, "leaving"), Resources: r})
	cfg, disks := Config{Resources: r, Peers: leaving.Endpoints()}, map[string]*disk{}
	for range 2 {
		d := newDisk()
		n := startOn(t, d, cfg)
		others, disks[n.ID()] = append(others, n), d
	}
	if others[0].ID() > others[1].ID() {
		slices.Reverse(others)
	}
	synctest.Wait()
	return leaving, others, func(n *Node) *Node { return startOn(t, disks[n.ID()], cfg) }
}

func TestPartitionsFollowTheirMessagesThoughTheHeirRestarts(t *testing.T) {
	topic := Resources{Topics: map[string]QueueConfig{"t": inOrder}, Subscriptions: []Subscription{{Name: "s", Topic: "t"}}}
	bound := queues(inOrder, "orders")
	bound.Topics, bound.Bindings = topics("t").Topics, []Binding{{Topic: "t", Queue: "orders"}}
	for name, r := range map[string]Resources{"subscription": topic, "binding": bound} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				leaving, others, restart := threeHomes(t, r)
				admin := leaving.Admin(leaving.ID())
				require.NoError(t, admin.SetPartitions(soon(t), Topic("t"), leaving.ID()))
				sendGrouped(t, leaving, Topic("t"), "held 1", "g 1")
				from, cfg := orders, ConsumerConfig{Prefetch: 1}
				if name == "subscription" {
					from, cfg.Subscription, cfg.Durable = Topic("t"), "s", true
				}
				held := receive(t, consume(t, leaving, from, cfg), "held 1")
				require.EqualValues(t, 1, stuckDrain(t, leaving).Moved)

				heir := others[0]
				require.NoError(t, heir.Close())
				require.NoError(t, held.Ack(soon(t)))
				time.Sleep(time.Second)
				restart(heir)
				drainNode(t, leaving)
				homes, err := admin.Partitions(soon(t), Topic("t"))
				require.NoError(t, err)
				assert.Equal(t, []string{heir.ID()}, homes)
			})
		})
	}
}

func TestDrainAsksAboutTheBatchOfAnInterruptedMove(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		leaving, others, _ := threeHomes(t, queues(QueueConfig{}, "orders"))
		send(t, leaving, orders, "a", "b")
		m := newMover(leaving.Admin(leaving.ID()), string(orders), wire.MoveOp{To: string(orders)})
		require.NoError(t, m.step(soon(t), others[1].ID()))
		time.Sleep(2 * time.Minute) // the source gives up on the silent move
		drainNode(t, leaving)
		assert.Zero(t, queueStats(others[0], "orders").Messages)
		assert.EqualValues(t, 2, queueStats(others[1], "orders").Messages)
	})
}

func TestDrainTakesAMessageThatItsConsumerKeepsGivingBack(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{MaxDeliveries: -1}, "orders")
		leaving, staying := linkedHomes(t, r, r)
		send(t, leaving, orders, "a")
		c := consume(t, join(t, leaving), orders, ConsumerConfig{})
		var working sync.WaitGroup
		working.Go(func() {
			for {
				d, err := c.Receive(within(t, 10*time.Second))
				if err != nil {
					return
				}
				time.Sleep(333*time.Millisecond + time.Microsecond)
				_ = d.Return(soon(t)) // the consumer is closed at the end
			}
		})
		defer working.Wait()
		defer c.Close()
		synctest.Wait()
		require.NoError(t, failureOf(leaving.Admin(leaving.ID()).Drain(soon(t), nil)))
		assert.EqualValues(t, 1, queueStats(staying, "orders").Messages)
	})
}

func TestDrainedDeadLettersOfASubscriptionCanBeRedriven(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := topics("t.#")
		r.Subscriptions = []Subscription{{Name: "s", Topic: "t.#"}}
		leaving := startOn(t, newDisk(), Config{Bind: endpoint(t, "leaving"), Resources: r})
		send(t, leaving, Topic("t.x"), "dead")
		c := consume(t, leaving, Topic("t.#"), ConsumerConfig{Subscription: "s", Durable: true})
		require.NoError(t, receive(t, c, "dead").DeadLetter(soon(t), "bad"))
		time.Sleep(time.Hour) // the other home is newer than the dead letter
		staying := startOn(t, newDisk(), Config{Resources: r, Peers: leaving.Endpoints()})
		drainNode(t, leaving)
		redriven, _, err := staying.Admin(staying.ID()).Redrive(soon(t), deadLetters, "")
		require.NoError(t, err)
		assert.EqualValues(t, 1, redriven)
	})
}

func TestDrainSearchesForLongerThanItsShareOfTime(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{TimeToLive: time.Hour}, "orders")
		leaving, staying := linkedHomes(t, r, r)
		send(t, leaving, orders, series("m", 2100)...) // whose expiries lie before the delayed message
		require.NoError(t, leaving.Send(soon(t), orders, codec.Text("delayed"), Delay(2*time.Hour)))
		require.NoError(t, leaving.home.Drain())
		jobs, _, err := leaving.home.ReviewDrain()
		require.NoError(t, err)
		require.NoError(t, failureOf(leaving.server.drainer.moveSome(&jobs[0], 0, 0)))
		assert.Positive(t, queueStats(staying, "orders").Messages)
	})
}

func TestReplicaSetTakesOverAnOrderedQueueThroughAFailover(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{Ordered: true, DedupWindow: time.Hour}, "orders")
		leaving, texts := startOn(t, newDisk(), Config{Resources: r}), series("g", 2100)
		sendGrouped(t, leaving, orders, texts...)
		set := startTrio(t, Config{Resources: r})
		for _, at := range set.listed {
			require.NoError(t, leaving.Connect(at))
		}
		var draining sync.WaitGroup
		draining.Go(func() { assert.NoError(t, failureOf(leaving.Admin(leaving.ID()).Drain(within(t, time.Hour), nil))) })
		set.failOver()
		draining.Wait()
		require.NoError(t, leaving.Close())
		client := set.client("a", "b", "c")
		sendGrouped(t, client, orders, "g later")
		assert.EqualValues(t, 2101, queueStats(set.running[set.leader()], "orders").Messages)
	})
}

func TestDrainGivesAKeyedQueueOnlyToAHomeThatKeepsItsPromises(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		keyed := QueueConfig{Ordered: true, DedupWindow: time.Hour}
		leaving, staying := linkedHomes(t, queues(keyed, "orders"), queues(QueueConfig{}, "orders"))
		sendGrouped(t, leaving, orders, "g 1")
		for _, lacking := range []QueueConfig{{}, inOrder, {DedupWindow: time.Hour}} {
			require.NoError(t, staying.DeclareQueue("orders", lacking))
			assert.Contains(t, stuckDrain(t, leaving).Pending[0].Reason, "without its order or dedup window")
		}
		require.NoError(t, staying.DeclareQueue("orders", keyed))
		assert.Empty(t, drainNode(t, leaving).Warnings)
	})
}

func TestDrainKeepsItsHeirOverARestartAndForgetsItWhenUndone(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, r := newDisk(), queues(inOrder, "orders")
		cfg := Config{Bind: endpoint(t, "leaving"), Resources: r}
		leaving := startOn(t, d, cfg)
		sendGrouped(t, leaving, orders, "g 1", "g 2")
		heir := startOn(t, newDisk(), Config{Resources: queues(QueueConfig{Ordered: true, MaxMessages: 1}, "orders"), Peers: leaving.Endpoints()})
		require.EqualValues(t, 1, stuckDrain(t, leaving).Left)
		require.NoError(t, heir.Close())
		require.NoError(t, leaving.Close())

		leaving = startOn(t, d, cfg)
		other := startOn(t, newDisk(), Config{Resources: r, Peers: leaving.Endpoints()})
		assert.Contains(t, stuckDrain(t, leaving).Pending[0].Reason, "must go to node "+heir.ID())
		require.NoError(t, leaving.Admin(leaving.ID()).Undrain(soon(t)))
		require.NoError(t, leaving.Close())

		leaving = startOn(t, d, cfg)
		assert.False(t, leaving.Stats().Draining)
		drainNode(t, leaving)
		assert.Equal(t, []string{"g 2"}, browse(t, other, orders))
	})
}
