package jms

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

var onlyInSet = []string{inSet}

// failOver replaces the leader, and gives the node's consumers time to attach again.
func (s *site) failOver() {
	s.set.failOver()
	time.Sleep(2 * attachRetry)
}

func TestASessionsRefusalsAreAnsweredAgainAfterAFailover(t *testing.T) {
	for stopAt := 0; stopAt < 300; stopAt += 140 {
		atSites(t, withPicky(forClients(QueueConfig{})), onlyInSet, func(t *testing.T, s *site) {
			g, stopped := s.openAMQP(), make(chan error)
			var receipts []session.Receipt
			var want []string
			for i := range 300 {
				if i == stopAt {
					go func() { stopped <- s.home.Close() }()
				}
				key := "no"
				if i%3 == 0 {
					key, want = "yes", append(want, strconv.Itoa(i))
				}
				receipts = append(receipts, g.sendAsync(Exchange("picky"), forPicky(key, strconv.Itoa(i))))
			}
			require.NoError(t, <-stopped)
			for i, r := range receipts {
				require.ErrorIs(t, r.Wait(soon(t)), map[bool]error{true: ErrUnroutable}[i%3 != 0], i)
			}
			assert.Equal(t, want, browse(t, s.node, orders))
		})
	}
}

// A home's answer can be lost after the home has stored it.
func TestANewLeaderRepeatsTheAnswersThatASessionMissed(t *testing.T) {
	atSites(t, withPicky(forClients(QueueConfig{})), onlyInSet, func(t *testing.T, s *site) {
		g := s.openAMQP()
		g.put(orders, "a")
		refused, stored := g.sendAsync(Exchange("picky"), forPicky("no", "b")), g.sendAsync(Exchange("picky"), forPicky("yes", "c"))
		s.node.client.mu.Lock() // with which the node cannot learn of them
		missed := s.node.client.sender.sendStreams
		s.node.client.sender.sendStreams = map[string]*sendStream{}
		s.node.client.mu.Unlock()
		time.Sleep(time.Second)
		require.Equal(t, []string{"a", "c"}, browse(t, s.home, orders))
		require.NoError(t, s.home.Declare(Resources{Bindings: []Binding{{Exchange: "picky", Queue: "orders", Key: "no"}}}))
		s.node.client.mu.Lock()
		s.node.client.sender.sendStreams = missed
		s.node.client.mu.Unlock()

		s.failOver()
		assert.ErrorIs(t, refused.Wait(soon(t)), ErrUnroutable)
		assert.NoError(t, stored.Wait(soon(t)))
		assert.Equal(t, []string{"a", "c"}, browse(t, s.node, orders))
	})
}

func TestASessionReachesAReplicaSetThatHasNoLeader(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), onlyInSet, func(t *testing.T, s *site) {
		g, others := s.openAMQP(), []string{s.set.leader(), s.set.followers()[1]}
		c := g.consume(orders, session.ConsumerConfig{})
		s.set.stop(others...)
		time.Sleep(10 * time.Second)
		assert.True(t, g.Reaches(string(orders)))
		waiting := g.sendAsync(orders, codec.Text("a"))
		assert.ErrorIs(t, g.find(orders), ErrNoLeader)
		g.take(c, "")

		s.set.start(others...)
		require.NoError(t, waiting.Wait(soon(t)))
		time.Sleep(2 * attachRetry)
		g.take(c, "a")
	})
}

func TestAWindowHoldsThroughAFailover(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), onlyInSet, func(t *testing.T, s *site) {
		g := s.openAMQP()
		g.put(orders, "a", "b", "c")
		c := g.consume(orders, session.ConsumerConfig{Window: 2})
		stale := g.take(c, "ab")
		s.failOver()
		g.take(c, "") // the client has yet to settle those

		assert.ErrorIs(t, g.confirm(wire.Ack, stale[0]), ErrStale)
		again := g.take(c, "a")
		assert.True(t, again[0].Redelivered)
		assert.Greater(t, again[0].Number, stale[1].Number)
		_, err := g.Commit(soon(t), []*codec.Message{addressed(Queue("other"), codec.Text("x"))}, []uint64{stale[1].Number})
		assert.ErrorIs(t, err, ErrStale)
		assert.Empty(t, browse(t, s.node, Queue("other")))
		require.NoError(t, g.confirm(wire.Ack, again...))
		g.take(c, "bc")
	})
}

func TestAGetAndABlockedSendGoOnAfterAFailover(t *testing.T) {
	atSites(t, forClients(QueueConfig{MaxMessages: 1}), onlyInSet, func(t *testing.T, s *site) {
		g := s.openAMQP()
		g.put(orders, "a")
		require.NoError(t, failureOf(g.Get(soon(t), string(orders))))
		waiting := g.sendAsync(orders, codec.Text("b"))
		g.awaitBlocked(ErrFull)
		s.failOver()
		g.awaitBlocked(ErrFull)

		got, err := g.Get(soon(t), string(orders))
		require.NoError(t, err)
		require.NoError(t, g.confirm(wire.Ack, got.Delivery))
		g.awaitBlocked(nil)
		require.NoError(t, waiting.Wait(soon(t)))
		assert.Equal(t, []string{"b"}, browse(t, s.node, orders))
	})
}

func TestAConsumersTermsHoldAfterAFailover(t *testing.T) {
	cfg := forClients(QueueConfig{})
	cfg.Resources.Queues["single"] = QueueConfig{SingleActive: true}
	atSites(t, cfg, onlyInSet, func(t *testing.T, s *site) {
		g, single := s.openAMQP(), Queue("single")
		g.consume(Queue("other"), session.ConsumerConfig{Exclusive: true})
		low, high := g.keepTaking(g.consume(orders, session.ConsumerConfig{})), g.keepTaking(g.consume(orders, session.ConsumerConfig{Priority: 1}))
		one, another := g.keepTaking(g.consume(single, session.ConsumerConfig{})), g.keepTaking(g.consume(single, session.ConsumerConfig{}))
		s.failOver()

		assert.ErrorIs(t, failureOf(g.Consume(soon(t), "queue:other", session.ConsumerConfig{})), ErrInUse)
		g.put(orders, "a", "b")
		assert.Equal(t, []string{"ab", ""}, []string{high(), low()})
		g.put(single, "a", "b")
		assert.ElementsMatch(t, []string{"ab", ""}, []string{one(), another()})
	})
}

func TestASessionsQueueOutlastsAFailoverAndNotTheSession(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), onlyInSet, func(t *testing.T, s *site) {
		owner, other, mine := s.openAMQP(), s.openAMQP(), Queue("mine")
		owner.create(wire.Queue{Name: "mine", Session: "any"})
		c := owner.consume(mine, session.ConsumerConfig{})
		s.failOver()
		time.Sleep(time.Minute)
		assert.ErrorIs(t, other.find(mine), wire.Locked)
		other.put(mine, "a")
		owner.take(c, "a")

		var others []string
		for name, n := range s.set.running {
			if n != s.node {
				others = append(others, name)
			}
		}
		s.set.stop(others...)
		time.Sleep(10 * time.Second)
		began := time.Now()
		owner.Close()
		assert.LessOrEqual(t, time.Since(began), time.Second)
		s.set.start(others...)
		time.Sleep(time.Minute)
		assert.ErrorIs(t, other.find(mine), ErrNotFound)
	})
}

func TestASessionsQueueEndsWhenItsReplicaIsGone(t *testing.T) {
	for _, leads := range []bool{false, true} {
		for _, restarts := range []bool{false, true} {
			testenv.Bubble(t, func(t *testing.T) {
				set := startTrio(t, forClients(QueueConfig{}))
				gone, stays := set.followers()[0], &site{t: t, node: set.running[set.followers()[1]]}
				if leads {
					gone = set.leader()
				}
				(&site{t: t, node: set.running[gone]}).openAMQP().create(wire.Queue{Name: "mine", Session: "any"})
				set.stop(gone)
				if restarts {
					set.start(gone)
				}
				time.Sleep(time.Minute)
				assert.ErrorIs(t, stays.open().find(Queue("mine")), ErrNotFound, "it led: %v; it restarts: %v", leads, restarts)
			})
		}
	}
}

func TestAnUnusedQueueIsDeletedAfterAFailoverAndAUsedOneIsNot(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), onlyInSet, func(t *testing.T, s *site) {
		g := s.openAMQP()
		for _, name := range []string{"used", "unused"} {
			g.create(wire.Queue{Name: name, DeleteUnusedAfter: wire.For(30 * time.Second)})
		}
		g.create(wire.Queue{Name: "auto", AutoDelete: true})
		g.consume(Queue("used"), session.ConsumerConfig{})
		g.consume(Queue("auto"), session.ConsumerConfig{})
		s.failOver()
		time.Sleep(time.Minute)
		assert.NoError(t, g.find(Queue("used")))
		assert.NoError(t, g.find(Queue("auto")))
		assert.ErrorIs(t, g.find(Queue("unused")), ErrNotFound)
	})
}

// Only the messages of one route keep their order.
func TestMessagesForAnOrderedQueueKeepTheirRouteThroughAFailover(t *testing.T) {
	atSites(t, forClients(QueueConfig{Ordered: true}), onlyInSet, func(t *testing.T, s *site) {
		g, others := s.openAMQP(), []string{s.set.leader(), s.set.followers()[1]}
		s.set.stop(others...)
		time.Sleep(10 * time.Second)
		early := g.sendAsync(orders, codec.Text("a")).(*Receipt)
		s.set.start(others...)
		require.NoError(t, early.Wait(soon(t)))
		late := g.sendAsync(orders, codec.Text("b")).(*Receipt)
		assert.Equal(t, early.route.destination, late.route.destination)
	})
}
