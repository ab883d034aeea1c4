package jms

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
)

var (
	simSeeds = flag.Uint64("sim-seeds", uint64(testenv.Rounds(15, simShortForm)), "how many seeds TestSimulation runs")
	simFirst = flag.Uint64("sim-first", 1, "the first seed of TestSimulation")
	simTell  = flag.Bool("sim-story", false, "have TestSimulation print all that happened in a seed that fails")
)

const (
	simShortForm = 150
	// simPebbleEvery is how seldom a seed has the real store, which costs many seeds' time.
	simPebbleEvery = 50
)

// TestSimulation runs whole replicas and clients on a fake clock, network and disks, makes
// the faults that each seed chooses, and checks what the applications saw.
//
// A seed fixes the random choices, but not Go's scheduling or the order of its maps. So a
// seed that has failed may need several runs to fail again.
func TestSimulation(t *testing.T) {
	var totals simTotals
	for seed := *simFirst; seed < *simFirst+*simSeeds; seed++ {
		s := simulate(t, seed, func(s *simulation) {
			s.pebble = seed%simPebbleEvery == 0
			s.wander()
		})
		if err := s.err(); err != nil {
			t.Errorf("seed %d: %v\nto run it again: go test ./jms -run 'TestSimulation$' -sim-first %d -sim-seeds 1 -sim-story -count 20 -failfast", seed, err, seed)
			totals.add("seeds that failed", 1)
			if *simTell {
				t.Logf("the story of seed %d:\n%v", seed, &s.story)
			}
		}
		totals.add("seeds", 1)
		for name, count := range s.totals.counts {
			totals.add(name, count)
		}
	}
	t.Logf("totals:\n%v", &totals)
	if *simSeeds < simShortForm {
		return
	}
	for _, fault := range simFaults {
		assert.Positive(t, totals.counts["fault: "+fault.name], fault.name)
	}
	for _, name := range []string{
		"fault: crash during recovery", "fault: machine lost for good", "leader changes", "snapshots", "repairs",
		"confirmed messages", "messages delivered again", "ErrEmpty", "operations checked by porcupine",
		"send confirmed", "send unknown", "send refused", "async send confirmed", "async send unknown",
		"post confirmed", "send with an id confirmed", "send with an id unknown",
		"send in a commit confirmed", "send in a commit unknown",
		"ack confirmed", "ack unknown", "ack refused", "reject confirmed",
	} {
		assert.Positive(t, totals.counts[name], name)
	}
}

// simulate runs a scenario, heals and drains the replica set, and judges the history.
func simulate(t *testing.T, seed uint64, scenario func(*simulation)) (s *simulation) {
	t.Helper()
	// One thread makes a seed more repeatable, and spares the cost of waking others.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	// The fake clock stands still while any goroutine spins, or waits for a lock.
	watchdog := time.AfterFunc(2*time.Minute, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d of the simulation hangs", seed))
	})
	defer watchdog.Stop()
	testenv.Bubble(t, func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed) // Raft's timeouts, and every id
		s = newSimulation(seed)
		scenario(s)
		s.finish()
	})
	return s
}
