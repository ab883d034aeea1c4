package jms

import (
	"context"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/jms/internal/storetest"
)

// Scenarios that random seeds come upon too seldom for the short form.

func assertSurvives(t *testing.T, scenario func(*simulation)) {
	t.Helper()
	for seed := range uint64(2) {
		s := simulate(t, seed, scenario)
		assert.NoError(t, s.err(), "%v", &s.story)
	}
}

// cutPowerNow has replicas lose all that they had not synced, and start again at once.
func (s *simulation) cutPowerNow(machines ...*simMachine) {
	for _, m := range machines {
		m.process.die(true)
	}
	for _, m := range machines {
		m.disk = &storetest.CrashFS{MemFS: m.disk.CrashClone(vfs.CrashCloneCfg{})}
		s.bury(m, true, func() { s.start(m, nil) })
	}
}

func (s *simulation) wipeNow(m *simMachine) {
	s.cutPowerNow(m)
	m.disk = storetest.NewCrashFS()
}

// renewFollower wipes a follower, and returns once that says that it votes again.
func (s *simulation) renewFollower() (leader *simMachine) {
	leader, follower := s.leader(), s.machines[0]
	if follower == leader {
		follower = s.machines[1]
	}
	s.wipeNow(follower)
	s.await(func() string {
		if !follower.votesIn(follower.stats()) {
			return "the wiped replica to vote"
		}
		return ""
	})
	return leader
}

func TestAReplicaSetMayLoseAnotherDiskOnceAWipedReplicaSaysThatItVotes(t *testing.T) {
	assertSurvives(t, func(s *simulation) {
		_, _, line := s.stage()
		defer line.Close()
		for _, m := range s.machines {
			m.syncTime.Store(int64(200 * time.Millisecond)) // so that each step of a change can be seen
		}
		s.wipeNow(s.renewFollower())
	})
}

func TestAnIdleReplicaSetRemembersAChangeOfReplicasWhenAllPowerFailsAndADiskIsLost(t *testing.T) {
	assertSurvives(t, func(s *simulation) {
		_, _, line := s.stage()
		defer line.Close()
		s.runFor(time.Second)
		leader := s.renewFollower()
		s.runFor(5 * time.Second)
		s.cutPowerNow(s.machines...)
		leader.disk = storetest.NewCrashFS()
	})
}

func TestAReplicaThatMissedAReplacementMakesAMajorityOnceItHasTheNewList(t *testing.T) {
	assertSurvives(t, func(s *simulation) {
		_, _, line := s.stage()
		defer line.Close()
		absent, informed, replaced := s.machines[0], s.machines[1], s.machines[2]
		s.stop(absent, func() {})
		s.changing = true
		successor := s.install(replaced.replica)
		s.insist("replace "+replaced.name, successor, func(ctx context.Context, a *Admin) error {
			return a.ReplaceReplica(ctx, replaced.replica, successor.endpoint())
		}, func() {
			s.whenVoting(successor, func() { s.retire(replaced) })
		})
		s.await(func() string {
			if s.changing {
				return "the replacement"
			}
			return ""
		})
		s.wipeNow(informed)
		s.restart(absent)
	})
}
