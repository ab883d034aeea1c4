package jms

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/storetest"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

const (
	simDir = "data"
	// simBurst is the most ticks that come at once: more than any election timeout.
	simBurst = 64
)

// A simMachine is where a replica runs. It outlasts the replica's processes.
type simMachine struct {
	name, replica string            // a replacement has the same replica on a new machine
	replicas      map[string]string // the flags that it starts with
	disk          *storetest.CrashFS
	process       *simProcess // nil while none runs
	starts        int

	// busy says that a fault is stopping, starting or pausing it.
	busy bool
	// voted says that it has been seen to vote with the files that it has. It does not
	// count as having its data either while those are damaged.
	voted, damaged bool
	lost           bool // it will never run again

	syncTime  atomic.Int64 // how much longer than usual a sync of the log takes
	clockSkew atomic.Int64
}

func (m *simMachine) endpoint() string { return "sim://" + m.name }

// A simProcess is one run of a node: a replica's, or a client's.
type simProcess struct {
	name string
	node *Node
	host *simHost
	// alive ends when the process dies or is stopped, and gone is closed once its goroutines have ended.
	alive   context.Context
	end     context.CancelFunc
	gone    chan struct{}
	workers sync.WaitGroup
	hushes  atomic.Int32 // while positive, only the readers of lines work

	// The rest is a replica's.
	fs           *storetest.ProcessFS
	ticks        chan time.Time
	clockStopped atomic.Bool
	paused       atomic.Pointer[chan struct{}] // closed when it resumes
	fuse         atomic.Pointer[simFuse]
	copies       sync.Map        // has each lightStore that is open as a key
	counted      ReplicaSetStats // what the totals have of it
}

// A simFuse ends a process just before one of its next changes to the disk.
type simFuse struct {
	changesLeft atomic.Int64
	blow        func()
}

func (s *simulation) newProcess(machine, name string) (*simProcess, Config) {
	p := &simProcess{name: name, host: s.net.boot(machine), gone: make(chan struct{})}
	p.alive, p.end = context.WithCancel(context.Background())
	sockets := socket.Config{Transports: map[string]transport.Transport{"sim": p.host}}
	return p, Config{Server: sockets, Client: sockets, Logger: slog.New(s.story.handler(p.alive, name))}
}

// startClient starts an ordinary node that names every replica.
func (s *simulation) startClient(name string) *simProcess {
	p, cfg := s.newProcess(name, name)
	for _, m := range s.machines {
		cfg.Peers = append(cfg.Peers, m.endpoint())
	}
	var err error
	p.node, err = Open(cfg)
	s.must(err)
	s.clients = append(s.clients, p)
	return p
}

// start starts a machine's replica. With a fuse, that may not live to finish its start.
func (s *simulation) start(m *simMachine, fuse func(*simProcess)) {
	m.starts++
	p, cfg := s.newProcess(m.name, m.name+"."+strconv.Itoa(m.starts))
	s.story.tell("%s starts", p.name)
	cfg.Dir, cfg.Replica, cfg.Replicas, cfg.Resources = simDir, m.replica, m.replicas, simQueues
	cfg.Authorize = func(Access) error { return nil }

	p.fs = &storetest.ProcessFS{FS: m.disk, BeforeChange: p.burnFuse, BeforeSync: func(path string) {
		// Only the log's syncs take time. A store syncs with a lock held, and the
		// fake clock stands still while a goroutine waits for a lock.
		if strings.Contains(path, "/log") {
			_ = grace.Sleep(p.alive, s.syncTime+time.Duration(m.syncTime.Load()))
			p.awaitResume()
		}
	}}
	p.ticks = make(chan time.Time, simBurst)
	on := machine{Machine: replica.Machine{FS: p.fs, Ticks: p.ticks, SegmentSize: s.segmentSize}}
	if !s.pebble {
		on.OpenStore = func(dir string) (store.Store, error) { return openLightStore(p.fs, dir, &p.copies) }
	}
	on.adjust = func(c *home.Config) {
		s.totals.add("leader changes", 1)
		c.Now = func() time.Time { return time.Now().Add(time.Duration(m.clockSkew.Load())) }
		if s.plant != nil {
			s.plant(c)
		}
	}
	m.process = p
	if fuse != nil {
		fuse(p)
	}
	var err error
	p.node, err = openReplica(cfg, on)
	if err != nil && p.alive.Err() == nil {
		s.fail(errSimStopped, "%s did not start: %v", p.name, err)
		p.die(false)
	}
	go p.tick(s.upTo(replica.Tick))
	if err == nil && s.working.Err() == nil {
		s.employ(p)
	}
}

// tick is the replica's clock. Like a time.Ticker, it drops the ticks that are not taken.
func (p *simProcess) tick(phase time.Duration) {
	timer := time.NewTimer(phase)
	defer timer.Stop()
	for {
		select {
		case <-p.gone:
			return
		case <-timer.C:
		}
		timer.Reset(replica.Tick)
		if len(p.ticks) == 0 && !p.clockStopped.Load() {
			p.addTicks(1)
		}
	}
}

func (p *simProcess) addTicks(count int) {
	for range count {
		select {
		case p.ticks <- time.Now():
		default:
		}
	}
}

// freeze stops the process's clock, network, log and workers until resume is called.
func (p *simProcess) freeze() (resume func()) {
	resumed := make(chan struct{})
	set := func(paused bool) {
		p.clockStopped.Store(paused)
		p.host.net.change(func() { p.host.paused = paused && !p.host.dead })
	}
	p.paused.Store(&resumed)
	set(true)
	return func() {
		set(false)
		close(resumed)
	}
}

func (p *simProcess) awaitResume() {
	if resumed := p.paused.Load(); resumed != nil {
		select {
		case <-*resumed:
		case <-p.alive.Done():
		}
	}
}

func (p *simProcess) burnFuse() {
	if f := p.fuse.Load(); f != nil && f.changesLeft.Add(-1) == 0 {
		f.blow()
	}
}

// die cuts a replica's process off from the world. Its goroutines go on until it is closed.
func (p *simProcess) die(powerFailed bool) {
	p.host.die(powerFailed)
	p.fs.Kill()
	p.end()
	p.clockStopped.Store(false)
}

// close closes the node, which is an orderly stop unless the process has died.
func (p *simProcess) close() (err error) {
	if p.node != nil {
		err = p.node.Close()
	}
	p.end()
	p.workers.Wait()
	close(p.gone)
	return err
}

func (p *simProcess) isGone() bool {
	select {
	case <-p.gone:
		return true
	default:
		return false
	}
}

// stats returns what a replica reports about its replica set. The result is empty unless the
// replica is running.
func (m *simMachine) stats() ReplicaSetStats {
	if p := m.process; p != nil && p.alive.Err() == nil {
		if set := p.node.Stats().ReplicaSet; set != nil && p.alive.Err() == nil {
			return *set
		}
	}
	return ReplicaSetStats{}
}

// roleIn returns the machine's role according to stats, if stats has just one entry for the
// machine.
func (m *simMachine) roleIn(stats ReplicaSetStats) (role ReplicaRole) {
	for _, r := range stats.Replicas {
		if r.Name != m.replica || r.Endpoint != m.endpoint() {
			continue
		}
		if role != "" {
			return RoleLearner
		}
		role = r.Role
	}
	return role
}

func (m *simMachine) votesIn(stats ReplicaSetStats) bool {
	role := m.roleIn(stats)
	return role == RoleLeader || role == RoleFollower
}

func pickFrom[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
