package jms

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
)

// faultTimeout is how long a replica set may take over anything, on a loaded machine.
const faultTimeout = time.Minute

// A faultSet is a replica set whose replicas a test starts, stops and crashes.
type faultSet struct {
	tb testing.TB
	// endpoints is the Config.Replicas of each replica that starts from now on.
	endpoints map[string]string
	launch    func(name string) faultReplica
	running   map[string]faultReplica
}

// A faultReplica is a running replica: a process, or a node on a machine that can lose power.
type faultReplica interface {
	stats() ReplicaSetStats
	// crash ends the replica with no warning. It returns a function that waits for the end,
	// so that several replicas can crash at once.
	crash() (wait func())
	stop()
}

// faultResources has the queues of a crashLoad, and orders.
func faultResources() Resources {
	return queues(QueueConfig{MaxDeliveries: 1 << 30}, append([]string{orders.Name()}, crashQueues...)...)
}

func newFaultSet(tb testing.TB, endpoints map[string]string, launch func(string) faultReplica) *faultSet {
	s := &faultSet{tb: tb, endpoints: endpoints, launch: launch, running: map[string]faultReplica{}}
	tb.Cleanup(func() { s.crash(s.up()...) })
	return s
}

func (s *faultSet) names() []string { return slices.Sorted(maps.Keys(s.endpoints)) }

// up returns the names of the replicas that run.
func (s *faultSet) up() []string { return slices.Sorted(maps.Keys(s.running)) }

// others returns the names of all replicas but those given.
func (s *faultSet) others(names ...string) []string {
	return slices.DeleteFunc(s.names(), func(name string) bool { return slices.Contains(names, name) })
}

func (s *faultSet) start(names ...string) {
	for _, name := range names {
		require.NotContains(s.tb, s.up(), name)
		s.running[name] = s.launch(name)
	}
}

func (s *faultSet) stop(names ...string) {
	for _, name := range names {
		replica := s.running[name]
		delete(s.running, name)
		replica.stop()
	}
}

func (s *faultSet) crash(names ...string) {
	var waits []func()
	for _, name := range names {
		waits = append(waits, s.running[name].crash())
		delete(s.running, name)
	}
	for _, wait := range waits {
		wait()
	}
}

func (s *faultSet) allStats() map[string]ReplicaSetStats {
	all := map[string]ReplicaSetStats{}
	for name, replica := range s.running {
		all[name] = replica.stats()
	}
	return all
}

// await fails with the statistics of each replica unless done becomes true.
func (s *faultSet) await(what string, done func() bool) {
	s.tb.Helper()
	for began := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > faultTimeout {
			all, err := json.MarshalIndent(s.allStats(), "", " ")
			require.NoError(s.tb, err)
			s.tb.Fatalf("waited in vain for %s: %s", what, all)
		}
	}
}

// leading returns the statistics of the replica that claims to lead in the latest term. Its
// Leader is empty if no replica does.
func (s *faultSet) leading() (latest ReplicaSetStats) {
	for name, stats := range s.allStats() {
		if stats.Leader == name && stats.Term >= latest.Term {
			latest = stats
		}
	}
	return latest
}

func (s *faultSet) awaitLeader() (name string) {
	s.tb.Helper()
	s.await("a leader", func() bool {
		name = s.leading().Leader
		return name != ""
	})
	return name
}

// awaitWhole waits until the replica set has just the replicas in endpoints, each of which votes
// and follows one leader. It returns that leader's statistics.
func (s *faultSet) awaitWhole() (leader ReplicaSetStats) {
	s.tb.Helper()
	s.await("all replicas to vote", func() bool {
		leader = s.leading()
		for _, name := range s.names() {
			stats := s.running[name].stats()
			if stats.Leader == "" || stats.Leader != leader.Leader || len(stats.Replicas) != len(s.endpoints) {
				return false
			}
			for _, r := range stats.Replicas {
				if r.Endpoint != s.endpoints[r.Name] || r.Role != RoleLeader && r.Role != RoleFollower {
					return false
				}
			}
		}
		return true
	})
	return leader
}

// client returns a node that names every replica.
func (s *faultSet) client() *Node {
	n, err := Open(Config{Peers: slices.Collect(maps.Values(s.endpoints))})
	require.NoError(s.tb, err)
	s.tb.Cleanup(func() { assert.NoError(s.tb, n.Close()) })
	return n
}

// context ends with the test, or when the test's timeout passes.
func (s *faultSet) context() context.Context {
	ctx, cancel := context.WithTimeout(s.tb.Context(), faultTimeout)
	s.tb.Cleanup(cancel)
	return ctx
}

// elect makes a replica of a set of three the leader, so that clients read that replica's
// copy. The only other replica that runs then has missed a write, and so cannot win.
func (s *faultSet) elect(name string, client *Node) {
	s.tb.Helper()
	s.await(name+" to lead", func() bool {
		leader := s.awaitWhole().Leader
		if leader == name {
			return true
		}
		behind := s.others(name, leader)[0]
		s.stop(behind)
		require.NoError(s.tb, client.Send(s.context(), Queue("kept"), codec.Text(fmt.Sprint("election ", time.Now()))))
		s.stop(leader)
		s.start(behind)
		s.awaitLeader()
		s.start(leader)
		return false
	})
}

// stored returns the texts in a queue. It starts again if the leader changes meanwhile.
func (s *faultSet) stored(client *Node, queue Destination) (texts []string) {
	s.tb.Helper()
	s.await("a whole list of "+string(queue), func() bool {
		texts = nil
		for m, err := range client.Browse(s.context(), queue, "") {
			if err != nil {
				s.tb.Log("browsing again:", err)
				return false
			}
			text, err := m.Text()
			require.NoError(s.tb, err)
			texts = append(texts, text)
		}
		return true
	})
	return texts
}

// sendNumbered sends count texts to orders, and returns them after those in earlier.
func (s *faultSet) sendNumbered(client *Node, earlier []string, count int) []string {
	s.tb.Helper()
	ctx, texts := s.context(), slices.Clone(earlier)
	for range count {
		text := fmt.Sprint("order ", len(texts))
		require.NoError(s.tb, client.Send(ctx, orders, codec.Text(text)))
		texts = append(texts, text)
	}
	return texts
}

// A faultLoad is a producer and a consumer that work on a replica set through all its faults.
type faultLoad struct {
	*crashLedger
	set                *faultSet
	producer, consumer *Node
	// cancel ends the work, and stop closes the nodes too.
	cancel, stop func()
}

func startFaultLoad(t *testing.T, s *faultSet) *faultLoad {
	l := &faultLoad{crashLedger: &crashLedger{events: map[string]map[string]bool{}}, set: s, producer: s.client(), consumer: s.client()}
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { crashLoad{l.producer, 0, l.note}.run(ctx, "producer") })
	wg.Go(func() { crashLoad{l.consumer, 0, l.note}.run(ctx, "consumer") })
	l.cancel = cancel
	l.stop = func() {
		cancel()
		assert.NoError(t, l.consumer.Close())
		assert.NoError(t, l.producer.Close())
		wg.Wait()
	}
	t.Cleanup(l.stop)
	l.awaitProgress(t)
	return l
}

// finish stops the load, and holds what the replica set has against what the load was told.
func (l *faultLoad) finish(t *testing.T) {
	l.awaitProgress(t)
	l.cancel()
	require.NoError(t, l.producer.Flush(l.set.context()))
	l.stop()
	t.Log("events:", l.totals())
	// Once this is confirmed, a commit that the consumer left behind has been handled.
	client := l.set.client()
	l.set.sendNumbered(client, nil, 1)
	l.audit(t, client)
}
