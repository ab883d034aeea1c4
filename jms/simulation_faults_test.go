package jms

import (
	"slices"
	"time"
)

const simLongestJump = time.Hour

// A simFault begins a fault and plans its end, or reports that it cannot be made now.
type simFault struct {
	name  string
	begin func(*simulation, *simMachine) bool
}

var simFaults = []simFault{
	{"partition", (*simulation).partition},
	{"one-way partition", (*simulation).partitionOneWay},
	{"replica isolated with a client", (*simulation).isolateWithClient},
	{"cut between two machines", (*simulation).cutOnePath},
	{"blackhole", (*simulation).blackhole},
	{"reset", (*simulation).reset},
	{"delay", (*simulation).delay},
	{"slow syncs", (*simulation).slowSyncs},
	{"pause", (*simulation).pauseReplica},
	{"stopped clock", (*simulation).stopClock},
	{"deposed leader that is only read", (*simulation).deposeQuietly},
	{"burst of ticks", (*simulation).burst},
	{"wall clock jump", (*simulation).jumpWallClock},
	{"kill", (*simulation).kill},
	{"power loss", (*simulation).cutPower},
	{"power loss of all", (*simulation).cutAllPower},
	{"orderly stop", (*simulation).stopInOrder},
	{"wiped disk", (*simulation).wipe},
	{"corrupted file", (*simulation).corrupt},
	{"file corrupted in use", (*simulation).corruptInUse},
	{"truncated file", (*simulation).truncate},
	{"added replica", (*simulation).addReplica},
	{"replaced replica", (*simulation).replaceReplica},
	{"removed replica", (*simulation).removeReplica},
}

// makeFault begins one fault, beside those that have yet to end. Half are the leader's.
func (s *simulation) makeFault() {
	for {
		fault, victim := pickFrom(s.random, simFaults...), pickFrom(s.random, s.machines...)
		if s.oneIn(2) {
			if leader := s.leader(); leader != nil {
				victim = leader
			}
		}
		if fault.begin(s, victim) {
			s.story.tell("FAULT: %s, at %s", fault.name, victim.name)
			s.totals.add("fault: "+fault.name, 1)
			return
		}
	}
}

// aWhile is as often longer than an election takes as it is shorter.
func (s *simulation) aWhile() time.Duration { return s.upTo(2500 * time.Millisecond) }

// allBut returns the names of the other machines, those of the clients included.
func (s *simulation) allBut(names ...string) (others []string) {
	for _, m := range s.machines {
		others = append(others, m.name)
	}
	for _, p := range s.clients {
		others = append(others, p.name)
	}
	return slices.DeleteFunc(others, func(name string) bool { return slices.Contains(names, name) })
}

func (s *simulation) cutFor(d time.Duration, paths []simPath) bool {
	s.story.tell("cut for %v: %v", d, paths)
	s.after(d, s.net.cut(paths))
	return true
}

func (s *simulation) sideOf(m *simMachine) []string {
	return append(slices.DeleteFunc(s.allBut(m.name), func(string) bool { return !s.oneIn(3) }), m.name)
}

func (s *simulation) partition(m *simMachine) bool {
	side, d := s.sideOf(m), s.aWhile()
	if s.oneIn(20) {
		d += 10 * time.Second // links time out
	}
	return s.cutFor(d, pathsBetween(side, s.allBut(side...)))
}

func (s *simulation) partitionOneWay(m *simMachine) bool {
	from := s.sideOf(m)
	to := s.allBut(from...)
	if s.oneIn(2) {
		from, to = to, from
	}
	return s.cutFor(s.aWhile(), pathsFrom(from, to))
}

func (s *simulation) isolateWithClient(m *simMachine) bool {
	return s.isolateFor(time.Second+s.aWhile(), m)
}

func (s *simulation) isolateFor(d time.Duration, m *simMachine) bool {
	side := []string{m.name, pickFrom(s.random, s.clients...).name}
	return s.cutFor(d, pathsBetween(side, s.allBut(side...)))
}

func (s *simulation) cutOnePath(m *simMachine) bool {
	return s.cutFor(s.aWhile(), pathsBetween([]string{m.name}, []string{pickFrom(s.random, s.allBut(m.name)...)}))
}

func (s *simulation) blackhole(m *simMachine) bool {
	s.net.spoil(m.name, func(c *simConn) { c.silent = true })
	return true
}

func (s *simulation) reset(m *simMachine) bool {
	s.net.spoil(m.name, func(c *simConn) { c.reset = true })
	return true
}

func (s *simulation) delay(m *simMachine) bool {
	lag := s.upTo(pickFrom(s.random, 30*time.Millisecond, 600*time.Millisecond))
	s.net.change(func() { s.net.lag[m.name] += lag })
	s.after(s.aWhile(), func() { s.net.change(func() { s.net.lag[m.name] -= lag }) })
	return true
}

func (s *simulation) slowSyncs(m *simMachine) bool {
	more := int64(s.upTo(pickFrom(s.random, 50*time.Millisecond, 1500*time.Millisecond)))
	slow := []*simMachine{m}
	if s.oneIn(3) {
		slow = slices.Clone(s.machines)
	}
	d := s.aWhile()
	for _, m := range slow {
		m.syncTime.Add(more)
		s.after(d, func() { m.syncTime.Add(-more) })
	}
	return true
}

// pauseReplica may have a replica wake up with a client and no peer, so that a leader
// does not learn that it has been deposed.
func (s *simulation) pauseReplica(m *simMachine) bool {
	if m.busy {
		return false
	}
	m.busy = true
	d, resume := s.aWhile(), m.process.freeze()
	if s.oneIn(2) {
		s.isolateFor(d+s.upTo(time.Second), m)
	}
	s.after(d, func() {
		s.story.tell("%s resumes", m.name)
		m.busy = false
		resume()
	})
	return true
}

// stopClock may isolate the replica too: a leader then leads on, beside the next.
func (s *simulation) stopClock(m *simMachine) bool {
	if m.busy {
		return false
	}
	m.busy = true
	d, p := time.Second+s.aWhile(), m.process
	p.clockStopped.Store(true)
	if s.oneIn(2) {
		s.isolateFor(d, m)
	}
	s.after(d, func() {
		m.busy = false
		p.clockStopped.Store(false)
	})
	return true
}

// deposeQuietly leaves a leader with a stopped clock, and a client that only reads its line.
// One write would hold up all the leader's answers, and so hide a missing fence.
func (s *simulation) deposeQuietly(m *simMachine) bool {
	if m.busy || m != s.leader() {
		return false
	}
	m.busy = true
	p, client, d := m.process, pickFrom(s.random, s.clients...), 2*time.Second+s.aWhile()
	side := []string{m.name, client.name}
	p.hushes.Add(1)
	client.hushes.Add(1)
	s.after(s.upTo(500*time.Millisecond), func() {
		p.clockStopped.Store(true)
		s.cutFor(d, pathsBetween(side, s.allBut(side...)))
		s.after(d, func() {
			m.busy = false
			p.clockStopped.Store(false)
			p.hushes.Add(-1)
			client.hushes.Add(-1)
		})
	})
	return true
}

func (s *simulation) burst(m *simMachine) bool {
	if m.busy {
		return false
	}
	m.process.addTicks(1 + s.random.IntN(simBurst))
	return true
}

func (s *simulation) jumpWallClock(m *simMachine) bool {
	most := pickFrom(s.random, 3*time.Second, 3*time.Second, 10*time.Second, simLongestJump)
	m.clockSkew.Store(int64(s.upTo(2*most) - most))
	return true
}
