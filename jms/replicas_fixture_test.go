package jms

import (
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/storetest"
)

// A trio is a replica set in one process, on disks in memory. It works on the fake clock.
type trio struct {
	t       *testing.T
	base    Config
	listed  map[string]string
	disks   map[string]*storetest.CrashFS
	running map[string]*Node
}

// newTrio returns the replicas a, b and c, which have yet to be started.
func newTrio(t *testing.T, base Config) *trio {
	s := &trio{t: t, base: base, listed: map[string]string{}, disks: map[string]*storetest.CrashFS{}, running: map[string]*Node{}}
	for _, name := range []string{"a", "b", "c"} {
		s.listed[name] = endpoint(t, name)
	}
	return s
}

// startTrio returns a replica set that has formed.
func startTrio(t *testing.T, base Config) *trio {
	s := newTrio(t, base)
	s.start("a", "b", "c")
	s.awaitVoters("a", "b", "c")
	return s
}

func (s *trio) start(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.startOn(name, machine{})
	}
}

func (s *trio) startOn(name string, on machine) {
	s.t.Helper()
	if s.disks[name] == nil {
		s.disks[name] = storetest.NewCrashFS()
	}
	cfg := s.base
	cfg.Dir, cfg.Replica, cfg.Replicas = "data", name, maps.Clone(s.listed)
	if testing.Verbose() && cfg.Logger == nil {
		cfg.Logger = slog.New(slog.NewTextHandler(s.t.Output(), nil)).With("replica", name)
	}
	on.FS, on.SegmentSize = s.disks[name], 32<<10
	n, err := openReplica(cfg, on)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = n.Close() })
	s.running[name] = n
}

// add starts a new replica, and waits until it votes.
func (s *trio) add(name string) {
	s.t.Helper()
	s.listed[name] = endpoint(s.t, name)
	s.start(name)
	n := s.running[s.leader()]
	require.NoError(s.t, n.Admin(n.ID()).AddReplica(soon(s.t), name, s.listed[name]))
	s.awaitVoters(slices.Sorted(maps.Keys(s.listed))...)
}

func (s *trio) stop(names ...string) {
	s.t.Helper()
	for _, name := range names {
		require.NoError(s.t, s.running[name].Close())
		delete(s.running, name)
	}
}

func (s *trio) wipe(name string) {
	s.stop(name)
	delete(s.disks, name)
}

// until waits for something that nothing signals.
func (s *trio) until(what string, done func() bool) {
	s.t.Helper()
	for began := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			for name, n := range s.running {
				s.t.Logf("%s: %+v", name, *n.Stats().ReplicaSet)
			}
			s.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (s *trio) leader() (name string) {
	s.t.Helper()
	s.until("a leader", func() bool {
		for name = range s.running {
			if s.running[name].Stats().ReplicaSet.Leader == name {
				return true
			}
		}
		return false
	})
	return name
}

func (s *trio) followers() []string {
	leader := s.leader()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.running)), func(name string) bool { return name == leader })
}

func (s *trio) stats() ReplicaSetStats { return *s.running[s.leader()].Stats().ReplicaSet }

// awaitVoters waits until the replica set has just these replicas, and each votes and has every entry.
func (s *trio) awaitVoters(names ...string) {
	s.t.Helper()
	s.until("the replicas to catch up", func() bool {
		return slices.EqualFunc(s.stats().Replicas, names, func(r ReplicaStats, name string) bool {
			return r.Name == name && r.Lag == 0 && (r.Role == RoleLeader || r.Role == RoleFollower)
		})
	})
}

// client starts a node that names some replicas or, with none, all.
func (s *trio) client(names ...string) *Node {
	s.t.Helper()
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(s.listed))
	}
	cfg := Config{Client: s.base.Client}
	for _, name := range names {
		cfg.Peers = append(cfg.Peers, s.listed[name])
	}
	return start(s.t, cfg)
}

// failOver stops the leader, and starts it again once another leads.
func (s *trio) failOver() {
	s.t.Helper()
	old := s.leader()
	s.stop(old)
	s.leader()
	s.start(old)
	s.awaitVoters(slices.Sorted(maps.Keys(s.running))...)
}

// elect makes one of three replicas the leader, as the only one to hand over to.
func (s *trio) elect(name string) {
	s.t.Helper()
	for old := s.leader(); old != name; old = s.leader() {
		third := slices.DeleteFunc(s.followers(), func(follower string) bool { return follower == name })[0]
		s.stop(third, old)
		s.start(third, old)
		s.awaitVoters(slices.Sorted(maps.Keys(s.running))...)
	}
}

// powerFails stops every replica, and leaves each disk as a power failure would.
func (s *trio) powerFails() {
	left := map[string]*storetest.CrashFS{}
	for name := range s.running {
		left[name] = s.disks[name].Survivor(rand.New(rand.NewPCG(1, 1)))
	}
	s.stop(slices.Sorted(maps.Keys(s.running))...)
	s.disks = left
}
