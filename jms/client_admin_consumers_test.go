package jms

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func consumersOf(t *testing.T, a *Admin, of Destination) []ConsumerInfo {
	t.Helper()
	all, err := a.Consumers(soon(t), of)
	require.NoError(t, err)
	return all
}

func TestConsumersAreListedWithWhatTheyHold(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{SingleActive: true, AckTimeout: time.Hour}, "orders", "idle")
		r.Topics = topics("t.#").Topics
		_, n, admin := administered(t, newDisk(), r)
		for i := range 30 {
			require.NoError(t, n.Send(soon(t), orders, named(strconv.Itoa(i))))
		}
		began := time.Now().UTC()
		active := consume(t, n, orders, ConsumerConfig{Prefetch: -1, Selector: "JMSPriority > 0"})
		standby := consume(t, n, orders, ConsumerConfig{Prefetch: 7})
		consume(t, n, Topic("t.*"), ConsumerConfig{Subscription: "s", Durable: true, Selector: "n = 1"})
		for i := range 25 {
			receive(t, active, strconv.Itoa(i))
			time.Sleep(time.Second)
		}

		all := consumersOf(t, admin, "")
		require.Len(t, all, 3)
		first := all[0]
		assert.Equal(t, []any{"orders", n.ID(), "skein", "JMSPriority > 0", 25, 0}, []any{first.Queue, first.Node, first.Protocol, first.Selector, first.Started, first.Fetched})
		assert.Equal(t, began, first.HeldSince)
		require.Len(t, first.Held, 20)
		for i, m := range first.Held {
			since := began.Add(time.Duration(i) * time.Second)
			assert.Equal(t, HeldMessage{ID: strconv.Itoa(i), Since: since, Deadline: m.Deadline, Started: true, Deliveries: 1}, m)
			assert.WithinDuration(t, since.Add(time.Hour), m.Deadline, time.Second)
		}
		assert.Equal(t, []any{true, 7}, []any{all[1].Standby, all[1].Prefetch})
		assert.Equal(t, []any{"~durable//s", Topic("t.*"), "n = 1"}, []any{all[2].Queue, all[2].Topic, all[2].Selector})

		for of, want := range map[Destination]int{orders: 2, "queue:idle": 0, "topic:t.a": 1, "topic:t.a.b": 0, "queue:~durable//s": 1} {
			assert.Len(t, consumersOf(t, admin, of), want, of)
		}
		assert.ErrorIs(t, failureOf(admin.Consumers(soon(t), "queue:absent")), ErrNotFound)
		assert.ErrorIs(t, failureOf(admin.Consumers(soon(t), "topic:absent")), ErrNotFound)
		assert.ErrorIs(t, failureOf(admin.Consumers(soon(t), "exchange:e")), ErrInvalid)
		require.NoError(t, standby.Close())
		assert.Len(t, consumersOf(t, admin, orders), 1)
	})
}

func TestClientsAreListedAsThemselvesWhileTheyConsumeOrHold(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), everywhere, func(t *testing.T, s *site) {
		admin := s.node.Admin(s.node.ID())
		if s.set == nil {
			admin = s.home.Admin(s.home.ID())
		}
		ann := s.openAs(session.Config{User: "ann", Address: "10.0.0.1:1"})
		bob := s.openAs(session.Config{User: "bob", Address: "10.0.0.2:2", AMQP: true})
		ann.put(orders, "a", "b")
		ann.take(ann.consume(orders, session.ConsumerConfig{Window: 1}), "a")
		got, err := bob.Get(soon(t), string(orders))
		require.NoError(t, err)
		synctest.Wait()

		all := consumersOf(t, admin, orders)
		require.Len(t, all, 2)
		for i, want := range [][]any{{"stomp", "ann", "10.0.0.1:1", false, 1}, {"amqp", "bob", "10.0.0.2:2", true, 0}} {
			c := all[i]
			assert.Equal(t, want, []any{c.Protocol, c.User, c.Address, c.Passive, c.Prefetch})
			assert.Equal(t, s.node.ID(), c.Node)
			assert.Len(t, c.Held, 1)
			assert.Equal(t, s.set == nil && s.node != s.home, c.Via != "", "only another node's word needs a source")
		}
		require.NoError(t, bob.confirm(wire.Ack, got.Delivery))
		assert.Len(t, consumersOf(t, admin, orders), 1)
	})
}

func TestListingConsumersNeedsAdministerAndIDsNeedConsume(t *testing.T) {
	home, n := pair(t, queues(QueueConfig{}, "orders"))
	assert.ErrorIs(t, failureOf(n.Admin(home.ID()).Consumers(soon(t), "")), ErrDenied)
	assert.ErrorIs(t, failureOf(n.Admin(home.ID()).Members(soon(t))), ErrDenied)

	home = start(t, Config{Bind: endpoint(t, "strict"), Resources: queues(QueueConfig{}, "orders"), Authorize: func(a Access) error {
		if a.Action != ActionAdminister {
			return errors.New("no")
		}
		return nil
	}})
	send(t, home, orders, "secret")
	receive(t, consume(t, home, orders, ConsumerConfig{}), "secret")
	c := consumersOf(t, join(t, home).Admin(home.ID()), "")[0]
	assert.Equal(t, 1, c.Started+c.Fetched)
	assert.Empty(t, c.Held)
}

func TestManyConsumersAreListedOnceEach(t *testing.T) {
	_, n, admin := administered(t, newDisk(), queues(QueueConfig{}, "orders"))
	const count = 3300
	var all []*Consumer
	for range count {
		all = append(all, consume(t, n, orders, ConsumerConfig{Prefetch: -1}))
	}
	assert.Len(t, consumersOf(t, admin, ""), count)
	for i, c := range all {
		if i%3 != 0 {
			require.NoError(t, c.Close())
		}
	}
	left := consumersOf(t, admin, "")
	require.Len(t, left, count/3)
	for i, c := range left {
		require.EqualValues(t, 3*i+1, c.Number)
	}
}
