package jms

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

func withOrders() Config {
	return Config{Resources: queues(QueueConfig{}, "orders"), Authorize: func(Access) error { return nil }}
}

func TestAReplicaSetKeepsItsMessagesAndItsIDUnderEveryLeader(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		client, home := s.client(), s.stats().ID
		c := consume(t, client, orders, ConsumerConfig{Prefetch: -1})
		for round := range 4 {
			send(t, client, orders, fmt.Sprint("taken ", round), fmt.Sprint("kept ", round))
			require.NoError(t, receive(t, c, fmt.Sprint("taken ", round)).Ack(soon(t)))
			s.failOver()
			assert.Equal(t, []string{fmt.Sprint("kept ", round)}, receiveAll(t, c))
			assert.Equal(t, home, s.stats().ID)
		}
	})
}

func TestAStoppingLeaderHandsOverWithNoTimeout(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		client := s.client()
		send(t, client, orders, "before")
		began := time.Now()
		s.stop(s.leader())
		send(t, client, orders, "after")
		assert.Less(t, time.Since(began), 25*time.Millisecond, "on the fake clock, where only timers take time")
		assert.Equal(t, []string{"before", "after"}, browse(t, client, orders))
	})
}

func TestTheServiceInEachReplicaRidesThroughAFailover(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		followers := s.followers()
		first, second := s.running[followers[0]], s.running[followers[1]]
		c := consume(t, second, orders, ConsumerConfig{})
		send(t, first, orders, "one")
		held := receive(t, c, "one")

		s.stop(s.leader())
		send(t, first, orders, "two")
		require.ErrorIs(t, held.Ack(soon(t)), ErrStale)
		again := receive(t, c, "one")
		assert.True(t, again.Redelivered)
		require.NoError(t, again.Ack(soon(t)))
		assert.Equal(t, []string{"two"}, receiveAll(t, c))
	})
}

func TestAClientThatNamesOnlyAFollowerIsLedToEachLeader(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		client := s.client(s.followers()[1])
		send(t, client, orders, "one")
		s.stop(s.leader())
		send(t, client, orders, "two")
		assert.Equal(t, []string{"one", "two"}, browse(t, client, orders))
	})
}

func TestAMinorityConfirmsAndDeliversNothingAndSaysWhy(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		leader, followers, client := s.running[s.leader()], s.followers(), s.client()
		c := consume(t, client, orders, ConsumerConfig{Prefetch: -1})
		send(t, client, orders, "kept")
		s.stop(followers...)

		for _, n := range []*Node{client, leader} {
			_, received := c.TryReceive(within(t, 5*time.Second))
			_, fresh := consume(t, n, orders, ConsumerConfig{}).TryReceive(within(t, time.Second))
			for _, err := range []error{
				received, fresh,
				n.Send(within(t, time.Second), orders, codec.Text("refused")),
				n.Admin(leader.ID()).Declare(within(t, time.Second), queues(QueueConfig{}, "more")),
				leader.Post(within(t, time.Second), orders, codec.Text("refused")),
				leader.DeclareQueue("more", QueueConfig{}),
				n.Unsubscribe(within(t, 2*time.Second), "", "any"),
			} {
				require.ErrorIs(t, err, ErrNoLeader)
				assert.ErrorContains(t, err, "reaches only 1 of the 3 that vote")
				assert.ErrorContains(t, err, followers[0]+" is unreachable")
			}
		}
		stats, err := client.Admin(leader.ID()).ReplicaSet(soon(t))
		require.NoError(t, err)
		assert.Empty(t, stats.Leader)
		assert.Contains(t, stats.NoLeaderReason, "a majority is 2")

		s.start(followers[0])
		assert.Equal(t, []string{"kept"}, receiveAll(t, c))
	})
}

func TestAReplicaSetFormsOnlyWhenEveryReplicaIsThere(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newTrio(t, withOrders())
		s.start("a", "b")
		client := s.client()
		err := client.Send(within(t, 10*time.Second), orders, codec.Text("early"))
		require.ErrorIs(t, err, ErrNoLeader)
		assert.ErrorContains(t, err, "c is unreachable")
		s.start("c")
		send(t, client, orders, "one")
	})
}

func TestAWipedOrAbsentReplicaCatchesUpFromASnapshotAndLeads(t *testing.T) {
	for name, lose := range map[string]func(*trio, string){"wiped": (*trio).wipe, "absent": func(s *trio, name string) { s.stop(name) }} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				s := startTrio(t, withOrders())
				client, behind := s.client(), s.followers()[0]
				lose(s, behind)
				var want []string
				for i := range 100 {
					want = append(want, fmt.Sprint(i, strings.Repeat(".", 30<<10)))
					send(t, client, orders, want[i])
				}
				s.until("the log to be compacted", func() bool { return s.stats().LogBytes < 1<<20 })

				s.start(behind)
				s.awaitVoters("a", "b", "c")
				assert.EqualValues(t, 1, s.running[behind].Stats().ReplicaSet.Snapshots)
				s.elect(behind)
				assert.Equal(t, want, browse(t, client, orders))
			})
		})
	}
}

func TestAWriteOfManyEntriesIsReplicatedWhole(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		client, body := s.client(), bytes.Repeat([]byte("0123456"), 1<<20)
		require.NoError(t, client.Send(soon(t), orders, codec.Bytes(body)))
		s.failOver()
		d, err := consume(t, client, orders, ConsumerConfig{}).Receive(soon(t))
		require.NoError(t, err)
		got, err := d.Bytes()
		require.NoError(t, err)
		assert.True(t, bytes.Equal(body, got))
	})
}

// This is on the real clock, since the home's lock is held while the write waits.
func TestAWriteOfManyEntriesThatItsLeaderCannotFinishIsStoredOnce(t *testing.T) {
	t.Parallel()
	s := startTrio(t, withOrders())
	client, ctx := s.client(), within(t, 3*time.Minute)
	send(t, client, orders, "small")
	followers := s.followers()
	s.stop(followers...)
	receipt, err := client.SendAsync(ctx, orders, codec.Text(strings.Repeat("large", 2<<20)))
	require.NoError(t, err)
	for _, last := range s.running {
		s.until("the leader to give up", func() bool { return last.Stats().ReplicaSet.Leader == "" })
		require.Less(t, last.Stats().ReplicaSet.LogBytes, int64(9<<20), "it has only the first entries")
	}

	s.start(followers[0])
	require.NoError(t, receipt.Wait(ctx))
	texts := browse(t, client, orders)
	require.Len(t, texts, 2)
	assert.Len(t, texts[1], 10<<20)
}

func TestBrowseDoesNotSkipAReplicaSetWithNoLeader(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		send(t, s.running["a"], orders, "one")
		start(t, Config{Bind: endpoint(t, "other"), Resources: queues(QueueConfig{}, "orders")})
		client := start(t, Config{Peers: append(slices.Collect(maps.Values(s.listed)), endpoint(t, "other"))})
		require.Equal(t, []string{"one"}, browse(t, client, orders))
		s.stop(s.followers()...)
		time.Sleep(3 * time.Second)
		var failures []error
		for _, err := range client.Browse(soon(t), orders, "") {
			failures = append(failures, err)
		}
		require.Len(t, failures, 1)
		assert.ErrorIs(t, failures[0], ErrNoLeader)
	})
}

func TestAClientThatHangsUpOnTheLeaderReachesItByAFollowersReport(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		leader := s.leader()
		client := s.client(leader, s.followers()[0])
		send(t, client, orders, "one")
		time.Sleep(time.Second)
		require.NoError(t, client.Disconnect(s.listed[leader]))
		time.Sleep(time.Second)
		require.NoError(t, client.Send(within(t, time.Minute), orders, codec.Text("two")))
	})
}

func TestAQueueIsNotEmptyWhileAReplicaSetThatWasNeverLinkedMayHaveIt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		s.stop(s.followers()...)
		time.Sleep(3 * time.Second)
		start(t, Config{Bind: endpoint(t, "other"), Resources: queues(QueueConfig{}, "orders")})
		client := start(t, Config{Peers: append(slices.Collect(maps.Values(s.listed)), endpoint(t, "other")), Resources: queues(QueueConfig{}, "own")})
		_, err := consume(t, client, orders, ConsumerConfig{}).TryReceive(soon(t))
		require.ErrorIs(t, err, ErrNoLeader)
		assert.Empty(t, receiveAll(t, consume(t, client, Queue("own"), ConsumerConfig{})), "the node's own queue does not wait")
	})
}
