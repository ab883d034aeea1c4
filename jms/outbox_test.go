package jms

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/pattern"
)

func post(t *testing.T, n *Node, to Destination, messages ...*codec.Message) {
	t.Helper()
	for _, m := range messages {
		require.NoError(t, n.Post(soon(t), to, m))
	}
}

// A silentHome says that it is a home, and confirms nothing. What is forwarded to
// it stays bound to it.
type silentHome struct {
	*pattern.Dealer
	id string
}

func startSilentHome(t *testing.T, n *Node, durable bool, destinations ...string) silentHome {
	t.Helper()
	h := silentHome{id: "silent"}
	h.Dealer = dialRaw(t, n, wire.Greeting{Node: h.id, Durable: durable})
	sendRaw(t, h.Dealer, wire.Op{Kind: wire.Homes, Add: destinations})
	return h
}

func TestPostedMessagesGoAfterARestartUrgentFirst(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d, cfg := newDisk(), Config{Peers: []string{endpoint(t, "home")}}
		n := startOn(t, d, cfg)
		post(t, n, orders, codec.Text("a"), urgent("urgent", 9), codec.Text("b"))
		waiting := n.Stats().Queues[0]
		assert.Equal(t, orders, waiting.For)
		assert.EqualValues(t, 3, waiting.Messages)
		require.NoError(t, n.Close())

		n = startOn(t, d, cfg)
		home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders")})
		require.NoError(t, n.Flush(soon(t)))
		post(t, n, orders, urgent("later", 9))
		require.NoError(t, n.Flush(soon(t)))
		assert.Equal(t, []string{"urgent", "later", "a", "b"}, browse(t, home, orders))
		assert.Zero(t, home.Stats().Repeats)

		time.Sleep(2 * time.Minute)
		assert.Empty(t, n.Stats().Queues)
	})
}

func TestForwardedMessageStaysBoundToItsHomeWhichStallsNoOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		homeDisk, ownDisk := newDisk(), newDisk()
		home, sync := startSlow(t, homeDisk, queues(QueueConfig{}, "orders"))
		cfg := Config{Peers: []string{endpoint(t, "home"), endpoint(t, "other")}}
		n := startOn(t, ownDisk, cfg)
		post(t, n, orders, codec.Text("bound"))
		synctest.Wait()
		sync <- errors.New("the disk broke")
		assert.Error(t, home.Close())
		require.NoError(t, n.Close())

		other := start(t, Config{Bind: endpoint(t, "other"), Resources: queues(QueueConfig{}, "orders")})
		n = startOn(t, ownDisk, cfg)
		post(t, n, orders, codec.Text("free"))
		synctest.Wait()
		assert.Equal(t, []string{"free"}, browse(t, other, orders))

		home = startOn(t, homeDisk, Config{Bind: endpoint(t, "home")})
		require.NoError(t, n.Flush(soon(t)))
		assert.Equal(t, []string{"bound"}, browse(t, home, orders))
	})
}

func TestRefusedAndExpiredPostsGoToTheSendersDeadLetters(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders"), Authorize: func(Access) error {
			return errors.New("go away")
		}})
		n := start(t, Config{})
		post(t, n, orders, codec.Text("a"), codec.Text("b"))
		require.NoError(t, n.Post(soon(t), invoices, codec.Text("c"), TimeToLive(time.Second)))
		require.NoError(t, n.Connect(home.Endpoints()[0]))
		require.NoError(t, n.Flush(soon(t)))

		c := consume(t, n, deadLetters, ConsumerConfig{})
		assert.Equal(t, "refused: not allowed to send queue:orders: go away", receive(t, c, "a").DeadReason)
		assert.Equal(t, "queue:orders", receive(t, c, "b").DeadOrigin)
		assert.Equal(t, "expired", receive(t, c, "c").DeadReason)
	})
}

func TestOutboxIsBoundedAndWaitsForRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{OutboxMessages: 20})
		for i := range 20 {
			post(t, n, orders, codec.Text(strconv.Itoa(i)))
		}
		assert.ErrorIs(t, n.Post(within(t, time.Second), orders, codec.Text("too many")), ErrFull)

		assert.ErrorContains(t, n.Flush(within(t, time.Second)), "20 messages for queue:orders")

		home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{MaxMessages: 3}, "orders")})
		require.NoError(t, n.Connect(home.Endpoints()[0]))
		c := consume(t, home, orders, ConsumerConfig{})
		for i := range 20 {
			require.NoError(t, receive(t, c, strconv.Itoa(i)).Ack(soon(t)))
		}
		require.NoError(t, n.Flush(soon(t)))
		assert.Empty(t, receiveAll(t, c))
	})
}

func TestPostsBoundToAHomeWithNoDirectoryThatWentAwayAreDeadLettered(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n := start(t, Config{Bind: endpoint(t, "n")})
		home := startSilentHome(t, n, false, string(orders))
		post(t, n, orders, codec.Text("bound"))
		synctest.Wait()
		require.NoError(t, home.Close())

		require.NoError(t, n.Flush(within(t, 2*time.Minute)))
		assert.Contains(t, receive(t, consume(t, n, deadLetters, ConsumerConfig{}), "bound").DeadReason, "outcome unknown")
	})
}

func TestPostsForAFullQueueThatIsDeletedGoToAnotherHome(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{MaxMessages: 1}, "orders"))
		send(t, n, orders, "fills it")
		post(t, n, orders, codec.Text("a"), codec.Text("b"))
		synctest.Wait()
		require.NoError(t, home.Delete(orders))
		synctest.Wait()

		require.NoError(t, n.DeclareQueue("orders", QueueConfig{}))
		require.NoError(t, n.Flush(soon(t)))
		assert.ElementsMatch(t, []string{"a", "b"}, browse(t, n, orders))
	})
}

func TestPostsThatAFullHomeRefusesGoToAHomeWithRoom(t *testing.T) {
	for name, d := range map[string]store.Store{"a full queue": newDisk(), "a full disk": fullDisk{newDisk()}} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				full := startOn(t, d, Config{Bind: endpoint(t, "full"), Resources: queues(QueueConfig{MaxMessages: 2}, "orders")})
				roomy := start(t, Config{Bind: endpoint(t, "roomy"), Resources: queues(QueueConfig{}, "orders")})
				n := start(t, Config{})
				var want []string
				for i := range 20 {
					want = append(want, strconv.Itoa(i))
					post(t, n, orders, codec.Text(want[i]))
				}
				for _, home := range []*Node{full, roomy} {
					require.NoError(t, n.Connect(home.Endpoints()[0]))
					synctest.Wait()
				}
				require.NoError(t, n.Flush(soon(t)))
				assert.Equal(t, want, append(browse(t, full, orders), browse(t, roomy, orders)...))
				assert.Equal(t, Counts{Enqueued: 20, Acknowledged: 20}, totalCounts(n), "each post counts once")
			})
		})
	}
}

func totalCounts(n *Node) (total Counts) {
	for _, q := range n.Stats().Queues {
		total.Enqueued += q.Enqueued
		total.Acknowledged += q.Acknowledged
	}
	return total
}

func TestPostsBoundToASilentHomeLeaveTheOutboxItsRoomAndOutlastAPurge(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		n := startOn(t, d, Config{Bind: endpoint(t, "n"), OutboxMessages: 1})
		home := startSilentHome(t, n, true, string(orders))
		post(t, n, orders, codec.Text("bound"), codec.Text("free"))
		dropped, err := n.Admin(n.ID()).Purge(soon(t), Queue(wire.OutboxPrefix+string(orders)))
		require.NoError(t, err)
		assert.EqualValues(t, 1, dropped)
		require.NoError(t, n.Close())

		n = startOn(t, d, Config{Resources: queues(QueueConfig{}, "orders")})
		assert.Equal(t, map[string]int64{home.id: 1}, storedOutbox(n))
		_, err = n.Admin(n.ID()).Release(soon(t), home.id)
		require.NoError(t, err)
		require.NoError(t, n.Flush(soon(t)))
		assert.Equal(t, []string{"bound"}, browse(t, n, orders))
	})
}
