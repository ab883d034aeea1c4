package jms

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

func TestDeclarationsAndRoutingOutlastAFailover(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, Config{})
		n := s.running[s.followers()[0]]
		require.NoError(t, n.Declare(Resources{
			Queues:        map[string]QueueConfig{"orders": {MaxDeliveries: 3}, "brief": {Storage: Transient}, "gone": {}},
			Topics:        map[string]QueueConfig{"prices.#": {Storage: Transient}},
			Subscriptions: []Subscription{{Name: "audit", Topic: "prices.#"}},
			Exchanges:     map[string]ExchangeConfig{"shop": {Kind: FanoutExchange, Storage: Transient}},
			Bindings:      []Binding{{Exchange: "shop", Queue: "orders"}, {Exchange: "shop", Queue: "brief"}},
		}))
		require.NoError(t, n.Delete(Queue("gone")))
		before, err := n.Admin(n.ID()).Resources(soon(t))
		require.NoError(t, err)
		send(t, n, Exchange("shop"), "one")
		send(t, n, Topic("prices.tea"), "dear")

		s.failOver()
		after, err := n.Admin(n.ID()).Resources(soon(t))
		require.NoError(t, err)
		assert.Equal(t, before, after)
		assert.NotContains(t, after.Queues, "gone")
		send(t, n, Exchange("shop"), "two")
		assert.Equal(t, []string{"one", "two"}, browse(t, n, orders))
		assert.Equal(t, []string{"one", "two"}, browse(t, n, Queue("brief")))
		assert.Equal(t, []string{"dear"}, receiveAll(t, consume(t, n, Topic("prices.#"), ConsumerConfig{Subscription: "audit", Durable: true})))
	})
}

func TestDelaysAndDeadLettersOutlastAFailover(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		client := s.client()
		c := consume(t, client, orders, ConsumerConfig{})
		send(t, client, orders, "bad")
		require.NoError(t, receive(t, c, "bad").DeadLetter(soon(t), "unreadable"))
		began := time.Now()
		require.NoError(t, client.Send(soon(t), orders, codec.Text("late"), Delay(20*time.Second)))

		s.failOver()
		receive(t, c, "late")
		assert.InDelta(t, 20*time.Second, time.Since(began), float64(10*time.Millisecond))
		assert.Equal(t, "unreadable", receive(t, consume(t, client, deadLetters, ConsumerConfig{}), "bad").DeadReason)
	})
}

func TestGroupsAndIDsOutlastAFailover(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, Config{Resources: queues(QueueConfig{Ordered: true, DedupWindow: time.Hour}, "orders")})
		client := s.client()
		sendAll := func() {
			for _, id := range []string{"first", "second"} {
				m := named(id)
				m.SetProperty(GroupID, codec.StringValue("ann"))
				require.NoError(t, client.Send(soon(t), orders, m))
			}
		}
		sendAll()
		s.failOver()
		sendAll()

		c := consume(t, client, orders, ConsumerConfig{})
		first := receive(t, c, "first")
		_, err := c.TryReceive(soon(t))
		require.ErrorIs(t, err, ErrEmpty)
		require.NoError(t, first.Ack(soon(t)))
		assert.Equal(t, []string{"second"}, receiveAll(t, c))
	})
}

func TestWhatAReplicaPostsOutlastsThatReplica(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, Config{Peers: []string{endpoint(t, "mail")}})
		poster := s.leader()
		require.NoError(t, s.running[poster].Post(soon(t), Queue("mail"), codec.Text("letter")))
		s.wipe(poster)
		survivor := s.running[s.followers()[0]]
		require.ErrorContains(t, survivor.Flush(within(t, time.Second)), "the outbox still has 1 messages for queue:mail")

		mail := start(t, Config{Bind: endpoint(t, "mail"), Resources: queues(QueueConfig{}, "mail")})
		require.NoError(t, survivor.Flush(soon(t)))
		assert.Equal(t, []string{"letter"}, browse(t, mail, Queue("mail")))
	})
}

func TestALinkWithAReplicaWorksBothWaysWhoeverDials(t *testing.T) {
	for _, dialler := range []string{"the replicas", "the other", "both"} {
		t.Run(dialler, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				other, cfg := start(t, Config{Bind: endpoint(t, "mail"), Resources: queues(QueueConfig{}, "mail")}), withOrders()
				cfg.Peers = []string{endpoint(t, "a"), endpoint(t, "b"), endpoint(t, "c")} // which does no harm
				if dialler != "the other" {
					cfg.Peers = append(cfg.Peers, endpoint(t, "mail"))
				}
				s := startTrio(t, cfg)
				for _, replica := range s.listed {
					if dialler != "the replicas" {
						require.NoError(t, other.Connect(replica))
					}
				}
				for range 2 {
					send(t, other, orders, "in")
					for _, n := range s.running {
						send(t, n, Queue("mail"), "out")
						require.NoError(t, n.Post(soon(t), Queue("mail"), codec.Text("posted")))
						require.NoError(t, n.Flush(soon(t)))
					}
					s.failOver()
				}
				assert.Len(t, browse(t, other, orders), 2)
				assert.Len(t, browse(t, other, Queue("mail")), 12)
			})
		})
	}
}

func TestRequestsAndTemporaryQueuesWorkAtAReplica(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		asker, replier := s.running[s.followers()[0]], s.running[s.followers()[1]]
		c := consume(t, replier, orders, ConsumerConfig{})
		var replying sync.WaitGroup
		replying.Go(func() {
			for range 2 {
				if d, err := c.Receive(soon(t)); assert.NoError(t, err) {
					assert.NoError(t, replier.Reply(soon(t), d.Message, codec.Text("pong")))
					assert.NoError(t, d.Ack(soon(t)))
				}
			}
		})
		reply, err := asker.Request(soon(t), orders, codec.Text("ping"))
		require.NoError(t, err)
		assert.Equal(t, "pong", text(t, reply))

		own, err := asker.TemporaryQueue()
		require.NoError(t, err)
		ping := codec.Text("ping")
		ping.ReplyTo = string(own)
		require.NoError(t, asker.Send(soon(t), orders, ping))
		receive(t, consume(t, asker, own, ConsumerConfig{}), "pong")
		replying.Wait() // a reply can arrive before its sender has the confirmation
		require.NoError(t, asker.Delete(own))
	})
}

func TestATransactionThatAFailoverOvertakesIsRolledBack(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, Config{Resources: queues(QueueConfig{}, "orders", "done")})
		client := s.client()
		send(t, client, orders, "one")
		session, err := client.NewSession(SessionConfig{Mode: Transacted})
		require.NoError(t, err)
		c := consume(t, session, orders, ConsumerConfig{})
		move := func() { require.NoError(t, session.Send(soon(t), Queue("done"), receive(t, c, "one").Message)) }

		move()
		s.failOver()
		require.ErrorIs(t, session.Commit(soon(t)), ErrRolledBack)
		move()
		require.NoError(t, session.Commit(soon(t)))
		s.failOver()
		assert.Empty(t, browse(t, client, orders))
		assert.Equal(t, []string{"one"}, browse(t, client, Queue("done")))
	})
}
