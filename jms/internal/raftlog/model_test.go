package raftlog

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/jms/internal/storetest"
)

// A model uses a log as Raft would, and cuts the power before each file operation.
type model struct {
	t           *rapid.T
	random      *rand.Rand
	segmentSize int64
	disk        *storetest.CrashFS
	log         *Log

	// history has the contents after each record, from the last that is known to be synced.
	history []contents
	// committed is Raft's commit index, and compacted the highest that Compact was given.
	committed, compacted uint64
	// cuts are those that came during the last step.
	cuts []cut
}

// A cut is a disk that has lost power, and what the log on it has.
type cut struct {
	disk *storetest.CrashFS
	has  contents
}

func (m *model) open() {
	disk := m.disk
	m.log = mustOpen(m.t, hooked(disk, func(op errorfs.Op) error {
		if writes(op) {
			m.cutPower(disk)
		}
		return nil
	}), m.segmentSize)
}

func (m *model) cutPower(disk *storetest.CrashFS) {
	survivor := disk.Survivor(m.random)
	l := mustOpen(m.t, survivor.Survivor(m.random), m.segmentSize) // a copy, since Open tidies
	m.cuts = append(m.cuts, cut{survivor, m.history[m.find(l)]})
	require.NoError(m.t, l.Close())
}

// find returns the place in the history of what l shows.
func (m *model) find(l *Log) int {
	got := contentsOf(m.t, l)
	i := slices.IndexFunc(m.history, func(c contents) bool { return c.endsWith(got) && got.base <= max(c.base, m.compacted) })
	if i < 0 {
		m.t.Fatalf("compacted to %d, the log has %v, and should have one of %v", m.compacted, got, m.history)
	}
	return i
}

func (m *model) now() contents { return m.history[len(m.history)-1] }

func (m *model) record(change func(*contents)) {
	c := m.now()
	change(&c)
	m.history = append(m.history, c)
}

func (m *model) synced(err error) {
	require.NoError(m.t, err)
	m.history = []contents{m.now()}
}

// append replaces the entries after an index.
func (m *model) append(state State, after uint64, least int) {
	if old := m.now().state; old.Term != state.Term || old.Vote != state.Vote {
		m.record(func(c *contents) { c.state.Term, c.state.Vote = state.Term, state.Vote })
	}
	// A disk in memory tears a write at multiples of 4 KiB.
	sizes := rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 100, 1500, 5000}), least, 5).Draw(m.t, "sizes")
	m.committed = rapid.Uint64Range(m.committed, after+uint64(len(sizes))).Draw(m.t, "commit")
	state.Commit = m.committed
	var entries []*pb.Entry
	for i, size := range sizes {
		e := entryAt(after+1+uint64(i), state.Term, size)
		entries = append(entries, e)
		m.record(func(c *contents) {
			c.entries = append(slices.Clone(c.entries[:e.GetIndex()-c.base-1]), e)
			c.state.Commit = max(c.state.Commit, min(state.Commit, e.GetIndex()))
		})
	}
	require.NoError(m.t, m.log.Append(state, entries))
}

func (m *model) needEntries() {
	if m.now().base == 0 {
		m.reset(m.t)
	}
}

func (m *model) extend(*rapid.T) {
	m.needEntries()
	m.append(m.now().state, m.now().last(), 0)
}

func (m *model) overwrite(t *rapid.T) {
	m.needEntries()
	m.append(State{Term: m.now().state.Term + 1}, rapid.Uint64Range(m.committed, m.now().last()).Draw(t, "after"), 1)
}

func (m *model) vote(t *rapid.T) {
	old := m.now().state
	state := State{old.Term + rapid.Uint64Range(0, 1).Draw(t, "terms"), old.Vote + 1, old.Commit}
	m.record(func(c *contents) { c.state = state })
	m.synced(m.log.Append(state, nil))
}

func (m *model) reset(t *rapid.T) {
	m.committed += rapid.Uint64Range(1, 20).Draw(t, "ahead")
	owner := rapid.StringN(0, 9, -1).Draw(t, "owner")
	m.record(func(c *contents) {
		c.base, c.baseTerm, c.entries, c.owner, c.state.Commit = m.committed, c.state.Term, nil, owner, m.committed
	})
	m.synced(m.log.Reset(m.committed, m.now().baseTerm, []byte(owner)))
}

func (m *model) setOwner(t *rapid.T) {
	owner := rapid.StringN(0, 9, -1).Draw(t, "owner")
	m.record(func(c *contents) { c.owner = owner })
	m.synced(m.log.SetOwner([]byte(owner)))
}

// compact may come between an Append and its Sync. A replica compacts only what it has
// applied, which is committed and synced.
func (m *model) compact(t *rapid.T) {
	applied := m.log.State().Commit
	index := applied - rapid.Uint64Range(0, min(applied, 5)).Draw(t, "behind")
	m.compacted = max(m.compacted, index)
	require.NoError(t, m.log.Compact(index, rapid.SampledFrom([]int{100, 4, 0}).Draw(t, "files")))
	require.Zero(t, m.log.Removable(index))
}

func (m *model) reopen(t *rapid.T) {
	m.history = m.history[m.find(m.log):][:1]
	require.NoError(t, m.log.Close())
	m.committed = m.now().state.Commit
	m.open()
}

// crash goes on from one of the last step's cuts.
func (m *model) crash(t *rapid.T, cuts []cut) {
	require.NoError(t, m.log.Close())
	c := cuts[m.random.IntN(len(cuts))]
	m.disk, m.history, m.committed = c.disk, []contents{c.has}, c.has.state.Commit
	m.open()
}

func TestALogKeepsWhatWasSyncedAndMakesNothingUpWhereverThePowerFails(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			t: t, random: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), disk: storetest.NewCrashFS(), history: []contents{{}},
			segmentSize: rapid.SampledFrom([]int64{12 << 10, 3000, 100}).Draw(t, "segment size"),
		}
		m.open()
		step := func(action func(*rapid.T)) func(*rapid.T) {
			return func(t *rapid.T) {
				m.t, m.cuts = t, nil
				action(t)
				m.cutPower(m.disk)
				m.find(m.log)
				if rapid.IntRange(0, 9).Draw(t, "luck") == 5 {
					m.crash(t, m.cuts)
				}
			}
		}
		sync := func(*rapid.T) { m.synced(m.log.Sync()) }
		t.Repeat(map[string]func(*rapid.T){
			"append":                step(m.extend),
			"append and sync":       step(func(t *rapid.T) { m.extend(t); sync(t) }),
			"overwrite":             step(m.overwrite),
			"sync":                  step(sync),
			"flush the sync record": step(func(t *rapid.T) { require.NoError(t, m.log.FlushSyncRecord()) }),
			"vote":                  step(m.vote),
			"reset":                 step(m.reset),
			"set the owner":         step(m.setOwner),
			"compact":               step(m.compact),
			"reopen":                step(m.reopen),
		})
	})
}
