package jms

// These are the faults under which Jepsen found that NATS 2.12.1 loses confirmed
// messages: https://jepsen.io/analyses/nats-2.12.1

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"flag"
	"io"
	"maps"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/storetest"
)

var everyHarm = flag.Bool("every-harm", false, "do every harm to the files of a replica's store too, as to those of its log")

func TestPowerFailureOnAllReplicasAtOnceLosesNothing(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*crashSeed, 3))
	s := newPoweredSet(t, "a", "b", "c")
	s.syncTime = 2 * time.Millisecond
	s.start(s.names()...)
	load := startFaultLoad(t, s.faultSet)
	for range max(1, *crashCount/4) {
		time.Sleep(time.Duration(random.Int64N(int64(50 * time.Millisecond))))
		late := s.awaitLeader()
		s.crash(s.names()...)
		// Any majority must have it all, and the leader's disk is the likeliest to.
		s.start(s.others(late)...)
		s.awaitLeader()
		load.awaitProgress(t)
		s.start(late)
		load.awaitProgress(t)
	}
	s.awaitWhole()
	for name, stats := range s.allStats() {
		assert.Zero(t, stats.Repairs, "replica %s took a power failure for damage", name)
	}
	load.finish(t)
}

// A damageSample is the disks of a replica set that was killed with confirmed messages. The replica
// "behind" had missed the last of those, so that only "victim" and "whole" have them all.
type damageSample struct {
	disks                 map[string]*storetest.CrashFS
	victim, whole, behind string
	home                  string
	orders                []string
}

// copyDisk keeps what was not synced too, as the kill of a process does.
func copyDisk(disk *storetest.CrashFS) *storetest.CrashFS {
	return &storetest.CrashFS{MemFS: disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})}
}

func newDamageSample(t *testing.T) (d damageSample) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newPoweredSet(t, "a", "b", "c")
		s.survivor = copyDisk
		s.start(s.names()...)
		client, random := s.client(), rand.NewChaCha8([32]byte{})
		sendSome := func() {
			d.orders = s.sendNumbered(client, d.orders, 10)
			large := make([]byte, 20_000) // enough for a blob file, and to fill the log's files
			for range 2 {
				_, _ = random.Read(large) // it cannot fail
				d.orders = append(d.orders, hex.EncodeToString(large))
				send(t, client, orders, d.orders[len(d.orders)-1])
			}
			d.orders = s.sendNumbered(client, d.orders, 10)
		}
		sendSome()
		s.awaitWhole()
		s.stop(s.names()...) // a start moves what the store has to tables and blob files
		s.start(s.names()...)
		sendSome()

		stats := s.awaitWhole()
		d.home, d.victim = stats.ID, stats.Leader
		d.whole, d.behind = s.others(d.victim)[0], s.others(d.victim)[1]
		s.crash(d.behind)
		d.orders = s.sendNumbered(client, d.orders, 20)
		s.crash(d.victim, d.whole)
		d.disks = s.disks
	})
	if t.Failed() {
		t.FailNow()
	}
	return d
}

// fileHarms change the used part of a file, which leaves out any padding of zeros. Nil deletes it.
var fileHarms = map[string]func(content []byte, used int) []byte{
	"flipped in the middle": func(content []byte, used int) []byte { content[used/2] ^= 0x10; return content },
	"flipped at the end":    func(content []byte, used int) []byte { content[used-1] ^= 1; return content },
	"cut short":             func(content []byte, used int) []byte { return content[:used*9/10] },
	"emptied":               func([]byte, int) []byte { return []byte{} },
	"deleted":               func([]byte, int) []byte { return nil },
}

// filesByKind returns the files under dir that hold anything, by their paths without numbers.
func filesByKind(t *testing.T, disk vfs.FS, dir string) map[string][]string {
	kinds, number := map[string][]string{}, regexp.MustCompile(`[0-9][0-9a-f]*`)
	var walk func(string)
	walk = func(dir string) {
		names, err := disk.List(dir)
		require.NoError(t, err)
		for _, name := range slices.Sorted(slices.Values(names)) {
			name = path.Join(dir, name)
			info, err := disk.Stat(name)
			require.NoError(t, err)
			if info.IsDir() {
				walk(name)
			} else if _, used := readUsed(t, disk, name); used > 0 {
				kind := number.ReplaceAllString(name, "N")
				kinds[kind] = append(kinds[kind], name)
			}
		}
	}
	walk(dir)
	return kinds
}

func readUsed(t *testing.T, disk vfs.FS, name string) (content []byte, used int) {
	f, err := disk.Open(name)
	require.NoError(t, err)
	defer f.Close()
	content, err = io.ReadAll(f)
	require.NoError(t, err)
	return content, len(bytes.TrimRight(content, "\x00"))
}

func harmFile(t *testing.T, disk vfs.FS, name, harm string) {
	content := fileHarms[harm](readUsed(t, disk, name))
	require.NoError(t, disk.Remove(name))
	if content != nil {
		f, err := disk.Create(name, vfs.WriteCategoryUnspecified)
		require.NoError(t, err)
		_, err = f.Write(content)
		require.NoError(t, errors.Join(err, f.Sync(), f.Close()))
	}
}

// eachDamage runs a subtest for each harm to the first and the last file of each kind on
// the victim's disk. Each gets a replica set of which no replica runs yet.
func (d damageSample) eachDamage(t *testing.T, test func(*testing.T, *poweredSet)) {
	kinds := filesByKind(t, d.disks[d.victim], poweredDir)
	for _, kind := range []string{".segment", "log/mark", ".sst", ".blob", "MANIFEST", "skein.mark"} {
		require.Contains(t, strings.Join(slices.Collect(maps.Keys(kinds)), " "), kind)
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		files := kinds[kind]
		for _, file := range slices.Compact([]string{files[0], files[len(files)-1]}) {
			harms := []string{"cut short", "flipped in the middle"}
			if *everyHarm || strings.Contains(file, "/log/") {
				harms = slices.Sorted(maps.Keys(fileHarms))
			}
			for _, harm := range harms {
				t.Run(strings.TrimPrefix(file, poweredDir+"/")+" "+harm, func(t *testing.T) {
					testenv.Bubble(t, func(t *testing.T) {
						s := newPoweredSet(t, "a", "b", "c")
						for name, disk := range d.disks {
							s.disks[name] = copyDisk(disk)
						}
						harmFile(t, s.disks[d.victim], file, harm)
						test(t, s)
					})
				})
			}
		}
	}
}

// requireOrders leaves the large texts out of its report.
func (d damageSample) requireOrders(t *testing.T, stored []string) {
	t.Helper()
	require.Equal(t, len(d.orders), len(stored), "the number of orders") //nolint:testifylint // Len would print them
	require.True(t, slices.Equal(d.orders, stored), "the orders have changed")
}

func TestCorruptedOrTruncatedFilesOfAMinorityLoseNothing(t *testing.T) {
	d := newDamageSample(t)
	d.eachDamage(t, func(t *testing.T, s *poweredSet) {
		s.start(s.names()...)
		client := s.client()
		d.requireOrders(t, s.stored(client, orders))
		s.awaitWhole()
		// The loss of the oldest segment may be no more than a compaction.
		if strings.Contains(t.Name(), ".segment") && !strings.HasSuffix(t.Name(), "deleted") {
			assert.EqualValues(t, 1, s.running[d.victim].stats().Repairs, "the harm to the log has gone unnoticed")
		}
		for _, name := range s.others(d.victim) {
			assert.Zero(t, s.running[name].stats().Repairs, "the damage has spread to %s", name)
		}
		// Some damage is found only when a leader reads it, and the replica then starts anew.
		s.await("the victim to serve every order", func() bool {
			s.elect(d.victim, client)
			term := s.leading().Term
			d.requireOrders(t, s.stored(client, orders))
			stats := s.leading()
			return stats.Leader == d.victim && stats.Term == term
		})
		assert.Equal(t, d.home, s.awaitWhole().ID)
	})
}

func TestDamagedReplicaIsNotElectedWithoutConfirmedMessages(t *testing.T) {
	d := newDamageSample(t)
	d.eachDamage(t, func(t *testing.T, s *poweredSet) {
		s.start(d.victim, d.behind)
		client := s.client()
		// The two may have a leader only if the harm has cost nothing.
		var stored []string
		var failure error
		for m, err := range client.Browse(within(t, 5*time.Second), orders, "") {
			failure = err
			if err == nil {
				stored = append(stored, text(t, m))
			}
		}
		if failure == nil {
			d.requireOrders(t, stored)
		}

		s.start(d.whole)
		assert.Equal(t, d.home, s.awaitWhole().ID)
		d.requireOrders(t, s.stored(client, orders))
	})
}

func TestChangesOfReplicasDuringFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	s := newPoweredSet(t, "a", "b", "c")
	s.syncTime = time.Millisecond
	s.start(s.names()...)
	home := s.awaitWhole().ID
	load := startFaultLoad(t, s.faultSet)
	client, random := s.client(), rand.New(rand.NewPCG(*crashSeed, 4))
	link := func(name, place string) {
		s.endpoints[name] = poweredEndpoint(t, place)
		for _, n := range []*Node{client, load.producer, load.consumer} {
			require.NoError(t, n.Connect(s.endpoints[name]))
		}
	}
	// change asks until the replica set agrees, and cuts the leader's power meanwhile.
	change := func(call func(context.Context, *Admin) error) {
		t.Helper()
		leader, ctx, done := s.awaitLeader(), s.context(), make(chan error, 1)
		go func() {
			err := call(ctx, client.Admin(home))
			for ctx.Err() == nil && (errors.Is(err, ErrInUse) || errors.Is(err, ErrInvalid)) { // as when too few are reachable
				time.Sleep(20 * time.Millisecond)
				err = call(ctx, client.Admin(home))
			}
			done <- err
		}()
		time.Sleep(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
		s.crash(leader)
		s.start(leader)
		require.NoError(t, <-done)
		load.awaitProgress(t)
	}

	// A replica is added while another is down.
	down := s.others(s.awaitLeader())[0]
	s.crash(down)
	link("d", "d")
	s.start("d")
	change(func(ctx context.Context, a *Admin) error { return a.AddReplica(ctx, "d", poweredEndpoint(t, "d")) })

	// That other replica is replaced, and its machine then comes back as it was.
	before := maps.Clone(s.endpoints)
	oldDisk := s.disks[down]
	delete(s.disks, down)
	link(down, "spare")
	s.start(down)
	change(func(ctx context.Context, a *Admin) error {
		return a.ReplaceReplica(ctx, down, poweredEndpoint(t, "spare"))
	})
	s.awaitWhole()
	ghost := newPoweredSet(t)
	ghost.endpoints, ghost.disks[down] = before, oldDisk
	ghost.start(down)

	// The leader is removed, and goes on running.
	removed := s.awaitLeader()
	change(func(ctx context.Context, a *Admin) error { return a.RemoveReplica(ctx, removed) })
	delete(s.endpoints, removed)
	s.awaitWhole()

	// One replica loses its disk, and the leader its power while that replica rejoins.
	leader := s.awaitLeader()
	wiped := s.others(leader)[0]
	s.crash(wiped)
	delete(s.disks, wiped)
	s.start(wiped)
	s.await("the wiped replica to be taken in", func() bool { return s.running[wiped].stats().Leader != "" })
	s.crash(leader)
	s.start(leader)

	assert.Equal(t, home, s.awaitWhole().ID)
	assert.NotEqual(t, down, ghost.leading().Leader)
	load.finish(t)
}

// The leader's own list may name the new endpoint before the call does. The other replicas
// must learn of it all the same.
func TestReplacementIsStoredAlthoughTheLeadersListHasItAlready(t *testing.T) {
	for _, when := range []string{"before the call", "after the call"} {
		t.Run("the new replica starts "+when, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				s := newPoweredSet(t, "a", "b", "c")
				s.start(s.names()...)
				s.awaitWhole()
				client := s.client()
				s.stop("a")
				s.endpoints["b"] = poweredEndpoint(t, "spare")
				s.start("a")
				s.stop("b")
				delete(s.disks, "b")
				// c keeps the old list.
				s.await("a to lead", func() bool {
					if s.awaitLeader() == "a" {
						return true
					}
					s.stop("c")
					s.endpoints["b"] = poweredEndpoint(t, "b")
					s.start("c")
					s.endpoints["b"] = poweredEndpoint(t, "spare")
					return false
				})
				if when == "before the call" {
					s.start("b")
					time.Sleep(10 * time.Second)
				}
				require.NoError(t, client.Admin(s.leading().ID).ReplaceReplica(soon(t), "b", s.endpoints["b"]))
				if when == "after the call" {
					s.start("b")
				}
				s.awaitWhole()
			})
		})
	}
}
