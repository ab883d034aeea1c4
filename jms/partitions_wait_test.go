package jms

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestBlockedSenderIsWokenWhileAnotherPartitionIsDown(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		b := startKeyedHome(t, "b", newDisk())
		slow := &slowDisk{Store: newDisk()}
		a := startOn(t, slow, Config{Bind: endpoint(t, "a"), Resources: b.cfg.Resources})
		n := join(t, a, b.Node)
		sendGrouped(t, n, orders, oneOfEach("1")...)
		atA, atB := groupAt(t, &keyedHome{Node: a}), groupAt(t, b)
		require.NoError(t, b.Close())
		synctest.Wait()
		for _, text := range series(atB, 600) {
			_, err := n.SendAsync(soon(t), orders, grouped(text))
			require.NoError(t, err)
		}
		resume := slow.stall(t)
		done := make(chan error, 1)
		ctx := within(t, time.Hour)
		began := time.Now()
		go func() {
			var err error
			for _, text := range series(atA, 2000) {
				if _, err = n.SendAsync(ctx, orders, grouped(text)); err != nil {
					break
				}
			}
			done <- err
		}()
		synctest.Wait()
		slow.gate.Store(nil)
		resume <- nil
		assert.NoError(t, <-done)
		assert.Less(t, time.Since(began), time.Minute)
	})
}

func TestPostIsWokenWhenItsHomeComesBackWithoutTheQueue(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		n := join(t, a.Node, b.Node)
		sendGrouped(t, n, orders, oneOfEach("1")...)
		atB := groupAt(t, b)
		require.NoError(t, b.Close())
		synctest.Wait()
		post(t, n, orders, grouped(atB+" posted"))
		offline := startOn(t, b.disk, Config{})
		require.NoError(t, errors.Join(offline.Delete(orders), offline.Delete(invoices)))
		require.NoError(t, offline.Close())
		b.cfg.Resources = Resources{}
		b.restart(t)
		assert.NoError(t, n.Flush(within(t, time.Hour)))
	})
}

func TestGroupWaitsForItsHomeThoughAPlainHomeIsLinked(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a := startKeyedHome(t, "a", newDisk())
		plain := startOn(t, newDisk(), Config{Bind: endpoint(t, "plain"), Resources: queues(QueueConfig{}, "orders")})
		n := join(t, a.Node, plain)
		sendGrouped(t, n, orders, "g 1", "g 2")
		require.Len(t, a.own(t), 2)
		require.NoError(t, a.Close())
		synctest.Wait()
		assert.ErrorIs(t, n.Send(within(t, time.Minute), orders, grouped("g 3")), ErrNotFound)
	})
}

func TestSenderFollowsAQueueThatIsMovedOrOrderedNoMore(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		require.NoError(t, b.Delete(orders))
		n := join(t, a.Node, b.Node)
		sendGrouped(t, n, orders, "g 1")
		require.NoError(t, errors.Join(a.Delete(orders), b.DeclareQueue("orders", inOrder)))
		synctest.Wait()
		sendGrouped(t, n, orders, "g 2")
		assert.Equal(t, []string{"g 2"}, b.own(t))

		require.NoError(t, errors.Join(b.Delete(orders), a.DeclareQueue("orders", QueueConfig{})))
		synctest.Wait()
		sendGrouped(t, n, orders, "g 3")
		assert.Equal(t, []string{"g 3"}, a.own(t))
	})
}

func TestHomeThatASenderDistrustsKeepsItsPartition(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		sendGrouped(t, join(t, a.Node, b.Node), orders, oneOfEach("1")...)
		n := start(t, Config{Peers: []string{a.cfg.Bind, b.cfg.Bind}, Authorize: func(access Access) error {
			if access.Node == b.ID() {
				return errors.New("no")
			}
			return nil
		}})
		assert.ErrorIs(t, n.Send(within(t, time.Hour), orders, grouped(groupAt(t, b)+" 2")), ErrNotFound)
		n.client.mu.Lock()
		defer n.client.mu.Unlock()
		assert.Equal(t, []wire.Keyed{hosted.Withheld}, n.client.conns[b.ID()].hosted.Keys.All())
	})
}

// A link stops being congested a moment before its routes learn of that.
func TestMessageDoesNotOvertakeOneThatWaitsForTheSameHome(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a := startKeyedHome(t, "a", newDisk())
		n := join(t, a.Node)
		sendGrouped(t, n, orders, "g 1")
		synctest.Wait()
		setFull := func(full bool) {
			n.client.mu.Lock()
			defer n.client.mu.Unlock()
			n.client.route(routeKey{destination: string(orders)}).sendStreams[a.ID()].full = full
		}
		for i, text := range []string{"g 2", "g 3"} {
			setFull(i == 0)
			_, err := n.SendAsync(soon(t), orders, grouped(text))
			require.NoError(t, err)
		}
		n.client.self.congestionCleared()
		synctest.Wait()
		assert.Equal(t, []string{"g 1", "g 2", "g 3"}, a.own(t))
	})
}
