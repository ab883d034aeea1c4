package jms

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/storetest"
)

// The changes of replicas, which an operator makes one at a time, whatever else goes wrong.

// addMachine adds a machine for a replica, or for a new replica that has the machine's name.
func (s *simulation) addMachine(replica string) *simMachine {
	name := string(rune('a' + s.added))
	s.added++
	m := &simMachine{name: name, replica: cmp.Or(replica, name), disk: storetest.NewCrashFS()}
	s.machines = append(s.machines, m)
	return m
}

// replicas returns the flags for a replica that starts now.
func (s *simulation) replicas() map[string]string {
	replicas := map[string]string{}
	for _, m := range s.machines {
		replicas[m.replica] = m.endpoint()
	}
	return replicas
}

// install starts a new machine, and tells the clients of it.
func (s *simulation) install(replica string) *simMachine {
	m := s.addMachine(replica)
	m.replicas, m.busy = s.replicas(), true
	s.restart(m)
	for _, client := range s.clients {
		s.must(client.node.Connect(m.endpoint()))
	}
	return m
}

// perhapsLose may have a machine that is to leave the replica set fail for good first.
func (s *simulation) perhapsLose(m *simMachine) {
	if m.busy || s.oneIn(2) {
		return
	}
	s.story.tell("%s is lost for good", m.name)
	s.totals.add("fault: machine lost for good", 1)
	s.inspect(m)
	m.busy, m.damaged, m.lost = true, true, true
	m.process.die(true)
	s.bury(m, true, func() {})
}

// retire takes a machine away, some time after it has left the replica set.
func (s *simulation) retire(m *simMachine) {
	forget := func() {
		s.machines = slices.DeleteFunc(s.machines, func(other *simMachine) bool { return other == m })
		s.changing = false
	}
	if m.lost {
		forget()
		return
	}
	s.after(s.upTo(time.Second), func() {
		s.when(m.name+" to be free", func() bool { return !m.busy }, func() { s.stop(m, forget) })
	})
}

func (s *simulation) addReplica(m *simMachine) bool {
	if len(s.machines) > 5 || !s.beginChange(m) {
		return false
	}
	added := s.install("")
	s.insist("add "+added.name, added, func(ctx context.Context, a *Admin) error {
		return a.AddReplica(ctx, added.replica, added.endpoint())
	}, func() {
		s.whenVoting(added, func() { s.changing = false })
	})
	return true
}

func (s *simulation) replaceReplica(m *simMachine) bool {
	if !s.beginChange(m) {
		return false
	}
	s.perhapsLose(m)
	successor := s.install(m.replica)
	s.insist("replace "+m.name, successor, func(ctx context.Context, a *Admin) error {
		return a.ReplaceReplica(ctx, m.replica, successor.endpoint())
	}, func() {
		s.whenVoting(successor, func() { s.retire(m) })
	})
	return true
}

func (s *simulation) removeReplica(m *simMachine) bool {
	if len(s.machines) == 3 || !s.beginChange(m) {
		return false
	}
	s.perhapsLose(m)
	s.insist("remove "+m.name, m, func(ctx context.Context, a *Admin) error {
		if err := a.RemoveReplica(ctx, m.replica); !errors.Is(err, ErrNotFound) {
			return err
		}
		return nil // an earlier try has removed it
	}, func() { s.retire(m) })
	return true
}

// beginChange reports whether replicas may be changed now. The replica set must have formed, and
// must have a majority with its data whichever replica it loses.
func (s *simulation) beginChange(m *simMachine) bool {
	if s.changing || !s.mayLoseData(m) {
		return false
	}
	s.changing = true
	return true
}

func (s *simulation) whenVoting(m *simMachine, then func()) {
	s.when(m.name+" to vote", func() bool {
		leader := s.leader()
		if leader == nil {
			return false
		}
		stats := leader.stats()
		return m.votesIn(stats) && m.votesIn(m.stats()) && !slices.ContainsFunc(stats.Replicas, func(r ReplicaStats) bool {
			return r.Name == m.replica && r.Endpoint != m.endpoint()
		})
	}, then)
}

// insist asks replicas other than the subject for a change, until one says that it is made.
func (s *simulation) insist(what string, subject *simMachine, change func(context.Context, *Admin) error, then func()) {
	again := func() { s.after(s.upTo(300*time.Millisecond), func() { s.insist(what, subject, change, then) }) }
	m := pickFrom(s.random, s.machines...)
	if m == subject || m.busy {
		again()
		return
	}
	n, answer := m.process.node, make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		answer <- change(ctx, n.Admin(n.ID()))
	}()
	s.when("a replica to "+what, func() bool { return len(answer) > 0 }, func() {
		err := <-answer
		s.story.tell("%s, asked to %s: %v", m.name, what, err)
		if err == nil {
			then()
			return
		}
		again()
	})
}

// updateLists is the one repair that is left to an operator. A replica takes nobody for a
// replica whom it does not know of. So if it has missed a change, and the replicas that could
// tell it have lost their copies, it must be started again with the new list.
func (s *simulation) updateLists() {
	flags := s.replicas()
	lostCopy := slices.ContainsFunc(s.machines, func(m *simMachine) bool { return m.lost || m.roleIn(m.stats()) == RoleJoining })
	if !lostCopy || s.leader() != nil {
		return
	}
	for _, m := range s.machines {
		stats := m.stats()
		missedChange := slices.ContainsFunc(s.machines, func(other *simMachine) bool {
			return other.roleIn(stats) == "" && other.roleIn(other.stats()) == RoleCandidate
		})
		if m.busy || !missedChange || flags[m.replica] != m.endpoint() || maps.Equal(m.replicas, flags) {
			continue
		}
		s.story.tell("the operator gives %s the list %v", m.name, flags)
		s.totals.add("lists that an operator had to update", 1)
		m.replicas = flags
		s.stop(m, func() { s.restart(m) })
	}
}
