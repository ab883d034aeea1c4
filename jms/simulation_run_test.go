package jms

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/store"
)

const (
	// simStep is how often the simulation looks at what it waits for.
	simStep = 20 * time.Millisecond
	// simTimeout bounds each wait for a replica set whose faults have ended. A home may take a
	// minute to notice that its clock has jumped.
	simTimeout = 90 * time.Second
)

// A simulation is one run of a replica set and its clients, on a fake clock. One goroutine
// makes all the faults, and owns the fields that have no lock of their own.
type simulation struct {
	random *rand.Rand
	// These are the same throughout a run.
	pebble      bool
	segmentSize int64
	syncTime    time.Duration
	plant       func(*home.Config) // a bug for the checks to find, or nil

	net      *simNet
	machines []*simMachine // of the replica set, and of a replica that is joining or leaving it
	clients  []*simProcess
	agenda   []simTask
	changing bool // replicas are being changed
	added    int  // machines

	working  context.Context // ends when the workers are to stop
	stopWork context.CancelFunc
	workers  atomic.Int64
	history  simHistory
	story    simStory
	totals   simTotals

	mu       sync.Mutex
	failures []error
}

// A simTask is done once it is ready.
type simTask struct {
	what  string
	ready func() bool
	do    func()
}

func newSimulation(seed uint64) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), net: newSimNet(rand.New(rand.NewPCG(seed, 1)))}
	s.segmentSize = pickFrom[int64](s.random, 1<<10, 2<<10, 8<<10)
	s.syncTime = pickFrom(s.random, 100*time.Microsecond, time.Millisecond, 5*time.Millisecond)
	s.working, s.stopWork = context.WithCancel(context.Background())
	s.story.began = time.Now()
	return s
}

func (s *simulation) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

func (s *simulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *simulation) fail(kind error, format string, args ...any) {
	err := fmt.Errorf("%w: "+format, append([]any{kind}, args...)...)
	s.story.tell("FAILURE: %v", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, err)
}

func (s *simulation) must(err error) {
	if err != nil {
		s.fail(errSimUnexpected, "%v", err)
	}
}

func (s *simulation) err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.failures[:min(10, len(s.failures))]...)
}

func (s *simulation) when(what string, ready func() bool, do func()) {
	s.agenda = append(s.agenda, simTask{what, ready, do})
}

func (s *simulation) after(d time.Duration, do func()) {
	due := time.Now().Add(d)
	s.when("a fault to end", func() bool { return !time.Now().Before(due) }, do)
}

// runFor lets time pass, and does the tasks that become ready.
func (s *simulation) runFor(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(min(simStep, time.Until(end)))
		tasks := s.agenda
		s.agenda = nil
		for _, task := range tasks {
			if task.ready() {
				task.do()
			} else {
				s.agenda = append(s.agenda, task)
			}
		}
	}
}

// await runs until nothing is missing, and reports whether that came about.
func (s *simulation) await(missing func() string) bool {
	for end := time.Now().Add(simTimeout); ; s.runFor(5 * simStep) {
		what := missing()
		if what == "" {
			return true
		}
		if time.Until(end) < simTimeout/2 {
			s.updateLists()
		}
		if time.Now().After(end) {
			s.fail(errSimStuck, "it waits for %s", what)
			for _, m := range s.machines {
				s.story.tell("%s says %+v", m.name, m.stats())
			}
			return false
		}
	}
}

// leader returns the replica that leads in the latest term, or nil.
func (s *simulation) leader() (leader *simMachine) {
	var term uint64
	for _, m := range s.machines {
		if stats := m.stats(); m.roleIn(stats) == RoleLeader && stats.Term >= term {
			leader, term = m, stats.Term
		}
	}
	return leader
}

// found starts the replicas of a new replica set.
func (s *simulation) found(size int) {
	for range size {
		s.addMachine("")
	}
	if s.pebble && s.oneIn(2) {
		s.runAlone(pickFrom(s.random, s.machines...))
	}
	for _, m := range s.machines {
		m.replicas = s.replicas()
		s.start(m, nil)
	}
}

// runAlone gives a machine the directory of an ordinary node, whose messages the replica set must take over.
func (s *simulation) runAlone(m *simMachine) {
	s.totals.add("sets founded on an ordinary home", 1)
	p, cfg := s.newProcess(m.name, m.name+".0")
	cfg.Resources = simQueues
	disk, err := store.Open(simDir, store.Options{FS: m.disk})
	if err == nil {
		p.node, err = open(cfg, disk)
	}
	if err == nil {
		s.newWorker(p, "0").sendMany(simLedger)
	}
	s.must(errors.Join(err, p.close()))
}

// wander is the run that a seed chooses: random work, under random faults.
func (s *simulation) wander() {
	s.found(pickFrom(s.random, 3, 3, 5))
	s.employ(s.startClient("x"))
	s.employ(s.startClient("y"))
	if !s.oneIn(6) { // otherwise the faults begin while the replica set forms
		s.await(s.laggard)
	}
	for range 5 + s.random.IntN(9) {
		s.runFor(s.upTo(pickFrom(s.random, 300*time.Millisecond, 1500*time.Millisecond)))
		s.makeFault()
	}
	s.runFor(s.upTo(time.Second))
}

// finish ends the faults, requires that the replica set recovers, and takes all its messages.
func (s *simulation) finish() {
	defer s.closeAll()
	s.stopWork()
	if s.heal() && s.await(s.laggard) && s.emptyQueues() && s.await(s.laggard) && s.await(s.oddCopy) {
		s.judge()
	}
}

func (s *simulation) heal() bool {
	healed := s.await(func() string {
		if len(s.agenda) > 0 {
			return s.agenda[0].what
		}
		return ""
	})
	s.story.tell("the faults have ended")
	if !s.oneIn(10) { // otherwise heartbeats must find the dead connections
		s.net.resetSilent()
	}
	// A message that waits for a retry is due by the clock of the leader that took it back.
	for _, m := range s.machines {
		m.clockSkew.Store(int64(simLongestJump))
	}
	return healed
}

// laggard names what is missing for every replica to vote, and to have the leader's log.
func (s *simulation) laggard() string {
	leader := s.leader()
	if leader == nil {
		return "a leader"
	}
	leaders := leader.stats()
	if len(leaders.Replicas) != len(s.machines) {
		return "the set to have only its replicas"
	}
	for _, m := range s.machines {
		if own := m.stats(); !m.votesIn(own) || !m.votesIn(leaders) || own.Term != leaders.Term || own.ID != leaders.ID {
			return m.name + " to vote"
		}
	}
	// Workers may keep the log growing.
	if s.working.Err() != nil && slices.ContainsFunc(leaders.Replicas, func(r ReplicaStats) bool { return r.Lag > 0 }) {
		return "the replicas to catch up"
	}
	return ""
}

// oddCopy names a replica whose light store differs from the first replica's.
func (s *simulation) oddCopy() string {
	var first []byte
	for _, m := range s.machines {
		for open := range m.process.copies.Range {
			data, err := open.(*lightStore).contents()
			if first == nil {
				first = data
			}
			if err != nil || !bytes.Equal(data, first) {
				return "the copy of " + m.name + " to be the same as the others"
			}
		}
	}
	return ""
}

func (s *simulation) closeAll() {
	var closing sync.WaitGroup
	for _, p := range s.clients {
		closing.Go(func() { s.must(p.close()) })
	}
	closing.Wait()
	for _, m := range s.machines {
		if p := m.process; p != nil {
			s.inspect(m)
			p.die(false)
			closing.Go(func() { _ = p.close() }) // it has lost its disk
		}
	}
	closing.Wait()
	time.Sleep(time.Minute) // for what a failed run has left under way
}

// inspect looks at a process that is about to end.
func (s *simulation) inspect(m *simMachine) {
	p := m.process
	if p.alive.Err() != nil {
		return
	}
	if err := p.node.Err(); err != nil && p.alive.Err() == nil {
		s.fail(errSimStopped, "%s: %v", p.name, err)
	}
	stats := m.stats()
	if stats.Replica == "" {
		return
	}
	if stats.Repairs > p.counted.Repairs {
		if !m.damaged {
			s.fail(errSimFalseDamage, "%s", p.name)
		}
		m.damaged, m.voted = false, false
	}
	s.totals.add("snapshots", int(stats.Snapshots-p.counted.Snapshots))
	s.totals.add("repairs", int(stats.Repairs-p.counted.Repairs))
	p.counted = stats
}
