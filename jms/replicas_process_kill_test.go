package jms

import (
	"flag"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
)

var (
	replicaKills    = flag.Int("kills", testenv.Rounds(4, 15), "how many times TestKilledReplicasLoseAndRepeatNothing kills one or more replicas")
	replicaKillSeed = flag.Uint64("kill-seed", 1, "chooses which replicas are killed, and when")
)

func TestKilledReplicasLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*replicaKillSeed, 0))
	s := newProcessSet(t, "a", "b", "c")
	s.start(s.names()...)
	home := s.awaitWhole().ID
	load := startFaultLoad(t, s.faultSet)

	kills := map[string]int{}
	for range *replicaKills {
		leader := s.awaitLeader()
		if random.IntN(5) > 0 { // the other kills come while the leader takes over
			load.awaitProgress(t)
		}
		time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))

		follower := s.others(leader)[random.IntN(2)]
		kind, victims := "the leader", []string{leader}
		switch random.IntN(10) {
		case 0:
			kind, victims = "a follower", []string{follower}
		case 1:
			kind, victims = "the leader and a follower", []string{leader, follower}
		case 2:
			kind, victims = "both followers", s.others(leader)
		case 3:
			kind, victims = "all", s.names()
		}
		s.crash(victims...)
		kills[kind]++
		if random.IntN(2) == 0 && len(victims) == 1 { // the rest must manage alone
			s.awaitLeader()
			load.awaitProgress(t)
		}
		s.start(victims...)
		if t.Failed() {
			t.FailNow()
		}
	}

	t.Logf("seed %d, killed %v", *replicaKillSeed, kills)
	assert.Equal(t, home, s.awaitWhole().ID)
	load.finish(t)
	for _, name := range s.names() {
		assert.NoDirExists(t, filepath.Join(s.dir(name), "skein.replica.damaged"), "a kill does no damage")
	}
}
