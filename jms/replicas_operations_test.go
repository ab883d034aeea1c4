package jms

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// A logbook keeps what replicas log.
type logbook struct{ testenv.Transcript }

func (l *logbook) count(text string) int { return strings.Count(l.String(), text) }

func TestReplicasWarnOfOneThatIsMissingAndNotOfAFailover(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var log logbook
		s := startTrio(t, Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		s.failOver()
		time.Sleep(5 * time.Second)
		require.Zero(t, log.count("the replica set has no leader")+log.count("a replica is absent"))

		missing := s.followers()[0]
		s.stop(missing)
		time.Sleep(5 * time.Second)
		assert.Equal(t, 2, log.count(`cause="`+missing+" is unreachable"), "by each of the others")
		time.Sleep(time.Minute)
		assert.LessOrEqual(t, log.count("a replica is absent"), 4, "and once more when the dial's error has changed")
		s.start(missing)
		time.Sleep(time.Second)
		assert.Equal(t, 2, log.count("a replica is back"))

		s.stop(s.followers()...)
		time.Sleep(5 * time.Second)
		assert.Equal(t, 1, log.count("reaches only 1 of the 3"))
	})
}

func TestAReplicaWithAWrongPasswordFloodsNoLog(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var log logbook
		s := startTrio(t, Config{
			Server: socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"set": "right"})},
			Client: socket.Config{Security: security.PlainClient{User: "set", Password: "right"}},
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		s.stop("c")
		s.base.Client.Security = security.PlainClient{User: "set", Password: "wrong"}
		s.start("c")
		time.Sleep(time.Minute)
		assert.InDelta(t, 12, log.count("refused a connection"), 2, "by two members, each 10 s")
		trouble := s.running["c"].Stats().ReplicaSet.NoLeaderReason
		assert.Contains(t, trouble, "rejected")
		assert.NotContains(t, trouble, "up to date")
	})
}

func TestReplicasThatHaveAllMovedAreShownWhereTheyAre(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		s.add("d")
		s.stop("a", "b", "c", "d")
		for name := range s.listed {
			s.listed[name] += "-moved"
		}
		s.start("a", "b", "c", "d")
		s.awaitVoters("a", "b", "c", "d")
		for _, n := range s.running {
			send(t, n, orders, "one")
		}
		for _, r := range s.stats().Replicas {
			assert.Equal(t, s.listed[r.Name], r.Endpoint)
		}
	})
}

func TestConsumeWaitsOnceForALeaderAndSaysWhyThereIsNone(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newTrio(t, withOrders())
		s.start("a")
		_, err := s.running["a"].Consume(within(t, time.Second/2), orders, ConsumerConfig{})
		require.ErrorIs(t, err, ErrNoLeader)
		began := time.Now()
		for range 5 {
			consume(t, s.running["a"], orders, ConsumerConfig{})
		}
		assert.Equal(t, gracePeriod, time.Since(began))
	})
}

func TestAReplicaSetWhoseMajorityIsWipedPointsToRecovery(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		s.wipe("b")
		s.wipe("c")
		s.start("b", "c")
		time.Sleep(5 * time.Second)
		assert.Contains(t, s.running["a"].Stats().ReplicaSet.NoLeaderReason, "recover the replica set")
	})
}

func TestAReplicaWhoseDirectoryIsDeletedUnderItStops(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		name := s.followers()[0]
		require.NoError(t, s.disks[name].RemoveAll("data/skein.replica"))
		time.Sleep(time.Second)
		assert.ErrorContains(t, s.running[name].Err(), "skein.replica has been deleted")
	})
}

func TestRecoveryRefusesADamagedCopyAndChangesNothing(t *testing.T) {
	cfg := withOrders()
	cfg.Replicas = map[string]string{"a": endpoint(t, "a"), "b": endpoint(t, "b"), "c": endpoint(t, "c")}
	var replicas []*Node
	for _, cfg.Replica = range []string{"a", "b", "c"} {
		cfg.Dir = t.TempDir()
		replicas = append(replicas, mustOpen(t, cfg))
	}
	send(t, replicas[2], orders, strings.Repeat("body", 1<<16))
	var blobs []string
	require.Eventually(t, func() bool { // until c has applied it
		require.NoError(t, replicas[2].Close())
		blobs, _ = filepath.Glob(filepath.Join(cfg.Dir, "skein.replica", "state.*", "skein.data", "*.blob"))
		if len(blobs) == 0 {
			replicas[2] = mustOpen(t, cfg)
		}
		return len(blobs) > 0
	}, time.Minute, time.Second/2)

	data, err := os.ReadFile(blobs[0])
	require.NoError(t, err)
	data[len(data)/2]++
	require.NoError(t, os.WriteFile(blobs[0], data, 0o600))
	_, err = InspectReplica(soon(t), cfg.Dir)
	require.ErrorIs(t, err, ErrDamaged)
	_, err = RecoverReplica(soon(t), cfg.Dir)
	require.ErrorIs(t, err, ErrDamaged)
	assert.FileExists(t, blobs[0])
}
