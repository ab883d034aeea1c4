package jms

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/store"
)

// A hastyDisk has a home confirm what no majority has synced.
type hastyDisk struct{ store.Store }

func (hastyDisk) Sync() error { return nil }

func TestSimulationCatchesAConfirmBeforeTheMajoritysSync(t *testing.T) {
	hasty := func(c *home.Config) { c.Disk = hastyDisk{c.Disk} }
	assertCaught(t, hasty, errSimLost, (*simulation).sendToACutOffLeader)
	assertCaught(t, hasty, errSimLost, (*simulation).cutAllPowerDuringASync)
}

func TestSimulationCatchesAMissingFence(t *testing.T) {
	assertCaught(t, func(c *home.Config) { c.Fence = nil }, errSimFalseEmpty, (*simulation).askADeposedLeader)
	assertCaught(t, func(c *home.Config) { c.Fence = func() {} }, errSimFalseEmpty, (*simulation).askADeposedLeader)
}

// assertCaught checks that a scenario passes as the code is, and fails with a bug planted.
func assertCaught(t *testing.T, bug func(*home.Config), want error, scenario func(*simulation)) {
	t.Helper()
	for seed := range uint64(2) {
		sound := simulate(t, seed, scenario)
		assert.NoError(t, sound.err(), "with no bug:\n%v", &sound.story)
		planted := simulate(t, seed, func(s *simulation) {
			s.plant = bug
			scenario(s)
		})
		assert.ErrorIs(t, planted.err(), want, "with the bug:\n%v", &planted.story)
	}
}

// stage starts a replica set with no workers, and two clients. The first has read its line.
func (s *simulation) stage() (reader, sender *simWorker, line *simConsumer) {
	s.stopWork()
	s.found(3)
	s.await(s.laggard)
	reader, sender = s.newWorker(s.startClient("x"), "reader"), s.newWorker(s.startClient("y"), "sender")
	reader.timeout, sender.timeout = 2*time.Second, 20*time.Second
	s.await(func() string {
		line = reader.declareLine()
		if line == nil || sender.send(line.queue) != simConfirmed || reader.take(line, line.TryReceive, reader.ack) != nil {
			return "the clients to work"
		}
		return ""
	})
	s.runFor(time.Second) // until every write is synced
	return reader, sender, line
}

// strand leaves the leader alone with a client, and stops its clock so that it leads on.
func (s *simulation) strand(client *simWorker) (mend func()) {
	leader := s.leader()
	side := []string{leader.name, client.host.machine}
	leader.process.clockStopped.Store(true)
	mendPaths := s.net.cut(pathsBetween(side, s.allBut(side...)))
	s.await(func() string {
		if s.leader() == leader {
			return "another leader"
		}
		return ""
	})
	return func() {
		leader.process.clockStopped.Store(false)
		mendPaths()
	}
}

func (s *simulation) askADeposedLeader() {
	reader, sender, line := s.stage()
	defer line.Close()
	defer s.strand(reader)()
	if sender.send(line.queue) != simConfirmed {
		s.fail(errSimStuck, "the new leader confirms nothing")
	}
	_ = reader.take(line, line.TryReceive, reader.ack) // the history has what matters
}

func (s *simulation) sendToACutOffLeader() {
	reader, _, line := s.stage()
	defer line.Close()
	defer s.strand(reader)()
	reader.send(simLedger)
}

func (s *simulation) cutAllPowerDuringASync() {
	reader, _, line := s.stage()
	defer line.Close()
	for _, m := range s.machines {
		m.syncTime.Store(int64(time.Minute))
	}
	reader.timeout = 100 * time.Millisecond
	reader.send(simLedger)
	s.cutPowerNow(s.machines...)
	for _, m := range s.machines {
		m.syncTime.Store(0)
	}
}
