package jms

import (
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/skeinmq/skein/jms/internal/storetest"
)

// The faults that end a replica's process, and may then harm its files.

func (s *simulation) kill(m *simMachine) bool     { return s.crash(false, nil, m) }
func (s *simulation) cutPower(m *simMachine) bool { return s.crash(true, nil, m) }

func (s *simulation) cutAllPower(m *simMachine) bool {
	others := slices.DeleteFunc(slices.Clone(s.machines), func(other *simMachine) bool { return other == m || other.lost })
	return s.crash(true, nil, append(others, m)...)
}

// crash ends some replicas at one instant, which may be amid the last one's writes. It
// starts them again a while later, after harm, if that is set, has had its way.
func (s *simulation) crash(powerFails bool, harm func(*simMachine), victims ...*simMachine) bool {
	if slices.ContainsFunc(victims, func(m *simMachine) bool { return m.busy }) {
		return false
	}
	var processes []*simProcess
	for _, m := range victims {
		m.busy = true
		s.inspect(m)
		processes = append(processes, m.process)
	}
	last, latest := processes[len(processes)-1], time.Now().Add(s.upTo(300*time.Millisecond))
	fuse := s.newFuse(12, powerFails, processes...)
	last.fuse.Store(fuse)
	s.when("a crash", func() bool { return last.alive.Err() != nil || time.Now().After(latest) }, func() {
		fuse.blow()
		for _, m := range victims {
			s.bury(m, powerFails, func() {
				if harm != nil {
					harm(m)
				}
				s.restart(m)
			})
		}
	})
	return true
}

func (s *simulation) newFuse(mostChanges int64, powerFails bool, processes ...*simProcess) *simFuse {
	fuse := &simFuse{blow: sync.OnceFunc(func() {
		for _, p := range processes {
			p.die(powerFails)
			s.story.tell("%s dies, and power fails: %v", p.name, powerFails)
		}
	})}
	fuse.changesLeft.Store(1 + s.random.Int64N(mostChanges))
	return fuse
}

// bury closes a process that has died, and then goes on.
func (s *simulation) bury(m *simMachine, powerFailed bool, then func()) {
	p := m.process
	m.process = nil
	go func() { _ = p.close() }() // it has lost its disk
	s.when(p.name+" to close", p.isGone, func() {
		if powerFailed {
			m.disk = m.disk.Survivor(s.random)
		}
		then()
	})
}

// restart starts a replica after a while. Some crash again as they recover or catch up.
func (s *simulation) restart(m *simMachine) {
	s.after(s.upTo(pickFrom(s.random, 100*time.Millisecond, 2*time.Second)), func() {
		if m.damaged || !s.oneIn(4) { // a repair that is cut short would go uncounted
			s.start(m, nil)
			m.busy = false
			return
		}
		var fuse *simFuse
		powerFails := s.oneIn(2)
		s.start(m, func(p *simProcess) {
			fuse = s.newFuse(60, powerFails, p)
			p.fuse.Store(fuse)
		})
		s.after(s.upTo(500*time.Millisecond), func() {
			s.totals.add("fault: crash during recovery", 1)
			s.inspect(m)
			fuse.blow()
			s.bury(m, powerFails, func() { s.restart(m) })
		})
	})
}

func (s *simulation) stopInOrder(m *simMachine) bool {
	if m.busy {
		return false
	}
	s.stop(m, func() { s.restart(m) })
	return true
}

func (s *simulation) stop(m *simMachine, then func()) {
	s.inspect(m)
	p := m.process
	m.busy, m.process = true, nil
	go func() { s.must(p.close()) }()
	s.when(p.name+" to stop", p.isGone, then)
}

// mayLoseData reports whether a majority would have its data without m's.
func (s *simulation) mayLoseData(m *simMachine) bool {
	leader := s.leader()
	lacking := 0
	for _, other := range s.machines {
		if other.process != nil {
			s.inspect(other)
		}
		other.voted = other.voted || leader != nil && other.votesIn(leader.stats()) && other.votesIn(other.stats())
		if other == m || !other.voted || other.damaged {
			lacking++
		}
	}
	voters := len(s.machines)
	if s.changing {
		voters-- // one is yet to join, or may have left
	}
	return m.voted && lacking <= (voters-1)/2
}

// loseData crashes a replica, and harms its files before it starts again.
func (s *simulation) loseData(m *simMachine, harm func(*simMachine)) bool {
	if m.busy || !s.mayLoseData(m) {
		return false
	}
	s.crash(s.oneIn(2), harm, m)
	m.damaged = true
	return true
}

func (s *simulation) wipe(m *simMachine) bool {
	return s.loseData(m, func(m *simMachine) {
		m.disk, m.damaged, m.voted = storetest.NewCrashFS(), false, false
		if flags := s.replicas(); flags[m.replica] == m.endpoint() {
			m.replicas = flags
		}
	})
}

func (s *simulation) corrupt(m *simMachine) bool {
	return s.damage(m, func(data []byte) []byte {
		data[s.random.IntN(len(data))] ^= 1 << s.random.IntN(8)
		return data
	})
}

func (s *simulation) corruptInUse(m *simMachine) bool {
	if m.busy || !s.mayLoseData(m) {
		return false
	}
	synctest.Wait() // or a write could come between the reading of a byte and its change
	path, data := s.pickFile(m)
	if len(data) == 0 {
		return false
	}
	m.damaged = true
	at := s.random.IntN(len(data))
	s.story.tell("%s: %s is damaged at byte %d", m.name, path, at)
	s.must(storetest.Overwrite(m.disk, path, int64(at), []byte{^data[at]}))
	return true
}

// pickFile returns one of a replica's files and its bytes, or nothing if it has none.
func (s *simulation) pickFile(m *simMachine) (path string, data []byte) {
	paths, _ := storetest.Files(m.disk, simDir+"/skein.replica") // a replica that is blank may lack the directory
	if len(paths) == 0 {
		return "", nil
	}
	path = pickFrom(s.random, paths...)
	data, err := storetest.ReadFile(m.disk, path)
	s.must(err)
	return path, data
}

func (s *simulation) truncate(m *simMachine) bool {
	return s.damage(m, func(data []byte) []byte { return data[:s.random.IntN(len(data))] })
}

// damage changes one of a replica's files. A replica that never says that it has repaired
// itself counts as damaged to the end, since it may have yet to read the damage.
func (s *simulation) damage(m *simMachine, change func([]byte) []byte) bool {
	return s.loseData(m, func(m *simMachine) {
		path, data := s.pickFile(m)
		if len(data) == 0 {
			s.fail(errSimUnexpected, "%s has no files", m.name)
			return
		}
		changed := change(data)
		s.story.tell("%s: %s is damaged, and has %d of its %d bytes", m.name, path, len(changed), len(data))
		s.must(storetest.ReplaceFile(m.disk, path, changed))
	})
}
