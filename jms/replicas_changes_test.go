package jms

import (
	"errors"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/replica"
)

func TestReplicasAreAddedReplacedAndRemovedWhileTheReplicaSetWorks(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		n := s.running["c"]
		admin := n.Admin(n.ID())
		send(t, n, orders, "one")
		require.ErrorIs(t, admin.RemoveReplica(soon(t), "a"), ErrInvalid, "two would be left")
		require.ErrorIs(t, admin.RemoveReplica(soon(t), "x"), ErrNotFound)
		require.ErrorIs(t, admin.ReplaceReplica(soon(t), "x", endpoint(t, "x")), ErrNotFound)
		require.ErrorIs(t, admin.AddReplica(soon(t), "a", endpoint(t, "x")), ErrInUse)
		require.ErrorIs(t, admin.AddReplica(soon(t), "x", s.listed["b"]), ErrInUse)
		require.ErrorIs(t, admin.AddReplica(soon(t), "x", "nothing://here"), ErrInvalid)

		s.listed["d"] = endpoint(t, "d")
		s.start("d")
		require.NoError(t, admin.AddReplica(soon(t), " D ", s.listed["d"]))
		require.NoError(t, admin.AddReplica(soon(t), "d", s.listed["d"]))
		s.awaitVoters("a", "b", "c", "d")

		require.Equal(t, "a", s.leader())
		require.NoError(t, admin.RemoveReplica(soon(t), "a"))
		s.until("a to know", func() bool {
			return strings.Contains(s.running["a"].Stats().ReplicaSet.NoLeaderReason, "no place in the replica set")
		})
		s.stop("a")
		delete(s.listed, "a")
		s.awaitVoters("b", "c", "d")

		s.elect("b")
		n = s.running["c"]
		old := s.running["b"]
		s.listed["b"], s.disks["b"] = endpoint(t, "b2"), nil
		s.start("b")
		require.NoError(t, n.Admin(n.ID()).ReplaceReplica(soon(t), "b", s.listed["b"]))
		s.awaitVoters("b", "c", "d")
		require.NoError(t, old.Close())
		s.stop("d")
		send(t, n, orders, "two")
		assert.Equal(t, []string{"one", "two"}, browse(t, n, orders))
	})
}

func TestAMajorityElectsAfterAChangeAndAPowerFailure(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, Config{})
		n := s.running["a"]
		require.NoError(t, n.DeclareQueue("orders", QueueConfig{}))
		send(t, n, orders, "one")
		s.add("d")
		require.NoError(t, n.Admin(n.ID()).RemoveReplica(soon(t), "b"))
		s.stop("b")
		time.Sleep(time.Millisecond) // less than a heartbeat

		followers := s.followers()
		s.powerFails()
		s.start(followers...) // the leader's machine does not come back
		assert.Equal(t, []string{"one"}, browse(t, s.running[followers[0]], orders))
	})
}

func TestARemovedReplicaLosesItsRights(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, Config{Resources: queues(QueueConfig{}, "orders"), Authorize: func(Access) error { return errors.New("nobody may") }})
		s.add("d")
		d := s.running["d"]
		send(t, d, orders, "as a replica")
		require.NoError(t, d.Admin(d.ID()).RemoveReplica(soon(t), "d"))
		time.Sleep(time.Second)
		require.ErrorContains(t, d.Send(soon(t), orders, codec.Text("removed")), "no place in the replica set")
		require.ErrorIs(t, d.Admin(d.ID()).AddReplica(soon(t), "d", s.listed["d"]), ErrNoLeader)
	})
}

func TestAReplicaThatMissedAMoveAsksForANewList(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		n, old, oldB := s.running["a"], maps.Clone(s.listed), s.running["b"]
		send(t, n, orders, "one")
		s.stop("c")
		s.listed["b"], s.disks["b"] = endpoint(t, "b2"), nil
		s.start("b")
		require.NoError(t, n.Admin(n.ID()).ReplaceReplica(soon(t), "b", s.listed["b"]))
		time.Sleep(10 * time.Second)
		require.NoError(t, oldB.Close())
		s.stop("a")

		s.listed, old = old, s.listed
		s.start("c")
		s.until("c to say why", func() bool {
			return strings.Contains(s.running["c"].Stats().ReplicaSet.NoLeaderReason, "calls itself b cannot be dialled back")
		})
		s.stop("c")
		s.listed = old
		s.start("c")
		assert.Equal(t, []string{"one"}, browse(t, s.running["b"], orders))
	})
}

func TestAReplicaWithTwoSpellingsOfItsEndpointReachesItsReplicaSet(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		s.add("d")
		assigned := s.listed["d"]
		s.listed["d"] = endpoint(t, "another name of d")
		for _, name := range []string{"a", "b", "c"} { // the lists are brought up to date
			s.stop(name)
			s.start(name)
			time.Sleep(3 * time.Second)
		}
		s.stop("d")
		s.start("d")
		time.Sleep(time.Second) // so that it is first known by the spelling of the lists
		_, err := s.running["d"].Bind(assigned)
		require.NoError(t, err)
		time.Sleep(time.Second)
		send(t, s.running["d"], orders, "one")
	})
}

func TestAGrownReplicaSetIsNotFoundedAgainByItsFirstReplicas(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		first := maps.Clone(s.listed)
		s.add("d")
		s.add("e")
		for name := range first {
			s.wipe(name)
		}
		s.listed = first
		s.start("a", "b", "c")
		time.Sleep(10 * time.Second)
		assert.Empty(t, s.running["a"].Stats().ReplicaSet.ID)
		assert.Contains(t, s.running["a"].Stats().ReplicaSet.NoLeaderReason, "d lists a as a replica, and is not in its list")
	})
}

func TestALargeWriteGoesOnAfterAChangeOfReplicasWasOverwritten(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newTrio(t, withOrders())
		var paused atomic.Bool // which stands for a partition: a sends no heartbeats
		ticks := make(chan time.Time, 1)
		go func() {
			for grace.Sleep(t.Context(), replica.Tick) == nil {
				if !paused.Load() && len(ticks) == 0 {
					ticks <- time.Now()
				}
			}
		}()
		s.startOn("a", machine{Machine: replica.Machine{Ticks: ticks}})
		s.start("b", "c")
		s.awaitVoters("a", "b", "c")
		a := s.running["a"]
		send(t, a, orders, "first")

		paused.Store(true)
		s.stop("b", "c")
		for range 30 {
			require.Error(t, a.Send(within(t, 10*time.Millisecond), orders, codec.Text("unconfirmed")))
		}
		require.Error(t, a.Admin(a.ID()).AddReplica(within(t, 10*time.Millisecond), "d", endpoint(t, "d")))
		s.start("b", "c")
		time.Sleep(5 * time.Second)
		paused.Store(false)
		s.awaitVoters("a", "b", "c")
		s.elect("a")
		send(t, a, orders, strings.Repeat(".", 2<<20))
	})
}
