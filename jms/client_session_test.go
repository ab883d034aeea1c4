package jms

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

var invoices = Queue("invoices")

func newSession(t *testing.T, n *Node, cfg SessionConfig) *Session {
	t.Helper()
	s, err := n.NewSession(cfg)
	require.NoError(t, err)
	return s
}

func TestAutomaticModesAcknowledgeOnReceive(t *testing.T) {
	for _, mode := range []AckMode{AutoAck, DupsOK} {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		send(t, n, orders, "a", "b")
		d := receive(t, consume(t, newSession(t, n, SessionConfig{Mode: mode}), orders, ConsumerConfig{}), "a")
		require.NoError(t, d.Ack(soon(t)))
		require.NoError(t, n.Close())
		assert.Equal(t, []string{"b"}, browse(t, home, orders))
		require.NoError(t, home.Close())
	}
}

func TestClientAckAcknowledgesTheSessionAndRecoverKeepsOrder(t *testing.T) {
	_, n := pair(t, queues(QueueConfig{}, "orders", "invoices"))
	send(t, n, orders, "a", "b", "c")
	send(t, n, invoices, "x")
	s := newSession(t, n, SessionConfig{Mode: ClientAck})
	c, other := consume(t, s, orders, ConsumerConfig{}), consume(t, s, invoices, ConsumerConfig{})
	receive(t, c, "a")
	receive(t, c, "b")
	require.NoError(t, s.Recover(soon(t)))

	first := receive(t, c, "a")
	assert.True(t, first.Redelivered)
	receive(t, c, "b")
	receive(t, other, "x")
	require.NoError(t, other.Close()) // as in JMS, the session still has its message
	require.NoError(t, first.Ack(soon(t)))
	assert.Equal(t, []string{"c"}, browse(t, n, orders))
	assert.Empty(t, browse(t, n, invoices))
}

func TestTransactionIsAllOrNothing(t *testing.T) {
	_, n := pair(t, queues(QueueConfig{}, "orders", "invoices"))
	send(t, n, orders, "order")
	s := newSession(t, n, SessionConfig{Mode: Transacted})
	c := consume(t, s, orders, ConsumerConfig{})
	work := func(invoice string) {
		receive(t, c, "order")
		require.NoError(t, s.Send(soon(t), invoices, codec.Text(invoice)))
		assert.Empty(t, browse(t, n, invoices))
	}
	work("first")
	require.NoError(t, s.Rollback(soon(t)))
	work("second")
	require.NoError(t, s.Commit(soon(t)))
	require.NoError(t, s.Commit(soon(t)))
	assert.Empty(t, browse(t, n, orders))
	assert.Equal(t, []string{"second"}, browse(t, n, invoices))
}

func TestCommitFailsWholeIfADeliveryHasTimedOut(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders", "invoices"))
		send(t, n, orders, "a", "b")
		s := newSession(t, n, SessionConfig{Mode: Transacted})
		c := consume(t, s, orders, ConsumerConfig{})
		receive(t, c, "a")
		require.NoError(t, receive(t, c, "b").Extend(soon(t), time.Hour))
		require.NoError(t, s.Send(soon(t), invoices, codec.Text("x")))
		time.Sleep(time.Minute)
		assert.ErrorIs(t, s.Commit(soon(t)), ErrStale)
		assert.Empty(t, browse(t, n, invoices))
		assert.Equal(t, []string{"a", "b"}, receiveAll(t, consume(t, n, orders, ConsumerConfig{})))
	})
}

func TestTransactionAcrossHomesNeedsLeaveToSplit(t *testing.T) {
	for _, split := range []bool{false, true} {
		testenv.Bubble(t, func(t *testing.T) {
			a := start(t, Config{Bind: endpoint(t, "a"), Resources: queues(QueueConfig{}, "orders")})
			b := start(t, Config{Bind: endpoint(t, "b"), Resources: queues(QueueConfig{}, "invoices")})
			n := join(t, a, b)
			send(t, n, orders, "order")
			s := newSession(t, n, SessionConfig{Mode: Transacted, AllowSplit: split})
			receive(t, consume(t, s, orders, ConsumerConfig{}), "order")
			require.NoError(t, s.Send(soon(t), invoices, codec.Text("invoice")))

			err := s.Commit(soon(t))
			require.NoError(t, n.Flush(soon(t)))
			assert.Equal(t, !split, errors.Is(err, ErrSpansHomes))
			assert.Equal(t, split, len(browse(t, n, invoices)) == 1)
			assert.Equal(t, split, len(browse(t, n, orders)) == 0)
		})
	}
}

func TestCommitWhoseReplyWasLostIsMadeOnce(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		home, sync := startSlow(t, d, queues(QueueConfig{}, "invoices"))
		n := join(t, home)
		s := newSession(t, n, SessionConfig{Mode: Transacted})
		require.NoError(t, s.Send(soon(t), invoices, codec.Text("x")))
		assert.ErrorIs(t, s.Commit(within(t, time.Second)), ErrOutcomeUnknown)
		sync <- errors.New("the disk broke")
		assert.Error(t, home.Close())
		assert.ErrorIs(t, s.Commit(within(t, time.Second)), ErrOutcomeUnknown)

		startOn(t, d, Config{Bind: endpoint(t, "home")})
		require.NoError(t, s.Commit(soon(t)))
		assert.Equal(t, []string{"x"}, browse(t, n, invoices))
	})
}

func TestTransactionMayRefillTheFullQueueThatItDrains(t *testing.T) {
	_, n := pair(t, queues(QueueConfig{MaxMessages: 1}, "orders"))
	send(t, n, orders, "a")
	s := newSession(t, n, SessionConfig{Mode: Transacted})
	receive(t, consume(t, s, orders, ConsumerConfig{}), "a")
	require.NoError(t, s.Send(soon(t), orders, codec.Text("b")))
	require.NoError(t, s.Commit(soon(t)))
	assert.Equal(t, []string{"b"}, browse(t, n, orders))
}

func TestTransactionWaitsToAddMoreThanItDrains(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{MaxMessages: 1}, "orders"))
		send(t, n, orders, "a")
		s := newSession(t, n, SessionConfig{Mode: Transacted})
		receive(t, consume(t, s, orders, ConsumerConfig{}), "a")
		for range 2 {
			require.NoError(t, s.Send(soon(t), orders, codec.Text("b")))
		}
		assert.ErrorIs(t, s.Commit(soon(t)), ErrFull)
		assert.Equal(t, []string{"a"}, browse(t, n, orders))
	})
}

func TestTransactedListenerCommitsOnlyWhatSucceeds(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n := pair(t, queues(QueueConfig{}, "orders", "invoices"))
		send(t, n, orders, "a")
		s := newSession(t, n, SessionConfig{Mode: Transacted})
		_ = consume(t, s, orders, ConsumerConfig{}).Listen(within(t, time.Minute), func(ctx context.Context, d *Delivery) error {
			require.NoError(t, s.Send(ctx, invoices, codec.Text("x")))
			if d.DeliveryCount < 3 {
				return errors.New("not yet")
			}
			return nil
		})
		synctest.Wait()
		assert.Equal(t, []string{"x"}, browse(t, n, invoices))
		assert.Empty(t, browse(t, n, orders))
	})
}

func TestStoppingAListenerLetsItsCommitFinish(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		send(t, n, orders, "a")
		s := transacted(t, n)
		time.AfterFunc(gracePeriod/2, func() { assert.NoError(t, home.DeclareQueue("invoices", QueueConfig{})) })
		err := consume(t, s, orders, ConsumerConfig{}).Listen(within(t, gracePeriod/4), func(ctx context.Context, _ *Delivery) error {
			return s.Send(ctx, invoices, codec.Text("x")) // the commit waits for a home of these
		})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		time.Sleep(gracePeriod)
		assert.Equal(t, []string{"x"}, browse(t, n, invoices))
		assert.Zero(t, queueStats(home, "orders").Messages)
	})
}

func TestRejectionSpoilsItsTransaction(t *testing.T) {
	_, n := pair(t, queues(QueueConfig{}, "orders", "invoices"))
	send(t, n, orders, "a")
	s := newSession(t, n, SessionConfig{Mode: Transacted})
	c := consume(t, s, orders, ConsumerConfig{})
	require.NoError(t, s.Send(soon(t), invoices, codec.Text("x")))
	require.NoError(t, receive(t, c, "a").RejectFor(soon(t), 0))
	assert.ErrorIs(t, s.Commit(soon(t)), ErrStale)
	assert.Empty(t, browse(t, n, invoices))

	receive(t, c, "a")
	assert.NoError(t, s.Commit(soon(t)))
}

func TestClientAckOfARecoveredDeliveryIsStaleEachTime(t *testing.T) {
	_, n := pair(t, queues(QueueConfig{}, "orders"))
	send(t, n, orders, "a")
	s := newSession(t, n, SessionConfig{Mode: ClientAck})
	c := consume(t, s, orders, ConsumerConfig{})
	first := receive(t, c, "a")
	require.NoError(t, s.Recover(soon(t)))
	second := receive(t, c, "a")
	for range 2 {
		assert.ErrorIs(t, first.Ack(soon(t)), ErrStale)
		assert.NoError(t, second.Ack(soon(t)))
	}
}

func TestRollbackWithdrawsACommitThatWaitsForRoom(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, sync := startSlow(t, newDisk(), queues(QueueConfig{MaxMessages: 1}, "invoices"))
		n := join(t, home)
		_, err := n.SendAsync(soon(t), invoices, codec.Text("fills it"))
		require.NoError(t, err)
		s := newSession(t, n, SessionConfig{Mode: Transacted})
		require.NoError(t, s.Send(soon(t), invoices, codec.Text("withdrawn")))
		require.ErrorIs(t, s.Commit(within(t, time.Second)), ErrOutcomeUnknown)
		done := make(chan struct{})
		defer synctest.Wait()
		defer close(done)
		go func() {
			for {
				select {
				case sync <- nil:
				case <-done:
					return
				}
			}
		}()
		synctest.Wait()

		require.NoError(t, s.Rollback(soon(t)))
		c := consume(t, n, invoices, ConsumerConfig{})
		require.NoError(t, receive(t, c, "fills it").Ack(soon(t)))
		time.Sleep(time.Second)
		assert.Empty(t, receiveAll(t, c))
	})
}

func transacted(t *testing.T, n *Node) *Session {
	s, err := n.NewSession(SessionConfig{Mode: Transacted})
	require.NoError(t, err)
	return s
}

func TestAckOfAnEnlistedDeliveryWaitsForCommit(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders", "out"))
		send(t, n, orders, "a")
		s, d := transacted(t, n), receive(t, consume(t, n, orders, ConsumerConfig{}), "a")
		require.NoError(t, s.Enlist(d))
		require.NoError(t, s.Send(soon(t), Queue("out"), codec.Text("result")))
		require.NoError(t, d.Ack(soon(t)))
		require.NoError(t, s.Rollback(soon(t)))
		assert.EqualValues(t, 1, queueStats(home, "orders").Messages)
	})
}

func TestListenLeavesAnEnlistedDeliveryToItsSession(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders", "out"))
		send(t, n, orders, "a")
		s := transacted(t, n)
		_ = consume(t, n, orders, ConsumerConfig{}).Listen(within(t, time.Second), func(ctx context.Context, d *Delivery) error {
			require.NoError(t, s.Enlist(d))
			return s.Send(ctx, Queue("out"), codec.Text("result"))
		})
		require.NoError(t, s.Rollback(soon(t)))
		assert.EqualValues(t, 1, queueStats(home, "orders").Messages)
	})
}

func TestAnUnsureCommitStaysUnsureAfterClose(t *testing.T) {
	for _, what := range []string{"node", "session"} {
		t.Run(what, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				hold := make(chan struct{})
				home := startOn(t, newDisk(), Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders"),
					Authorize: func(a Access) error {
						if a.Action == ActionSend {
							<-hold
						}
						return nil
					}})
				n := join(t, home)
				s := transacted(t, n)
				require.NoError(t, s.Send(soon(t), orders, codec.Text("a")))
				require.ErrorIs(t, s.Commit(within(t, time.Second)), ErrOutcomeUnknown)
				close(hold)
				synctest.Wait()
				if what == "node" {
					_ = n.Close()
				} else {
					_ = s.Close()
				}
				require.Equal(t, []string{"a"}, browse(t, home, orders))
				assert.ErrorIs(t, s.Commit(soon(t)), ErrOutcomeUnknown, "any other error promises a rollback")
			})
		})
	}
}
