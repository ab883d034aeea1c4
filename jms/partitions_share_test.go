package jms

import (
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestQueueFedInTwoWaysKeepsAGroupAtOneHome(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		feed := Resources{
			Topics:   map[string]QueueConfig{"#": {}},
			Bindings: []Binding{{Topic: "new.*", Queue: "orders"}, {Topic: "paid.*", Queue: "orders"}},
		}
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		require.NoError(t, errors.Join(a.Declare(feed), b.Declare(feed)))
		sendGrouped(t, join(t, a.Node, b.Node), Topic("new.tea"), oneOfEach("1")...)
		c := startKeyedHome(t, "c", newDisk())
		require.NoError(t, c.Declare(feed))
		sendGrouped(t, join(t, a.Node, b.Node, c.Node), Topic("paid.tea"), oneOfEach("2")...)
		requireWholeGroups(t, 2, a, b)
	})
}

func TestIDSentDirectlyAndThroughAnExchangeIsStoredOnce(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		feed := Resources{Exchanges: map[string]ExchangeConfig{"all": {Kind: FanoutExchange}}, Bindings: []Binding{{Exchange: "all", Queue: "orders"}}}
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		require.NoError(t, errors.Join(a.Declare(feed), b.Declare(feed)))
		n := join(t, a.Node, b.Node)
		require.NoError(t, n.Admin(a.ID()).SetPartitions(soon(t), orders, a.ID(), a.ID(), b.ID(), b.ID())) // as the manual suggests
		for _, id := range series("id", 20) {
			sentAsRepeat(t, n, orders, named(id))
			sentAsRepeat(t, n, Exchange("all"), named(id))
		}
		assert.Equal(t, 20, len(a.own(t))+len(b.own(t)))
	})
}

func TestNewBindingMovesNoGroupOfAnOrderedTopic(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := Resources{Topics: map[string]QueueConfig{"orders.new": inOrder}, Bindings: []Binding{{Topic: "orders.new", Queue: "orders"}}}
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		require.NoError(t, errors.Join(a.Declare(r), b.Declare(r)))
		sendGrouped(t, join(t, a.Node, b.Node), Topic("orders.new"), oneOfEach("1")...)
		c := startKeyedHome(t, "c", newDisk())
		require.NoError(t, c.Declare(r))
		for _, h := range []*keyedHome{a, b, c} {
			require.NoError(t, h.Declare(Resources{Bindings: []Binding{{Topic: "orders.*", Queue: "invoices"}}}))
		}
		sendGrouped(t, join(t, a.Node, b.Node, c.Node), Topic("orders.new"), oneOfEach("2")...)
		requireWholeGroups(t, 2, a, b)
	})
}

func TestPartitionsReturnsACopy(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a := startKeyedHome(t, "a", newDisk())
		sendGrouped(t, a.Node, orders, "g 1")
		homes, err := a.Admin(a.ID()).Partitions(soon(t), orders)
		require.NoError(t, err)
		homes[0] = "edited"
		again, err := a.Admin(a.ID()).Partitions(soon(t), orders)
		require.NoError(t, err)
		assert.Equal(t, []string{a.ID()}, again)

		mine := []string{a.ID()}
		require.NoError(t, a.Admin(a.ID()).SetPartitions(soon(t), orders, mine...))
		mine[0] = "reused"
		assert.NoError(t, a.Send(within(t, time.Minute), orders, grouped("g 2")))
	})
}

func TestAdministratorCanUndoASendersList(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a := startOn(t, newDisk(), Config{Bind: endpoint(t, "a"), Resources: queues(inOrder, "orders")}) // peers only send and consume
		n := join(t, a)
		sendGrouped(t, n, orders, "g 1")
		raw := dialRaw(t, a, wire.Greeting{Node: "sender"})
		sendRaw(t, raw, wire.Op{Kind: wire.Partition, ID: 1, Destination: string(orders), Partitions: &wire.Partitions{Homes: []string{"nobody"}, Version: math.MaxUint64}})
		awaitRaw(t, raw, wire.Reply)
		require.NoError(t, raw.Close())
		synctest.Wait()
		_ = n.Send(within(t, time.Second), orders, grouped("g 2"))
		require.NoError(t, a.Admin(a.ID()).SetPartitions(soon(t), orders, a.ID()))
		synctest.Wait()
		assert.NoError(t, n.Send(within(t, time.Minute), orders, grouped("g 3")))
		homes, _ := a.Admin(a.ID()).Partitions(soon(t), orders)
		assert.Equal(t, []string{a.ID()}, homes)
	})
}

func TestOnlyAPeerThatMaySendProposesPartitions(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(inOrder, "orders"), Authorize: func(Access) error { return errors.New("no") }})
		peer := dialRaw(t, home, wire.Greeting{Node: "peer"})
		sendRaw(t, peer, wire.Op{Kind: wire.Partition, ID: 1, Destination: string(orders), Partitions: &wire.Partitions{Homes: []string{"peer"}}})
		assert.ErrorIs(t, awaitRaw(t, peer, wire.Reply).Error.Err(), ErrDenied)
	})
}

func TestExchangeHasPartitionsOnlyWhileItFeedsAnOrderedQueue(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		binding := Binding{Exchange: "all", Queue: "orders"}
		n := start(t, Config{Resources: queues(inOrder, "orders")})
		sendGrouped(t, n, orders, "g 1")
		require.NoError(t, n.Declare(Resources{Exchanges: map[string]ExchangeConfig{"all": {Kind: FanoutExchange}}, Bindings: []Binding{binding}}))
		homes, err := n.Admin(n.ID()).Partitions(soon(t), Exchange("all"))
		require.NoError(t, err)
		assert.Equal(t, []string{n.ID()}, homes)
		require.NoError(t, n.DeleteBindings(binding))
		_, err = n.Admin(n.ID()).Partitions(soon(t), Exchange("all"))
		assert.ErrorIs(t, err, ErrNotFound)
	})
}
