//go:build linux

package jms

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
)

var catchUpBacklog = flag.Int("catch-up", 1_000_000, "messages in the backlog of BenchmarkCatchUp")

// BenchmarkFailover measures how long a client's sends go unconfirmed when the leader is
// lost. Give it a number of failovers, as with -benchtime 20x.
func BenchmarkFailover(b *testing.B) {
	for _, fault := range []struct {
		name   string
		signal syscall.Signal
	}{{"killed", syscall.SIGKILL}, {"frozen", syscall.SIGSTOP}, {"stopped", 0}} {
		b.Run(fault.name, func(b *testing.B) {
			s := newProcessSet(b, "a", "b", "c")
			s.start(s.names()...)
			sender := startSteadySender(s.faultSet)
			var pauses []time.Duration
			for b.Loop() {
				s.awaitWhole()
				// Let the client link to the last replica that started, and vary the timers' phase.
				time.Sleep(time.Second + rand.N(250*time.Millisecond))
				leader := s.awaitWhole().Leader
				sender.longestPause()
				if fault.signal == 0 {
					s.stop(leader)
				} else {
					require.NoError(b, s.process(leader).cmd.Process.Signal(fault.signal))
					time.Sleep(10 * time.Millisecond) // for the signal to take effect
				}
				pauses = append(pauses, sender.longestPause())
				if fault.signal != 0 {
					s.crash(leader)
				}
				s.start(leader)
			}
			slices.Sort(pauses)
			b.ReportMetric(pauses[len(pauses)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(slices.Max(pauses).Seconds()*1000, "max-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkCatchUp measures one wiped replica's return to a replica set with a backlog, while
// sends go on, whatever -benchtime says.
func BenchmarkCatchUp(b *testing.B) {
	s := newProcessSet(b, "a", "b", "c")
	s.start(s.names()...)
	client := s.client()
	sendRandomBodies(b, client, *catchUpBacklog)
	leader := s.awaitWhole().Leader
	wiped, follower := s.others(leader)[0], s.others(leader)[1]
	s.crash(wiped)
	require.NoError(b, os.RemoveAll(s.dir(wiped)))

	sender := startSteadySender(s.faultSet)
	sender.longestPause()
	began, before := time.Now(), sender.confirmed()
	s.start(wiped)
	for s.running[wiped].stats().Snapshots == 0 {
		require.Less(b, time.Since(began), 30*time.Minute, "the replica has no copy")
		time.Sleep(50 * time.Millisecond)
	}
	s.awaitWhole()
	took := time.Since(began).Seconds()
	b.ReportMetric(took, "catch-up-s")
	b.ReportMetric(float64(sender.confirmed()-before)/took, "sends/s")
	b.ReportMetric(sender.longestPause().Seconds()*1000, "longest-send-ms")
	for role, name := range map[string]string{"leader": leader, "follower": follower, "wiped": wiped} {
		b.ReportMetric(s.process(name).peakMemory(), role+"-peak-RSS-MiB")
	}
	b.ReportMetric(0, "ns/op")

	sender.stop()
	s.elect(wiped, client)
	stats, err := client.Admin(s.awaitWhole().ID).Stats(s.context())
	require.NoError(b, err)
	i := slices.IndexFunc(stats.Queues, func(q QueueStats) bool { return q.Name == orders.Name() })
	require.EqualValues(b, *catchUpBacklog+sender.confirmed(), stats.Queues[i].Messages, "in the wiped replica's copy")
}

// sendRandomBodies sends messages of 1 KiB that cannot be compressed.
func sendRandomBodies(b *testing.B, n *Node, count int) {
	random, body, window := rand.NewChaCha8([32]byte{}), make([]byte, 1024), make([]*Receipt, 1024)
	for i := range count + len(window) {
		receipt := &window[i%len(window)]
		if *receipt != nil {
			require.NoError(b, (*receipt).Wait(b.Context()))
		}
		if i < count {
			_, _ = random.Read(body) // it cannot fail
			var err error
			*receipt, err = n.SendAsync(b.Context(), orders, codec.Bytes(body))
			require.NoError(b, err)
		}
	}
}

// peakMemory is the most that has been resident, in MiB.
func (p *nodeProcess) peakMemory() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	require.NoError(p.tb, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	require.NoError(p.tb, err)
	return kibibytes / 1024
}

// A steadySender sends one message of 1 KiB after another, from a client that names all replicas.
type steadySender struct {
	set *faultSet
	// stop returns once the last send has.
	stop func()

	mu      sync.Mutex
	count   int
	longest time.Duration
}

func startSteadySender(set *faultSet) *steadySender {
	client, m := set.client(), codec.Bytes(make([]byte, 1024))
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	s := &steadySender{set: set, stop: func() { cancel(); wg.Wait() }}
	set.tb.Cleanup(s.stop)
	wg.Go(func() {
		for ctx.Err() == nil {
			began := time.Now()
			if err := client.Send(set.tb.Context(), orders, m); err != nil {
				assert.Error(set.tb, set.tb.Context().Err(), "a send failed: %v", err)
				return
			}
			s.mu.Lock()
			s.count, s.longest = s.count+1, max(s.longest, time.Since(began))
			s.mu.Unlock()
		}
	})
	return s
}

func (s *steadySender) confirmed() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// longestPause waits until a send that began after the call is confirmed. It returns the
// longest that a send has taken since the last call.
func (s *steadySender) longestPause() time.Duration {
	want := s.confirmed() + 2
	for began := time.Now(); s.confirmed() < want; time.Sleep(time.Millisecond) {
		require.Less(s.set.tb, time.Since(began), faultTimeout, "sends have not resumed")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	longest := s.longest
	s.longest = 0
	return longest
}
