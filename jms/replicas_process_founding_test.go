package jms

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

func TestTwoWipedReplicasNeverFoundASecondReplicaSet(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newPoweredSet(t, "a", "b", "c")
		s.start(s.names()...)
		s.sendNumbered(s.client(), nil, 3)
		stats := s.awaitWhole()
		survivor, wiped := stats.Leader, s.others(stats.Leader)
		s.crash(s.names()...)
		for _, name := range wiped {
			delete(s.disks, name)
		}
		requireNoLeader := func(when string) {
			client := s.client()
			err := client.Send(within(t, 30*time.Second), orders, codec.Text("to a second set"))
			require.ErrorIs(t, err, ErrNoLeader, when)
			for name, now := range s.allStats() {
				assert.Empty(t, now.Leader, "%s, %s", name, when)
				assert.NotEmpty(t, now.NoLeaderReason, "%s, %s", name, when)
				assert.Contains(t, []string{"", stats.ID}, now.ID, "%s, %s", name, when)
			}
		}

		s.start(wiped...)
		requireNoLeader("while the third is away")
		s.start(survivor)
		requireNoLeader("with the third back")
		assert.Equal(t, stats.ID, s.running[survivor].stats().ID, "it keeps its copy")
		s.crash(survivor)
		requireNoLeader("with the third away again")
	})
}

func TestRecoveredReplicaFoundsANewReplicaSetWithAllThatItHad(t *testing.T) {
	t.Parallel()
	s := newProcessSet(t, "a", "b", "c")
	s.start(s.names()...)
	client := s.client()
	sent := s.sendNumbered(client, nil, 20)
	require.NoError(t, receive(t, consume(t, client, orders, ConsumerConfig{Prefetch: -1}), sent[0]).Ack(soon(t)))
	stats := s.awaitWhole()
	survivor := stats.Leader
	_, err := RecoverReplica(soon(t), s.dir(survivor))
	require.ErrorIs(t, err, ErrLocked, "the replica runs")

	s.crash(s.names()...)
	for _, name := range s.others(survivor) {
		require.NoError(t, os.RemoveAll(s.dir(name)))
	}
	_, err = Open(Config{Dir: s.dir(survivor)})
	require.ErrorIs(t, err, ErrInvalid, "it is still a replica's directory")
	inspected, err := InspectReplica(soon(t), s.dir(survivor))
	require.NoError(t, err)
	assert.Equal(t, stats.ID, inspected.ReplicaSet)
	assert.Equal(t, survivor, inspected.Replica)
	assert.Equal(t, s.names(), inspected.Replicas)
	assert.WithinDuration(t, time.Now(), inspected.LastWrite, 5*time.Minute)
	recovered, err := RecoverReplica(soon(t), s.dir(survivor))
	require.NoError(t, err)
	assert.Equal(t, inspected, recovered)

	alone, err := Open(Config{Dir: s.dir(survivor)})
	require.NoError(t, err)
	assert.Equal(t, stats.ID, alone.ID())
	assert.Equal(t, sent[1:], browse(t, alone, orders))
	require.NoError(t, alone.Close())

	s.start(s.names()...)
	assert.Equal(t, stats.ID, s.awaitWhole().ID)
	s.crash(survivor) // so that a new replica's copy is read
	sent = s.sendNumbered(client, sent, 5)
	assert.Equal(t, sent[1:], s.stored(client, orders))
}

func TestOrdinaryHomeBecomesAReplicaSetWhileItsSenderGoesOn(t *testing.T) {
	t.Parallel()
	s := newProcessSet(t, "a", "b", "c")
	home, err := Open(Config{Dir: s.dir("b"), Bind: s.endpoints["b"], Resources: faultResources()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = home.Close() })
	load := startFaultLoad(t, s.faultSet)
	require.NoError(t, home.Close())

	s.start(s.names()...)
	assert.Equal(t, home.ID(), s.awaitWhole().ID)
	load.awaitProgress(t)
	s.crash("b") // so that a new replica's copy is read
	s.awaitLeader()
	load.finish(t)
}

// In each archive the home "far" has one message, and the outbox of "node" has another that
// is bound to far's id. Format 1 is that of the first release.
func TestStoredHomesBecomeReplicaSets(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob("testdata/format-*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			t.Parallel()
			// become makes a replica set of a stored node, which then has only copies of that.
			become := func(dir string) (s *processSet, id string) {
				s = newProcessSet(t, "a", "b", "c")
				require.NoError(t, os.CopyFS(s.dir("a"), os.DirFS(dir)))
				s.start(s.names()...)
				id = s.awaitWhole().ID
				s.crash("a")
				return s, id
			}
			dir := unpack(t, archive)
			far, farID := become(filepath.Join(dir, "far"))
			node, nodeID := become(filepath.Join(dir, "node"))

			old := storedOpen(t, dir, "node", Resources{})
			assert.Equal(t, old.ID(), nodeID)
			client := node.client()
			for _, queue := range []Destination{orders, deadLetters} {
				assert.Equal(t, browse(t, old, queue), node.stored(client, queue))
			}
			node.crash(node.up()...) // it has the id of old

			require.Contains(t, storedOutbox(old), farID)
			client = far.client()
			require.NoError(t, client.Admin(farID).Declare(far.context(), queues(QueueConfig{}, "remote", "homeless")))
			for _, endpoint := range far.endpoints {
				require.NoError(t, old.Connect(endpoint))
			}
			require.NoError(t, old.Flush(far.context()))
			assert.Equal(t, []string{"taken", "bound"}, far.stored(client, Queue("remote")))
		})
	}
}
